"""The four Unicode normalization forms."""

from ..text.normalized import NormalizedString
from .base import Normalizer


class NFD(Normalizer):
    """Canonical decomposition: `é` becomes `e` and an accent."""

    def _normalize(self, text: NormalizedString) -> None:
        """Put the text into the form NFD, in place."""
        text.nfd()


class NFKD(Normalizer):
    """Compatibility decomposition: like `NFD`, and `ﬁ` becomes `fi`."""

    def _normalize(self, text: NormalizedString) -> None:
        """Put the text into the form NFKD, in place."""
        text.nfkd()


class NFC(Normalizer):
    """Canonical composition: `e` and an accent become `é`, with the span of the `e`."""

    def _normalize(self, text: NormalizedString) -> None:
        """Put the text into the form NFC, in place."""
        text.nfc()


class NFKC(Normalizer):
    """Compatibility composition: like `NFC`, and `ﬁ` becomes `fi`."""

    def _normalize(self, text: NormalizedString) -> None:
        """Put the text into the form NFKC, in place."""
        text.nfkc()


NORMALIZERS: dict[str, type[Normalizer]] = {"nfc": NFC, "nfd": NFD, "nfkc": NFKC, "nfkd": NFKD}


def unicode_normalizer_from_str(normalizer: str) -> Normalizer:
    """Return a normalizer for "nfc", "nfd", "nfkc" or "nfkd". Raises `ValueError` for any other."""
    if normalizer not in NORMALIZERS:
        raise ValueError(f"{normalizer!r} is not a form; use one of {', '.join(NORMALIZERS)}")
    return NORMALIZERS[normalizer]()
