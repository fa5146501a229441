"""A cursor over a pattern's text, and the escapes that stand for characters."""

from __future__ import annotations

import re

from ...errors import TokenizerError
from .limits import MAX_LENGTH, MAX_NESTING, MAX_RANGES

_CONTROLS = {"a": 7, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "e": 27}
_WIDE = {
    "x": (re.compile(r"x\{([0-9a-fA-F]{1,8}(?:[ \n]+[0-9a-fA-F]{1,8})*)\}"), 16),
    "o": (re.compile(r"o\{([0-7]{1,11}(?:[ \n]+[0-7]{1,11})*)\}"), 8),
}
_BAD_WIDE = re.compile(r"x\{[0-9a-fA-F]|o\{[0-9]|u.", re.DOTALL)
_UNIT = re.compile(r"u([0-9a-fA-F]{4})")
_BYTE = re.compile(r"x(?!\{|\Z)([0-9a-fA-F]{0,2})|([0-7]{1,3})")
_MODIFIER = re.compile(r"(c|C-|M-)")


class StrayByte(int):
    r"""A byte such as `\xff` that starts no UTF-8 character."""


class PatternReader:
    """A cursor over a pattern's text, which also enforces the limits on nesting and size."""

    def __init__(self, source: str) -> None:
        """Start at the beginning of `source`. Raises `TokenizerError` if it is too long."""
        self.source = source
        self.at = 0
        self._depth = 0
        self._ranges = 0
        if len(source) > MAX_LENGTH:
            raise self.error(f"it is longer than {MAX_LENGTH:,} characters")

    def error(self, cause: str) -> TokenizerError:
        """Return the error to raise for `cause`, naming the pattern and the current position."""
        shown = self.source if len(self.source) <= 80 else self.source[:80] + "…"
        place = f" (at character {self.at})" if 0 < self.at < len(self.source) else ""
        return TokenizerError(f"cannot use the regex {shown!r}: {cause}{place}")

    def peek(self) -> str:
        """Return the next character without consuming it, or "" at the end."""
        return self.source[self.at : self.at + 1]

    def sees(self, *prefixes: str) -> bool:
        """Whether one of the prefixes comes next. Nothing is consumed."""
        return self.source.startswith(prefixes, self.at)

    def take(self, prefix: str) -> bool:
        """Consume `prefix` if it comes next, and tell whether it did."""
        found = self.source.startswith(prefix, self.at)
        self.at += len(prefix) * found
        return found

    def take_match(self, form: re.Pattern[str]) -> re.Match[str] | None:
        """Consume and return a match of `form` at the cursor, or return None."""
        if match := form.match(self.source, self.at):
            self.at = match.end()
        return match

    def take_char(self) -> str:
        """Consume and return the next character. Raises `TokenizerError` at the end."""
        if not (char := self.peek()):
            raise self.error("it ends inside an escape or a character class")
        self.at += 1
        return char

    def enter(self) -> None:
        """Count one more level of nesting, and refuse the pattern if that is too deep."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise self.error(f"it nests more than {MAX_NESTING} levels deep")

    def leave(self) -> None:
        """Count one level of nesting less."""
        self._depth -= 1

    def charge(self, ranges: int) -> None:
        """Add `ranges` to the count of character ranges processed, and refuse too large a total."""
        self._ranges += ranges
        if self._ranges > MAX_RANGES:
            raise self.error(f"its character classes hold more than {MAX_RANGES:,} ranges")

    def take_escaped(self, bracketed: bool = False) -> list[int]:
        r"""Read what follows a backslash as code points; only `\x{61 62}` gives several."""
        form, base = _WIDE.get(self.peek(), (_UNIT, 16))
        if match := self.take_match(form):
            return [int(digits, base) for digits in match[1].split()]
        if self.take_match(_BAD_WIDE):
            raise self.error(r"a code point is malformed; write \x{1F600} or \u00E9")
        if (byte := self._take_byte(bracketed)) is not None:
            return [self._finish_character(byte, bracketed)]
        return [self._take_control()]

    def _take_byte(self, bracketed: bool) -> int | None:
        """Read a hexadecimal or octal byte escape after its backslash, or return None.

        An octal escape above 255 is an error if `bracketed`, and else keeps its low eight bits.
        """
        if not (match := self.take_match(_BYTE)):
            return None
        byte = int(match[2], 8) if match[2] else int(match[1] or "0", 16)
        if byte > 0xFF and bracketed:
            raise self.error(r"an octal escape is above \377")
        return byte & 0xFF

    def _finish_character(self, lead: int, bracketed: bool) -> int:
        """Read the byte escapes that follow the UTF-8 byte `lead`, and return the code point.

        A byte that starts no character is returned as a `StrayByte`.
        """
        if not 0xC2 <= lead <= 0xF4:
            return lead if lead < 0x80 else StrayByte(lead)
        data = [lead]
        for _ in range(1 + (lead >= 0xE0) + (lead >= 0xF0)):
            data.append((self.take("\\") and self._take_byte(bracketed)) or 0)
        try:
            return ord(bytes(data).decode())
        except UnicodeDecodeError:
            raise self.byte_error(lead) from None

    def byte_error(self, byte: int) -> TokenizerError:
        """Return the error for a byte escape that is not part of a valid UTF-8 character."""
        return self.error(rf"\x{byte:x} is a byte of UTF-8; for the character write \x{{{byte:x}}}")

    def _take_control(self) -> int:
        r"""Read an escape such as `\n`, `\cA` or `\.` after its backslash, as a code point."""
        if not (modifier := self.take_match(_MODIFIER)):
            char = self.take_char()
            if char in "CM":
                raise self.error(rf"\{char} needs a hyphen and a character after it")
            return _CONTROLS.get(char, ord(char))
        meta = modifier[1] == "M-"
        if not meta and self.take("?"):
            return 0x7F
        self.enter()
        code = self._take_control() if self.take("\\") else ord(self.take_char())
        self.leave()
        return code & 0xFF | 0x80 if meta else code & 0x9F
