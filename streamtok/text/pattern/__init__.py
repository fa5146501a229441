"""Patterns in Oniguruma's dialect, as `Split` and `Replace` take them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from ...errors import TokenizerError
from .parser import parse
from .tree import Node, literal

if TYPE_CHECKING:
    from .backtracker import Backtracker

__all__ = ["Pattern", "Regex"]

_parse = lru_cache(64)(parse)


@lru_cache(64)
def _compile(source: str) -> Backtracker:
    """Return the cached matcher for the text of a regular expression."""
    from .backtracker import Backtracker

    return Backtracker(_parse(source))


@dataclass(frozen=True)
class Regex:
    r"""Marks a pattern as a regular expression, where a plain string would match only itself.

    The dialect is Oniguruma's, as in tokenizer.json: `Regex(r"\p{L}+|\d{1,3}")`.
    Raises `StreamtokError` if the pattern is malformed.
    """

    pattern: str

    def __post_init__(self) -> None:
        """Parse the pattern, so that a malformed one raises `TokenizerError` at once."""
        if not isinstance(self.pattern, str):
            raise TypeError(f"a regex is a str, not {type(self.pattern).__name__}")
        _parse(self.pattern)


@dataclass(frozen=True)
class Pattern:
    """What a stage searches for: a literal string or a regular expression."""

    source: str
    is_regex: bool

    @staticmethod
    def of(pattern: str | Regex) -> Pattern:
        """Return the pattern of a literal string or a `Regex`. Anything else is a `TypeError`."""
        if isinstance(pattern, Regex):
            return Pattern(pattern.pattern, True)
        if isinstance(pattern, str):
            return Pattern(pattern, False)
        raise TypeError(f"a pattern is a str or a streamtok.Regex, not {type(pattern).__name__}")

    @staticmethod
    def from_json(json: Any) -> Pattern:
        """Return the pattern in `{"String": …}` or `{"Regex": …}`, or raise `TokenizerError`."""
        match json:
            case {"String": str(source)} if len(json) == 1:
                return Pattern.of(source)
            case {"Regex": str(source)} if len(json) == 1:
                return Pattern.of(Regex(source))
        raise TokenizerError('a pattern must be {"String": "…"} or {"Regex": "…"}')

    def to_json(self) -> dict[str, str]:
        """Return the pattern as `{"String": …}` or `{"Regex": …}`."""
        return {"Regex" if self.is_regex else "String": self.source}

    @property
    def tree(self) -> Node:
        """The pattern's syntax tree."""
        return _parse(self.source) if self.is_regex else literal(self.source)

    @cached_property
    def _backtracker(self) -> Backtracker:
        """The matcher of the regular expression, which is compiled on first use."""
        return _compile(self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the compiled matcher."""
        return Pattern, (self.source, self.is_regex)

    def find(self, text: str) -> list[tuple[int, int]]:
        """Return the spans of successive matches, in characters. Nothing matches an empty text.

        Raises `TokenizerError` if a regular expression backtracks too much.
        """
        if not text:
            return []
        if not self.is_regex:
            return self._find_literal(text)
        try:
            return self._backtracker.find(text)
        except (TimeoutError, MemoryError):
            raise TokenizerError(
                f"the regex {self.source[:80]!r} backtracks too much on this text; "
                "make its nested repeats possessive, as in (?:a++)+"
            ) from None

    def _find_literal(self, text: str) -> list[tuple[int, int]]:
        """Return the spans of the literal string's occurrences, which do not overlap."""
        spans = []
        size = len(self.source)
        at = text.find(self.source)
        while at >= 0:
            spans.append((at, at + size))
            at = text.find(self.source, at + (size or 1))
        return spans
