"""Finds a stream's rank and loader worker, and lets them communicate, without importing PyTorch."""

from __future__ import annotations

import multiprocessing
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from multiprocessing.context import get_spawning_popen
from typing import Any, TypeVar

from ...errors import InputError
from ..ranks import Rank

T = TypeVar("T")

# These launchers also start tasks that have nothing to do with each other.
_TASK_COUNTS = ("SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


def process_group() -> Any:
    """Return `torch.distributed` if this process has joined a group, or else None."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def has_peers() -> bool:
    """Tell whether PyTorch or its launcher says that there are other ranks."""
    group = process_group()
    return bool(group.get_world_size() > 1) if group else _is_several("WORLD_SIZE")


def launched_rank() -> tuple[int, int] | None:
    """Return the rank and the world size that PyTorch or its launcher has set, or None.

    Raises `InputError` if `WORLD_SIZE` is set, and it or `RANK` is not valid.
    """
    if group := process_group():
        return group.get_rank(), group.get_world_size()
    if not (size := os.environ.get("WORLD_SIZE")):
        return None
    rank = os.environ.get("RANK", "0" if size == "1" else "")
    if not (rank.isdecimal() and size.isdecimal()):
        raise InputError(
            f"WORLD_SIZE is {size!r} and RANK is {rank!r}: give the stream rank and world_size"
        )
    return Rank(int(rank), int(size)).share


def check_alone() -> None:
    """Raise `InputError` if Slurm or MPI started several tasks, which may all train one model."""
    for name in _TASK_COUNTS:
        if _is_several(name):
            raise InputError(
                f"this is one of several tasks, as {name} shows: give the stream rank and "
                "world_size, or world_size=1 if each task is to read everything"
            )


def _is_several(variable: str) -> bool:
    """Tell whether an environment variable is set to anything but "" or "1"."""
    return os.environ.get(variable, "") not in ("", "1")


def check_undivided() -> None:
    """Raise `InputError` under Accelerate, whose loaders would keep only a share of a share."""
    state = sys.modules.get("accelerate.state")
    if state and state.is_initialized() and state.PartialState().num_processes > 1:
        raise InputError(
            "Accelerate and Trainer divide a loader's batches among the ranks themselves: give "
            "the stream world_size=1, or own_loader=True if they do not prepare its loader"
        )


def loader_worker() -> tuple[int, int] | None:
    """Return this `DataLoader` worker's index and the number of workers, or None outside one."""
    data = sys.modules.get("torch.utils.data")
    info = data.get_worker_info() if data else None
    return (info.id, info.num_workers) if info else None


def until_one_ends(batches: Iterable[T]) -> Iterator[T]:
    """Yield this rank's batches for as long as every rank of the process group has another."""
    if not (group := process_group()):
        yield from batches
        return
    import torch

    # Gloo takes tensors on the CPU, and the other backends on their device.
    on_cpu = "gloo" in group.get_backend()
    device = "cpu" if on_cpu else torch.accelerator.current_accelerator()
    rest = iter(batches)
    while True:
        batch = [*islice(rest, 1)]
        fewest = torch.tensor(len(batch), device=device)
        group.all_reduce(fewest, group.ReduceOp.MIN)
        if not fewest.item():
            return
        yield batch.pop()


class LoaderBoard:
    """What a stream and its copies in a loader's workers tell each other, in shared memory."""

    def __init__(self, epoch: int = 0, numbers: Any = None) -> None:
        """Use the shared `numbers` of another board, or else allocate new ones with this epoch."""
        self._numbers = numbers or multiprocessing.RawArray("q", [epoch, 0])
        self._owner = None if numbers else os.getpid()

    @property
    def epoch(self) -> int:
        """What `set_epoch` was last given. It also reaches workers that persist."""
        return int(self._numbers[0])

    @property
    def workers_read(self) -> bool:
        """Whether the latest iteration was a worker's, which the stream itself cannot follow."""
        return bool(self._numbers[1])

    def post_epoch(self, epoch: int) -> None:
        """Set the epoch, for this stream and its loader's workers."""
        self._own()[0] = epoch

    def post_reader(self, is_worker: bool) -> None:
        """Note whether a loader's worker has begun the latest iteration."""
        self._own()[1] = is_worker

    def _own(self) -> Any:
        """Return the shared numbers, first making new ones in a process that is another rank.

        A loader's worker keeps those of the process that started it.
        """
        if self._owner != os.getpid() and not loader_worker():
            vars(self).update(vars(LoaderBoard(self.epoch)))
        return self._numbers

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the shared memory for a process that is being started, or else just the epoch."""
        # Shared memory can be pickled only for a process that is being started.
        return LoaderBoard, (self.epoch, self._numbers if get_spawning_popen() else None)
