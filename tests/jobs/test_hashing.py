"""The kernel's hashes of rows are those of the xxhash package, and its copies those of Arrow."""

import random

import numpy as np
import pyarrow as pa
import pytest
import xxhash

from streamtok import kernel
from streamtok.adapters.taking import copy_rows
from streamtok.adapters.text_arrays import whole_texts
from streamtok.jobs import hashing


@pytest.mark.parametrize("in_kernel", [True, False])
def test_rows_of_every_size_have_the_standard_hashes(in_kernel, monkeypatch):
    monkeypatch.setattr(kernel, "AVAILABLE", kernel.AVAILABLE and in_kernel)
    rng = random.Random(0)
    keys = [None, *map(rng.randbytes, [*range(2200), 65_536, 100_001]), None]
    texts = whole_texts(pa.array([b"before", *keys])[1:])
    assert hashing.xxh64(texts).tolist() == [xxhash.xxh64_intdigest(key or b"") for key in keys]
    wide = [low | high << 64 for low, high in hashing.xxh128(texts).tolist()]
    assert wide == [xxhash.xxh3_128_intdigest(key or b"") for key in keys]


@pytest.mark.parametrize(
    "column",
    [
        pa.array(["é", None, "", "bc", "def", None] * 5),
        pa.array([b"a", b"", b"\xff"] * 10),
        pa.array(["", None] * 15),
        pa.array(["a", None, "bc"] * 10, pa.string_view()),
        pa.array([1, None, -3] * 10, pa.int16()),
        pa.array([0.5, None, 2.0] * 10),
        pa.array([[1], None, []] * 10),
    ],
    ids=lambda column: str(column.type),
)
def test_copied_rows_are_the_chosen_ones(column):
    rng = np.random.default_rng(0)
    for given in (
        column,
        column[3:],
        pa.chunked_array([column[1:]]),
        pa.chunked_array([column] * 2),
    ):
        values = given.to_pylist()
        for rows in (np.flatnonzero(rng.random(len(given)) < 0.8), rng.integers(20, size=50)):
            copy = copy_rows(given, rows)
            copy.validate(full=True)
            assert copy.to_pylist() == [values[row] for row in rows]
