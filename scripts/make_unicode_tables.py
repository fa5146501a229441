# /// script
# dependencies = ["regex==2026.1.15", "tokenizers==0.23.3"]
# ///
"""Write streamtok/text/unicode_tables/ by sweeping every code point through `tokenizers`.

Run it as `pipx run scripts/make_unicode_tables.py`, or with the packages above installed.

Two things cannot be read off the reference. The numbers of combining classes and the pairs that
compose come from `unicodedata`: Unicode never changes them, and the sweep says which ones the
reference knows. Grapheme properties come from a release of `regex` that has Unicode 17.
"""

import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from pathlib import Path

import regex
import tokenizers
from tokenizers import normalizers, pre_tokenizers

VERSIONS = {tokenizers: "0.23.3", regex: "2026.1.15"}
TABLES = Path(__file__).resolve().parents[1] / "streamtok" / "text" / "unicode_tables"
CHARS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
# No normalizer changes this character, makes it, or joins it to a neighbour.
FENCE = "\u2603"
CLUSTER_BREAKS = "CR LF Control Extend ZWJ Regional_Indicator Prepend SpacingMark L V T LV LVT"


def changes(normalize: Callable[[str], str], template: str = "{}") -> dict[str, str]:
    """Return what becomes of `template` around each character, where that is a change."""
    probes = {char: template.format(char) for char in CHARS if char != FENCE}
    results = normalize(FENCE.join(probes.values())).split(FENCE)
    pairs = zip(probes.items(), results, strict=True)
    return {char: result for (char, probe), result in pairs if result != probe}


def uppercase(text: str) -> str:
    normalized = tokenizers.NormalizedString(text)
    normalized.uppercase()
    return normalized.normalized


def cut_from(splitter: pre_tokenizers.PreTokenizer, neighbour: str) -> set[str]:
    """Return the characters that do not stay in one piece with a `neighbour` before them."""
    pieces = splitter.pre_tokenize_str("".join(neighbour + char for char in CHARS))
    ends = {end for _, (_, end) in pieces}
    return {char for index, char in enumerate(CHARS) if 2 * index + 1 in ends}


def bert(step: str) -> dict[str, str]:
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    normalizer = normalizers.BertNormalizer(**{name: name == step for name in steps})
    return changes(normalizer.normalize_str)


def deleted(results: Mapping[str, str]) -> set[str]:
    return {char for char, result in results.items() if not result}


def classes() -> dict[str, Iterable[str]]:
    return {
        "white_space": cut_from(pre_tokenizers.WhitespaceSplit(), "a"),
        "rust_word": set(CHARS) - cut_from(pre_tokenizers.Whitespace(), "a"),
        "numeric": cut_from(pre_tokenizers.Digits(), "a"),
        "punctuation": cut_from(pre_tokenizers.Punctuation(), "a"),
        "bert_control": deleted(bert("clean_text")),
        "bert_chinese": bert("handle_chinese_chars"),
        "nonspacing_mark": deleted(bert("strip_accents")),
        "combining_mark": deleted(changes(normalizers.StripAccents().normalize_str)),
    }


def without_hangul(results: Mapping[str, str]) -> dict[str, str]:
    return {char: result for char, result in results.items() if not "\uac00" <= char <= "\ud7a3"}


def combining_classes() -> dict[str, list[str]]:
    # These two marks have the highest class and the lowest: only a starter keeps them in place.
    members = defaultdict(list)
    for char in changes(normalizers.NFD().normalize_str, "\u0345{}\u0334"):
        if number := unicodedata.combining(char):
            members[number].append(char)
    return {str(number): members[number] for number in sorted(members)}


def compositions(decomposable: Iterable[str]) -> dict[str, str]:
    return {
        char: "".join(chr(int(code, 16)) for code in unicodedata.decomposition(char).split())
        for char in decomposable
        if normalizers.NFC().normalize_str(char) == char
    }


def scripts() -> dict[str, list[str]]:
    split = pre_tokenizers.UnicodeScripts().pre_tokenize_str
    # A character with no script joins any neighbour.
    splitter = pre_tokenizers.UnicodeScripts()
    listed = sorted(cut_from(splitter, "a") | cut_from(splitter, "0"))
    members: dict[str, list[str]] = {}
    for run, _ in split("".join(listed)):
        first = next((char for char in members if len(split(char + run[0])) == 1), run[0])
        members.setdefault(first, []).extend(run)
    return {f"U+{ord(first):04X}": chars for first, chars in members.items()}


def graphemes() -> dict[str, list[str]]:
    properties = {name: f"GCB={name}" for name in CLUSTER_BREAKS.split()}
    properties["Extended_Pictographic"] = "Extended_Pictographic"
    properties |= {f"InCB_{name}": f"InCB={name}" for name in ("Consonant", "Linker", "Extend")}
    text = "".join(CHARS)
    return {name: regex.findall(rf"\p{{{value}}}", text) for name, value in properties.items()}


def write(table: str, title: str, rows: Iterable[str]) -> None:
    header = [f"# {title}", "# Written by scripts/make_unicode_tables.py. Do not edit."]
    (TABLES / f"{table}.txt").write_text("\n".join([*header, *rows, ""]), "ascii", newline="\n")


def write_sets(table: str, title: str, sets: Mapping[str, Iterable[str]]) -> None:
    rows = []
    for name, chars in sets.items():
        ranges = []
        for _, run in groupby(enumerate(sorted(map(ord, chars))), lambda item: item[1] - item[0]):
            first, *rest = (code for _, code in run)
            ranges.append(f"{first:04X}-{rest[-1]:04X}" if rest else f"{first:04X}")
        lines = textwrap.wrap(" ".join(ranges), 99 - len(name), break_on_hyphens=False)
        rows += [f"{name} {line}" for line in lines]
    write(table, title, rows)


def write_mapping(table: str, title: str, results: Mapping[str, str]) -> None:
    rows = (" ".join(f"{ord(part):04X}" for part in char + results[char]) for char in results)
    write(table, title, rows)


def main() -> None:
    for module, version in VERSIONS.items():
        if module.__version__ != version:
            raise SystemExit(f"The tables need {module.__name__}=={version}: install that.")
    canonical = without_hangul(changes(normalizers.NFD().normalize_str))
    compat = without_hangul(changes(normalizers.NFKD().normalize_str))
    write_sets("classes", "Character classes of the stages (Unicode 8 to 17).", classes())
    write_sets("combining_classes", "Canonical combining classes (Unicode 9).", combining_classes())
    write_sets("scripts", "Scripts, each named by its first member (Unicode 9).", scripts())
    write_sets("graphemes", "Properties for grapheme clusters (Unicode 17).", graphemes())
    lower = changes(normalizers.Lowercase().normalize_str)
    write_mapping("lowercase", "A character, then its lower case (Unicode 17).", lower)
    write_mapping("uppercase", "A character, then its upper case (Unicode 17).", changes(uppercase))
    write_mapping("canonical_decompositions", "A character, then its NFD (Unicode 9).", canonical)
    write_mapping(
        "compatibility_decompositions",
        "A character, then its NFKD, where that is not its NFD (Unicode 9).",
        {char: result for char, result in compat.items() if result != canonical.get(char)},
    )
    write_mapping(
        "compositions",
        "A character, then the pair that composes to it (Unicode 9).",
        compositions(canonical),
    )


if __name__ == "__main__":
    main()
