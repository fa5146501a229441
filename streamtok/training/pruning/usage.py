"""Counts how often each id of a vocabulary occurs."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...models import Model
from ...tokenizer import Tokenizer


def in_order_of_id(model: Model) -> tuple[list[str], NDArray[np.int64]]:
    """Return the tokens of a model's vocabulary sorted by id, and their ids."""
    vocab = model.vocab
    tokens, ids = [*vocab], np.fromiter(vocab.values(), np.int64, len(vocab))
    if (ids[1:] < ids[:-1]).any():
        order = np.argsort(ids, kind="stable")
        return [*map(tokens.__getitem__, order.tolist())], ids[order]
    return tokens, ids


class Usage:
    """Counts the ids of a tokenizer, added tokens included.

    Counts are indexed by a token's place in `tokens`, since ids may have holes of any size.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        """List the tokens in order of id. Of those that share an id, the last one stays."""
        vocabulary, added = tokenizer.model._vocabulary, tokenizer._spec.added.ids
        tokens = np.array([*vocabulary.tokens, *added], object)
        every_id = np.concatenate([vocabulary.ids, np.array([*added.values()], np.int64)])
        ids, last = np.unique(every_id[::-1], return_index=True)
        self.tokens: list[str] = tokens[::-1][last].tolist()
        self._ids = ids if len(ids) and ids[-1] >= len(ids) else None

    def places(self, ids: NDArray[np.int32]) -> NDArray[np.integer]:
        """Convert token ids to indices into `tokens`."""
        return ids if self._ids is None else np.searchsorted(self._ids, ids)

    def count(self, ids: NDArray[np.int32]) -> NDArray[np.int64]:
        """Return how often each of `tokens` occurs among the ids."""
        return np.bincount(self.places(ids), minlength=len(self.tokens))
