"""Freeze the character classes and the case folding of the reference's regex engine.

Run `python scripts/make_pattern_tables.py` after a change of reference; it takes a minute or two.
`regex` and `str.casefold` only suggest what to ask: every entry is the reference's own answer.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tokenizers
from regex._regex_core import PROPERTIES

from streamtok.text.charset import CODE_POINTS

FOLDER = Path(__file__).resolve().parents[1] / "streamtok" / "text" / "pattern"
HEADER = f"# Made by scripts/make_pattern_tables.py from tokenizers {tokenizers.__version__}.\n"
SURROGATES = range(0xD800, 0xE000)
EVERYTHING = "".join(chr(code) for code in range(CODE_POINTS) if code not in SURROGATES)


def kept(char_class: str, text: str, options: str = "") -> str:
    """Return the characters of `text` that are in the class."""
    others = tokenizers.Regex(f"{options}[^{char_class}]++")
    return tokenizers.decoders.Replace(others, "").decode([text])


def matches(pattern: str, text: str) -> bool:
    return tokenizers.decoders.Replace(tokenizers.Regex(pattern), "").decode([text]) == ""


def unbroken(before: str, after: str) -> set[str]:
    """Return the characters for which, in place of `_`, no grapheme ends between the two texts."""
    records = [f"\0\1\2{before}{after}".replace("_", char) for char in EVERYTHING]
    test = tokenizers.Regex(rf"\x00\x01\x02(?=\O{{{len(before)}}}\Y)")
    marks = tokenizers.decoders.Replace(test, "!!!").decode(records)[:: len(records[0])]
    return {char for char, mark in zip(EVERYTHING, marks, strict=True) if mark == "!"}


def grapheme_classes() -> dict[str, set[str]]:
    """The underscores in these names keep `\\p{…}` from reaching them."""
    attached, prepended = unbroken("a", "_"), unbroken("_", "a")
    classes = {
        "grapheme_attached": attached,
        "grapheme_prepended": prepended,
        "grapheme_control": set(EVERYTHING) - unbroken("_", "\u0301"),
        "grapheme_extending": attached & unbroken("😀_\u200d", "😀"),
    }
    for name, jamo in {"lead": "\u1100", "vowel": "\u1161", "tail": "\u11a8"}.items():
        classes[f"before_{name}"] = unbroken("_", jamo) - prepended
        classes[f"after_{name}"] = unbroken(jamo, "_") - attached
    return classes


def property_names() -> Iterator[str]:
    names = {*PROPERTIES, *PROPERTIES["GC"][1], *PROPERTIES["SCRIPT"][1]}
    names |= {f"IN{block}" for block in PROPERTIES["BLOCK"][1]}
    names |= {"ASCII", "NEWLINE", "POSIXPUNCT"}
    for name in sorted(names):
        try:
            tokenizers.Regex(rf"\p{{{name}}}")
        except Exception:
            continue
        yield name.lower()


def steps(chars: str) -> str:
    """Write a set as the distances between its edges, in hexadecimal."""
    member = np.zeros(CODE_POINTS, bool)
    member[np.frombuffer(chars.encode("utf-32-le"), np.uint32)] = True
    edges = np.flatnonzero(np.diff(member, prepend=False, append=False))
    return " ".join(f"{step:x}" for step in np.diff(edges, prepend=0))


def write_classes() -> None:
    names = defaultdict(list)
    for name in property_names():
        names[steps(kept(rf"\p{{{name}}}", EVERYTHING))].append(name)
    for name, chars in grapheme_classes().items():
        names[steps("".join(chars))].append(name)
    lines = [f"{' '.join(aliases)}:{edges}\n" for edges, aliases in names.items()]
    note = "# Names, then the distances between the edges of their set, in hexadecimal.\n"
    (FOLDER / "classes.txt").write_text(HEADER + note + "".join(lines))


def write_folds() -> None:
    cased = kept(r"\p{Cased}\p{Changes_When_Casemapped}\p{Changes_When_Casefolded}", EVERYTHING)
    lines = []
    for group in sorted({kept(char, cased, "(?i)") for char in cased}):
        line = hexadecimal(group)
        folded = group[0].casefold()
        if len(folded) > 1 and matches(f"(?i){group[0]}", folded):
            lines.append(f"{line}:{hexadecimal(folded)}\n")
        elif len(group) > 1:
            lines.append(f"{line}:\n")
    note = "# Characters that differ only in case, then the longer string that they fold to.\n"
    (FOLDER / "folds.txt").write_text(HEADER + note + "".join(lines))


def hexadecimal(chars: str) -> str:
    return " ".join(f"{ord(char):x}" for char in chars)


if __name__ == "__main__":
    write_classes()
    write_folds()
