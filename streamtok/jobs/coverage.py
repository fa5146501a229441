"""Notices what of a text is not in its tokens: it is unknown, dropped or cut off."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from ..adapters.id_rows import IdRows
from ..adapters.text_arrays import whole_texts
from ..corpus.arrays import bytes_array
from ..engine.byte_level import byte_level_steps
from ..models import BPE, Unigram
from ..models.base import BYTE_TOKENS
from ..options import counted
from ..pipeline.encode.columns import ColumnEncoder
from ..text.byte_alphabet import BYTE_CHARS
from ..tokenizer import Tokenizer
from .tokenizer_record import template_ids

# The names of counts.
CUT_CHATS, CUT_FROM_CHATS = "truncated chats", "tokens cut from chats"
NOTHING_TO_LEARN = "chats with nothing to learn"
OVERLONG_ROWS, LOST_IN_PACKING = "overlong rows", "tokens lost in packing"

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
    def __init__(self, encoder: ColumnEncoder) -> None:
        tokenizer, padding = encoder.tokenizer, encoder.options.padding
        self._unknown = unknown_id(tokenizer)
        if padding and padding.pad_id == self._unknown:
            self._unknown = None
        self._token = None if self._unknown is None else tokenizer.id_to_token(self._unknown)
        # Some templates end each row with the token that also stands for the unknown.
        self._in_template = sum(id == self._unknown for id in template_ids(encoder))
        self._alphabet = _alphabet_encoder(tokenizer)

    def count(self, texts: pa.ChunkedArray, rows: Sequence[IdRows]) -> dict[str, int]:
        if self._unknown is not None:
            found = sum(int(np.count_nonzero(ids == self._unknown)) for ids, _ in rows)
            found -= self._in_template * sum(int(np.count_nonzero(each.lengths)) for each in rows)
            return {"unknown tokens": max(0, found)}
        if self._alphabet is None:
            return {}
        sampled = self._alphabet.encode(bytes_array(_sample(texts)))["input_ids"]
        ids = IdRows.of(sampled.combine_chunks()).ids
        return {"sampled characters": len(ids), "unknown characters": int((ids == 0).sum())}

    def warning(self, counts: Mapping[str, int]) -> str | None:
        """Return what to say of a job's counts so far, if anything."""
        return "; ".join(filter(None, [self._misfit(counts), losses(counts)])) or None

    def _misfit(self, counts: Mapping[str, int]) -> str | None:
        tokens = counts.get("unknown tokens", 0) / max(1, counts.get("tokens", 0))
        characters = counts.get("unknown characters", 0) / max(
            1, counts.get("sampled characters", 0)
        )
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


def losses(counts: Mapping[str, int]) -> str | None:
    """Return what to say of the tokens that were cut off, and of chats that teach nothing."""
    return "; ".join(_losses(Counter(counts))) or None


def _losses(counts: Counter[str]) -> Iterator[str]:
    for cause, rows, tokens in (
        ("max_length", counts[CUT_CHATS], counts[CUT_FROM_CHATS]),
        ("packing", counts[OVERLONG_ROWS], counts[LOST_IN_PACKING]),
    ):
        if rows:
            yield f"{cause} left out {counted(tokens, 'token')} of {counted(rows, 'long row')}"
    if rows := counts[NOTHING_TO_LEARN]:
        yield f"every label is -100 in {counted(rows, 'conversation')}, so nothing is learned there"


def unknown_id(tokenizer: Tokenizer) -> int | None:
    model = tokenizer.model
    if isinstance(model, Unigram):
        return model.unk_id
    token = getattr(model, "unk_token", None)
    return None if token is None else model.token_to_id(token)


def _alphabet_encoder(tokenizer: Tokenizer) -> ColumnEncoder | None:
    """For a model that may drop characters: merges nothing, and gives id 0 for a dropped one."""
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


def _sample(texts: pa.ChunkedArray) -> list[bytes | None]:
    rows = whole_texts(texts)
    count = len(rows.starts) - 1
    sample: list[bytes | None] = []
    for row in range(0, count, -(-count // _SAMPLED_ROWS)):
        if rows.valid is None or rows.valid[row]:
            head = rows.data[rows.starts[row] : rows.starts[row + 1]][:_SAMPLED_BYTES]
            sample.append(str(head.data, "utf-8", "ignore").encode())
    return sample
