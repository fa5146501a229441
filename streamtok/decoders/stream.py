"""Decoding while the ids are still arriving."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from ..errors import TokenizerError
from ..text.stage.fields import any_id


class _Decodes(Protocol):
    """Any tokenizer with a `decode` method."""

    def decode(self, ids: Sequence[int], skip_special_tokens: bool) -> str:
        """Return the text of these ids, without special tokens if `skip_special_tokens`."""


class DecodeStream:
    """Gives the text that each new id adds, as a model generates them.

    A token's text can depend on the tokens around it, so the stream decodes a short window of ids
    and returns what has grown. `ids` is a prompt, whose own text is not returned.
    """

    def __init__(
        self, ids: Iterable[int] | None = None, skip_special_tokens: bool | None = False
    ) -> None:
        """Start a stream after the prompt `ids`. Raises `TypeError` if they are not ids."""
        self._skip_special_tokens = bool(skip_special_tokens)
        # Tuples, so that a shallow copy of the stream goes on independently.
        self._window = () if ids is None else _as_ids(ids)
        self._settled = 0  # how many ids of the window have been given out as text
        self._shown = ""  # their text

    def step(self, tokenizer: _Decodes, id: int | Iterable[int]) -> str | None:
        """Add one id or several. Return the new text, or None if none is complete yet.

        Raises `TokenizerError` if the ids change text that the stream has already returned.
        """
        new = _as_ids(id)
        if self._window and not self._shown and not _unfinished(text := self._text(tokenizer)):
            self._settled, self._shown = len(self._window), text
        self._window += new
        text = self._text(tokenizer)
        if _unfinished(text) or len(text.encode()) <= len(self._shown.encode()):
            return None
        if not text.startswith(self._shown):
            raise TokenizerError(
                f"Invalid prefix: id {self._window[-1]} turns {self._shown!r}, which the stream "
                f"has returned, into {text!r}; start a new stream"
            )
        added = text[len(self._shown) :]
        self._window = self._window[self._settled :]
        self._settled, self._shown = len(self._window), self._text(tokenizer)
        return added

    def _text(self, tokenizer: _Decodes) -> str:
        """Decode the current window of ids."""
        return tokenizer.decode(list(self._window), self._skip_special_tokens)


def _unfinished(text: str) -> bool:
    """Whether decoded text ends in U+FFFD, and so perhaps in the middle of a character."""
    return text.endswith("\ufffd")


def _as_ids(ids: Any) -> tuple[int, ...]:
    """Convert one id or an iterable of ids to a tuple, or raise `TypeError`."""
    with suppress(TypeError):
        ids = [operator.index(ids)]
    try:
        return tuple(map(any_id, ids))
    except (TypeError, OverflowError) as error:
        raise TypeError(f"a stream takes an id or a list of ids: {error}") from None
