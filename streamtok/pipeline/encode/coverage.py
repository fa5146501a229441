"""Notices how much of a text a tokenizer does not know, or drops."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...adapters import arrays
from ...adapters.id_rows import IdRows
from ...engine.interface import Texts
from ...engine.trace import byte_level_steps
from ...models import BPE, Unigram
from ...models.base import BYTE_TOKENS
from ...text.byte_alphabet import BYTE_CHARS
from ...tokenizer import Tokenizer
from ..counts import Counts
from .columns import ColumnEncoder

_WORRYING_SHARE = 0.01
_SAMPLED_ROWS = 16
_SAMPLED_BYTES = 1024  # of each
_LOST = "\0lost"  # stands for a character that the model drops
_LOOK_UP_OPTIONS = (
    "continuing_subword_prefix",
    "end_of_word_suffix",
    "byte_fallback",
    "ignore_merges",
)


class Coverage:
    """Counts a job's tokens and text, and among them what the tokenizer does not cover.

    `inserted` are the ids that every row gets besides those of its text.
    """

    def __init__(
        self, tokenizer: Tokenizer, inserted: Sequence[int] = (), pad_id: int | None = None
    ) -> None:
        """Find the unknown token, or else build an encoder that shows dropped characters.

        An unknown token that also pads is not counted.
        """
        self._unknown = unknown_id(tokenizer)
        if pad_id == self._unknown:
            self._unknown = None
        self._token = None if self._unknown is None else tokenizer.id_to_token(self._unknown)
        # Some templates end each row with the token that also stands for the unknown.
        self._in_template = sum(id == self._unknown for id in inserted)
        self._alphabet = _alphabet_encoder(tokenizer)

    def count(self, texts: Texts, ids: arrays.Column, counts: Counts) -> None:
        """Add a batch's tokens, null rows, and unknown tokens or characters to `counts`."""
        rows = [*map(IdRows.of, getattr(ids, "chunks", [ids]))]
        counts.tokens += sum(len(each.ids) for each in rows)
        counts.null_rows += ids.null_count
        if self._unknown is not None:
            found = sum(int(np.count_nonzero(each.ids == self._unknown)) for each in rows)
            found -= self._in_template * sum(int(np.count_nonzero(each.lengths)) for each in rows)
            counts.unknown_tokens += max(0, found)
        elif self._alphabet is not None:
            sampled = IdRows.of(self._alphabet.columns(_sample(texts))["input_ids"]).ids
            counts.sampled_characters += len(sampled)
            counts.unknown_characters += int((sampled == 0).sum())

    def warning(self, counts: Counts) -> str | None:
        """Return a warning if 1% or more of the tokens or characters are unknown, or else None."""
        tokens = counts.unknown_tokens / max(1, counts.tokens + counts.unused_tokens)
        characters = counts.unknown_characters / max(1, counts.sampled_characters)
        if tokens >= _WORRYING_SHARE:
            fault = f"{tokens:.1%} of the tokens are the unknown token {self._token}"
        elif characters >= _WORRYING_SHARE:
            fault = (
                f"about {characters:.1%} of the characters are dropped, since the tokenizer has "
                "no token for them and no unknown token"
            )
        else:
            return None
        return f"{fault}: check that the tokenizer is made for this text"


def unknown_id(tokenizer: Tokenizer) -> int | None:
    """Return the id of the model's unknown token, or None if it has none."""
    model = tokenizer.model
    if isinstance(model, Unigram):
        return model.unk_id
    token = getattr(model, "unk_token", None)
    return None if token is None else model.token_to_id(token)


def _alphabet_encoder(tokenizer: Tokenizer) -> ColumnEncoder | None:
    """Return an encoder that gives id 0 for each character that the tokenizer drops, or None.

    It is None if the tokenizer can drop none: only a BPE model with no unknown token can.
    """
    model = tokenizer.model
    if not isinstance(model, BPE) or model.unk_token is not None or _never_drops(tokenizer):
        return None
    vocab = {token: id for id, token in enumerate(dict.fromkeys([_LOST, *model.vocab]))}
    options = {name: getattr(model, name) for name in _LOOK_UP_OPTIONS}
    alphabet = Tokenizer(BPE(vocab, [], unk_token=_LOST, **options))
    alphabet.normalizer, alphabet.pre_tokenizer = tokenizer.normalizer, tokenizer.pre_tokenizer
    alphabet.add_tokens(list(tokenizer.get_added_tokens_decoder().values()))
    return ColumnEncoder(alphabet, fields=["input_ids"])


def _never_drops(tokenizer: Tokenizer) -> bool:
    """Tell whether the model has a token for every byte, in a form that the text will take."""
    model = tokenizer.model
    if isinstance(model, BPE) and model.byte_fallback:
        return None not in map(model.token_to_id, BYTE_TOKENS)
    affixed = isinstance(model, BPE) and (
        model.continuing_subword_prefix or model.end_of_word_suffix
    )
    is_byte_level = any(byte_level_steps(tokenizer._pipeline()))
    return is_byte_level and not affixed and None not in map(model.token_to_id, BYTE_CHARS)


def _sample(texts: Texts) -> arrays.Column:
    """Return a column with the first kilobyte of up to 16 texts, spread over the batch."""
    count, heads = len(texts.starts) - 1, []
    for row in range(0, count, max(1, -(-count // _SAMPLED_ROWS))):
        if texts.valid is None or texts.valid[row]:
            head = texts.data[texts.starts[row] : texts.starts[row + 1]][:_SAMPLED_BYTES]
            heads.append(str(head.data, "utf-8", "ignore").encode())
    starts = np.cumsum([0, *map(len, heads)], dtype=np.int64)
    return arrays.strings(np.frombuffer(b"".join(heads), np.uint8), starts, None)
