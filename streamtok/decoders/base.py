"""The base of all decoders, and the ways to combine them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from ..text.stages import Chain, Custom, TextStage


class Decoder(TextStage):
    """The base of all decoders."""

    def decode(self, tokens: Iterable[str]) -> str:
        """Return the text that the tokens stand for."""
        if isinstance(tokens, str):
            raise TypeError("decode takes a list of tokens, not one str")
        return "".join(self._decode_chain(list(tokens)))

    @staticmethod
    def custom(decoder: Any) -> Decoder:
        """Wrap an object whose `decode_chain(tokens)` returns the strings to join."""
        return CustomDecoder(decoder)

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        """Rewrite the token strings. The result goes to the next decoder, or is joined as text."""
        raise NotImplementedError


class TokenwiseDecoder(Decoder):
    """Rewrites each token alone, knowing only whether it is the first or the last.

    So the result for every token of a vocabulary can be put in a table.
    """

    # Whether the first token, or the last, is rewritten differently from the others.
    _minds_first: ClassVar[bool] = False
    _minds_last: ClassVar[bool] = False

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Rewrite each token as if it were the `first` of a text, the `last`, or neither."""
        raise NotImplementedError

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        """Rewrite each token with `_rewrite`, telling it which is first and which is last."""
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
        """Return a list of one string: all the tokens joined."""
        return ["".join(tokens)]


class Sequence(Chain[Decoder], Decoder):
    """Runs decoders one after another."""

    _key = "decoders"
    _family = Decoder

    def __init__(self, decoders_py: Iterable[Decoder]) -> None:
        """Check that each item is a decoder, and keep them without flattening inner chains."""
        # Unlike the other kinds of chain, this one is saved with its inner chains intact.
        self._steps = tuple(map(self._checked, decoders_py))

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        """Pass the tokens through each decoder in turn, and return the last one's result."""
        for step in self:
            tokens = step._decode_chain(tokens)
        return tokens


class CustomDecoder(Custom, Decoder):
    """A decoder that calls the `decode_chain` method of a user's object."""

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        """Return what the user's `decode_chain` makes of the tokens, as a list."""
        return list(self._object.decode_chain(tokens))
