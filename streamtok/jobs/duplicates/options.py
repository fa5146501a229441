"""The options of deduplication. A job without it imports nothing else of this package."""

from __future__ import annotations

from dataclasses import dataclass

from ...errors import InputError
from ...options import option

DEDUP = "dedup"  # the name of the step in counts, and of its option in a manifest
ENCODES_FIRST = "dedup_encodes_first"

NOT_IN_STREAMS = dict.fromkeys(
    (DEDUP, "dedup_key"),
    "a stream cannot drop duplicates, since that takes a pass over all inputs before the first "
    "row: write shards with run(..., dedup=True), and train on those",
)


@dataclass(frozen=True)
class DedupOptions:
    """The options that drop exact duplicates."""

    dedup: bool = option(False, "Keep only the first copy of each text, across all inputs.")
    dedup_key: str | None = option(
        None,
        "Find copies by this column, such as url. Default: by all that is encoded.",
        "C",
        repeats=True,  # so that a second key is refused, and does not replace the first
        parse=lambda names: names[0] if len(names) == 1 else names,
    )

    def __post_init__(self) -> None:
        """Turn `dedup` on if there is a key. Raise `InputError` unless that is one name."""
        if self.dedup_key is not None:
            if not (self.dedup_key and isinstance(self.dedup_key, str)):
                raise InputError(f"dedup_key must name one column, not {self.dedup_key!r}")
            vars(self).update(dedup=True)


@dataclass(frozen=True)
class DedupChoice:
    """What streamtok has chosen for a job's deduplication. Once it is on, a folder keeps it."""

    dedup_encodes_first: bool = option(False, "Encode the rows before choosing the first copies.")
