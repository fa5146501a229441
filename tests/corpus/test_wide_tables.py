"""Wide tables are sized by arithmetic, and must be divided as Arrow's own sizes would."""

import decimal
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import random_text, trace

COLUMNS = [
    (pa.int8(), lambda rng: rng.randrange(100)),
    (pa.int64(), lambda rng: rng.randrange(100)),
    (pa.float32(), lambda rng: 0.5),
    (pa.bool_(), lambda rng: rng.random() < 0.5),
    (pa.timestamp("ms"), lambda rng: 7),
    (pa.date32(), lambda rng: 7),
    (pa.decimal128(5, 1), lambda rng: decimal.Decimal("1.5")),
    (pa.string(), lambda rng: "a" * rng.choice([0, 3, 3, 3, 900])),
    (pa.large_string(), random_text),
]


def random_table(rng):
    rows = rng.randrange(1, 150)
    has_nulls = rng.random() < 0.3
    columns = {"text": [random_text(rng) for _ in range(rows)]}
    for number, (kind, value) in enumerate(rng.choices(COLUMNS, k=5)):
        nulls = rng.choice([0, 0.02, 0.5, 1]) * has_nulls
        values = [None if rng.random() < nulls else value(rng) for _ in range(rows)]
        columns[f"c{number}"] = pa.array(values, kind)
    return pa.table(columns)


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_blocks_are_those_of_a_narrow_table(suffix, data, monkeypatch):
    path = data / f"a.{suffix}"
    for seed in range(30):
        rng = random.Random(seed)
        table = random_table(rng)
        if suffix == "parquet":
            pq.write_table(table, path, row_group_size=rng.choice([13, 1000]))
        else:
            with pa.ipc.new_stream(path, table.schema) as writer:
                writer.write_table(table, rng.choice([13, 1000]))
        size = rng.choice([200, 1500, 6000, None])
        traces = []
        for many in (1, 100):
            monkeypatch.setattr("streamtok.corpus.formats.wide_tables._MANY_COLUMNS", many)
            traces.append(trace(path, part_size=size))
        assert traces[0] == traces[1] and len(traces[0]) > table.num_rows
