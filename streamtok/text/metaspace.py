"""The options that the Metaspace pre-tokenizer and decoder share."""

from __future__ import annotations

import reprlib
from typing import Any, ClassVar, TypeVar

from ..errors import TokenizerError
from .stage import Json
from .stage.fields import field
from .stages import Kinds, TextStage, check_char

M = TypeVar("M", bound="MetaspaceOptions")

_SCHEMES = ("always", "first", "never")


class MetaspaceOptions(TextStage):
    """The base of both `Metaspace` classes, which checks and loads their options."""

    _kinds: ClassVar[Kinds] = {"replacement": (str,), "prepend_scheme": (str,), "split": (bool,)}

    def __init__(
        self, replacement: str = "▁", prepend_scheme: str = "always", split: bool = True
    ) -> None:
        """Set the options, which `__setattr__` checks."""
        self.replacement = replacement
        self.prepend_scheme = prepend_scheme
        self.split = split

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an option. Raises `ValueError` for an unknown scheme or a bad `replacement`."""
        if name == "replacement":
            check_char(name, value)
        if name == "prepend_scheme" and isinstance(value, str) and value not in _SCHEMES:
            raise ValueError(f"{name} must be one of {_SCHEMES}, not {reprlib.repr(value)}")
        super().__setattr__(name, value)

    @classmethod
    def _from_json(cls: type[M], fields: Json) -> M:
        """Build the stage from its JSON fields.

        Raises `TokenizerError` if "add_prefix_space" is false and "prepend_scheme" is not "never".
        """
        scheme = field(fields, "prepend_scheme", str, "always")
        if not field(fields, "add_prefix_space", bool, True) and scheme != "never":
            raise TokenizerError(
                f'"add_prefix_space" is false but "prepend_scheme" is {reprlib.repr(scheme)}; '
                'set "prepend_scheme" to "never"'
            )
        return cls(field(fields, "replacement", str), scheme, field(fields, "split", bool, True))
