"""Runs the two scans of deduplication, and the search for copies between them."""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from ...errors import JobError
from ...pipeline.counts import Counts
from ...pipeline.step import Operator
from ...shards.digests import digest
from ...shards.manifest import DEDUP_FILES
from ...shards.store import Store
from ...storage.folder import Folder, storage_errors
from ..executors.interface import Executor
from ..holdout import SIDES, Holdout
from ..ranks import Rank
from ..scan.loop import scan
from ..scan.meter import Meter
from ..scan.sink import Fork, Sink
from ..scan.source import Source
from ..scan.units import Finished, Unit, unfinished
from .placement import DedupPlacement
from .sink import HashSink, PartRecord, part_stem
from .sorting import CopySearch, FirstNumbers, SortedCopies
from .source import MarkingSource, PartPlace, StagedRowsSource
from .workspace import RECORD, Workspace, write_record

_RESULT = "copies"


class FoundCopies(NamedTuple):
    """The result of the search: the ids of the copies, and each part's place among the ids."""

    copies: SortedCopies
    places: Mapping[str, PartPlace]


@dataclass(frozen=True)
class Deduplication:
    """One run's work on the duplicates of a job, which keeps its files in `workspace`."""

    placement: DedupPlacement
    source: Source
    operators: Sequence[Operator]  # those that the job would scan with, if it kept the copies
    stored: pa.Schema  # the columns that rows must fit
    holdout: Holdout | None
    workspace: Workspace
    executor: Executor
    meter: Meter

    def stored_result(self) -> FoundCopies | None:
        """Return the copies that `find` has stored in any run, or None if it has not ended."""
        if (stored := next(self.workspace.records([_RESULT]))) is None:
            return None
        places = {stem: PartPlace(*place) for stem, place in stored["places"].items()}
        return FoundCopies(SortedCopies(*stored["copies"]), places)

    def find(self, units: Sequence[Unit], order: Sequence[str]) -> FoundCopies:
        """Hash the units, find their copies, and store and return those.

        `order` has the units' names in input order.
        """
        self._hash(units)
        with self._phase("Finding copies"):
            found = self._search(order)
        with self.workspace.writing(_RESULT) as open:
            write_record(open, found._asdict())
        return found

    def hash_share(self, rank: Rank, units: Sequence[Unit]) -> bool:
        """Hash a rank's units, and tell whether this rank is the one to call `find`.

        That is the first rank to see that all have hashed their share.
        """
        self._hash(units)
        workspace, world_size = self.workspace, rank.share[1]
        workspace.claim(f"hashed.{rank.name}", rank.name)
        marks = [name for name in workspace.sizes() if name.startswith("hashed.")]
        if sum(name.endswith(f"-of-{world_size}") for name in marks) < world_size:
            return False
        return workspace.claim(f"finder-of-{world_size}", rank.name)

    def scan(
        self, found: FoundCopies, sinks: Mapping[str, Sink[Any]], units: Sequence[Unit]
    ) -> Generator[Any, None, None]:
        """Scan units without their copies into the sink of each side, and yield the results."""
        operators = self.placement.second_scan(self.operators)
        known = self.source, self.workspace, *found
        if not self.placement.stages_rows:
            sink = Fork(sinks, self.holdout) if self.holdout else sinks[""]
            source = MarkingSource(*known, "")
            yield from scan(source, operators, sink, self.executor, self.meter, units)
            return
        for side, own in sinks.items():  # their rows are staged apart
            staged = StagedRowsSource(*known, side)
            yield from scan(staged, operators, own, self.executor, self.meter, units)

    @property
    def _sides(self) -> Sequence[str]:
        """The sides that the first scan stores apart: a holdout's if rows are staged, or else "".

        It must tell them apart then, since a step may change their key.
        """
        return SIDES if self.holdout and self.placement.stages_rows else ("",)

    def _hash(self, units: Sequence[Unit]) -> None:
        """Run the first scan over the parts of these units that have no record yet."""
        self.workspace.create()
        finished = {
            name: Finished(frozenset(parts), next((n for n in parts if parts[n][0].last), None))
            for name, parts in self._records([unit.name for unit in units])
        }
        if not (left := unfinished(units, finished)):
            return
        operators = self.placement.first_scan(self.operators, self.stored)
        sinks = {s: HashSink(self.workspace, s, self.placement.stages_rows) for s in self._sides}
        sink = Fork(sinks, self.holdout) if self.holdout and len(sinks) > 1 else sinks[""]
        with (
            self._phase("Hashing"),
            closing(scan(self.source, operators, sink, self.executor, self.meter, left)) as run,
        ):
            next(run, None)  # its sinks yield nothing

    def _records(self, names: Sequence[str]) -> Iterator[tuple[str, dict[int, list[PartRecord]]]]:
        """Yield each unit's name with its stored records: by part number, a list with each side's.

        A part is left out if any side's record is missing or damaged.
        """
        numbers = defaultdict(list)
        for file in self.workspace.sizes():
            prefix, _, number = file.removesuffix(RECORD).rpartition("-")
            if file.endswith(RECORD) and number.isdigit():
                numbers[f"{prefix}-"].append(int(number))
        sides = self._sides
        wanted = {name: sorted(numbers[part_stem(sides[0], name, "")]) for name in names}
        stems = (part_stem(s, name, n) for name, own in wanted.items() for n in own for s in sides)
        stored = self.workspace.records(stems)
        for name, own in wanted.items():
            parts = {number: [*islice(stored, len(sides))] for number in own}
            yield name, {n: [*map(PartRecord.from_json, r)] for n, r in parts.items() if all(r)}

    def _search(self, order: Sequence[str]) -> FoundCopies:
        """Number the rows of all parts in input order, sort the hashes, and return the copies.

        If a part's record is missing, this clears the workspace and raises `JobError`.
        """
        firsts, places, contents = {}, {}, []
        ids = rows = 0
        for name, parts in self._records(order):
            if len(parts) - 1 not in parts or not parts[len(parts) - 1][0].last:
                raise self.workspace.damaged()
            for number, records in parts.items():
                for side, record in zip(self._sides, records, strict=True):
                    stem = part_stem(side, name, number)
                    firsts[stem] = FirstNumbers(ids, rows)
                    places[stem] = PartPlace(ids, len(record.blocks))
                    contents.append((record.ids, record.content))
                    ids += record.ids
                rows += records[0].rows_read
        search = CopySearch(self.workspace, self.executor, self.meter, digest(contents)[:8])
        return FoundCopies(search.run(firsts, ids), places)

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        """Show the phase `name` during `with`, and then restore the meter's phase and counts.

        So its rows do not add to those that the run has encoded.
        """
        meter = self.meter
        before = meter.phase, meter.counts, meter.skipped
        meter.phase, meter.counts = name, Counts()
        yield
        meter.phase, meter.counts, meter.skipped = before


class _TemporaryStore(Store):
    """A local folder that belongs to no job."""

    def check_owner(self) -> None:
        """Raise `JobError` if this machine does not see the folder. It has no owner to check."""
        if not os.path.isdir(self.folder.url):
            raise JobError(
                f"dedup keeps its hashes in {self.folder.url}, which this worker does not see: "
                "set TMPDIR to a folder that all machines share"
            )


def scan_without_copies(
    placement: DedupPlacement,
    source: Source,
    operators: Sequence[Operator],
    sink: Sink[Any],
    executor: Executor,
    meter: Meter,
    units: Sequence[Unit],
) -> Generator[Any, None, None]:
    """Do as `scan` does with units that are in input order, but leave out the copies.

    This is for work without an output, so the workspace is in the system's temporary folder.
    """
    with storage_errors("make a temporary folder", "Set TMPDIR to one that you may write to"):
        made = tempfile.TemporaryDirectory(prefix="streamtok-", ignore_cleanup_errors=True)
    with made as path:
        workspace = Workspace(_TemporaryStore(Folder.at(path), DEDUP_FILES, ""), "count")
        work = Deduplication(
            placement, source, operators, pa.schema([]), None, workspace, executor, meter
        )
        found = work.find(units, [unit.name for unit in units])
        yield from work.scan(found, {"": sink}, units)
