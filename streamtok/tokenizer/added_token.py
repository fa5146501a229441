"""A token that is found in text before the model sees it."""

from typing import Any

from ..text.stage import Json
from ..text.stage.fields import field, ignore_options

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class AddedToken:
    """A token to add to a tokenizer, and how to find it in text.

    With `single_word` it does not match inside a word. With `lstrip` or `rstrip` it swallows the
    white space on that side. With `normalized` it is sought after the normalizer has run, which
    is the default unless it is `special`. Decoding can skip special tokens.
    """

    def __init__(
        self,
        content: str | None = None,
        *,
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
        **unknown: Any,
    ) -> None:
        """Store the content and flags, and warn of unknown options. `content` is a str or None."""
        ignore_options("AddedToken", unknown)
        if not isinstance(content, str | None):
            raise TypeError(f"a token's content must be str, not {type(content).__name__}")
        self.content = content or ""
        self.special = bool(special)
        self._single_word = bool(single_word)
        self._lstrip = bool(lstrip)
        self._rstrip = bool(rstrip)
        self._normalized = normalized

    @property
    def single_word(self) -> bool:
        """Whether the token matches only where no word character is beside it."""
        return self._single_word

    @property
    def lstrip(self) -> bool:
        """Whether the token swallows the white space before it."""
        return self._lstrip

    @property
    def rstrip(self) -> bool:
        """Whether the token swallows the white space after it."""
        return self._rstrip

    @property
    def normalized(self) -> bool:
        """Whether the token is sought in normalized text; by default, unless it is `special`."""
        return not self.special if self._normalized is None else bool(self._normalized)

    @classmethod
    def _from_json(cls, fields: Json) -> "AddedToken":
        """Return the token of an `added_tokens` entry, which must have its content and flags."""
        flags = {flag: field(fields, flag, bool) for flag in _FLAGS}
        return cls(field(fields, "content", str), **flags)

    def __getstate__(self) -> Json:
        """Return the content and the five flags as a dict."""
        return {name: getattr(self, name) for name in ("content", *_FLAGS)}

    def __setstate__(self, state: Json) -> None:
        """Take the content and flags from a dict like that of `__getstate__`."""
        AddedToken.__init__(self, **state)

    def __eq__(self, other: object) -> bool:
        """Whether `other` is an `AddedToken` with the same content and flags."""
        return isinstance(other, AddedToken) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.content)

    def __str__(self) -> str:
        return self.content

    def __repr__(self) -> str:
        order = ("rstrip", "lstrip", "single_word", "normalized", "special")
        flags = ", ".join(f"{flag}={getattr(self, flag)}" for flag in order)
        return f'AddedToken("{self.content}", {flags})'
