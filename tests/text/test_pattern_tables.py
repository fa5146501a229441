"""Every code point, through the classes that tokenizers use."""

import numpy as np
import pytest
import tokenizers
from support.patterns import by_backtracker, by_reference

from streamtok.text.pattern import Pattern, Regex
from streamtok.text.pattern.tables import folds

CODES = np.r_[:0xD800, 0xE000:0x110000].astype("<u4")
EVERYTHING = CODES.tobytes().decode("utf-32-le")
CATEGORIES = "L Lu Ll Lt Lm Lo M Mn N Nd P S Z C Cn Han Hiragana Katakana Hangul Latin Emoji Word"
POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"


@pytest.mark.parametrize(
    "source",
    [
        *(rf"\p{{{name}}}" for name in CATEGORIES.split()),
        *(f"[[:{name}:]]" for name in POSIX.split()),
        *(".", r"\s", r"\S", r"\d", r"\h", r"\w", r"\W", r"[\w]", r"[^\s\p{L}\p{N}]"),
        *(r"\p{InArabic}", r"[\p{L}&&[^\p{Han}]]", r"(?i:[^\p{Lu}])", "(?P:[[:punct:]])"),
    ],
)
def test_class_holds_what_the_reference_holds(source):
    (part,) = getattr(tree := Pattern.of(Regex(source)).tree, "parts", [tree])
    outside = np.searchsorted(part.chars.edges, CODES, side="right") % 2 == 0
    left = tokenizers.decoders.Replace(tokenizers.Regex(f"{source}++"), "").decode([EVERYTHING])
    assert np.array_equal(np.frombuffer(left.encode("utf-32-le"), "<u4"), CODES[outside])


def test_every_fold_to_several_characters():
    cased = folds().variants.keys() | folds().expansions.keys()
    longer = sorted(char for char in cased if len(char.casefold()) > 1)
    text = " ".join(form for char in longer for form in (char, char.casefold(), char.upper()))
    assert len(longer) > 100
    for char in longer:
        for source in (f"(?i){char}", f"(?i){char.casefold()}", f"(?i)[{char}]"):
            assert by_backtracker(source, text) == by_reference(source, text), source


def test_every_fold_to_one_character():
    """Halving the groups in each way that a bit of their index can tells all of them apart."""
    groups = sorted(set(folds().variants.values()))
    text = EVERYTHING[:0x1F000]
    for bit in range(len(groups).bit_length()):
        listed = "".join(group[-1] for index, group in enumerate(groups) if index >> bit & 1)
        source = f"(?i)[^{listed}]+"
        assert by_backtracker(source, text) == by_reference(source, text)
