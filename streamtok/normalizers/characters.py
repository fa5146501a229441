"""Normalizers that treat each character by itself."""

from ..text.byte_alphabet import as_byte_chars
from ..text.normalized import NormalizedString
from ..text.searching import find_class
from .base import Normalizer


class Lowercase(Normalizer):
    """Lowercases each character by itself, so `ΑΣ` becomes `ασ`."""

    def _normalize(self, text: NormalizedString) -> None:
        """Lowercase the text in place."""
        text.lowercase()


class StripAccents(Normalizer):
    """Deletes combining marks. Put `NFD` before it, or composed letters keep theirs."""

    def _normalize(self, text: NormalizedString) -> None:
        """Delete the text's combining marks, in place."""
        text._delete(find_class("combining_mark", text.normalized))


class ByteLevel(Normalizer):
    """Writes each byte as a printable character, so a space becomes `Ġ`."""

    def _normalize(self, text: NormalizedString) -> None:
        """Replace each character by the byte-level characters of its UTF-8, in place."""
        text._expand(as_byte_chars)
