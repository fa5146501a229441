"""The printable characters that stand for bytes in a byte-level vocabulary."""

from itertools import count

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_STAND_INS = count(0x100)

BYTE_CHARS = "".join(chr(byte if byte in _PRINTABLE else next(_STAND_INS)) for byte in range(256))
# The reverse: the byte of each such character, by its code point.
BYTE_OF_CHAR = {ord(char): byte for byte, char in enumerate(BYTE_CHARS)}


def as_byte_chars(text: str) -> str:
    """Return the text as a byte-level vocabulary spells it: a character for each UTF-8 byte."""
    return text.encode().decode("latin-1").translate(BYTE_CHARS)
