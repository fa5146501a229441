"""Prunes BPE, from the leaves of its merge tree inward.

Wherever a token forms, it forms by the merges that make it on its own. So each has one pair of
parts, however many merges have it as their product, and it stays reachable while those stay.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ... import kernel
from ...models import BPE
from ..algorithms.alphabet import Affixes
from ..algorithms.bpe import bpe_like
from ..counting.words import Words, starts_of
from .usage import in_order_of_id

NONE = -1  # in place of a token that the model lacks


class MergeTree:
    """A BPE model's tokens, each linked to the two tokens that it is merged from.

    Tokens are indexed by their *place* in the order of ids, since ids may have holes.
    """

    def __init__(self, model: BPE) -> None:
        """Find the two parts of each token, and group the tokens that have parts by length."""
        self._model = model
        self._tokens, self._ids = in_order_of_id(model)
        ids = self._ids
        merges = model.merge_ids().astype(np.int64).reshape(-1, 3)
        has_holes = len(ids) and ids[-1] >= len(ids)
        self._merges = np.searchsorted(ids, merges) if has_holes else merges
        symbols, starts = self._symbols()
        self._lengths = np.diff(starts)
        spelled = Words(symbols.astype(np.uint32), starts, np.ones(len(ids), np.uint64))
        self._parts = _last_merges(spelled, self._merges)
        self._unreachable = (self._parts[:, 0] == NONE) & (self._lengths > 1)
        # One that does not form from its characters may still form from byte tokens.
        left, right, product = self._merges[::-1].T
        shorter = np.maximum(self._lengths[left], self._lengths[right]) < self._lengths[product]
        odd = self._unreachable[product] & shorter
        self._parts[product[odd]] = np.stack([left[odd], right[odd]], 1)
        made = np.flatnonzero(self._parts[:, 0] != NONE)
        made = made[np.argsort(self._lengths[made], kind="stable")]
        # Parts are shorter than their token, so these are in an order of dependence.
        self._levels = np.split(made, np.flatnonzero(np.diff(self._lengths[made])) + 1)

    def with_parts(self, tokens: Collection[str]) -> set[str]:
        """Return these tokens and, recursively, all that they are merged from."""
        marked = self._inward(self._spread(dict.fromkeys(tokens, 1)))
        return {self._tokens[at] for at in np.flatnonzero(marked).tolist()}

    def pruned(self, counts: Mapping[str, int], kept: Collection[str], size: int) -> BPE:
        """Return a model of the `size` most useful tokens, given how often each occurs in `counts`.

        It has all of `kept`, which must include the parts of its own tokens.

        A leaf that goes hands its uses to its parts. So a token's uses, once it is a leaf, are its
        own and those of all that it is part of, and to take the cheapest leaf each time is to sort.
        """
        tokens = self._tokens
        costs = self._inward(self._spread(counts))
        for at in np.flatnonzero(self._lengths == 1).tolist():  # its bytes take its place
            costs[at] *= max(1, len(tokens[at].encode()) - 1)
        costs[self._places(kept)] = np.inf
        # In a tie, late tokens go first, as they were rare in training. None goes after its parts.
        late = np.arange(len(tokens)) + self._unreachable * len(tokens)
        for level in self._levels:
            late[level] = np.maximum(late[level], late[self._parts[level]].max(1, initial=0))
        stays = np.zeros(len(tokens), bool)
        stays[np.lexsort((self._lengths, late, -costs))[:size]] = True

        vocab = {tokens[at]: id for id, at in enumerate(np.flatnonzero(stays).tolist())}
        pruned, new_ids = bpe_like(self._model, vocab, []), np.cumsum(stays, dtype=np.int32) - 1
        pruned._merge_ids = new_ids[self._merges[stays[self._merges].all(1)]]
        return pruned

    def _places(self, tokens: Collection[str]) -> NDArray[np.intp]:
        """Return the index of each token in the order of ids."""
        ids = np.fromiter(map(self._model.vocab.__getitem__, tokens), np.int64, len(tokens))
        return np.searchsorted(self._ids, ids)

    def _spread(self, values: Mapping[str, int]) -> NDArray[np.float64]:
        """Return an array over all tokens in order of id: their value in `values`, or else 0."""
        spread = np.zeros(len(self._tokens))
        spread[self._places(values)] = [*values.values()]
        return spread

    def _inward(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Add each token's value to both its parts, recursively, in place. Return `values`."""
        for level in reversed(self._levels):
            np.add.at(values, self._parts[level].ravel(), values[level].repeat(2))
        return values

    def _symbols(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return all tokens' characters as symbols, end to end, and where each token starts.

        A symbol is the place of a single-character token, or `NONE` if the model lacks that.
        """
        prefix, suffix = Affixes.of(self._model)
        if not (prefix or suffix):
            codes, starts, _ = Words.of_strings(self._tokens)
            singles = np.flatnonzero(np.diff(starts) == 1)
            table = np.full(int(codes.max(initial=0)) + 1, NONE, np.int64)
            table[codes[starts[singles]]] = singles
            return table[codes], starts
        places = {token: at for at, token in enumerate(self._tokens)}
        rows = []
        for token in self._tokens:
            head = prefix if token.startswith(prefix) and token != prefix else ""
            rest = token[len(head) :]
            tail = suffix if rest.endswith(suffix) and rest != suffix else ""
            text = rest.removesuffix(tail)
            row = [head + text[:1], *(prefix + character for character in text[1:])]
            row[-1] += tail
            rows.append([places.get(symbol, NONE) for symbol in row])
        flat = np.array([symbol for row in rows for symbol in row], np.int64)
        return flat, starts_of([len(row) for row in rows])


def _last_merges(tokens: Words, merges: NDArray[np.int64]) -> NDArray[np.int64]:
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
