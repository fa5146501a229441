"""The shuffle's copying of rows, against Arrow's `take`."""

import numpy as np
import pyarrow as pa
import pytest

from streamtok.adapters.arrays import SPAN
from streamtok.jobs.exchanges.reordering import reordered

ITEMS = {
    pa.int32(): lambda n: n - 100,
    pa.int8(): lambda n: n % 2,
    pa.uint16(): lambda n: n % 60_000,
    pa.int64(): lambda n: n << 33,
    pa.float32(): lambda n: n / 2,
    pa.bool_(): lambda n: n % 3 == 0,
    pa.string(): str,
    SPAN: lambda n: [n, n + 1],
}
GAPS = {
    "none": lambda row: row,
    "row": lambda row: None,
    "item": lambda row: [*row, None],
    "member": lambda row: [*row, [1, None]] if row and isinstance(row[0], list) else row,
}


def random_table(random, longest, gap):
    """Return a slice of a random table, so that no array begins at its buffer's start."""
    count = int(random.integers(0, 12))
    numbers = [random.integers(0, 10**6, random.integers(0, longest)) for _ in range(count + 2)]
    numbers[int(random.integers(count + 2))] = np.arange(0)
    columns = {"key": pa.array(random.integers(0, 2**62, count + 2))}
    for item, make in ITEMS.items():
        rows = [[*map(make, each.tolist())] for each in numbers]
        rows[1] = GAPS[gap](rows[1])
        columns[str(item)] = pa.array(rows, pa.list_(item))
    columns["large"] = columns["int32"].cast(pa.large_list(pa.int32()))
    columns["text"] = pa.array([str(each[:2]) for each in numbers])
    columns["score"] = pa.array([int(each[0]) if len(each) else None for each in numbers], "int64")
    return pa.table(columns, metadata={"kept": "yes"}).slice(1, count)


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("longest", [4, 300])
def test_the_rows_are_those_of_take(longest, gap):
    random = np.random.default_rng(longest)
    for count in (1, 2, 5):
        tables = [random_table(random, longest, gap) for _ in range(count)]
        whole = pa.concat_tables(tables)
        order = random.permutation(len(whole))
        for rows in (order, order[::2]):
            got = reordered(tables, rows)
            got.validate(full=True)
            assert got.equals(whole.take(rows), check_metadata=True)


def test_lists_over_sliced_items():
    numbers, bounds = pa.array(range(1000), pa.int32()), pa.array([3, 200, 200, 400], pa.int32())
    pairs = pa.FixedSizeListArray.from_arrays(numbers[6:], type=SPAN)
    items = {"ids": numbers[7:], "offsets": pairs[5:]}
    table = pa.table({name: pa.ListArray.from_arrays(bounds, each) for name, each in items.items()})
    assert reordered([table], np.array([2, 0, 1])).equals(table.take([2, 0, 1]))
