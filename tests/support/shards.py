"""Write and read shards without running a job."""

from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow as pa

from streamtok.jobs.outputs import FORMATS, WriteOptions

ID_LISTS = pa.list_(pa.int32())


def id_table(rows):
    return pa.table({"input_ids": pa.array(rows, ID_LISTS)})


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
    parts = FORMATS[format].read_ids(lambda s: open(f"{stem}{s}", "rb"), WriteOptions(id_limit))
    ids, lengths = map(np.concatenate, zip(*parts, strict=True))
    return [row.tolist() for row in np.split(ids, np.cumsum(lengths)[:-1])]
