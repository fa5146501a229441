"""Decoders for vocabularies that mark where words go on, or where they end."""

from __future__ import annotations

from typing import ClassVar

from ..text.stages import Kinds
from .base import TokenwiseDecoder

_CLEANUPS = (
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
)


def clean_up(tokens: list[str]) -> list[str]:
    """Remove the spaces before punctuation and English contractions, within each token."""
    everything = "\n".join(tokens)
    changed = False
    for old, new in _CLEANUPS:
        if changed or old in everything:
            tokens = [token.replace(old, new) for token in tokens]
            changed = True
    return tokens


class WordPiece(TokenwiseDecoder):
    """Puts a space before each token that lacks the prefix: `["a", "b", "##c"]` gives `"a bc"`.

    With `cleanup`, punctuation and English contractions get no space.
    """

    _kinds: ClassVar[Kinds] = {"prefix": (str,), "cleanup": (bool,)}
    _minds_first = True

    def __init__(self, prefix: str = "##", cleanup: bool = True) -> None:
        self.prefix = prefix
        self.cleanup = cleanup

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Unless `first`, strip each token's prefix or else add a space. Then apply `cleanup`."""
        if not first:
            prefix, size = self.prefix, len(self.prefix)
            tokens = [token[size:] if token.startswith(prefix) else " " + token for token in tokens]
        return clean_up(tokens) if self.cleanup else tokens


class BPEDecoder(TokenwiseDecoder):
    """Turns the end-of-word suffix into a space: `["a</w>", "b", "c</w>"]` gives `"a bc"`."""

    _kinds: ClassVar[Kinds] = {"suffix": (str,)}
    _minds_last = True

    def __init__(self, suffix: str = "</w>") -> None:
        self.suffix = suffix

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Replace the suffix in each token with a space, or with nothing if `last`."""
        space = "" if last else " "
        return [token.replace(self.suffix, space) for token in tokens]
