"""The files that deduplication keeps in a job's folder, until the job is complete.

They hold nothing that cannot be worked out again. Their names begin with a digest of this format's
version and of the plan, so those of another version or plan are never read.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any, cast

import pyarrow as pa

from ...errors import RESUME, JobError
from ...pipeline.pickling import SEMANTICS
from ...shards import Opener
from ...shards.digests import digest
from ...shards.manifest import DEDUP_FILES
from ...shards.store import Store
from ...storage.failures import TransientError
from ...storage.folder import Folder, NewFile, storage_errors
from ...storage.remote import concurrently
from ..exchanges.merges import Merge
from ..exchanges.runs import CHECKSUMS
from ..plan import Plan

VERSION = 1
RECORD = ".json"

_RECORDS_AT_ONCE = 1024


@dataclass(frozen=True)
class Workspace:
    """Reads and writes the files of one plan. Names are given without the subfolder and `stamp`."""

    store: Store
    stamp: str

    @classmethod
    def of_plan(cls, store: Store, plan: Plan) -> Workspace:
        """Return the workspace for a job with this plan."""
        units = hashlib.sha256(b"\n".join(plan.lines)).hexdigest()
        columns = [[(each.name, str(each.type)) for each in schema] for schema in plan.schemas]
        return cls(store, digest(VERSION, SEMANTICS, plan.owner, units, columns)[:12])

    def errors(self) -> AbstractContextManager[None]:
        """Return a context in which a failure of storage becomes a `JobError`."""
        return storage_errors(f"use the files in {self.store.folder.url}/{DEDUP_FILES}", RESUME)

    def create(self) -> None:
        """Make the subfolder."""
        with self.errors():
            self.store.folder.make(DEDUP_FILES)

    def sizes(self) -> dict[str, int]:
        """Return the size of each file, by its name."""
        with self.errors():
            found, prefix = self.store.folder.sizes(DEDUP_FILES), self._path("")
        return {n.removeprefix(prefix): size for n, size in found.items() if n.startswith(prefix)}

    def claim(self, name: str, claimant: str) -> bool:
        """Create the file `name` with `claimant` in it unless it exists. Tell if it holds that."""
        folder, path = self.store.folder, self._path(name)
        with self.errors():
            folder.create(path, claimant.encode())
            return folder.read(path) == claimant.encode()

    @contextmanager
    def writing(self, stem: str) -> Iterator[Opener]:
        """Give a function that opens the stem's file with a suffix, for writing.

        If `with` ends without an error, the files appear, in the order in which they were opened.
        """
        store, files = self.store, list[NewFile]()

        def open(suffix: str) -> IO[bytes]:
            """Return a new file for this suffix, to be committed when `with` ends."""
            file = NewFile(store.folder, self._path(stem + suffix), store.scratch)
            files.append(stack.enter_context(file))
            return cast(IO[bytes], file)

        store.check_owner()
        with ExitStack() as stack:
            yield open
            for file in files:
                file.close()
            for file in files:
                file.commit()

    def records(self, stems: Iterable[str]) -> Iterator[Any]:
        """Yield the content of each record, or None for one that is missing or damaged."""
        paths = (self._path(stem + RECORD) for stem in stems)
        while some := [*islice(paths, _RECORDS_AT_ONCE)]:
            with self.errors():
                found = self.store.folder.read_many(some)
            for line, _, body in ((data or b"").partition(b"\n") for data in found):
                yield json.loads(body) if line == _first_line(body) else None

    def record(self, stem: str) -> Any:
        """Return a record's content. If it is lost, clear the workspace and raise `JobError`."""
        if (content := next(self.records([stem]))) is None:
            raise self.damaged()
        return content

    def read_checked(self, name: str, ranges: Sequence[Sequence[int]]) -> list[bytes]:
        """Return ranges of a file, each given by its start, its end and its CRC-32.

        If one does not match, this clears the workspace and raises `JobError`.
        """
        starts, stops, checksums = zip(*ranges, strict=True) if ranges else ((), (), ())
        with self.errors(), self._reading():
            found = self.store.folder.read_ranges([self._path(name)] * len(ranges), starts, stops)
        if tuple(map(zlib.crc32, found)) != checksums:
            raise self.damaged()
        return found

    def merged(
        self, merge: Merge, adjust: Callable[[str, pa.Table], pa.Table] = lambda stem, block: block
    ) -> Iterator[pa.Table]:
        """Yield the rows of a merge with their keys. `adjust` sees each block and its stem."""
        sources = tuple(f"{self.stamp}.{stem}" for stem in merge.sources)
        own = Merge(merge.name, sources, merge.low, merge.high, final=False)
        with self.errors(), self._reading():
            yield from own.tables(
                self.store.folder,
                DEDUP_FILES,
                lambda source, block: adjust(source.partition(".")[2], block),
            )

    def damaged(self) -> JobError:
        """Remove all the files, so that the next run makes them anew, and return the error."""
        with self.errors():
            clear_workspace(self.store.folder)
        return JobError(
            f"a file in {self.store.folder.url}/{DEDUP_FILES} was missing or damaged, so all of "
            f"them were removed. {RESUME}"
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Clear the workspace and raise `JobError` if a file proves missing or damaged."""
        try:
            yield
        except TransientError:
            raise
        except (FileNotFoundError, JobError):
            raise self.damaged() from None

    def _path(self, name: str) -> str:
        """Return a file's path in the job's folder, with the subfolder and the stamp."""
        return f"{DEDUP_FILES}/{self.stamp}.{name}"


def write_record(open: Opener, content: Any) -> None:
    """Write JSON as the last of a stem's files, which tells that the others are complete."""
    body = json.dumps(content).encode()
    open(RECORD).write(_first_line(body) + b"\n" + body)


def clear_workspace(folder: Folder) -> None:
    """Remove the files of deduplication. Those that vouch for others go first."""
    names = {*folder.sizes(DEDUP_FILES)}
    for suffix in (RECORD, CHECKSUMS, ""):
        some = {name for name in names if name.endswith(suffix)}
        concurrently(folder.remove, sorted(some), not folder.local)
        names -= some


def _first_line(body: bytes) -> bytes:
    """Return a record's first line: JSON with the format's version and the body's CRC-32."""
    return json.dumps({"version": VERSION, "crc32": zlib.crc32(body)}).encode()
