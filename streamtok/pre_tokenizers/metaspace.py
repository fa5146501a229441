"""SentencePiece's way with spaces."""

from __future__ import annotations

import reprlib
from typing import Any, ClassVar

from ..errors import TokenizerError
from ..fields import field
from ..stage import Json
from ..text.normalized import NormalizedString
from ..text.splitting import Behavior
from ..text.stages import Kinds
from .base import PreTokenizer
from .options import check_char

_SCHEMES = ("always", "first", "never")


class Metaspace(PreTokenizer):
    """Turns each space into `replacement` and, with `split`, starts a new word there.

    `prepend_scheme` says which pieces are made to start with the replacement: `"always"` all,
    `"first"` only the one at offset 0 of the original text, `"never"` none.
    """

    _kinds: ClassVar[Kinds] = {"replacement": (str,), "prepend_scheme": (str,), "split": (bool,)}

    def __init__(
        self, replacement: str = "▁", prepend_scheme: str = "always", split: bool = True
    ) -> None:
        self.replacement = replacement
        self.prepend_scheme = prepend_scheme
        self.split = split

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "replacement":
            check_char(name, value)
        if name == "prepend_scheme" and isinstance(value, str) and value not in _SCHEMES:
            raise ValueError(f"{name} must be one of {_SCHEMES}, not {reprlib.repr(value)}")
        super().__setattr__(name, value)

    @classmethod
    def _from_json(cls, fields: Json) -> Metaspace:
        scheme = field(fields, "prepend_scheme", str, "always")
        if not field(fields, "add_prefix_space", bool, True) and scheme != "never":
            raise TokenizerError(
                f'"add_prefix_space" is false but "prepend_scheme" is {reprlib.repr(scheme)}; '
                'set "prepend_scheme" to "never"'
            )
        return cls(field(fields, "replacement", str), scheme, field(fields, "split", bool, True))

    def _split(self, piece: NormalizedString) -> list[NormalizedString]:
        piece.replace(" ", self.replacement)
        is_first = piece._extent[0] == 0
        prepends = self.prepend_scheme == "always" or (self.prepend_scheme == "first" and is_first)
        if prepends and not piece.normalized.startswith(self.replacement):
            piece.prepend(self.replacement)
        if not self.split:
            return [piece]
        return piece._split(piece._find(self.replacement), Behavior.merged_with_next)
