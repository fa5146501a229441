"""Chooses the adapter for a batch."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import pyarrow as pa

from ..errors import InputError
from .arrow import ArrowBatch
from .batch import HostBatch
from .mapping import MappingBatch
from .pandas import PandasBatch
from .polars import PolarsBatch


def as_batch(source: Any) -> HostBatch:
    """Return the adapter of a row, a dict of lists, an Arrow table or record batch, or a frame.

    A frame may be of pandas or Polars. Raises `InputError` for anything else.
    """
    return _wrapper(source.__class__)(source)


@cache
def reader_ahead(kind: type) -> Callable[..., Any] | None:
    """Return `read_ahead` of datasets.py if it serves this kind of row, or else None."""
    if not kind.__module__.startswith("datasets."):
        return None
    from .datasets import read_ahead, wrapper_for

    return read_ahead if wrapper_for(kind).is_row else None


@cache
def _wrapper(kind: type) -> Callable[[Any], HostBatch]:
    """Return the adapter for a class of batch, or raise `InputError` if there is none."""
    if issubclass(kind, HostBatch):
        return lambda batch: batch
    if issubclass(kind, Mapping):
        if kind.__module__.startswith("datasets."):
            from .datasets import wrapper_for

            return wrapper_for(kind)
        return MappingBatch
    if issubclass(kind, pa.Table | pa.RecordBatch):
        return ArrowBatch
    for library, wrapper in (("pandas", PandasBatch), ("polars", PolarsBatch)):
        # A library that is not imported has made no frame.
        if library in sys.modules and issubclass(kind, sys.modules[library].DataFrame):
            return wrapper
    raise InputError(
        "expected a row or a batch with named columns (a dict, an Arrow table or record batch, "
        f"or a pandas or Polars DataFrame), not {kind.__name__}. In `map`, omit `input_columns`"
    )
