"""Vocabularies as they arrive: from JSON, from a file or from the caller."""

import reprlib
from collections.abc import Mapping
from typing import Any

from ..stage.fields import MAX_ID, checked, checked_id, unsigned
from ..stage.files import StrPath, blamed_on, decode_text, parse_json, read_bytes


def _has_valid_ids(vocab: Mapping[str, Any]) -> bool:
    ids = vocab.values()
    return not vocab or (set(map(type, ids)) == {int} and min(ids) >= 0 and max(ids) <= MAX_ID)


def vocab_from_json(value: Any) -> dict[str, int]:
    vocab = checked(value, dict, '"vocab"')
    if not _has_valid_ids(vocab):
        for token, id in vocab.items():
            checked_id(id, f"the id of {reprlib.repr(token)}")
    return vocab


def copy_vocab(vocab: Any) -> dict[str, int]:
    """Check and copy a caller's mapping of token to id."""
    if not isinstance(vocab, Mapping) or not all(isinstance(token, str) for token in vocab):
        raise TypeError("vocab must be a dict of str to int, or the path of a file")
    "".join(vocab).encode()  # refuses lone surrogates
    if _has_valid_ids(vocab):
        return dict(vocab)
    return {token: unsigned(id, f"the id of {token!r}", MAX_ID) for token, id in vocab.items()}


def read_vocab(path: StrPath) -> dict[str, int]:
    with blamed_on(path):
        return vocab_from_json(parse_json(decode_text(read_bytes(path))))


def read_lines(path: StrPath) -> list[str]:
    """Return the lines, but for blank ones at the end.

    Tokens may hold a CR, or one of Unicode's other separators, so `splitlines` will not do.
    """
    with blamed_on(path):
        text = decode_text(read_bytes(path))
    text = text.replace("\r\n" if "\n" in text else "\r", "\n").rstrip(" \n")
    return text.split("\n") if text else []
