"""Tokens that must not be learned, since the decoder would not give their text back."""

from __future__ import annotations

import re
from collections.abc import Callable

from ... import decoders
from ...decoders.byte_tokens import FALLBACK_BYTES
from ...engine.trace import steps_of
from .alphabet import Affixes
from .base import Ban


def misread_tokens(decoder: decoders.Decoder | None) -> Ban:
    """Return a test for tokens that the decoder would not turn back into their own text.

    ByteFallback takes `<0x4a>` for a byte, and Metaspace drops the inner spaces of a first token.
    """
    steps = steps_of(decoder)
    as_bytes = FALLBACK_BYTES if any(isinstance(s, decoders.ByteFallback) for s in steps) else {}
    marks = [
        step.replacement
        for step in steps
        if isinstance(step, decoders.Metaspace) and step.prepend_scheme != "never"
    ]
    if not marks:
        return as_bytes.__contains__
    find_mark = re.compile("|".join(map(re.escape, marks))).search
    return lambda token: token in as_bytes or find_mark(token, 1) is not None


def misread_merges(
    decoder: decoders.Decoder | None, affixes: Affixes
) -> Callable[[str, str], bool]:
    """Return a test of whether two tokens decode to other text once they are joined.

    The test is never true if there is no decoder, or one that shows where any token ends.
    """
    if decoder is None or isinstance(decoder, decoders.ByteLevel):
        return lambda left, right: False

    def differs(left: str, right: str) -> bool:
        """Whether merging two tokens changes their decoded text, alone or between others."""
        joined = affixes.join(left, right)
        return any(
            decoder.decode([*around, left, right, *around])
            != decoder.decode([*around, joined, *around])
            for around in ([], ["a"])
        )

    # If even an ordinary merge changes the text, the decoder shows where tokens end. The test would
    # then refuse every merge, so none is refused.
    return (lambda left, right: False) if differs("b", affixes.prefix + "c") else differs


def forms_affix(affixes: Affixes, left: str, right: str) -> bool:
    """Whether merging two tokens would spell the prefix or suffix out of ordinary characters."""
    prefix, suffix = affixes
    joined = affixes.join(left, right)
    if prefix and joined.startswith(prefix) and not left.startswith(prefix):
        return True
    body = joined.removesuffix(suffix) if right.endswith(suffix) else joined
    return bool(suffix) and suffix in body.removeprefix(prefix)
