"""Prunes Unigram and WordPiece, in which any piece can go if others spell it."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import chain, compress

import numpy as np

from ...models import Model, Unigram, WordPiece
from ...models.vocabulary import Vocabulary
from ..counting.words import Words
from .usage import in_order_of_id

# Returns the remaining pieces that spell a piece, or None if they cannot.
_Split = Callable[[str], list[str] | None]


class Pieces:
    """Prunes a Unigram or WordPiece model. `falls_back` says that it has working byte fallback."""

    def __init__(self, model: Unigram | WordPiece, falls_back: bool) -> None:
        self._model, self._falls_back = model, falls_back

    def irreplaceable(self) -> set[str]:
        """Return the pieces that must stay, since one of their characters is no piece by itself.

        A Unigram piece that byte fallback can spell is not among them.
        """
        model, vocab = self._model, self._model.vocab
        if isinstance(model, Unigram):
            tokens = [*vocab]
            codes, starts, _ = Words.of_strings(tokens)
            known = codes[starts[:-1][np.diff(starts) == 1]]
            strange = np.flatnonzero(~np.isin(codes, known, kind="table"))
            odd = {tokens[at - 1] for at in np.searchsorted(starts, strange, "right").tolist()}
            return {token for token in odd if not (self._falls_back and model._byte_ids(token))}
        prefix = model.continuing_subword_prefix
        inner = {t[-1] for t in vocab if len(t) == len(prefix) + 1 and t.startswith(prefix)}
        return {
            token
            for token in vocab
            for head in [_head(token, prefix) + 1]
            if not (token[:head] in vocab and inner.issuperset(token[head:]))
        }

    def pruned(
        self, counts: Mapping[str, int], kept: Collection[str], size: int
    ) -> Unigram | WordPiece:
        """Return a model of the `size` most useful pieces by their `counts`, with all `kept`."""
        model = self._model
        left = _without_unused(model, counts, kept, size)
        if isinstance(model, WordPiece):
            prefix = model.continuing_subword_prefix
            _remove(left, counts, kept, size, partial(_longest_first, left, prefix))
            vocab = {token: id for id, token in enumerate(left)}
            return WordPiece(vocab, model.unk_token, model.max_input_chars_per_word, prefix)
        _remove(left, counts, kept, size, partial(_most_likely, left, model.scores))
        pruned = Unigram(None, None, model.byte_fallback, model.alpha, model.nbest_size)
        pieces = [*left]
        unk_id = None if model.unk_id is None else pieces.index(model.pieces[model.unk_id])
        pruned._set_tables(Vocabulary(pieces), [model.scores[id] for id in left.values()], unk_id)
        pruned._float32_sums = model._float32_sums
        return pruned


def _without_unused(
    model: Model, counts: Mapping[str, int], kept: Collection[str], size: int
) -> dict[str, int]:
    """Return the vocabulary less its unused pieces, from the highest id, down to `size`.

    More stay if more are in `counts` or `kept`.

    Removing those costs nothing, and changes no other piece's count.
    """
    tokens, ids = in_order_of_id(model)
    needed = np.fromiter(map(model.vocab.__getitem__, chain(counts, kept)), np.int64)
    stays = np.zeros(len(ids), bool)
    stays[np.searchsorted(ids, needed)] = True
    stays[np.flatnonzero(~stays)[: max(0, size - int(stays.sum()))]] = True
    return dict(zip(compress(tokens, stays.tolist()), ids[stays].tolist(), strict=True))


def _remove(
    left: dict[str, int], counts: Mapping[str, int], kept: Collection[str], size: int, split: _Split
) -> None:
    """Shrink the vocabulary `left` to `size` in place, each time by the piece cheapest to lose.

    Its uses pass to the pieces that `split` spells it with.
    The cost is the tokens that this adds to the text of `counts`. Those in `kept` stay.
    """
    uses = Counter(counts)
    spellings: dict[str, list[str] | None] = {}
    # A cost in the heap is a lower bound, which is made exact when it comes up.
    heap = [(uses[token], -id, token) for token, id in left.items() if token not in kept]
    heapq.heapify(heap)
    while len(left) > size:
        bound, order, token = heapq.heappop(heap)
        if used := uses[token]:
            # The best spelling stays the best for as long as its pieces are left.
            parts = spellings.pop(token, None)
            if parts is None or not all(map(left.__contains__, parts)):
                parts = split(token)
            cost = used * max(1, len(parts or token.encode()) - 1)
            if cost > bound:
                spellings[token] = parts
                heapq.heappush(heap, (cost, order, token))
                continue
            for part in parts or ():
                uses[part] += used
        del left[token]


def _head(token: str, prefix: str) -> int:
    """Return the length of the continuation prefix that a token starts with, or 0."""
    return len(prefix) if token.startswith(prefix) and token != prefix else 0


def _longest_first(left: Mapping[str, int], prefix: str, token: str) -> list[str] | None:
    """Spell a token with other pieces of `left` by WordPiece's greedy rule, or return None."""
    parts: list[str] = []
    start = _head(token, prefix)
    while start < len(token):
        for end in range(len(token) - (not parts), start, -1):
            if (piece := (prefix if start else "") + token[start:end]) in left:
                break
        else:
            return None
        parts.append(piece)
        start = end
    return parts


def _most_likely(left: Mapping[str, int], scores: list[float], token: str) -> list[str] | None:
    """Spell a token with the best-scoring other pieces of `left` (Viterbi), or return None."""
    best: list[tuple[float, list[str]]] = [(0.0, [])]
    for end in range(1, len(token) + 1):
        top, path = -math.inf, list[str]()
        for start in range(end == len(token), end):
            id = left.get(piece := token[start:end])
            if id is not None and (total := best[start][0] + scores[id]) > top:
                top, path = total, [*best[start][1], piece]
        best.append((top, path))
    return best[-1][1] or None
