"""Gathers the workers' counts into a trainer, and keeps them in the checkpoint folder.

Each file there holds some counts and names the parts that they came from, so it appears in one step
and needs no index. Now and then one file of all the counts takes the place of the others.
"""

from __future__ import annotations

import os
import posixpath
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...corpus.interface import InputFile
from ...errors import InputError, warn
from ...jobs.scan.units import Finished
from ...storage.folder import storage_errors
from ...storage.locks import lock
from ..counting import file as counts_file
from ..counting.counter import differences
from ..counting.runs import DamageError, SortedRun
from ..streaming import StreamingBpeTrainer
from .copies import Copies
from .sharing import CountOptions, Share, check_complete, rank_folders
from .stream import STREAM, StreamPiece, new_pieces
from .tally import Tally, version_of

_SUFFIX = ".counts"
_MOST_FILES = 32
_NAMES_SHOWN = 5


class Checkpoint:
    """The counts in a run's checkpoint folders, and those that the run adds to its own."""

    def __init__(
        self, trainer: StreamingBpeTrainer, options: CountOptions, counts: bool, held: ExitStack
    ) -> None:
        """Load the counts of all checkpoint folders into the trainer.

        Raises `InputError` for counts that are damaged, would count twice or do not suit the run.

        If this run `counts`, no other may use its folder until `held` closes.
        """
        self.tally = Tally()
        self._trainer = trainer
        self._options = options
        self._folder = options.own_folder() if counts else None
        self._files: list[Path] = []
        self._own = Tally()  # of the folder's files
        self._share: Share | None = None
        self._others: dict[Path, Share | None] = {}  # the folders that are only read
        self._origins: dict[str, Path] = {}  # the first folder that had each source
        self._copies = Copies()
        if self._folder is not None:
            if not self._folder.exists() and _files_in(top := options.folders[0]):
                raise InputError(
                    f"{top} has counts of a run without ranks, which would be trained on too: "
                    "give the ranks another checkpoint folder"
                )
            _take(self._folder, held)
        named = options.folders if options.place.alone else []
        found = [self._folder, *(each for top in named for each in (top, *rank_folders(top)))]
        folders = {folder.resolve(): folder for folder in reversed(found) if folder}
        # The largest goes first, since it may hold all that another does.
        for folder in sorted(folders.values(), key=lambda folder: (-_parts_in(folder), folder)):
            self._load(folder)
        for top in named[counts:]:
            if not (_files_in(top) or rank_folders(top) or Share.stored(top)):
                raise InputError(f"there are no counts in {top}: check that path")
        self._copies.check()
        if not counts:
            self._check_others()

    @property
    def keeps(self) -> bool:
        """Whether this run saves its counts in a checkpoint folder."""
        return self._folder is not None

    def _begin(self, corpus: str) -> None:
        """Save a record that this run has begun to count `corpus`, if it has a folder.

        Then no merge takes the count for finished. `corpus` is a digest that identifies the text.
        Raises `InputError` if another folder is unfinished, or a rank's inputs have changed.
        """
        if self._folder is None:
            return
        self._check_others(besides=corpus)
        self._share, earlier = Share(corpus, *self._options.place.share), Share.stored(self._folder)
        if earlier and earlier.corpus != corpus and self._files and self._share.world_size > 1:
            raise InputError(
                f"{self._folder} was counted from other inputs, which the ranks divide otherwise: "
                "name the same as then, and count new ones into another checkpoint folder"
            )
        self._share.save(self._folder)

    def end(self) -> None:
        """Merge the folder's files if possible, and record that this run's count is finished.

        Raises `InputError` if another folder has counted much of the same text.
        """
        self.tidy()
        if self._folder is None or self._share is None:
            return
        share = self._share
        if any(other.parent != self._folder for other in self._others):
            # What the other folders hold was passed over, so this one does not have the corpus.
            share = share._replace(corpus=f"the rest of {share.corpus}")
        share._replace(parts=self._own.parts).save(self._folder)
        self._copies.check()

    def begin_files(
        self, files: Sequence[InputFile], reading: str, corpus: str
    ) -> dict[str, Finished]:
        """Record that a count of `files` begins, and return their counted parts by URL.

        `reading` is from `describe_reading`, and `corpus` is a digest that identifies the text.
        Raises `InputError` for counts of a file that has changed or moved since, or, without
        `keep_counted`, of one that is not among these.
        """
        finished = {}
        for file in files:
            if counted := self.tally.sources.get(file.url):
                if counted.version != version_of(file, reading):
                    raise InputError(
                        f"{file.url} has changed since the checkpoint counted it, or it was read "
                        "with other options. Counts cannot be taken back: delete "
                        f"{self._origins[file.url]} or use another checkpoint folder, to count "
                        "everything again"
                    )
                finished[file.url] = Finished(frozenset(counted.parts), counted.last)
        self._refuse_moved([file for file in files if file.url not in finished], finished, reading)
        unnamed = [name for name in self.tally.sources if name not in finished]
        if unnamed and not self._was_begun_with(corpus, files, unnamed):
            self._refuse_unnamed(unnamed)
            corpus = f"more than {corpus}"
        self._begin(corpus)
        return finished

    def begin_stream(self, batches: Iterable[Any], column: str) -> Iterator[StreamPiece]:
        """Begin a count of a stream, and return those of its pieces that are not counted yet."""
        counted = {
            name: each for name, each in self._own.sources.items() if name.startswith(STREAM)
        }
        self._refuse_unnamed([name for name in self.tally.sources if name not in counted])
        self._begin(os.urandom(8).hex())  # nothing tells that two streams are the same
        if not self.keeps:
            return new_pieces(batches, column, None)
        return new_pieces(batches, column, counted, may_end_early=self._options.keep_counted)

    def _refuse_unnamed(self, unnamed: list[str]) -> None:
        """Raise `InputError` if `unnamed` lists any source, unless `keep_counted` is set.

        Those are the sources that the checkpoint has counted and this run does not name.
        """
        if not unnamed or self._options.keep_counted:
            return
        names = [*{STREAM if name.startswith(STREAM) else name: None for name in sorted(unnamed)}]
        more = len(names) - _NAMES_SHOWN
        raise InputError(
            f"{self._origins[min(unnamed)]} has counts of text that this run does not name: "
            f"{', '.join(names[:_NAMES_SHOWN])}{f' and {more:,} more' * (more > 0)}. Counts cannot "
            "be taken back: to train without that text, use another checkpoint folder. To train on "
            "it too, name it as before" + ", or give keep_counted" * self._options.place.alone
        )

    def _was_begun_with(self, corpus: str, files: Sequence[InputFile], unnamed: list[str]) -> bool:
        """Whether this run resumes an unfinished count of release 0.1, which kept `unnamed` too.

        `corpus` is made of the files' base names, so a corpus that has moved would match it too.
        """
        names = {posixpath.basename(file.url) for file in files}
        return (
            self._folder is not None
            and Share.stored(self._folder) == Share(corpus)
            and names.isdisjoint(map(posixpath.basename, unnamed))
            and self._own.sources.keys() >= set(unnamed)
        )

    def _refuse_moved(self, new: list[InputFile], named: Container[str], reading: str) -> None:
        """Raise `InputError` if a `new` file seems to be a counted one under another path.

        That is one with the same base name, size and version, whose URL is not in `named`.
        """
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
                    "counted. If it is the same file, name it as before, or name no inputs to "
                    "train on the counts as they are. If not, name both"
                )

    def add(self, tally: Tally, run: SortedRun) -> None:
        """Add a worker's counts to the trainer, and save them if there is a folder."""
        self._include(tally, run)
        if self._folder is not None:
            self._own.add(tally)
            self._copies.add(self._folder, self._share, tally)
            self._files.append(self._save(self._folder, tally, run))
            if len(self._files) >= _MOST_FILES:
                self.tidy()

    def tidy(self) -> None:
        """Merge this run's files of counts into one, unless other folders were loaded too."""
        if self._folder is not None and len(self._files) > 1 and not self._others:
            whole = self._save(self._folder, self.tally, self._trainer._counter.total())
            for path in self._files:
                path.unlink(missing_ok=True)
            self._files = [whole]

    def _include(self, tally: Tally, run: SortedRun) -> None:
        """Give counts to the trainer, and add their tally to the total."""
        self._trainer._add(run, tally.rows, tally.text_bytes)
        self.tally.add(tally)

    def _save(self, folder: Path, tally: Tally, run: SortedRun) -> Path:
        """Write counts to a new file in a folder, and return its path."""
        # Names sort by how much they hold, so a file is read before any that it has replaced.
        path = folder / f"{tally.parts:010}-{os.urandom(6).hex()}{_SUFFIX}"
        header = {"rules": self._trainer._rules(), "tally": tally.to_json()}
        counts_file.save_counts(path, header, run)
        return path

    def _check_others(self, besides: str | None = None) -> None:
        """Raise `InputError` if a folder that is only read has an unfinished count.

        A count of the corpus `besides` is excused. Without `besides`, a source that is only
        partly counted is refused too, unless ranks counted it.
        """
        shares = {folder: share for folder, share in self._others.items() if share}
        own = Share.stored(self._folder) if self._folder and self._options.place.alone else None
        if self._folder and own and own.parts is not None:  # it may have made up for a rank
            shares[self._folder] = own
        check_complete(shares, besides)
        for name in self.tally.partly_counted() if besides is None else ():
            share = self._others[folder := self._origins[name]]
            if not share or share.world_size == 1:  # ranks may know one file by several paths
                raise InputError(f"{folder} has only a part of {name}: run that count again")

    def _load(self, folder: Path) -> None:
        """Add the counts in a folder's files to the trainer, less those that it has already."""
        is_own = folder == self._folder
        with ExitStack() as held:
            if not is_own:
                with suppress(OSError):  # it may be read-only
                    busy = f"a run is still counting into {folder}: wait for it"
                    lock(held, os.fspath(folder / ".lock"), shared=True, busy=busy)
            share, here, repeats = Share.stored(folder), Tally(), False
            for path in (files := _files_in(folder)):
                tally, run = self._read(path)
                if here.shared_parts(tally):  # a run stopped before it could remove this file
                    continue
                here.add(tally)
                if not is_own:
                    tally = _with_pieces_apart(tally)
                if self._is_new(tally, folder):
                    self._include(tally, run)
                    self._copies.add(folder, share, tally)
                else:
                    repeats = True
        if repeats:
            warn(f"{folder} has counts that another checkpoint folder has too: they are used once")
        if is_own:
            self._files, self._own = files, here
        elif files or share:
            lacks_files = share and here.parts < (share.parts or 0)
            self._others[folder] = share._replace(parts=None) if share and lacks_files else share

    def _read(self, path: Path) -> tuple[Tally, SortedRun]:
        """Load a checkpoint file's word counts. Refuse damage, or other rules of splitting words.

        A trainer without counts may first drop its inferred rules, to match the file.
        """
        header, run = counts_file.load_counts(path)
        with counts_file.checkpoint_errors(path):
            try:
                self._trainer._adopt(header["rules"])
                different = differences(self._trainer._rules(), header["rules"])
                tally = Tally.from_json(header["tally"])
            except (KeyError, TypeError, AttributeError, ValueError):
                raise DamageError("it does not say what it counted") from None
        if different:
            raise InputError(
                f"{path.parent} was counted with a different pipeline, which differs in its "
                f"{different}: use the same `like`, `extend`, `special_tokens`, `split_at` and "
                "`superwords` as then, or another checkpoint folder"
            )
        return tally, run

    def _is_new(self, tally: Tally, folder: Path) -> bool:
        """Return True if none of a tally's parts is counted yet, and False if all are.

        Raises `InputError` if only some are, or if a source was counted in another version.
        """
        for name, counted in tally.sources.items():
            first = self._origins.setdefault(name, folder)
            if self.tally.sources.get(name, counted).version != counted.version:
                raise InputError(
                    f"{first} and {folder} both counted {name}, but it had another size or time, "
                    "or was read with other options: leave one folder out, or count again"
                )
        shared = self.tally.shared_parts(tally)
        if 0 < sum(shared.values()) < tally.parts:
            name = next(iter(shared))
            raise InputError(
                f"{self._origins[name]} and {folder} both counted {name}, which would count "
                "twice. Counts cannot be taken back: leave one folder out, and name all the "
                "inputs to count what the others lack"
            )
        return not shared


def _take(folder: Path, held: ExitStack) -> None:
    """Make and lock a checkpoint folder, and remove the partial files of a stopped run.

    The lock lasts until `held` closes. It raises if another run has the folder.
    """
    with storage_errors(f"use {folder} as the checkpoint folder", "Choose another path"):
        folder.mkdir(parents=True, exist_ok=True)
        busy = f"another run is using {folder}: wait for it, or use another checkpoint folder"
        lock(held, os.fspath(folder / ".lock"), busy=busy)
        for unfinished in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
            unfinished.unlink()


def _files_in(folder: Path) -> list[Path]:
    """Return a folder's files of counts, those with the most parts first."""
    return sorted(folder.glob(f"{'[0-9]' * 10}-*{_SUFFIX}"), reverse=True)


def _parts_in(folder: Path) -> int:
    """Return how many parts of sources a folder's files of counts hold, going by their names."""
    return sum(int(path.name[:10]) for path in _files_in(folder))


def _with_pieces_apart(tally: Tally) -> Tally:
    """Return a tally with each stream piece's digest added to its name.

    Different streams give their pieces the same names.
    """
    sources = {
        f"{name} ({counted.version})" if name.startswith(STREAM) else name: counted
        for name, counted in tally.sources.items()
    }
    return replace(tally, sources=sources)
