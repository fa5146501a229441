"""Sends a map function to worker processes, and gives it its `datasets` fingerprint.

`datasets` hashes a function's pickle. So the pickle holds the tokenizer's JSON and the options, and
nothing that changes with use, place or time. A forked worker finds the parent's compiled function
by that content; any other process builds it once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ..errors import TokenizerError

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer

# Raise this when the same tokenizer and options give another answer, to void users' cached maps.
SEMANTICS = 3

_live: WeakValueDictionary[tuple[type, bytes, str], Picklable] = WeakValueDictionary()


class Picklable(ABC):
    """An unchanging function of a tokenizer and options. Later edits to the tokenizer miss it."""

    def _load(self, tokenizer: Tokenizer, options: str) -> None:
        self._options_json = options
        self._tokenizer_json: bytes | None
        try:
            self._tokenizer_json = tokenizer._json_bytes()
        except TokenizerError:
            self._tokenizer_json = None
        self._prepare(tokenizer, options)
        if self._tokenizer_json is not None:
            _live[type(self), self._tokenizer_json, options] = self

    @abstractmethod
    def _prepare(self, tokenizer: Tokenizer, options: str) -> None:
        """Take what the function needs from the tokenizer, and from the options' JSON."""

    def __reduce__(self) -> tuple[Any, ...]:
        if self._tokenizer_json is None:
            raise TokenizerError(
                "a tokenizer with a stage written in Python cannot be sent to another process: "
                "use one process, or only built-in stages"
            )
        content = type(self), self._tokenizer_json, self._options_json
        _live[content] = self  # an equal one may have taken its place, and gone
        return _receive, (SEMANTICS, *content)


def _receive(semantics: int, kind: type[Picklable], tokenizer: bytes, options: str) -> Picklable:
    return _live.get((kind, tokenizer, options)) or _build(kind, tokenizer, options)


@lru_cache(maxsize=4)
def _build(kind: type[Picklable], tokenizer: bytes, options: str) -> Picklable:
    from ..tokenizer import Tokenizer

    function = kind.__new__(kind)
    function._load(Tokenizer.from_buffer(tokenizer), options)
    return function
