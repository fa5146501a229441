"""Opens a job's folder for a report."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...storage.access import Access
from ...storage.folder import Folder, storage_errors
from ..executors.options import PoolOptions
from ..executors.pool import Pool

OPTIONS = (PoolOptions, Access)


@contextmanager
def opened(
    output: str | os.PathLike[str], workers: int | None, storage_options: Mapping[str, Any] | None
) -> Iterator[tuple[Folder, Pool]]:
    """Yield a job's folder and a pool of workers, with the storage options applied."""
    access = Access(storage_options).knowing(output)
    with access.applied():
        yield Folder.at(output), PoolOptions(workers).pool(access)


@contextmanager
def reading(folder: Folder) -> Iterator[None]:
    """Turn a failure of storage into an error that names the folder."""
    with storage_errors(f"read {folder.url}", "Fix that and try again"):
        yield


def tell_share(
    progress: Callable[[float], None] | None, part: int, parts: int, fraction: float
) -> None:
    """Call any `progress` with the share done of `parts` equal parts, at `fraction` of `part`."""
    if progress:
        progress((part + fraction) / parts)
