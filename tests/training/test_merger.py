"""The kernel's merger against its plain twin, with limits so low that every path is taken."""

import random

import numpy as np
import pytest

from streamtok.kernel._native import train
from streamtok.training.algorithms.merger import GAP, PythonMerger
from streamtok.training.counting.words import Words, starts_of


def words_of(rows, counts):
    symbols = np.array([symbol for row in rows for symbol in row], np.uint32)
    return Words(symbols, starts_of([len(row) for row in rows]), np.array(counts, np.uint64))


def kernel_merger(symbols, room, longest=2**32, pair_limit=1000, threads=1):
    return train.Merger(np.ones(symbols, np.uint32), longest, room, pair_limit, threads, 2)


@pytest.mark.parametrize("seed", range(150))
def test_the_kernel_takes_the_same_pairs_as_its_twin(seed):
    rng = random.Random(seed)
    symbols, longest = rng.choice([1, 2, 3, 8]), rng.choice([2, 5, 2**32, 2**32])
    used, symbols = symbols, rng.choice([symbols, symbols, 600])  # too many for a table of pairs
    kernel = kernel_merger(symbols, 2000, longest, rng.choice([2, 7, 1000]), 1 + seed % 3)
    twin = PythonMerger([1] * symbols, longest)
    for _ in range(3):
        alphabet, weights = [*range(used), GAP], [20] * used + [1]
        rows = [rng.choices(alphabet, weights, k=rng.choice([0, 1, 4, 9, 99])) for _ in range(6)]
        words = words_of(rows, rng.choices([1, 1, 2, 7, 2**40], k=len(rows)))
        kernel.add(words)
        twin.add(words)

    while best := kernel.take():
        assert twin.take() == best
        action = rng.random()
        if action < 0.1:
            continue  # refused
        product = rng.randrange(symbols) if action < 0.15 else symbols
        symbols += product == symbols
        kernel.merge(product)
        twin.merge(product)
    assert twin.take() is None


def test_overlapping_pairs_count_twice_and_merge_from_the_left():
    merger = kernel_merger(1, 4)
    merger.add(words_of([[0, 0, 0]], [5]))
    assert merger.take() == (0, 0, 10)
    merger.merge(1)
    assert merger.take() == (1, 0, 5)


def test_the_kernel_refuses_what_would_overrun_its_arrays():
    with pytest.raises(ValueError, match="more symbols"):
        kernel_merger(1, 3).add(words_of([[0, 0, 0]], [1]))
    with pytest.raises(IndexError, match="no length"):
        kernel_merger(1, 9).add(words_of([[0, 1]], [1]))
    with pytest.raises(ValueError, match="do not fit"):
        kernel_merger(1, 9).add(words_of([[0, 0]], [1])._replace(starts=np.array([0, 3])))
    with pytest.raises(RuntimeError, match="no pair"):
        kernel_merger(1, 9).merge(1)
