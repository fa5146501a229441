"""Counts how often each id of a vocabulary occurs."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ...tokenizer import Tokenizer


class Usage:
    """Counts go by a token's place in `tokens`, since ids may have holes of any size."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        added = {id: token for token, id in tokenizer._spec.added.ids.items()}
        by_id = tokenizer.model._strings | added
        ids = sorted(by_id)
        self.tokens = [*map(by_id.__getitem__, ids)]
        self._ids = np.array(ids) if ids and ids[-1] >= len(ids) else None

    def places(self, ids: NDArray[np.int32]) -> NDArray[np.integer]:
        return ids if self._ids is None else np.searchsorted(self._ids, ids)

    def count(self, ids: NDArray[np.int32]) -> NDArray[np.int64]:
        return np.bincount(self.places(ids), minlength=len(self.tokens))
