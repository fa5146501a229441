"""The string that normalizers work on."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Iterable

from . import forms, unicode
from .aligned import AlignedText
from .pattern import Pattern, Regex
from .searching import members
from .spans import Span
from .splitting import Behavior, split_spans

Range = int | tuple[int, int] | slice


def check_callable(func: object, signature: str) -> None:
    """Raise `TypeError`, showing the expected `signature`, unless `func` is callable."""
    if not callable(func):
        raise TypeError(f"expected a function {signature}, not {type(func).__name__}")


def _checked_text(text: str) -> str:
    """Return `text`, or raise if it is not a str or holds a lone surrogate."""
    str.encode(text)  # the encoder makes both checks
    return text


class NormalizedString(AlignedText):
    """A text that can be changed and split while it keeps track of offsets in the original.

    >>> text = NormalizedString("Héllo")
    >>> text.nfd()
    >>> text.filter(str.isascii)
    >>> text[1:3]
    NormalizedString(original="él", normalized="el")
    """

    __slots__ = ()

    @property
    def normalized(self) -> str:
        """The text as it is now."""
        return self._text

    @property
    def original(self) -> str:
        """The part of the original text that this one came from."""
        return self._source[self._extent[0] : self._extent[1]].decode()

    def nfd(self) -> None:
        """Convert the text to Unicode's canonical decomposition (NFD), in place."""
        self._to_form(compat=False, composed=False)

    def nfkd(self) -> None:
        """Convert the text to Unicode's compatibility decomposition (NFKD), in place."""
        self._to_form(compat=True, composed=False)

    def nfc(self) -> None:
        """Convert the text to Unicode's canonical composition (NFC), in place."""
        self._to_form(compat=False, composed=True)

    def nfkc(self) -> None:
        """Convert the text to Unicode's compatibility composition (NFKC), in place."""
        self._to_form(compat=True, composed=True)

    def lowercase(self) -> None:
        """Lowercase each character by itself, so a final sigma is like any other."""
        self._translate(unicode.lowercase())

    def uppercase(self) -> None:
        """Uppercase each character by itself, in place. One may become several, as ß does."""
        self._translate(unicode.uppercase())

    def prepend(self, s: str) -> None:
        """Insert `s` at the start with the first character's span, unless the text is empty."""
        self._prepend(_checked_text(s))

    def append(self, s: str) -> None:
        """Add `s` at the end, with the span of the last character."""
        count = len(self._text)
        self._rewrite(self._text + _checked_text(s), [*range(count), *[count - 1] * len(s)])

    def lstrip(self) -> None:
        """Delete the white space at the start of the text."""
        self._strip(left=True, right=False)

    def rstrip(self) -> None:
        """Delete the white space at the end of the text."""
        self._strip(left=False, right=True)

    def strip(self) -> None:
        """Delete the white space at both ends of the text."""
        self._strip(left=True, right=True)

    def clear(self) -> None:
        """Delete every character."""
        self._keep([])

    def filter(self, func: Callable[[str], bool]) -> None:
        """Keep the characters for which `func` is true."""
        check_callable(func, "(char) -> bool")
        self._keep([index for index, char in enumerate(self._text) if func(char)])

    def for_each(self, func: Callable[[str], object]) -> None:
        """Call `func` with each character."""
        check_callable(func, "(char)")
        for char in self._text:
            func(char)

    def map(self, func: Callable[[str], str]) -> None:
        """Replace each character with the first character of what `func` makes of it."""
        check_callable(func, "(char) -> char")

        def first(char: str) -> str:
            """Return the first character of `func`'s result, which must not be empty."""
            if not (result := _checked_text(func(char))):
                raise ValueError(f"`map` needs a character for {char!r}; use `filter` to delete")
            return result[0]

        self._expand(first)

    def replace(self, pattern: str | Regex, content: str) -> None:
        """Put `content`, taken literally, in place of each match."""
        self._replace(self._find(pattern), _checked_text(content))

    def split(self, pattern: str | Regex, behavior: str) -> list[NormalizedString]:
        """Split at each match. `behavior` is as for `pre_tokenizers.Split`."""
        return self._split(self._find(pattern), Behavior.named(behavior))

    def slice(self, range: Range) -> NormalizedString | None:
        """Return one character or a range, or None if it starts beyond the text or is reversed."""
        count = len(self._text)
        if isinstance(range, builtins.slice):
            start, end, _ = range.indices(count)
        elif isinstance(range, tuple):
            start, end = (operator.index(bound) for bound in range)
            if min(start, end) < 0:
                raise TypeError(f"the bounds in {range} cannot be negative; use a slice")
        else:
            index = operator.index(range)
            if index < -count:
                raise ValueError(f"index {index} is before the start of {count} characters")
            start = index + count if index < 0 else index
            end = start + 1
        if start == end == 0 or (start < count and start <= end):
            return self._slice(start, end)
        return None

    def __getitem__(self, range: Range) -> NormalizedString | None:
        """Return one character or a range, or None if it starts beyond the text or is reversed."""
        return self.slice(range)

    # Without this, iteration would fall back on `__getitem__`, which never signals an end.
    __iter__ = None

    def __str__(self) -> str:
        """Return the text as it is now, and not the original."""
        return self._text

    def __repr__(self) -> str:
        return f'NormalizedString(original="{self.original}", normalized="{self._text}")'

    def _to_form(self, compat: bool, composed: bool) -> None:
        """Convert the text to NFD, or NFC if `composed`. With `compat`, to NFKD or NFKC."""
        if not forms.is_inert(self._text, compat):
            edits = forms.decompose(self._text, compat)
            self._edit(forms.compose(edits) if composed else edits)

    def _find(self, pattern: str | Regex) -> list[Span]:
        """Return the character spans at which a string or `Regex` matches the current text."""
        # An empty string matches nowhere here, though it matches everywhere in a stage.
        return [] if pattern == "" else Pattern.of(pattern).find(self._text)

    def _split(
        self, matches: Iterable[Span], behavior: Behavior, invert: bool = False
    ) -> list[NormalizedString]:
        """Return the pieces of the text, split at `matches` as `behavior` says.

        With `invert`, the gaps between the matches are the delimiters.
        """
        pieces = split_spans(len(self._text), matches, behavior, invert)
        return [self._slice(start, end) for start, end in pieces]

    def _strip(self, left: bool, right: bool) -> None:
        """Delete white space at the chosen ends of the text."""
        text, spaces = self._text, members("white_space")
        start = len(text) - len(text.lstrip(spaces)) if left else 0
        end = len(text.rstrip(spaces)) if right else len(text)
        if (start, end) != (0, len(text)):
            self._keep(range(start, end))
