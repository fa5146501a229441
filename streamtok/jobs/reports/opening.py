"""Opens a job's folder for a report."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...options import build
from ...storage.access import Access
from ...storage.folder import Folder, storage_errors
from ..executors.options import PoolOptions
from ..executors.pool import Pool

OPTIONS = (PoolOptions, Access)


@contextmanager
def opened(
    output: str | os.PathLike[str], options: Mapping[str, Any]
) -> Iterator[tuple[Folder, Pool]]:
    access = build(Access, options).knowing(output)
    with access.applied():
        yield Folder.at(output), build(PoolOptions, options).pool(access)


@contextmanager
def reading(folder: Folder) -> Iterator[None]:
    with storage_errors(f"read {folder.url}", "Fix that and try again"):
        yield
