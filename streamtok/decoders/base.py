"""The base of all decoders, and the ways to combine them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from ..errors import TokenizerError
from ..stage import Json, Stage


class Decoder(Stage):
    """The base of all decoders."""

    def decode(self, tokens: Iterable[str]) -> str:
        """Return the text that the tokens stand for."""
        if isinstance(tokens, str):
            raise TypeError("decode takes a list of tokens, not one str")
        return "".join(self._decode_chain(list(tokens)))

    @staticmethod
    def custom(decoder: Any) -> Decoder:
        """Wrap an object whose `decode_chain(tokens)` returns the strings to join."""
        return _Custom(decoder)

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        raise NotImplementedError

    @classmethod
    def _from_json(cls, fields: Json) -> Decoder:
        return cls()

    def to_json(self) -> Json:
        return {"type": type(self).__name__}


class TokenwiseDecoder(Decoder):
    """Rewrites each token alone, knowing only whether it is the first or the last.

    So the result for every token of a vocabulary can be put in a table.
    """

    _minds_first: ClassVar[bool] = False
    _minds_last: ClassVar[bool] = False

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Rewrite each of the tokens as if it stood in the same place."""
        raise NotImplementedError

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        if len(tokens) < 2:
            return self._rewrite(tokens, True, True)
        return [
            *self._rewrite(tokens[:1], True, False),
            *self._rewrite(tokens[1:-1], False, False),
            *self._rewrite(tokens[-1:], False, True),
        ]


class Fuse(Decoder):
    """Joins all tokens into one, so that later decoders see the whole text."""

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        return ["".join(tokens)]


class Sequence(Decoder):
    """Runs decoders one after another."""

    def __init__(self, decoders_py: Iterable[Decoder]) -> None:
        self.decoders = tuple(decoders_py)
        for decoder in self.decoders:
            if not isinstance(decoder, Decoder):
                raise TypeError(f"expected a Decoder, not {type(decoder).__name__}")

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        for decoder in self.decoders:
            tokens = decoder._decode_chain(tokens)
        return tokens

    def to_json(self) -> Json:
        return {"type": "Sequence", "decoders": [decoder.to_json() for decoder in self.decoders]}

    def __getitem__(self, index: int) -> Decoder:
        return self.decoders[index]

    def __repr__(self) -> str:
        return f"Sequence(decoders={list(self.decoders)})"


class _Custom(Decoder):
    def __init__(self, decoder: Any) -> None:
        self._decoder = decoder

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        return list(self._decoder.decode_chain(tokens))

    def to_json(self) -> Json:
        raise TokenizerError("a custom decoder cannot be saved; set a built-in one first")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Custom) and self._decoder == other._decoder

    def __repr__(self) -> str:
        return f"Decoder.custom({self._decoder!r})"
