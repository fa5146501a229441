"""What the steps of a pipeline count, for a job's manifest and summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .decontaminate.benchmark import FoundItems

# The stored names of the counts that are kept for each step start with these.
_BY_STEP = {"dropped": "dropped by ", "added": "added by "}


def _stored_as(name: str) -> Any:
    """Return a dataclass field for a count that starts at 0, and is called `name` in manifests."""
    return field(default=0, metadata={"name": name})


@dataclass
class Counts:
    """Numbers of rows and tokens. `+=` adds another's."""

    documents: int = _stored_as("documents")  # the good rows that were read
    text_bytes: int = _stored_as("text_bytes")  # of the text that was encoded
    tokens: int = _stored_as("tokens")  # those that were made and kept
    null_rows: int = _stored_as("null rows")
    # Rows, by the name of the step.
    dropped: Counter[str] = field(default_factory=Counter)
    added: Counter[str] = field(default_factory=Counter)
    # Of the rows that were encoded, and then dropped.
    unused_tokens: int = _stored_as("unused tokens")
    unused_bytes: int = _stored_as("unused text_bytes")

    # Encoding.
    unknown_tokens: int = _stored_as("unknown tokens")
    sampled_characters: int = _stored_as("sampled characters")
    unknown_characters: int = _stored_as("unknown characters")  # of the sampled ones
    marker_rows: int = _stored_as("rows with a marker as text")
    special_rows: int = _stored_as("rows with special tokens in the text")
    truncated_rows: int = _stored_as("truncated rows")
    truncated_tokens: int = _stored_as("tokens cut by truncation")
    truncated_chats: int = _stored_as("truncated chats")
    truncated_chat_tokens: int = _stored_as("tokens cut from chats")
    unlearned_chats: int = _stored_as("chats with nothing to learn")

    # Decontaminating. A scan moves the items to its `Part`.
    masked_tokens: int = _stored_as("tokens masked in overlaps")
    found_items: list[FoundItems] = field(default_factory=list)

    # Packing.
    split_rows: int = _stored_as("split rows")  # long ones that `refuse-masked` let through
    # Those that steps after the packer have added, less those that they have dropped.
    packed_rows_change: int = _stored_as("change of packed rows")
    overlong_rows: int = _stored_as("overlong rows")  # those that were truncated or dropped
    overlong_tokens: int = _stored_as("tokens lost in packing")
    unlearned_rows: int = _stored_as("truncated rows with nothing to learn")
    unpacked_null_rows: int = _stored_as("null rows left out of packs")
    unpacked_empty_rows: int = _stored_as("empty rows left out of packs")

    untraced_rows: int = _stored_as("rows without origin")
    keyless_rows: int = _stored_as("rows without holdout_key")
    unkeyed_rows: int = _stored_as("rows without dedup_key")

    @property
    def rows(self) -> int:
        """The number of rows before any packing: the documents read, plus added, less dropped."""
        return self.documents + self.added.total() - self.dropped.total() - self.packed_rows_change

    @property
    def lost_tokens(self) -> int:
        """The number of tokens that were made, and then dropped with their rows or cut off."""
        cut = self.truncated_tokens + self.truncated_chat_tokens + self.overlong_tokens
        return self.unused_tokens + cut

    def forget_added(self, rows: int) -> None:
        """Subtract up to `rows` in all from the steps' `added` counts, taking none below zero."""
        for step, added in self.added.items():
            self.added[step] -= min(added, rows)
            rows -= min(added, rows)

    def __iadd__(self, other: Counts) -> Counts:
        """Add each of the other's counts to this one's, in place."""
        own = vars(self)
        for name, count in vars(other).items():
            if name in _BY_STEP:
                own[name].update(count)
            elif count:
                own[name] += count
        return self

    def __add__(self, other: Counts) -> Counts:
        """Return new counts that are the sums of both."""
        return Counts().__iadd__(self).__iadd__(other)

    def to_json(self) -> dict[str, int]:
        """Return the counts that are not zero, by their names in manifests."""
        stored = {stored: getattr(self, name) for name, stored in _STORED_NAMES.items()}
        for name, prefix in _BY_STEP.items():
            stored |= {prefix + step: rows for step, rows in getattr(self, name).items()}
        return {name: count for name, count in stored.items() if count}

    @classmethod
    def from_json(cls, stored: Mapping[str, int]) -> Counts:
        """Return the counts that `to_json` wrote. Names that this release lacks are left out."""
        counts: dict[str, Any] = {name: stored.get(key, 0) for name, key in _STORED_NAMES.items()}
        for name, prefix in _BY_STEP.items():
            keys = (key for key in stored if key.startswith(prefix) and stored[key])
            counts[name] = Counter({key.removeprefix(prefix): stored[key] for key in keys})
        return cls(**counts)


_STORED_NAMES = {
    member.name: member.metadata["name"] for member in fields(Counts) if member.metadata
}
