"""Builds the kernel's form of each model."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from ..errors import UnsupportedError
from ..kernel._native import encode as native
from ..models import BPE, Model, Unigram, WordLevel, WordPiece
from ..models.base import BYTE_TOKENS
from ..text.byte_alphabet import BYTE_CHARS
from .tables import char_boundaries, code_points, code_table, entries, strings

# As in kernel/models/merge_table.h.
MAX_BPE_ID = 2**21 - 2
MAX_MERGES = 2**22 - 2

_UTF8_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]


def reads_bytes(model: Model) -> bool:
    """Whether the model can take bytes as they are, in place of their byte-level characters."""
    return (
        isinstance(model, BPE)
        and not (model.continuing_subword_prefix or model.end_of_word_suffix)
        and all(BYTE_CHARS[byte] in model.vocab for byte in _UTF8_BYTES)
    )


def can_replay(model: BPE) -> bool:
    """Whether a merge can have the product of an earlier, shorter one at the same place."""
    merges = model.merge_ids()
    return bool((merges[:, 0] == merges[:, 2]).any()) or _shares_ids(model.vocab)


def _shares_ids(vocab: Mapping[str, int]) -> bool:
    ids = np.sort(np.fromiter(vocab.values(), np.int64, len(vocab)))
    return bool((ids[1:] == ids[:-1]).any())


def compile_model(model: Model, takes_bytes: bool) -> native.Model:
    if isinstance(model, Unigram):
        compiled = _unigram(model)
        compiled.largest_id = len(model.pieces)
        return compiled
    largest_id = max(model.vocab.values(), default=0)
    if isinstance(model, BPE):
        if largest_id > MAX_BPE_ID or len(model.merge_ids()) > MAX_MERGES:
            raise UnsupportedError(
                f"the BPE model has ids above {MAX_BPE_ID:,} or over {MAX_MERGES:,} merges"
            )
        compiled = _bpe(model, takes_bytes)
    elif isinstance(model, WordPiece | WordLevel) and _shares_ids(model.vocab):
        # These models spell a token by its text, and the kernel keeps only its id.
        raise UnsupportedError("two tokens of the vocabulary have the same id")
    elif isinstance(model, WordPiece):
        compiled = native.wordpiece(
            entries(model.vocab),
            _unknown(model.vocab, model.unk_token),
            model.continuing_subword_prefix,
            model.max_input_chars_per_word,
        )
    elif isinstance(model, WordLevel):
        compiled = native.wordlevel(entries(model.vocab), _unknown(model.vocab, model.unk_token))
    else:
        raise UnsupportedError("the model is written in Python")
    compiled.largest_id = largest_id
    return compiled


def _unknown(vocab: Mapping[str, int], token: str) -> native.Unknown:
    return native.Unknown(
        vocab.get(token, -1),
        f"the model has no token for part of the text, and its unk_token {token!r} is not in its "
        "vocabulary; set unk_token to a token that is",
    )


def _byte_ids(vocab: Mapping[str, int], tokens: Iterable[str]) -> NDArray[np.int32]:
    return np.array([vocab.get(token, -1) for token in tokens], np.int32)


def _unigram(model: Unigram) -> native.Model:
    if model._is_random:
        raise UnsupportedError("the Unigram model samples its splits")
    return native.unigram(
        native.Entries(strings(model.pieces), np.arange(len(model.pieces), dtype=np.int32)),
        np.array(model.scores, np.float64),
        native.Unknown(
            -1 if model.unk_id is None else model.unk_id,
            "the model has no piece for part of the text, and no unk_id; give it an unk_id",
        ),
        _byte_ids(model.vocab if model.byte_fallback else {}, BYTE_TOKENS),
    )


def _bpe(model: BPE, takes_bytes: bool) -> native.Model:
    vocab = model.vocab
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    if model.byte_fallback and (prefix or suffix):
        # The reference's offsets then run off the word, and only the Python stages copy that.
        raise UnsupportedError("the BPE model has both byte_fallback and a prefix or suffix")
    whole_words = vocab if model.ignore_merges or prefix or suffix else {}
    if takes_bytes:
        chars, byte_ids = None, _byte_ids(vocab, BYTE_CHARS)
    else:
        chars = code_table(
            chars={ord(text): id + 1 for text, id in vocab.items() if len(text) == 1}
        )
        byte_ids = _byte_ids(vocab if model.byte_fallback else {}, BYTE_TOKENS)
    return native.bpe(
        merges=model.merge_ids().ravel(),
        chars=chars,
        bytes=byte_ids,
        vocabulary=_byte_entries(vocab) if takes_bytes else entries(whole_words),
        prefix=prefix,
        suffix=suffix,
        unknown=None if model.unk_token is None else _unknown(vocab, model.unk_token),
        fuse_unknown=model.fuse_unk,
        ignore_merges=model.ignore_merges,
        replay_queue=can_replay(model),
        dropout=model.dropout or 0,
    )


def _byte_entries(vocab: Mapping[str, int]) -> native.Entries:
    """Spell tokens as the bytes they stand for. One that stands for none becomes no valid text."""
    alphabet = code_points(BYTE_CHARS)
    byte_of = np.full(alphabet.max() + 2, 0xFF, np.uint8)
    byte_of[alphabet] = np.arange(256)
    data = byte_of.take(code_points("".join(vocab)), mode="clip")
    ids = np.fromiter(vocab.values(), np.int32, len(vocab))
    return native.Entries(native.Strings(data, char_boundaries(vocab.keys())), ids)
