"""Chooses an encoding for each column of a shard."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

# Columns with integers for each token. They are nearly all of a shard's bytes and writing time.
_PER_TOKEN = ("input_ids", "offset_mapping", "word_ids", "labels")


class ParquetSettings(NamedTuple):
    """How to encode the columns of one schema."""

    options: dict[str, Any]  # of Arrow's writer
    leaves: int
    spliced: dict[str, int]  # the columns that the kernel may encode, with their leaf's number


def settings_for(schema: pa.Schema, compression: str | None) -> ParquetSettings:
    """Return the encodings for a schema, which are worked out once for all its shards."""
    return _cached_settings(schema.serialize().to_pybytes(), compression)


@lru_cache(maxsize=1)
def _cached_settings(serialized: bytes, compression: str | None) -> ParquetSettings:
    """Work out the writer's options, and which columns the kernel may encode, for a schema."""
    schema = pa.ipc.read_schema(pa.py_buffer(serialized))
    paths = [leaf.path for leaf in _leaves(schema)]
    uses = Counter(paths)
    per_token = {
        column.name: leaf.path
        for column in schema
        if column.name in _PER_TOKEN and pa.types.is_list(column.type)
        for leaf in _leaves(pa.schema([column]))
        # Options go by path, which a column with dots in its name may share.
        if leaf.physical_type == "INT32" and uses[leaf.path] == 1
    }
    # The kernel's pages are not compressed.
    spliced = {} if compression == "zstd" else per_token
    numbers = {name: paths.index(path) for name, path in spliced.items()}
    return ParquetSettings(_options(paths, per_token, compression), len(paths), numbers)


def _options(
    paths: list[str], per_token: dict[str, str], compression: str | None
) -> dict[str, Any]:
    """Return the keywords for `ParquetWriter`: each leaf column's encoding and compression.

    They choose encodings that Spark 3.5 and DuckDB read, which rules out BYTE_STREAM_SPLIT. `paths`
    are those of all leaves, and `per_token` has the path of each column with an integer for each
    token.
    """
    encodings = dict.fromkeys(per_token.values(), "DELTA_BINARY_PACKED")
    if compression == "zstd" and "input_ids" in per_token:
        # Ids repeat as whole values, which zstd finds only if they are not bit-packed.
        encodings[per_token["input_ids"]] = "PLAIN"
    others = [path for path in paths if path not in encodings]
    return {
        "column_encoding": encodings,
        "compression": compression
        or dict.fromkeys(encodings, "none") | dict.fromkeys(others, "zstd"),
        "use_dictionary": others,
        "write_statistics": others,
        "write_page_index": False,  # it would lie outside the row group, which is all that is kept
    }


def _leaves(schema: pa.Schema) -> list[pq.ColumnSchema]:
    """Return the physical columns that hold `schema`, whose paths the writer's options name."""
    empty = pa.BufferOutputStream()
    pq.write_metadata(schema, empty)
    return list(pq.read_metadata(pa.BufferReader(empty.getvalue())).schema)


@lru_cache(maxsize=256)
def can_store(kind: pa.DataType) -> bool:
    """Tell whether Arrow can write a column of this type as Parquet."""
    try:
        _leaves(pa.schema({"column": kind}))
    except pa.ArrowException:
        return False
    return True
