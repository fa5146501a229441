"""`TrainingStream`: the resumable iterable of rows that `Pipeline.stream` returns."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

from ...errors import InputError, warn
from ...options import check_number
from ...pipeline.step import Step
from ..ranks import Rank
from . import processes
from .batches import check_resumable, final_batches
from .numpy_rows import NumpyRows
from .plan import StreamPlan
from .shares import StreamReader
from .state import BatchPlace, StreamPosition, StreamState

T = TypeVar("T")


class TrainingStream:
    """Rows for a trainer, from raw inputs. To PyTorch it is an `IterableDataset`.

    Each iteration starts from the beginning, unless a state has been loaded since the last one.
    """

    def __init__(self, steps: Sequence[Step], inputs: Any, options: Mapping[str, Any]) -> None:
        """Survey the inputs, and raise `InputError` for steps that a stream cannot resume.

        It warns if there are other ranks, and `epochs` was not given.
        """
        self._plan = plan = StreamPlan(steps, inputs, options)
        check_resumable(plan.job.stages(plan.schemas).after)
        self._board = processes.LoaderBoard()
        self._launched: tuple[int, int] | None = None  # for a worker, which joins no group
        self._loaded: StreamState | None = None
        self._loaded_by = 0  # that process's id
        self._iteration: _Iteration | None = None
        if "epochs" not in options and plan.options.world_size != 1 and processes.has_peers():
            warn(
                "ranks get different numbers of rows, so one may wait for ever for another that "
                "has ended: give epochs=None and count steps, or give epochs=1 and loop over "
                "stream.in_step(loader)"
            )

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Return an iterator of this reader's rows, from a loaded state or else the beginning."""
        self._iteration, self._loaded = _Iteration(self._start()), None
        self._board.post_reader(processes.loader_worker() is not None)
        return self._iteration.rows()

    def state_dict(self) -> dict[str, Any]:
        """Return where the latest iteration stands, as a few hundred bytes of JSON.

        A loader's workers each have a copy of the stream. With them, use the `state_dict` of
        torchdata's `StatefulDataLoader`.

        Raises `InputError` in the main process if workers have read the stream.
        """
        if self._board.workers_read and not processes.loader_worker():
            raise InputError(
                "a loader's workers read this stream, and only they know how far: use torchdata's "
                "StatefulDataLoader and its state_dict, or num_workers=0"
            )
        return (self._iteration.state() if self._iteration else self._start()).to_json()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Let the next iteration go on after the last row that the stream of `state` gave.

        Raises `InputError` for a state of other inputs, steps, seed, rank or world size.
        """
        loaded = StreamState.from_json(state, self._plan)
        loaded.check_reader(loaded.reader._replace(**self._rank()))
        self._plan, self._iteration = loaded.plan, None
        self._loaded, self._loaded_by = loaded, os.getpid()
        self._board.post_reader(processes.loader_worker() is not None)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of later iterations, for a loop that reads the stream once an epoch.

        A loaded state stays only if it was saved with the same number.
        """
        check_number("epoch", epoch, "a whole number from 0", high=2**32)
        if epoch != self._board.epoch:
            self._iteration = None
        self._board.post_epoch(epoch)
        if self._loaded and self._loaded.first_epoch != self._first_epoch():
            self._loaded = None

    def in_step(self, batches: Iterable[T]) -> Iterator[T]:
        """Yield a loader's batches until any rank of `torch.distributed` has none left.

        Every rank must loop over it. All then take as many steps, and leave out what they have
        beyond those.
        """
        return processes.until_one_ends(batches)

    @property  # type: ignore[misc]
    def __class__(self) -> type[TrainingStream]:
        """The real class, after registering it as an `IterableDataset` if PyTorch is imported.

        `isinstance` asks for this, so PyTorch need not be imported before the stream is made.
        """
        if base := getattr(sys.modules.get("torch.utils.data"), "IterableDataset", None):
            base.register(TrainingStream)
        return type(self)

    def __getstate__(self) -> dict[str, Any]:
        """Return the members to pickle, less the iteration, after noting the launcher's rank."""
        if self._plan.options.world_size is None and processes.has_peers():
            self._rank()  # a spawned worker cannot see what that looks at
        return vars(self) | {"_iteration": None}

    def _start(self) -> StreamState:
        """Return the state from which an iteration would start in this process."""
        worker, workers = processes.loader_worker() or (0, 1)
        reader = StreamReader(**self._rank(), worker=worker, workers=workers)
        # A loader's next worker inherits the same loaded state that its last one has used.
        is_used = workers == 1 and self._loaded_by != os.getpid() and self._board.workers_read
        if self._loaded and not is_used:
            self._loaded.check_reader(reader)
            return self._loaded._replace(reader=reader)
        first = self._first_epoch()
        return StreamState(self._plan, reader, first, StreamPosition(BatchPlace(first)))

    def _first_epoch(self) -> int:
        """Return the epoch that an iteration begins with: that of `set_epoch`, times `epochs`."""
        return self._board.epoch * (self._plan.options.epochs or 1)

    def _rank(self) -> dict[str, int]:
        """Return `rank` and `world_size` by name: those given, the launcher's, or else 0 and 1.

        Raises `InputError` if this is one of several tasks with no known rank, or if Accelerate
        would divide the rows again.
        """
        options = self._plan.options
        if options.world_size is not None:
            rank, size = Rank(options.rank, options.world_size).share
        else:
            if not (processes.loader_worker() and self._launched):
                self._launched = processes.launched_rank() or self._launched
            rank, size = self._launched or (0, 1)
            if not self._launched:
                processes.check_alone()
        if size > 1 and not options.own_loader and (self._launched or processes.has_peers()):
            processes.check_undivided()
        return {"rank": rank, "world_size": size}


@dataclass
class _Iteration:
    """One pass over a stream, which knows the last row that it gave."""

    start: StreamState
    _last: tuple[StreamPosition, NumpyRows, int] | None = None  # its batch, and its number there
    _ended: bool = False

    def state(self) -> StreamState:
        """Return the state from which a new iteration gives the rows that this one has left."""
        start = self.start
        if self._ended:
            stop = start.first_epoch + (start.plan.options.epochs or 0)
            return start._replace(position=StreamPosition(BatchPlace(stop)))
        if self._last is None:
            return start
        position, batch, row = self._last
        return start._replace(
            position=position._replace(rows=row + 1, checksum=batch.checksum(row))
        )

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield the rows after the start's position.

        Raises `InputError` if the last row before it is not the one that the state has recorded.
        """
        _, _, given, checksum = self.start.position
        with closing(final_batches(self.start)) as batches:
            for position, rows in batches:
                batch = NumpyRows(rows)
                if given and (given > len(batch) or batch.checksum(given - 1) != checksum):
                    break
                for row in range(given, len(batch)):
                    self._last = position, batch, row
                    yield batch[row]
                given = 0
        if given:
            raise InputError(
                "the stream does not give the rows that it gave before its state was saved: check "
                "that each function in the pipeline is unchanged, and draws no random numbers"
            )
        self._ended = True
