"""Builds the kernel's form of each model."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..errors import UnsupportedError
from ..kernel._native import encode as native
from ..models import BPE, Model, Unigram, WordLevel, WordPiece
from ..models.base import BYTE_TOKENS
from ..models.vocabulary import Vocabulary
from ..text.byte_alphabet import BYTE_CHARS
from .tables import code_points, code_table

# As in kernel/models/merge_table.h.
MAX_BPE_ID = 2**21 - 2
MAX_MERGES = 2**22 - 2

_UTF8_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]


def reads_bytes(model: Model) -> bool:
    """Whether the model can take bytes as they are, in place of their byte-level characters."""
    return (
        isinstance(model, BPE)
        and not (model.continuing_subword_prefix or model.end_of_word_suffix)
        and all(model.token_to_id(BYTE_CHARS[byte]) is not None for byte in _UTF8_BYTES)
    )


def can_replay(model: BPE) -> bool:
    """Whether a BPE's queue may fire a stale merge, which the kernel must then imitate.

    That takes a merge with the product of an earlier, shorter one at the same place.
    """
    merges = model.merge_ids()
    return bool((merges[:, 0] == merges[:, 2]).any()) or model._vocabulary.shares_ids


def outlines(vocabulary: Vocabulary) -> NDArray[np.uint32]:
    """Return an array of three rows: each token's first code point, its last, and its length."""
    return vocabulary.table.entries.outlines().reshape(-1, 3).T


def compile_model(model: Model, takes_bytes: bool) -> native.Model:
    """Build the kernel's form of a model, or raise `UnsupportedError`.

    With `takes_bytes`, a BPE reads raw bytes in place of their byte-level characters.
    """
    if isinstance(model, Unigram):
        compiled = _unigram(model)
        compiled.largest_id = model._size
        return compiled
    if not isinstance(model, BPE | WordPiece | WordLevel):
        raise UnsupportedError("the model is written in Python")
    vocabulary = model._vocabulary
    largest_id = vocabulary.largest_id
    if isinstance(model, BPE):
        if largest_id > MAX_BPE_ID or len(model.merge_ids()) > MAX_MERGES:
            raise UnsupportedError(
                f"the BPE model has ids above {MAX_BPE_ID:,} or over {MAX_MERGES:,} merges"
            )
        compiled = compile_bpe(model, takes_bytes, model.merge_ids())
    elif vocabulary.shares_ids:
        # These models take a token's string from the text, and the kernel keeps only its id.
        raise UnsupportedError("two tokens of the vocabulary have the same id")
    elif isinstance(model, WordPiece):
        compiled = native.wordpiece(
            vocabulary.table.entries,
            _unknown(vocabulary, model.unk_token),
            model.continuing_subword_prefix,
            model.max_input_chars_per_word,
        )
    else:
        compiled = native.wordlevel(vocabulary.table.entries, _unknown(vocabulary, model.unk_token))
    compiled.largest_id = largest_id
    return compiled


def _id(vocabulary: Vocabulary, token: str) -> int:
    """Return a token's id, or -1 if the vocabulary lacks it."""
    return vocabulary.table.find(token.encode(errors="surrogatepass"))


def _unknown(vocabulary: Vocabulary, token: str) -> native.Unknown:
    """Return the kernel's unknown token, with the error to raise if the vocabulary lacks it."""
    return native.Unknown(
        _id(vocabulary, token),
        f"the model has no token for part of the text, and its unk_token {token!r} is not in its "
        "vocabulary; set unk_token to a token that is",
    )


def _byte_ids(
    vocabulary: Vocabulary, tokens: Iterable[str], used: bool = True
) -> NDArray[np.int32]:
    """Return the id of each of `tokens`, one for each byte; -1 if it has none or not `used`."""
    return np.array([_id(vocabulary, token) if used else -1 for token in tokens], np.int32)


def _unigram(model: Unigram) -> native.Model:
    """Build the kernel's Unigram model, or raise `UnsupportedError` if it samples its splits."""
    if model._is_random:
        raise UnsupportedError("the Unigram model samples its splits")
    return native.unigram(
        model._vocabulary.table.entries,
        model._scores,
        native.Unknown(
            -1 if model.unk_id is None else model.unk_id,
            "the model has no piece for part of the text, and no unk_id; give it an unk_id",
        ),
        _byte_ids(model._vocabulary, BYTE_TOKENS, model.byte_fallback),
        model._float32_sums,
    )


def compile_bpe(model: BPE, takes_bytes: bool, merges: NDArray[np.int32]) -> native.Model:
    """Build the kernel's BPE model with these merges, which may be only some of the model's.

    Raises `UnsupportedError` for `byte_fallback` together with a prefix or suffix.

    `merges` has rows of left, right and product ids. With `takes_bytes`, the model reads raw bytes
    in place of their byte-level characters.
    """
    vocabulary = model._vocabulary
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    if model.byte_fallback and (prefix or suffix):
        # The reference's offsets then run off the word, and only the Python stages copy that.
        raise UnsupportedError("the BPE model has both byte_fallback and a prefix or suffix")
    entries = vocabulary.table.entries
    if takes_bytes:
        chars, byte_ids = None, _byte_ids(vocabulary, BYTE_CHARS)
        entries = entries.as_bytes(_byte_of_char())
    else:
        codes, _, lengths = outlines(vocabulary)
        codes, values = codes[lengths == 1], vocabulary.ids[lengths == 1] + 1
        chars = code_table(chars=dict(zip(codes.tolist(), values.tolist(), strict=True)))
        byte_ids = _byte_ids(vocabulary, BYTE_TOKENS, model.byte_fallback)
        if not (model.ignore_merges or prefix or suffix):
            entries = native.Entries([], vocabulary.ids[:0])
    return native.bpe(
        merges=merges.ravel(),
        chars=chars,
        bytes=byte_ids,
        vocabulary=entries,
        prefix=prefix,
        suffix=suffix,
        unknown=None if model.unk_token is None else _unknown(vocabulary, model.unk_token),
        fuse_unknown=model.fuse_unk,
        ignore_merges=model.ignore_merges,
        replay_queue=can_replay(model) or bool(model._tied_merges),
        dropout=model.dropout or 0,
        product_ranks=_product_ranks(model),
    )


def _product_ranks(model: BPE) -> NDArray[np.uint32]:
    """Return, by token id, the rank of the merges that make that token; empty if none are tied."""
    if not model._tied_merges:
        return np.zeros(0, np.uint32)
    table = np.zeros(model._largest_id + 1, np.uint32)
    table[model.merge_ids()[:, 2]] = model._merge_ranks()
    return table


def _byte_of_char() -> NDArray[np.uint8]:
    """Return the byte that each byte-level character stands for, by code point.

    Any other character gets 0xFF, which no valid text has.
    """
    alphabet = code_points(BYTE_CHARS)
    byte_of = np.full(alphabet.max() + 2, 0xFF, np.uint8)
    byte_of[alphabet] = np.arange(256)
    return byte_of
