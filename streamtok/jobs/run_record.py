"""Records each run of a job: its version, date and options, and the time that it took.

A run keeps a small file of its own up to date, so that ranks never write the same file and a run
that is killed leaves one too. The manifest gathers them once the job is complete.
"""

from __future__ import annotations

import json
import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from contextvars import copy_context
from datetime import datetime, timezone
from typing import Any

from ..errors import StreamtokError
from ..options import declared
from ..shards.manifest import RUNS
from ..shards.store import Store
from ..storage.failures import DROPPED
from ..storage.folder import storage_errors
from ..storage.redacting import clean
from ..version import VERSION
from .scan.meter import Meter

# The pause between two updates is as long as the run so far, within these bounds.
_PAUSE_SECONDS = (1.0, 60.0)


class RunRecord:
    """The record of this run, in each folder that it writes to. Leaving `with` stores a failure."""

    def __init__(self) -> None:
        """Start the run's clocks, and choose a unique name for its file."""
        self.options: dict[str, Any] = {}
        self._started, self._cpu_before = datetime.now(timezone.utc), _process_seconds()
        self._name = f"{RUNS}/{self._started:%Y%m%dT%H%M%S.%f}-{os.urandom(4).hex()}.json"
        self._clock, self._due = time.perf_counter(), _PAUSE_SECONDS[0]
        self._workers_seconds = 0.0
        self._open: dict[str, tuple[Store, str]] = {}  # by URL, with the identity of its job

    def begin(self, store: Store, identity: str, overwrite: bool = False) -> None:
        """Put the record into a folder. With `overwrite`, remove those of the earlier job."""
        folder = store.folder
        with storage_errors(f"use the folder {folder.url}", "Run the same command again"):
            folder.make(RUNS)
            for name in folder.sizes(RUNS) if overwrite else ():
                folder.remove(name)
        self._open[folder.url] = store, identity
        self._write(store, identity, None)

    def advance(self, meter: Meter) -> None:
        """Note the workers' CPU time so far, and store the record if an update is due."""
        self._workers_seconds = meter.cpu_seconds()
        if (seconds := time.perf_counter() - self._clock) >= self._due:
            self._due = seconds + min(seconds, _PAUSE_SECONDS[1])
            self._try_writing(None)

    def end(self, url: str) -> None:
        """Store that the run has done its share of the work in this folder."""
        self._write(*self._open[url], "done")
        del self._open[url]

    def to_json(self, outcome: str | None) -> dict[str, Any]:
        """Return the record as it is now. The outcome is None while the run goes on."""
        # The system counts a worker process only once it has ended, and one on Ray never.
        cpu_seconds = max(_process_seconds() - self._cpu_before, self._workers_seconds)
        return {
            "version": VERSION,
            "started": self._started.isoformat(timespec="seconds"),
            "outcome": outcome,
            "seconds": round(time.perf_counter() - self._clock, 3),
            "cpu_seconds": round(cpu_seconds, 3),
            "options": self.options,
        }

    def __enter__(self) -> RunRecord:
        """Return the record. Nothing is stored before `begin`."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Store "failed" or "stopped" in each folder for which `end` was not called."""
        self._try_writing("failed" if isinstance(error, Exception) else "stopped")

    def _try_writing(self, outcome: str | None) -> None:
        """Store the record with no retry and no error, since the job's own work comes first."""
        context, dropped = copy_context(), threading.Event()
        dropped.set()
        context.run(DROPPED.set, dropped)
        for store, identity in self._open.values():
            with suppress(StreamtokError):
                context.run(self._write, store, identity, outcome)

    def _write(self, store: Store, identity: str, outcome: str | None) -> None:
        """Replace this run's file in a job's folder."""
        record = self.to_json(outcome) | {"identity": identity}
        store.folder.write(self._name, json.dumps(record).encode(), store.scratch)


def run_options(settled: Mapping[str, Any], *parts: Any) -> dict[str, Any]:
    """Return a job's `settled` options, and those of `parts` that may differ from run to run.

    `parts` are dataclasses of options, whose defaults are left out. They must not hold the storage
    options. Of a URL no password or query is kept, and of Ray not even its address.
    """
    options = dict(settled)
    for part in parts:
        for member, declaration in declared(part):
            value = getattr(part, member.name)
            if not declaration.shapes_output and value != member.default:
                options[member.name] = bool(value) if member.name == "ray" else _public(value)
    return options


def _public(value: Any) -> Any:
    """Return an option's value as JSON, without the secrets of a URL."""
    if isinstance(value, tuple):
        return [*map(_public, value)]
    if isinstance(value, str | os.PathLike):
        return clean(os.fspath(value))
    return value if isinstance(value, int | None) else repr(value)


def _process_seconds() -> float:
    """Return the CPU seconds of this process, and of its children that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
