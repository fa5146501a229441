"""Tells which old ids spell each id of a pruned or extended tokenizer."""

from __future__ import annotations

from ...errors import TokenizerError
from ...models import BPE
from ...tokenizer import Tokenizer
from ..algorithms.alphabet import Affixes


def id_map(new: Tokenizer, old: Tokenizer) -> list[list[int]]:
    """Return, for each id of the new tokenizer, the old tokenizer's ids that spell its token.

    An id that has no token, or whose text the old tokenizer drops, gets an empty list.
    """
    spelled = {token: [id] for token, id in old.get_vocab().items()}
    vocab, added = new.get_vocab(), new._spec.added.ids
    if isinstance(new.model, BPE) and vocab.keys() - spelled.keys():
        affixes = Affixes.of(new.model)

        def spell(token: str) -> list[int]:
            """Return the old ids for a token that no new merge makes, and remember them."""
            if token not in spelled:
                spelled[token] = _read(old, token) if token in added else _character(old, token)
            return spelled[token]

        # New merges follow the old ones, so they join just what the old tokenizer gives.
        for left, right in new.model.merges:
            if (product := affixes.join(left, right)) not in spelled:
                spelled[product] = spell(left) + spell(right)
        for token in vocab:
            spell(token)
    ids: list[list[int]] = [[] for _ in range(max(vocab.values(), default=-1) + 1)]
    for token, id in vocab.items():
        ids[id] = spelled[token]
    return ids


def _read(old: Tokenizer, text: str) -> list[int]:
    """Return the old tokenizer's ids for a text, or [] if it cannot encode it."""
    try:
        return old._engine().encode_ids(text, False)
    except TokenizerError:  # it lacks a character, and has no unknown token
        return []


def _character(old: Tokenizer, token: str) -> list[int]:
    """Return the old ids for a character that the old model lacks: bytes, unknown or none."""
    model = old.model
    assert isinstance(model, BPE)
    if model.byte_fallback and (ids := model._byte_ids(token)):
        return ids
    return [model.vocab[model.unk_token]] if model.unk_token in model.vocab else []
