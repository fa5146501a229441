"""Decoders for tokens that stand for bytes."""

from __future__ import annotations

import codecs
from itertools import groupby
from string import hexdigits
from typing import Any

from ..text.byte_alphabet import BYTE_OF_CHAR
from ..text.stage import Json
from ..text.stage.fields import field
from .base import Decoder

# The reference reads the two characters as a number, which may have a plus sign.
FALLBACK_BYTES = {
    f"<0x{high}{low}>": int(high + low, 16) for high in hexdigits + "+" for low in hexdigits
}


def byte_level_bytes(token: str) -> bytes:
    """Return the bytes that a byte-level token stands for.

    A token with a character from outside the byte alphabet stands for its own UTF-8.
    """
    try:
        return codecs.charmap_encode(token, "strict", BYTE_OF_CHAR)[0]
    except UnicodeEncodeError:
        return token.encode()


class ByteLevel(Decoder):
    """Undoes `pre_tokenizers.ByteLevel`: `["ĠHello", "Ã©"]` gives `" Helloé"`.

    Bytes that are not UTF-8 become U+FFFD. Options are accepted, and have no effect.
    """

    def __init__(self, **options: Any) -> None:
        """Ignore the options, and set the defaults of the fields that are only saved."""
        # Files carry these, and they are saved as they were read.
        self._unused = {"add_prefix_space": True, "trim_offsets": True, "use_regex": True}

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        """Return a list of one string: the tokens' bytes, joined and decoded as UTF-8."""
        try:
            data = codecs.charmap_encode("".join(tokens), "strict", BYTE_OF_CHAR)[0]
        except UnicodeEncodeError:
            data = b"".join(map(byte_level_bytes, tokens))
        return [data.decode(errors="replace")]

    @classmethod
    def _from_json(cls, fields: Json) -> ByteLevel:
        """Build the decoder, keeping the JSON's three unused options so as to save them."""
        decoder = cls()
        decoder._unused = {
            "add_prefix_space": field(fields, "add_prefix_space", bool),
            "trim_offsets": field(fields, "trim_offsets", bool),
            "use_regex": field(fields, "use_regex", bool, True),
        }
        return decoder

    def to_json(self) -> Json:
        """Return the decoder's JSON, with the three unused options as they were read."""
        return {"type": "ByteLevel", **self._unused}


class ByteFallback(Decoder):
    """Decodes runs of byte tokens: `["<0xC3>", "<0xA9>"]` gives `"é"`.

    A run that is not UTF-8 as a whole gives one U+FFFD for each of its bytes.
    """

    def _decode_chain(self, tokens: list[str]) -> list[str]:
        """Replace each run of `<0xXX>` tokens by its text, or by a U+FFFD for each byte."""
        decoded: list[str] = []
        for are_bytes, run in groupby(tokens, FALLBACK_BYTES.__contains__):
            if not are_bytes:
                decoded += run
                continue
            data = bytes(FALLBACK_BYTES[token] for token in run)
            try:
                decoded.append(data.decode())
            except UnicodeDecodeError:
                decoded += "\ufffd" * len(data)
        return decoded
