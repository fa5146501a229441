"""Runs BPE on the characters of each token, to find the pair that completes it."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ..counting.words import Words

NONE = -1


def last_merges(tokens: Words, merges: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the pair of ids whose merge completes each token, when BPE runs on the token alone.

    A token that does not form gets `NONE` twice.

    Word i has the symbols of id i. Each merge is a left id, a right id and their product.
    """
    if kernel.AVAILABLE:
        from ...kernel._native import train

        return train.last_merges(tokens, merges.astype(np.uint32).ravel()).reshape(-1, 2)
    parts = np.full((tokens.size, 2), NONE, np.int64)
    # A repeated pair keeps its last rank.
    ranks = {(left, right): rank for rank, (left, right, _) in enumerate(merges.tolist())}
    symbols, products = tokens.symbols.tolist(), merges[:, 2].tolist()
    for id, (start, stop) in enumerate(pairwise(tokens.starts.tolist())):
        row = symbols[start:stop]
        while due := [(ranks[pair], at) for at, pair in enumerate(pairwise(row)) if pair in ranks]:
            rank, at = min(due)
            if len(row) == 2 and products[rank] == id:
                parts[id] = row
            row[at : at + 2] = [products[rank]]
    return parts
