"""Write and read shards without running a job."""

from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa

from streamtok.shards import FORMATS, WriteOptions

ID_LISTS = pa.list_(pa.int32())
SPANS = pa.list_(pa.list_(pa.int32(), 2))


def id_table(rows):
    return pa.table({"input_ids": pa.array(rows, ID_LISTS)})


def varied_table():
    """Null and empty rows, ids of every bit width, and enough of them for several pages."""
    random = np.random.default_rng(0)
    rows = [random.integers(0, 2**bits, 300 + bits).tolist() for bits in range(32)]
    rows += [None, [], list(range(140_000)), *([7] * length for length in range(10)), None]
    spans = [row and list(zip(row, reversed(row), strict=True)) for row in rows]
    columns = {"input_ids": pa.array(rows, ID_LISTS), "offset_mapping": pa.array(spans, SPANS)}
    return pa.table({"number": range(len(rows)), **columns, "name": ["a"] * len(rows)})


@contextmanager
def creating(stem):
    """Yield the callable with which a writer opens the files `stem` + suffix."""
    with ExitStack() as files:
        yield lambda suffix: files.enter_context(open(f"{stem}{suffix}", "wb"))


def write_shard(stem, format, tables, id_limit=50_000, **options):
    with creating(stem) as create:
        writer = FORMATS[format].writer(create, tables[0].schema, WriteOptions(id_limit, **options))
        for table in tables:
            writer.write(table)
        return writer.close()


def read_shard(stem, format, id_limit=50_000):
    """Return the shard's rows. The raw format, which has none, gives all its ids as one."""

    def open_file(suffix):
        return BytesIO(Path(f"{stem}{suffix}").read_bytes())

    parts = FORMATS[format].read_ids(open_file, WriteOptions(id_limit))
    ids, lengths = map(np.concatenate, zip(*parts, strict=True))
    return [row.tolist() for row in np.split(ids, np.cumsum(lengths)[:-1])]
