"""Finds text that separate counts have read under different names."""

from __future__ import annotations

from pathlib import Path

from ...errors import InputError, warn
from ...options import format_size
from .sharing import Share
from .tally import Tally

# Separate corpora may share a few small files, such as a licence: up to this share of their text.
_BY_CHANCE = 0.01


class Copies:
    """Finds text that two counts both hold.

    The ranks of one count are not set against each other: one run would read their text too.
    """

    def __init__(self) -> None:
        self._counts: dict[object, tuple[Path, Tally]] = {}
        self._ranks: dict[object, Path] = {}  # the first folder of each

    def add(self, folder: Path, share: Share | None, tally: Tally) -> None:
        """Record the `tally` of a folder. Ranks of one count, as `share` tells, are added up."""
        count: object = folder
        if share and share.world_size > 1 and self._ranks.setdefault(share[:3], folder) == folder:
            count = share.corpus, share.world_size
        self._counts.setdefault(count, (folder, Tally()))[1].add(tally)

    def check(self) -> None:
        """Raise `InputError` if two counts share over 1% of the smaller's text. Warn of less."""
        seen: dict[str, tuple[Path, str, int]] = {}
        for folder, tally in self._counts.values():
            if copied := [key for key in tally.contents if key in seen]:
                first, name, whole = seen[copied[0]]
                size = sum(tally.contents[key][1] for key in copied)
                cause = (
                    f"{first} and {folder} have {format_size(size)} of the same text, as in "
                    f"{name} and {tally.contents[copied[0]][0]}"
                )
                if size > _BY_CHANCE * min(whole, tally.text_bytes):
                    raise InputError(f"{cause}, which would count twice: leave one folder out")
                warn(f"{cause}: it counts each time, as it would in one run")
            for key, (name, _) in tally.contents.items():
                seen[key] = folder, name, tally.text_bytes
