"""Gathers the workers' counts into a trainer, and keeps them in the checkpoint folder.

Each file there holds some counts and names the parts that they came from, so it appears in one step
and needs no index. Now and then one file of all the counts takes the place of the others.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Container, Sequence
from contextlib import ExitStack
from pathlib import Path

from ...corpus.interface import InputFile
from ...errors import InputError
from ...jobs.units import Finished
from ...stage.files import StrPath
from ...storage.folder import storage_errors
from ...storage.locks import lock
from ..counting import file as counts_file
from ..counting.counter import differences
from ..counting.runs import DamageError, Run
from ..streaming import StreamingBpeTrainer
from .tally import Tally, version_of

_SUFFIX = ".counts"
_MOST_FILES = 32


class Checkpoint:
    def __init__(
        self, trainer: StreamingBpeTrainer, folder: StrPath | None, held: ExitStack
    ) -> None:
        """No other run may use the folder until `held` closes."""
        self.tally = Tally()
        self._trainer = trainer
        self._folder = None if folder is None else Path(folder)
        self._files: list[Path] = []
        if folder is not None:
            if "://" in os.fspath(folder):
                raise InputError(f"the checkpoint must be a local folder, not {os.fspath(folder)}")
            self._load(Path(folder), held)

    def finished(self, files: Sequence[InputFile], reading: str) -> dict[str, Finished]:
        """Return the counted parts of each file. Refuse one that has changed since."""
        finished = {}
        for file in files:
            if counted := self.tally.sources.get(file.url):
                if counted.version != version_of(file, reading):
                    raise InputError(
                        f"{file.url} has changed since the checkpoint counted it, or it was "
                        "read with other options. Counts cannot be taken back: leave it out to "
                        f"keep the old ones, or delete {self._folder} to count everything again"
                    )
                finished[file.url] = Finished(frozenset(counted.parts), counted.last)
        self._refuse_moved([file for file in files if file.url not in finished], finished, reading)
        return finished

    def _refuse_moved(self, new: list[InputFile], named: Container[str], reading: str) -> None:
        """A corpus that was moved, or is reached by another path, would count twice."""
        absent = {
            (posixpath.basename(url), counted.version): url
            for url, counted in self.tally.sources.items()
            if url not in named
        }
        for file in new:
            old = absent.get((posixpath.basename(file.url), version_of(file, reading)))
            if old and file.version:
                raise InputError(
                    f"{file.url} has the name, size and time of {old}, which the checkpoint has "
                    "counted. If it is the same file, leave it out or name it as before; if not, "
                    "name both"
                )

    def add(self, tally: Tally, run: Run) -> None:
        self._include(tally, run)
        if self._folder is not None:
            self._files.append(self._save(self._folder, tally, run))
            if len(self._files) >= _MOST_FILES:
                self.tidy()

    def tidy(self) -> None:
        """Replace the folder's files with one."""
        if self._folder is not None and len(self._files) > 1:
            whole = self._save(self._folder, self.tally, self._trainer._counter.total())
            for path in self._files:
                path.unlink(missing_ok=True)
            self._files = [whole]

    def _include(self, tally: Tally, run: Run) -> None:
        self._trainer._add(run, tally.rows, tally.text_bytes)
        self.tally.add(tally)

    def _save(self, folder: Path, tally: Tally, run: Run) -> Path:
        # Names sort by how much they hold, so a file is read before any that it has replaced.
        parts = sum(len(counted.parts) for counted in tally.sources.values())
        path = folder / f"{parts:010}-{os.urandom(6).hex()}{_SUFFIX}"
        header = {"rules": self._trainer._rules(), "tally": tally.to_json()}
        counts_file.save_counts(path, header, run)
        return path

    def _load(self, folder: Path, held: ExitStack) -> None:
        rules = self._trainer._rules()
        with storage_errors(f"use {folder} as the checkpoint folder", "Choose another path"):
            folder.mkdir(parents=True, exist_ok=True)
            busy = f"another run is using {folder}: wait for it, or use another checkpoint folder"
            lock(held, os.fspath(folder / ".lock"), busy=busy)
            for unfinished in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
                unfinished.unlink()
        for path in sorted(folder.glob(f"{'[0-9]' * 10}-*{_SUFFIX}"), reverse=True):
            header, run = counts_file.load_counts(path)
            with counts_file.checkpoint_errors(path):
                try:
                    different = differences(rules, header["rules"])
                    tally = Tally.from_json(header["tally"])
                except (KeyError, TypeError, AttributeError):
                    raise DamageError("it does not say what it counted") from None
            if different:
                raise InputError(
                    f"{folder} was counted with a different pipeline, which differs in its "
                    f"{different}: use the same `like`, `extend` and `special_tokens` as then, "
                    "or another checkpoint folder"
                )
            self._files.append(path)
            if not self.tally.overlaps(tally):
                self._include(tally, run)
