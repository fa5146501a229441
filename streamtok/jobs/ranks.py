"""The ranks of a job, and the small records by which they know of each other."""

from __future__ import annotations

import json
import os
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError, StreamtokError
from ..options import check_number, option
from ..shards.manifest import SIDE
from ..storage.access import current_access
from ..storage.failures import DROPPED
from ..storage.folder import Folder, storage_errors

VERSION = 1
RANKS = f"{SIDE}/ranks"
HEARTBEAT_SECONDS = 60.0

_ENCODED = ".encoded"
_PLANNER = f"{RANKS}/planner"
_POLL_SECONDS = 1.0
# After this long a rank that makes the plan is taken for dead. It is slower with more inputs.
_PLANNING_SECONDS, _SECONDS_AN_INPUT = 60.0, 0.02


@dataclass(frozen=True)
class Rank:
    """The options that say which share of a job this run does, if several runs divide it."""

    rank: int | None = option(
        None, "Do share R of --world-size, from 0.", "R", parse=int, shapes_output=False
    )
    world_size: int | None = option(
        None, "The number of runs that share the job.", "N", parse=int, shapes_output=False
    )
    shuffle_by_rank: bool = option(
        False,
        "Let each rank do only its share of a shuffle. Run them all again until it is complete.",
        shapes_output=False,
    )

    def __post_init__(self) -> None:
        """Raise `InputError` unless rank and world size come together, and are in range."""
        if self.rank is None and self.world_size in (None, 1):
            return
        if self.rank is None or self.world_size is None:
            raise InputError("rank and world_size go together: give both")
        check_number("world_size", self.world_size, "a positive whole number", low=1)
        check_number("rank", self.rank, f"from 0 to {self.world_size - 1}", high=self.world_size)

    @property
    def share(self) -> tuple[int, int]:
        """The rank and the world size, which are 0 and 1 if they were not given."""
        return self.rank or 0, self.world_size or 1

    @property
    def alone(self) -> bool:
        """Whether this run does the whole job, with no other ranks."""
        return self.share[1] == 1

    @property
    def name(self) -> str:
        """The rank's name in file names, such as "rank-0-of-4"."""
        return "rank-{}-of-{}".format(*self.share)

    def mark_encoded(self, folder: Folder) -> None:
        """Create the empty file that says that this rank has encoded its share."""
        folder.create(f"{RANKS}/{self.name}{_ENCODED}", b"")

    def outdated(self, folder: Folder) -> list[str]:
        """Return the names of all ranks' marks of an encoded share, which a new job removes."""
        return [name for name in folder.sizes(RANKS) if name.endswith(_ENCODED)]


def all_encoded(folder: Folder) -> bool:
    """Tell, from one listing, whether all ranks of some world size have encoded their share."""
    marks = (name.removesuffix(_ENCODED) for name in folder.sizes(RANKS) if name.endswith(_ENCODED))
    sizes = Counter(name.rpartition("-")[2] for name in marks)
    return any(size == str(count) for size, count in sizes.items())


@contextmanager
def planning_turn(
    folder: Folder, rank: Rank, is_made: Callable[[], object], inputs: int
) -> Iterator[None]:
    """Enter `with` once this rank has claimed the planning, or `is_made`, or time is up.

    This is for storage without locks. Unless another rank made the plan, leaving removes the claim.
    """
    deadline = time.monotonic() + _PLANNING_SECONDS + inputs * _SECONDS_AN_INPUT
    while time.monotonic() < deadline:
        folder.create(_PLANNER, rank.name.encode())
        if folder.read(_PLANNER) == rank.name.encode():
            break
        time.sleep(_POLL_SECONDS)
        if is_made():
            yield
            return
    try:
        yield
    finally:
        folder.remove(_PLANNER)


class RankRecord(NamedTuple):
    """A rank's last stored state, with its host, process id and any error."""

    version: int
    rank: int
    world_size: int
    state: str  # "running", "done", "waiting", "stopped" or "failed"
    error: str | None
    host: str
    pid: int
    updated: float
    owner: str | None  # that of the plan which it worked on


def read_rank_records(folder: Folder) -> list[RankRecord]:
    """Return the ranks' records in a job's folder, without those that cannot be parsed."""
    records = []
    for data in folder.read_many([name for name in folder.sizes(RANKS) if name.endswith(".json")]):
        with suppress(ValueError, TypeError):
            records.append(RankRecord(**json.loads(data or b"")))
    return records


class Heartbeat:
    """Keeps a rank's record current while `with` lasts, and leaves in it how that ended."""

    def __init__(self, folder: Folder, scratch: str, rank: Rank) -> None:
        """Prepare the thread that rewrites the record. Nothing is written before `with`."""
        self.outcome = "done"
        self.owner: str | None = None
        self._folder, self._scratch, self._rank = folder, scratch, rank
        self._name = f"{RANKS}/{rank.name}.json"
        self._ended = threading.Event()
        self._context = copy_context()
        self._context.run(DROPPED.set, self._ended)
        self._thread = threading.Thread(target=self._context.run, args=(self._beat,), daemon=True)

    def __enter__(self) -> Heartbeat:
        """Record the rank as running, and start the thread that repeats that."""
        self._write("running")
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Stop the thread, and record "failed", "stopped" or else `outcome`.

        A lone run that ends well removes its record instead. A failure of storage is ignored.
        """
        self._ended.set()
        self._thread.join()
        # What stopped the run may stop this too, and it is the error worth reporting.
        with suppress(StreamtokError):
            if isinstance(error, Exception):
                cause = str(error) or type(error).__name__
                ours = isinstance(error, StreamtokError)
                self._write("failed", cause if ours else current_access().redact(cause))
            elif error is not None:
                self._context.run(self._write, "stopped")  # with no retries
            elif self._rank.alone:
                with storage_errors(f"remove {self._name}", ""):
                    self._folder.remove(self._name)
            else:
                self._write(self.outcome)

    def _beat(self) -> None:
        """Record the rank as running every `HEARTBEAT_SECONDS`, until `with` ends."""
        while not self._ended.wait(HEARTBEAT_SECONDS):
            with suppress(StreamtokError):
                self._write("running")

    def _write(self, state: str, error: str | None = None) -> None:
        """Replace the rank's record with this state and error, the host, process and time."""
        place = socket.gethostname(), os.getpid()
        record = RankRecord(
            VERSION, *self._rank.share, state, error, *place, time.time(), self.owner
        )
        self._folder.write(self._name, json.dumps(record._asdict()).encode(), self._scratch)
