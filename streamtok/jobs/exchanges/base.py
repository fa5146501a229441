"""The contract of an exchange."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Protocol

import pyarrow as pa

from ...pipeline.counts import Counts
from ...shards import Opener, Written
from ...shards.manifest import Manifest, Shard
from ...storage.folder import Folder
from ..output import Output, OutputOptions, RowsWriter
from ..scan.timers import Timers


class Gather(Protocol):
    """Makes one shard from staged ones."""

    @property
    def name(self) -> str:
        """The name of the shard that it makes, without a suffix."""

    def write(
        self, folder: Folder, open: Opener, output: Output, timers: Timers
    ) -> tuple[Written, Counts]:
        """Write the shard's files, and return what they hold and what was counted on the way."""


class Exchange:
    """Waits until every input is staged, and makes new shards of them all.

    An exchange is a frozen dataclass of its options, and is left out while they are the defaults.
    """

    phase: ClassVar[str]  # in the progress display
    # Whether it takes rows from `stage`, before any packing. If not, it reads finished shards.
    stages_rows: ClassVar[bool] = False

    def check(self, output: OutputOptions) -> None:
        """Raise `InputError` unless it can make this output. By default it can make any."""

    def stage(self, open: Opener, name: str, schema: pa.Schema) -> RowsWriter:
        """Return the writer that stages the rows of the shard `name`, which have `schema`.

        An exchange that `stages_rows` must override it.
        """
        raise NotImplementedError

    def rounds(
        self, staged: Sequence[Shard], manifest: Manifest, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        """Return the rounds of tasks that turn the `staged` shards into new ones.

        Each round reads the one before, and the last makes the result. Subclasses must override it.
        """
        raise NotImplementedError
