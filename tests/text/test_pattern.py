import pickle
import random
import subprocess
import sys

import pytest
from support.patterns import (
    by_backtracker,
    by_reference,
    comparable_patterns,
    random_text,
)

from streamtok.errors import TokenizerError
from streamtok.text.pattern import Pattern, Regex, backtracker

# Each match is shown as §.
QUIRKS = {
    "plus after braces repeats the group": (r"\p{N}{1,3}+", "1234567", "§"),
    "double plus is possessive": ("a++a", "aaa", "aaa"),
    "question mark after an exact count makes it optional": ("a{2}?b", "b ab aab", "§ a§ §"),
    "question mark after a range makes it lazy": ("a{2,2}?", "aaa", "§a"),
    "a backward range is possessive": ("a{3,1}a", "aaa aaaa", "aaa §"),
    "braces without a count are literal": ("a{,}|b{1", "a{,}b{1", "§§"),
    "anchors work per line, for LF only": ("^a|b$", "a\na\rab\rb\n", "§\n§\rab\r§\n"),
    "no line starts after a final newline": ("^", "a\n", "§a\n"),
    "capital Z allows a final newline": (r"a\Z", "a\na\n", "a\n§\n"),
    "option m lets a dot match a newline": ("(?m:a.)|b.", "a\nb\n", "§b\n"),
    "h is a hex digit": (r"\h", "fg ", "§g "),
    "p without braces is a letter": (r"\pL", "pLa", "§a"),
    "a bare option takes the later branches": ("a(?i)b|c", "aB C aC", "§ C §"),
    "option x skips blanks and comments": ("(?x) a \\  b # c\n [ ]", "a b ", "§"),
    "a comment may precede a quantifier": ("a(?#x)+", "aa", "§"),
    "option W makes words ASCII": (r"(?W)\w\b", "aé", "§é"),
    "s folds to the long s": ("(?i)'s", "'ſ", "§"),
    "k folds to the Kelvin sign": ("(?i)k", "\u212a", "§"),
    "ss folds to sharp s and back": ("(?i)ss|-ß", "ß -sS", "§ §"),
    "folds are cut from the left": ("(?i)sss", "ßs sß", "§ sß"),
    "folds reach across plain groups only": ("(?i)a(?:s)s|b(s)s", "aß bß", "§ bß"),
    "a class folds to several characters": ("(?i)[ß]", "ss", "§"),
    "dotted and dotless i stay apart": ("(?i)i", "Iİı", "§İı"),
    "a property folds only in brackets": (r"(?i)1\p{Lu}|2[\p{Lu}]", "1a2a", "1a§"),
    "only the outer negation follows folding": ("(?i)1[^a]|2[[^a]]", "1A2a", "1A§"),
    "separators are not spaces": (r"\s", "\x1c\x85", "\x1c§"),
    "superscripts are words only outside brackets": (r"a\w|b[\w]", "a²b²", "§b²"),
    "joiners are not words": (r"\w", "\u200d", "\u200d"),
    "only the bracket form of punct has symbols": (r"a[[:punct:]]|b\p{Punct}", "a$b$", "§b$"),
    "property names ignore case and separators": (r"\p{ upper-case_LETTER}\P{^L}", "Aa", "§"),
    "classes intersect": ("[a-w&&[^c-g]z]", "abcz", "§§cz"),
    "a bracket may come first": ("[]a][^]]", "]a]]", "§]]"),
    "a hyphen after a range is literal": ("[a-c-e]", "-d", "§d"),
    "a range into a class loses its start": ("[a-[b]]", "-ab", "-a§"),
    "b in brackets is a backspace": (r"[\b]", "\bb", "§b"),
    "hex escapes are bytes": (r"\xc3\xa9|[\x7f-\x9f]", "é\x7f\x85", "§§\x85"),
    "a negated range of bytes tests first bytes": (r"a[^\0-\xff]|b[^\0-\xffé]", "a日b日", "a日§"),
    "code points have several forms": (r"\u00e9\x{61 62}+\o{141}\141\cA\M-a", "éabbaa\1á", "§"),
    "a code point past the last matches nothing": (r"\x{110000}|[b-\x{7fffffff}]", "ac", "a§"),
    "a large number is octal": (r"\81\12", "81\n", "§"),
    "R keeps CRLF whole": (r"\R\n", "\r\n \n\n", "\r\n §"),
    "an empty match does not touch the one before": ("a*", "baab", "§b§b§"),
    "an empty match is not retried for a longer one": ("|a", "aa", "§a§a§"),
    "nothing matches the empty text": ("", "", ""),
    "backreference": (r"(.)\1+", "aabccc", "§b§"),
    "backreference in any case": (r"(?i)(a)\k<-1>", "aA", "§"),
    "backreference to shared names": (r"(?<n>a)(?<n>b)\k<n>", "abaabb", "§§"),
    "backreference to an open group fails": (r"(a|b\1)+", "aba", "§b§"),
    "call": (r"(?<p>\((?:[^()]|\g<p>)*\))", "(a(b))(", "§("),
    "condition on a group": ("(a)?(?(1)b|c)", "ab ac", "§ a§"),
    "a condition with an empty branch may repeat": ("(a)?(?(1)b|){2,}c", "abbc c", "§ §"),
    "an octal escape wraps around": (r"\541", "aš", "§š"),
    "condition on a pattern": ("(?(a)b|c)", "abc", "§§"),
    "lookbehind of any length": ("(?<=a+|bc)d", "aad bcd cd", "aa§ bc§ cd"),
    "word boundary in a lookbehind": (r"(?<=\B|\bbc)", "aa bc", "a§a b§c§"),
    "G is where the search began": (r"\Ga", "aaba", "§§ba"),
    "K moves the start": (r"a\Kb", "ab", "a§"),
}


@pytest.mark.parametrize(("source", "text", "expected"), QUIRKS.values(), ids=QUIRKS)
def test_quirk(source, text, expected):
    assert by_backtracker(source, text) == by_reference(source, text) == expected


def test_random_patterns_equal_the_reference():
    rng = random.Random(1)
    for source in comparable_patterns(rng, 600):
        for text in (random_text(rng) for _ in range(6)):
            assert by_backtracker(source, text) == by_reference(source, text), (source, text)


@pytest.mark.parametrize("source", [r"\X", r"\y", r"\Y"])
def test_graphemes_equal_the_reference(source):
    rng = random.Random(2)
    chars = "a\r\n\0\u0301\u200d\u0600\u0903\u1100\u1161\u11a8가각😀🏽🇦🇧क्"
    text = "".join(rng.choices(chars, k=20_000))
    assert by_backtracker(source, text) == by_reference(source, text)


def test_a_pattern_with_very_many_sets():
    source = "|".join(chr(code) for code in range(0x4E00, 0x5E00, 2))
    assert by_backtracker(source, "一丁丂") == "§丁§"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("(a", "not closed"),
        ("a)", "closes no group"),
        ("[a", "ends inside"),
        ("[]", "ends inside"),
        ("a\\", "ends inside"),
        ("*a", "nothing to repeat"),
        ("(?:^|a)*", "cannot repeat"),
        ("a{100001}", "above 100,000"),
        ("(?s).", "unknown kind of group"),
        ("(?P<n>a)", "unknown kind of group"),
        ("(?<1>a)", "start with a letter"),
        (r"\p{Script=Latin}", "is no property"),
        (r"\p{grapheme_control}", "is no property"),
        ("[[:letter:]]", "no POSIX class"),
        ("[c-a]", "ends before it starts"),
        (r"[\d-a]", "starts with a class"),
        (r"[a-\d]", "ends with a class"),
        (r"\xe9", "byte of UTF-8"),
        (r"\u00e", "malformed"),
        (r"[\541]", "octal escape is above"),
        (r"(a)\2", "no group '2'"),
        (r"(?<n>a)\1", "by name"),
        (r"(a|\g<1>b)", "calls itself"),
        ("(?<=(?=a))", "in a lookbehind"),
        ("(?<!(a))", "cannot capture"),
    ],
)
def test_what_the_reference_refuses_gets_a_cause(source, cause):
    with pytest.raises(Exception, match="Oniguruma error"):
        by_reference(source, "")
    with pytest.raises(TokenizerError, match=cause):
        Regex(source)


@pytest.mark.parametrize(
    "source",
    [
        *("(?~a)", "(?L)a", "(*FAIL)", "(?<=a++)", r"(?<=(a))\1", r"(?<=\Ka)", r"(a)\g<1>\1"),
        *("(?<!(?<!))", "(?<!(?<!|a))", "(?<!(?<!a?))"),
        *(r"(?<=\Bc?)", r"(?<!\B|bc?)", r"(?<=\b|b(?:c|de))", "(a)?(?(1)b)c"),
    ],
)
def test_what_could_match_differently_is_refused(source):
    with pytest.raises(TokenizerError, match="streamtok does not run"):
        Regex(source)


TOO_BIG = {
    "length": ("a" * 200_001, "longer than"),
    "groups": ("(" * 50_000, "nests more than"),
    "brackets": ("[" * 50_000, "nests more than"),
    "options": ("(?i)" * 10_000, "nests more than"),
    "control escapes": (r"\c" * 10_000, "nests more than"),
    "stacked repeats": ("a" + "{0,2}" * 10_000, "nest too deep"),
    "multiplied repeats": ("((a{1000}){1000}){1000}", "written out"),
    "doubled conditions": ("(?(" * 22 + "a" + ")b|c)" * 22, "written out"),
    "a long count": ("a{" + "9" * 10_000 + "}", "above 100,000"),
    "classes": (r"[\p{L}a]" * 10_000, "ranges"),
}


@pytest.mark.parametrize(("source", "cause"), TOO_BIG.values(), ids=TOO_BIG)
def test_limits(source, cause):
    with pytest.raises(TokenizerError, match=cause):
        Regex(source)


def test_deep_nesting_within_the_limit_runs():
    assert by_backtracker("(?:a|b" * 60 + "c" + ")" * 60, "b" * 60 + "c") == "§"


def test_endless_backtracking_is_given_up(monkeypatch):
    monkeypatch.setattr(backtracker, "BASE_SECONDS", 0.05)
    with pytest.raises(TokenizerError, match="backtracks too much"):
        Pattern.of(Regex(r"(a|aa)+\1\1b[cd]")).find("a" * 80 + "cb")


def test_a_string_matches_only_itself():
    assert Pattern.of("a.a").find("a.a.a aba") == [(0, 3)]
    assert Pattern.of("").find("ab") == [(0, 0), (1, 1), (2, 2)]


@pytest.mark.parametrize("json", [{"String": "a+"}, {"Regex": "a+"}])
def test_json_and_pickle_are_unchanged_by_use(json):
    pattern = Pattern.from_json(json)
    before = pickle.dumps(pattern)
    pattern.find("a+")
    assert pickle.dumps(pattern) == before
    assert pickle.loads(before).to_json() == json


@pytest.mark.parametrize("json", ["a", {}, {"Regex": 1}, {"Regex": "a", "String": "a"}])
def test_malformed_json(json):
    with pytest.raises(TokenizerError, match="a pattern must be"):
        Pattern.from_json(json)


def test_parsing_does_not_import_regex():
    code = "import streamtok, sys; streamtok.Regex('a+'); sys.exit('regex' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
