"""The tokens that must stay, so that no text becomes unknown or is dropped."""

from __future__ import annotations

from ...decoders import ByteFallback
from ...engine.trace import byte_level_steps, steps_of
from ...models.base import BYTE_TOKENS
from ...tokenizer import Tokenizer
from ..algorithms.alphabet import Affixes


def needed_tokens(tokenizer: Tokenizer) -> set[str]:
    """Return the tokens that pruning must keep, so that every text can still be encoded.

    Those are the byte tokens, and the single characters that byte fallback cannot stand for.
    ASCII characters and the mark of a word's start always stay.
    """
    model = tokenizer.model
    vocab, (prefix, suffix) = model.vocab, Affixes.of(model)
    needed = {token for token in BYTE_TOKENS if token in vocab}
    if prefix or suffix:
        longest = len(prefix) + 1 + len(suffix)
        short = (token for token in vocab if len(token) <= longest)
        return needed | {t for t in short if len(t.removeprefix(prefix).removesuffix(suffix)) <= 1}
    characters = {token for token in vocab if len(token) <= 1}
    if not falls_back(tokenizer):
        return needed | characters
    # Decoders turn the mark of a word's start into a space before they read byte tokens.
    marks = {"▁", *(getattr(step, "replacement", "") for step in steps_of(tokenizer.pre_tokenizer))}
    return needed | {
        token
        for token in characters
        if token.isascii() or token in marks or not model._byte_ids(token)
    }


def falls_back(tokenizer: Tokenizer) -> bool:
    """Whether byte fallback works both ways, so that an unknown character decodes to itself."""
    return (
        getattr(tokenizer.model, "byte_fallback", False)
        and getattr(tokenizer.model, "unk_id", 0) is not None
        and any(isinstance(step, ByteFallback) for step in steps_of(tokenizer.decoder))
        and not any(byte_level_steps(tokenizer._pipeline()))
    )
