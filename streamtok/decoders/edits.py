"""Decoders that replace or trim text within each token."""

from __future__ import annotations

from typing import Any, ClassVar

from ..text.metaspace import MetaspaceOptions
from ..text.pattern import Regex
from ..text.stage import Json
from ..text.stage.fields import field, unsigned
from ..text.stages import Kinds, Patterned, check_char
from .base import TokenwiseDecoder


class Replace(Patterned, TokenwiseDecoder):
    """Replaces each match of a string or a `Regex` with `content`, which is taken literally."""

    _kinds: ClassVar[Kinds] = {"content": (str,)}

    def __init__(self, pattern: str | Regex, content: str) -> None:
        super().__init__(pattern)
        self.content = content

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Replace each match of the pattern with `content`, within each token."""
        if self._pattern.is_regex:
            return list(map(self._replace_matches, tokens))
        old, new = self._pattern.source, self.content
        return [token and token.replace(old, new) for token in tokens]

    def _replace_matches(self, token: str) -> str:
        """Return the token with each match of the regex replaced by `content`."""
        kept = []
        at = 0
        for start, end in self._pattern.find(token):
            kept.append(token[at:start])
            at = end
        return self.content.join([*kept, token[at:]])

    @classmethod
    def _from_json(cls, fields: Json) -> Replace:
        """Build the decoder from the "pattern" and "content" of its JSON."""
        return cls(cls._read_pattern(fields), field(fields, "content", str))

    def to_json(self) -> Json:
        """Return the decoder's JSON, with its pattern and content."""
        return {"type": "Replace", "pattern": self._pattern.to_json(), "content": self.content}


class Strip(TokenwiseDecoder):
    """Removes up to `left` copies of a character from each token's start, `right` from its end.

    As in tokenizer.json, the attributes for these counts are `start` and `stop`.
    """

    _kinds: ClassVar[Kinds] = {"content": (str,), "start": (int,), "stop": (int,)}

    def __init__(self, content: str = " ", left: int = 0, right: int = 0) -> None:
        self.content = content
        self.start = left
        self.stop = right

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute. `content` must be one character, `start` and `stop` unsigned."""
        if name == "content":
            check_char(name, value)
        super().__setattr__(name, unsigned(value, name) if name in ("start", "stop") else value)

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Strip up to `start` leading and `stop` trailing copies of `content` from each token."""
        char, start, stop = self.content, self.start, self.stop
        if start:
            tokens = [token[:start].lstrip(char) + token[start:] for token in tokens]
        if stop:
            tokens = [token[:-stop] + token[-stop:].rstrip(char) for token in tokens]
        return tokens

    @classmethod
    def _from_json(cls, fields: Json) -> Strip:
        """Build the decoder from the "content", "start" and "stop" of its JSON."""
        counts = field(fields, "start", int), field(fields, "stop", int)
        return cls(field(fields, "content", str), *counts)


class Metaspace(MetaspaceOptions, TokenwiseDecoder):
    """Turns the replacement character back into a space: `["▁a", "▁b"]` gives `"a b"`.

    Unless `prepend_scheme` is "never", every one in the first token is deleted instead.
    """

    _minds_first = True

    def _space(self, first: bool) -> str:
        """Return what the replacement becomes: " ", or "" if `first` and a prefix is in use."""
        return "" if first and self.prepend_scheme != "never" else " "

    def _rewrite(self, tokens: list[str], first: bool, last: bool) -> list[str]:
        """Turn each `replacement` into a space, or delete it if `first` and a prefix is in use."""
        mark, space = self.replacement, self._space(first)
        return [token.replace(mark, space) for token in tokens]
