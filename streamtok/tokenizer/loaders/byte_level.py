"""Builds the stages around a byte-level BPE whose files hold only its vocabulary."""

import re
import reprlib

from ... import decoders, pre_tokenizers
from ...errors import InputError, TokenizerError, warn
from ...models import BPE
from ...pre_tokenizers.byte_level import PATTERN
from ...text.pattern import Pattern, Regex
from ..tokenizer import Tokenizer
from . import families
from .fancy_regex import to_oniguruma

_ENDING = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
# The splits of tiktoken's encodings, in Oniguruma's dialect.
NAMED_PATTERNS = {
    "gpt2": PATTERN,
    "r50k_base": PATTERN,
    "p50k_base": PATTERN,
    "cl100k_base": (
        rf"{_ENDING}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*"
        r"|\s+\z|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "o200k_base": (
        f"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}?|{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
}
TEKKEN_PATTERN = (
    f"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# These match all of any text, and are written alike in both dialects.
_KNOWN = (TEKKEN_PATTERN, families.QWEN2.pattern, families.QWEN3_5.pattern)
PATTERN_HELP = f"the regex that splits its text, or one of {', '.join(NAMED_PATTERNS)}"
_SAMPLE = "It's 10:45 — déjà vu,\tB_2 (你好)!\r\n\n  x "


def byte_level_tokenizer(model: BPE, pattern: str | None) -> Tokenizer:
    """Return a byte-level tokenizer that splits by `pattern`, a name or regex, or as GPT-2 does."""
    tokenizer = Tokenizer(model)
    tokenizer.decoder = decoders.ByteLevel()
    regex = PATTERN if pattern is None else NAMED_PATTERNS.get(pattern)
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=regex == PATTERN)
    if pattern is None or regex == PATTERN:
        tokenizer.pre_tokenizer = to_bytes
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([_split(pattern), to_bytes])
    return tokenizer


def _split(pattern: str) -> pre_tokenizers.Split:
    """Return the pre-tokenizer for a named pattern, or for a regex in tiktoken's dialect.

    Raises `InputError` if it is neither, and warns if the regex leaves out ordinary text.
    """
    if pattern in NAMED_PATTERNS or pattern in _KNOWN:
        return pre_tokenizers.Split(Regex(NAMED_PATTERNS.get(pattern, pattern)), "isolated")
    if re.fullmatch(r"[\w-]*", pattern):
        raise InputError(f"pattern must be {PATTERN_HELP}, not {reprlib.repr(pattern)}")
    try:
        regex = Regex(to_oniguruma(pattern))
        matched = sum(end - start for start, end in Pattern.of(regex).find(_SAMPLE))
    except TokenizerError as error:
        raise InputError(f"pattern: {error}") from None
    if matched < len(_SAMPLE):
        warn("the pattern does not match all of an ordinary text, and what it misses is left out")
    return pre_tokenizers.Split(regex, "removed", invert=True)
