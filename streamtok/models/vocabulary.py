"""Holds a vocabulary, reads one from JSON or a file, and searches one by prefix."""

from __future__ import annotations

import reprlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..text.stage import Json
from ..text.stage.fields import MAX_ID, checked, checked_id, field, unsigned
from ..text.stage.files import StrPath, blamed_on, decode_text, parse_json, read_bytes

if TYPE_CHECKING:
    from ..kernel._native.encode import Dictionary


class Vocabulary:
    """Tokens and their ids. Each form of them is made when it is first needed.

    It comes from a dict, from a list in which a token's id is its place, or from the kernel's
    table. Of two equal tokens, the later one counts.
    """

    def __init__(self, source: dict[str, int] | list[str] | Dictionary) -> None:
        """Keep the source. A kernel's table serves some look-ups before any dict is built."""
        self._source = source
        # Look-ups go to the kernel's table for as long as that costs less than making a dict.
        is_table = not isinstance(source, dict | list)
        self._finds_left = len(self) // 4 + 1000 if is_table else 0
        self._scans_left = 100 if is_table else 0

    def __len__(self) -> int:
        return len(self._source if isinstance(self._source, dict | list) else self.ids)

    def get(self, token: str) -> int | None:
        """Return a token's id, or None if it has none."""
        if self._finds_left <= 0:
            return self.by_token.get(token)
        self._finds_left -= 1
        id = self.table.find(token.encode(errors="surrogatepass"))
        return None if id < 0 else id

    def token(self, id: int) -> str | None:
        """Return the token of an id, or None if it has none."""
        if self._scans_left <= 0:
            return self.by_id.get(id)
        self._scans_left -= 1
        places = np.flatnonzero(self.ids == np.int64(id))
        return self.table.entries.token(int(places[-1])) if len(places) else None

    @cached_property
    def tokens(self) -> list[str]:
        """All the tokens, in the order of the source."""
        source = self._source
        return list(source) if isinstance(source, dict | list) else source.entries.tokens()

    @cached_property
    def ids(self) -> NDArray[np.int32]:
        """The id of each of `tokens`."""
        source = self._source
        if isinstance(source, dict):
            return np.fromiter(source.values(), np.int32, len(source))
        if isinstance(source, list):
            return np.arange(len(source), dtype=np.int32)
        return source.entries.ids()

    @cached_property
    def by_token(self) -> dict[str, int]:
        """The id of each token. If the source is a dict, this is that dict."""
        if isinstance(self._source, dict):
            return self._source
        return dict(zip(self.tokens, self.ids.tolist(), strict=True))

    @cached_property
    def by_id(self) -> dict[int, str]:
        """The token of each id. Of tokens that share an id, it has the last."""
        return dict(zip(self.ids.tolist(), self.tokens, strict=True))

    @cached_property
    def table(self) -> Dictionary:
        """The kernel's hash table of the vocabulary. It needs the kernel to be built."""
        from ..kernel._native import encode as native

        if isinstance(self._source, dict | list):
            return native.Dictionary(native.Entries(self._source, self.ids))
        return self._source

    @property
    def largest_id(self) -> int:
        """The largest id, or 0 if there are no tokens."""
        return int(self.ids.max(initial=0))

    @cached_property
    def shares_ids(self) -> bool:
        """Whether two tokens have the same id."""
        ids = np.sort(self.ids, kind="stable")  # quick on ids that are nearly in order
        return bool((ids[1:] == ids[:-1]).any())


def vocabulary_in(fields: Json) -> Vocabulary:
    """Return the `Vocabulary` of a model's JSON, or raise `TokenizerError` if it is malformed.

    The kernel may have read it already.
    """
    if isinstance(found := fields.get("vocab"), Vocabulary):
        return found
    return Vocabulary(vocab_from_json(field(fields, "vocab", dict)))


def _has_valid_ids(vocab: Mapping[str, Any]) -> bool:
    """Whether every id is a plain `int` from 0 to `MAX_ID`."""
    ids = vocab.values()
    return not vocab or (set(map(type, ids)) == {int} and min(ids) >= 0 and max(ids) <= MAX_ID)


def vocab_from_json(value: Any) -> dict[str, int]:
    """Return a JSON value if it maps tokens to valid ids, or else raise `TokenizerError`."""
    vocab = checked(value, dict, '"vocab"')
    if not _has_valid_ids(vocab):
        for token, id in vocab.items():
            checked_id(id, f"the id of {reprlib.repr(token)}")
    return vocab


def copy_vocab(vocab: Any) -> dict[str, int]:
    """Return a caller's mapping of token to id as a new dict. Raises for a bad token or id."""
    if not isinstance(vocab, Mapping) or not all(isinstance(token, str) for token in vocab):
        raise TypeError("vocab must be a dict of str to int, or the path of a file")
    "".join(vocab).encode()  # refuses lone surrogates
    if _has_valid_ids(vocab):
        return dict(vocab)
    return {token: unsigned(id, f"the id of {token!r}", MAX_ID) for token, id in vocab.items()}


def read_vocab(path: StrPath) -> dict[str, int]:
    """Return the ids by token in a vocab.json, or raise a `TokenizerError` that names it."""
    with blamed_on(path):
        return vocab_from_json(parse_json(decode_text(read_bytes(path))))


def read_lines(path: StrPath) -> list[str]:
    """Return the lines of a text file, without their line ends or any blank ones at the end.

    Tokens may hold a CR, or one of Unicode's other separators, so `splitlines` will not do.
    """
    with blamed_on(path):
        text = decode_text(read_bytes(path))
    text = text.replace("\r\n" if "\n" in text else "\r", "\n").rstrip(" \n")
    return text.split("\n") if text else []


class PrefixIndex:
    """Finds which strings of a set start at a place in a text.

    A sorted list serves as the trie: it is built at once, and takes no memory of its own.
    """

    def __init__(self, strings: Iterable[str]) -> None:
        self._sorted = sorted(strings)

    def matches(self, text: str, start: int, lead: str = "") -> list[str]:
        """Return each string that is `lead` plus some text from `start`, the shortest first."""
        strings = self._sorted
        found = []
        index = 0
        for position in range(start, len(text)):
            lead += text[position]
            index = bisect_left(strings, lead, index)
            if index == len(strings) or not strings[index].startswith(lead):
                break
            if strings[index] == lead:
                found.append(lead)
        return found
