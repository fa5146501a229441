"""The options that choose an executor."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from ...options import option
from ...resources import count_workers
from ...storage.access import Access
from .interface import Executor
from .pool import Pool


@dataclass(frozen=True)
class PoolOptions:
    """The options of work that runs on this machine."""

    workers: int | None = option(
        None,
        "How many cores to use. Default: all that are available.",
        "N",
        parse=int,
        shapes_output=False,
    )

    def __post_init__(self) -> None:
        """Raise `InputError` if `workers` is given and is not a valid number of workers."""
        if self.workers is not None:
            count_workers(self.workers)

    def pool(self, access: Access) -> Pool:
        """Return a pool of processes, which reach storage with `access`."""
        return Pool(count_workers(self.workers), access)


@dataclass(frozen=True)
class ExecutorOptions(PoolOptions):
    """The options of work that may also run on Ray."""

    ray: bool | str | None = option(
        None,
        "Run on Ray. With no address, start it here.",
        "[ADDRESS]",
        bare=(r"auto|local|ray://.*|[^/]+:\d+", "local"),
        shapes_output=False,
    )

    def executor(self, access: Access) -> AbstractContextManager[Executor]:
        """Return the chosen executor, which lasts as long as `with`."""
        if not self.ray:
            return nullcontext(self.pool(access))
        from .ray import connect

        return connect(self.ray, self.workers, access)
