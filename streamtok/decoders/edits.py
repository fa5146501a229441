"""Decoders that replace or trim text within each token."""

from __future__ import annotations

from typing import Any, ClassVar

from ..errors import TokenizerError
from ..fields import field, unsigned
from ..stage import Json
from ..text.pattern import Pattern, Regex
from .base import Decoder, TokenwiseDecoder

_SCHEMES = ("always", "first", "never")


def _check_one_character(value: Any, name: str) -> None:
    if isinstance(value, str) and len(value) != 1:
        raise TokenizerError(f"{name} must be one character, not {len(value)}")


class Replace(TokenwiseDecoder):
    """Replaces each match of a string or a `Regex` with `content`, which is taken literally."""

    _kinds: ClassVar = {"pattern": (Pattern,), "content": (str,)}

    def __init__(self, pattern: str | Regex | Pattern, content: str) -> None:
        self.pattern = Pattern.of(pattern)
        self.content = content

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        if self.pattern.is_regex:
            return list(map(self._replace_matches, tokens))
        old, new = self.pattern.source, self.content
        return [token and token.replace(old, new) for token in tokens]

    def _replace_matches(self, token: str) -> str:
        kept = []
        at = 0
        for start, end in self.pattern.find(token):
            kept.append(token[at:start])
            at = end
        return self.content.join([*kept, token[at:]])

    @classmethod
    def _from_json(cls, fields: Json) -> Decoder:
        return cls(Pattern.from_json(fields.get("pattern")), field(fields, "content", str))

    def to_json(self) -> Json:
        return {"type": "Replace", "pattern": self.pattern.to_json(), "content": self.content}


class Strip(TokenwiseDecoder):
    """Removes up to `left` copies of a character from each token's start, `right` from its end.

    As in tokenizer.json, the attributes for these counts are `start` and `stop`.
    """

    _kinds: ClassVar = {"content": (str,)}

    def __init__(self, content: str = " ", left: int = 0, right: int = 0) -> None:
        self.content = content
        self.start = left
        self.stop = right

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "content":
            _check_one_character(value, name)
        super().__setattr__(name, unsigned(value, name) if name in ("start", "stop") else value)

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        char, start, stop = self.content, self.start, self.stop
        if start:
            tokens = [token[:start].lstrip(char) + token[start:] for token in tokens]
        if stop:
            tokens = [token[:-stop] + token[-stop:].rstrip(char) for token in tokens]
        return tokens

    @classmethod
    def _from_json(cls, fields: Json) -> Decoder:
        counts = field(fields, "start", int), field(fields, "stop", int)
        return cls(field(fields, "content", str), *counts)

    def to_json(self) -> Json:
        return {"type": "Strip", "content": self.content, "start": self.start, "stop": self.stop}


class Metaspace(TokenwiseDecoder):
    """Turns the replacement character back into a space: `["▁a", "▁b"]` gives `"a b"`.

    Unless `prepend_scheme` is "never", every one in the first token is deleted instead.
    """

    _kinds: ClassVar = {"replacement": (str,), "prepend_scheme": (str,), "split": (bool,)}
    _minds_first = True

    def __init__(
        self, replacement: str = "▁", prepend_scheme: str = "always", split: bool = True
    ) -> None:
        self.replacement = replacement
        self.prepend_scheme = prepend_scheme
        self.split = split

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "replacement":
            _check_one_character(value, name)
        if name == "prepend_scheme" and value not in _SCHEMES:
            raise TokenizerError(f"{name} must be one of {', '.join(_SCHEMES)}, not {value!r}")
        super().__setattr__(name, value)

    def _space(self, first: bool) -> str:
        return "" if first and self.prepend_scheme != "never" else " "

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        mark, space = self.replacement, self._space(first)
        return [token.replace(mark, space) for token in tokens]

    @classmethod
    def _from_json(cls, fields: Json) -> Decoder:
        scheme = field(fields, "prepend_scheme", str, "always")
        if not field(fields, "add_prefix_space", bool, True) and scheme != "never":
            raise TokenizerError('"add_prefix_space": false needs "prepend_scheme": "never"')
        return cls(field(fields, "replacement", str), scheme, field(fields, "split", bool, True))

    def to_json(self) -> Json:
        return {
            "type": "Metaspace",
            "replacement": self.replacement,
            "prepend_scheme": self.prepend_scheme,
            "split": self.split,
        }
