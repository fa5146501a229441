"""The contract of an exchange."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar, Protocol

from ...shards import Opener, Writer, Written
from ...shards.manifest import Manifest, Shard
from ...storage.folder import Folder
from ..output import Output, OutputOptions
from ..timers import Timers


class Gather(Protocol):
    """Makes one shard from staged ones."""

    @property
    def name(self) -> str: ...

    def write(
        self, folder: Folder, open: Opener, output: Output, timers: Timers
    ) -> tuple[Written, int, Mapping[str, int]]:
        """Return what was written, from how many rows, and what its steps counted."""


class Exchange:
    """Waits until every input is staged, and makes new shards of them all.

    An exchange is a frozen dataclass of its options, and is left out while they are the defaults.
    """

    phase: ClassVar[str]  # in the progress display

    def check(self, output: OutputOptions) -> None:
        """Raise `InputError` unless it can make this output."""

    def stage(self, open: Opener, name: str) -> Writer | None:
        """Return the writer of a shard for it to read, or None if it reads finished shards."""
        return None

    def rounds(
        self, staged: Sequence[Shard], manifest: Manifest, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        """A round's tasks need only the round before. The last round makes the result."""
        raise NotImplementedError
