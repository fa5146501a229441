"""A batch's flat arrays become the lists that Arrow would make of them."""

import gc

import numpy as np
import pyarrow as pa
import pytest
from support.kernels import needs_kernel

from streamtok import kernel
from streamtok.engine.lists import to_lists

VALUES = np.array([0, 5, -1, -100, 300, 2**19 - 1, 2**19, 2**31 - 1, -(2**31), 7, 8, 9], np.int32)


@pytest.mark.parametrize("has_kernel", {kernel.AVAILABLE, False})
@pytest.mark.parametrize(
    "values",
    [VALUES, VALUES[::2], VALUES.astype(np.int64), VALUES.reshape(-1, 2), VALUES.reshape(2, -1).T],
)
@pytest.mark.parametrize("starts", [[0], [0, 0], [0, 6], [1, 1, 2, 5, 5]])
def test_rows_are_those_of_arrow(monkeypatch, has_kernel, values, starts):
    monkeypatch.setattr(kernel, "AVAILABLE", has_kernel)
    items, starts = pa.array(values.tolist()), np.array(starts, np.int32)
    assert to_lists(values, starts) == pa.ListArray.from_arrays(starts, items).to_pylist()
    valid = np.arange(len(starts) - 1) % 2 == 1
    rows = pa.ListArray.from_arrays(starts, items, mask=pa.array(~valid))
    assert to_lists(values, starts, valid) == rows.to_pylist()


@pytest.mark.parametrize("is_collecting", [False, True])
def test_the_lists_can_be_changed_and_the_collector_is_left_as_it_was(is_collecting):
    (gc.enable if is_collecting else gc.disable)()
    try:
        rows = to_lists(np.zeros((2, 2), np.int32), np.array([0, 2]))
        assert gc.isenabled() == is_collecting
    finally:
        gc.enable()
    rows[0][0].append([1])
    gc.collect()
    assert rows == [[[0, 0, [1]], [0, 0]]]


@needs_kernel
@pytest.mark.parametrize("starts", [[], [-1, 2], [0, 7], [3, 2]])
def test_starts_outside_the_values_are_refused(starts):
    with pytest.raises(ValueError, match="do not fit"):
        to_lists(VALUES.reshape(-1, 2), np.array(starts, np.int64))
