"""The portable versions that no pipeline chooses give what the vector code gives."""

import random

import numpy as np
import pytest
from support.kernels import at_most, needs_kernel

pytestmark = needs_kernel


@pytest.mark.parametrize("add_prefix_space", [False, True])
def test_trimming(add_prefix_space):
    from streamtok.kernel._native import encode as native

    rng = np.random.default_rng(0)
    spans = np.sort(rng.integers(0, 6, (2000, 2), np.int32))
    codes, table = rng.integers(0, 40, 2000, np.int32), rng.integers(0, 4, (30, 2), np.int32)
    firsts = np.array(sorted(random.Random(0).sample(range(2000), 9)))
    best, portable = spans.copy(), spans.copy()
    native.trim(best, codes, table, firsts, add_prefix_space)
    with at_most("PORTABLE"):
        native.trim(portable, codes, table, firsts, add_prefix_space)
    assert np.array_equal(best, portable)
    assert not np.array_equal(best, spans)
