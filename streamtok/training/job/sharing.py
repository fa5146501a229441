"""Counting apart: where counts are kept, and which share of a corpus each folder holds.

A rank keeps its counts in a subfolder of its own, so ranks may be given one folder or several.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ...jobs.ranks import Rank
from ...options import option
from ...storage.atomic import replacing
from ...storage.folder import storage_errors
from ...storage.redacting import clean
from ...text.stage.files import StrPath

_RECORD = ".share.json"
_VERSION = 1
_RANKS_SHOWN = 20


@dataclass(frozen=True)
class CountOptions:
    """The options of `train` that say where counts are kept, and who counts what."""

    checkpoint: StrPath | Sequence[StrPath] | None = option(
        None,
        "A folder that keeps the counts, so that no later run counts them again. Repeat the flag "
        "to add up several; new counts go into the first.",
        "DIR",
        parse=list,
        repeats=True,
    )
    count_only: bool = option(False, "Count into the checkpoint, and train nothing.")
    keep_counted: bool = option(
        False, "Also train on the text that the checkpoint has counted and this run does not name."
    )
    rank: int | None = option(None, "Count share R of --world-size, from 0.", "R", parse=int)
    world_size: int | None = option(None, "The number of runs that count.", "N", parse=int)

    def __post_init__(self) -> None:
        """Raise `InputError` for options that do not go together."""
        if self.count_only and not self.folders:
            raise InputError("count_only needs checkpoint, the folder that keeps the counts")
        if self.keep_counted and not self.place.alone:
            raise InputError(
                "keep_counted does not apply to ranks: count new inputs into another checkpoint "
                "folder, and train from both"
            )
        if not self.place.alone and not (self.count_only and len(self.folders) == 1):
            raise InputError(
                "a rank sees only its share of the text: give it count_only and one checkpoint, "
                "and train from the counts once all ranks have finished"
            )

    @property
    def place(self) -> Rank:
        """This run's rank and world size, as a `Rank`."""
        return Rank(self.rank, self.world_size)

    @property
    def folders(self) -> list[Path]:
        """The checkpoint folders, as paths. A URL among them is an `InputError`."""
        given = self.checkpoint
        several = [given] if isinstance(given, str | os.PathLike) else given or []
        names = [os.fspath(each) for each in several]
        for name in names:
            if "://" in name:
                raise InputError(f"the checkpoint must be a local folder, not {clean(name)}")
        return [*map(Path, names)]

    def own_folder(self) -> Path | None:
        """Return the folder that this run's counts go into, or None if there is no checkpoint.

        A rank gets a subfolder. Raises `InputError` if ranks of another `world_size` counted there.
        """
        if not self.folders:
            return None
        folder, (_, size) = self.folders[0], self.place.share
        if size == 1:
            return folder
        for other in rank_folders(folder):
            if not other.name.endswith(f"-of-{size}"):
                raise InputError(
                    f"{other} was counted with another world_size, whose shares overlap these: "
                    "use that size again, or another checkpoint folder"
                )
        return folder / self.place.name


class Share(NamedTuple):
    """A checkpoint folder's record of its latest run: which corpus and rank, and if it finished."""

    corpus: str  # a digest of the units that the ranks divide
    rank: int = 0
    world_size: int = 1
    parts: int | None = None  # how many the folder held when that run finished

    @classmethod
    def stored(cls, folder: Path) -> Share | None:
        """Return a folder's record, or None. A damaged or newer one is an `InputError`."""
        path = folder / _RECORD
        try:
            record = dict(json.loads(path.read_bytes()))
            if (version := record.pop("version")) <= _VERSION:
                share = cls(**record)
                Rank(share.rank, share.world_size)
                return cls(str(share.corpus), *share[1:3], share.parts and int(share.parts))
        except FileNotFoundError:
            return None
        except (KeyError, ValueError, TypeError, RecursionError, InputError):
            raise InputError(f"{path} is damaged: delete it, and run that count again") from None
        raise InputError(f"{path} has version {version}, which is newer: update streamtok")

    def save(self, folder: Path) -> None:
        """Write this record to the folder's .share.json, replacing any earlier one."""
        path = folder / _RECORD
        with storage_errors(f"write {path}", "Choose another checkpoint"), replacing(path) as file:
            file.write(json.dumps({"version": _VERSION, **self._asdict()}).encode())


def rank_folders(folder: Path) -> list[Path]:
    """Return the folders that ranks have made within a checkpoint folder."""
    return sorted(path for path in folder.glob("rank-*-of-*") if path.is_dir())


def check_complete(shares: Mapping[Path, Share], besides: str | None = None) -> None:
    """Raise `InputError` if a count in these folders' records lacks a rank or stopped early.

    A count of the corpus `besides` is excused.
    """
    finished: dict[tuple[str, int], set[int]] = defaultdict(set)
    for share in shares.values():
        if share.parts is not None:
            finished[share.corpus, share.world_size].add(share.rank)
    whole = {corpus for (corpus, size), ranks in finished.items() if len(ranks) == size}
    for folder, (corpus, _, size, _) in shares.items():
        if corpus in whole or corpus == besides:
            continue
        if size == 1:
            raise InputError(f"the count in {folder} has not finished: run it again")
        done = finished[corpus, size]
        missing = [rank for rank in range(min(size, len(done) + _RANKS_SHOWN)) if rank not in done]
        names = ", ".join(map(str, missing)) + ", ..." * (len(missing) + len(done) < size)
        unlike = any(each.world_size == size and each.corpus != corpus for each in shares.values())
        raise InputError(
            f"of the {size} ranks that count with {folder}, these are missing or unfinished: "
            f"rank {names}. Run them with the same inputs and options, and name each one's "
            "checkpoint folder" + ". Some of these folders were counted from other inputs" * unlike
        )
