"""SentencePiece's clean-up for machine translation."""

from ..text.normalized import NormalizedString
from .base import Normalizer

_DELETED = [*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F]
_SPACES = "\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd"

NMT_MAP = dict.fromkeys(_DELETED, "") | dict.fromkeys(map(ord, _SPACES), " ")


class Nmt(Normalizer):
    """Deletes control characters, and turns line breaks and invisible characters into spaces."""

    def _normalize(self, text: NormalizedString) -> None:
        """Delete control characters, and turn breaks and invisible ones into spaces, in place."""
        text._translate(NMT_MAP)
