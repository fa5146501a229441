"""Three ways to find a pattern's matches: the reference, the backtracker and the automaton."""

from bisect import bisect_right

import pytest
import tokenizers

from streamtok.errors import TokenizerError
from streamtok.text.pattern import Pattern, Regex

MARK = "§"


def marked(text, spans):
    """Put a mark in place of each span, which shows empty matches too."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return MARK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def by_reference(source, text):
    return tokenizers.decoders.Replace(tokenizers.Regex(source), MARK).decode([text])


def by_backtracker(source, text):
    return marked(text, Pattern.of(Regex(source)).find(text))


def by_automaton(automaton, text):
    edges, moves, accept = automaton.edges.tolist(), automaton.next, automaton.accept
    classes = [automaton.classes[bisect_right(edges, ord(char)) - 1] for char in text] + [-1]
    if automaton.symbols is not None:
        for at in reversed(range(len(text))):
            classes[at] = automaton.symbols[classes[at + 1], classes[at]]

    def attempt(start):
        state, end = automaton.start[classes[start - 1]], None
        for at in range(start, len(classes)):
            if accept[state, classes[at]]:
                end = at
            if not (state := moves[state, classes[at]]):
                return end

    spans = []
    at = 0
    while text and at <= len(text):
        end = attempt(at)
        if end is None or (end == at and spans and spans[-1][1] == at):
            at += 1
        else:
            spans.append((at, end))
            at = end
    return marked(text, spans)


TEXT_CHARS = "aaaabbbsSßſkK1²  \n\r_é-"
_ATOMS = [
    *"aaaabbbsskß1 -.",
    *(r"\n", r"\s", r"\S", r"\w", r"\W", r"\d", r"\h", r"\R", r"\p{Lu}", r"\P{L}", r"\x61"),
    *("[ab]", "[^a]", "[a-s]", "[ß]", r"[^\s\d]", r"[\w&&[^b]]", "[[:upper:]]", "ss", "ab"),
]
_ANCHORS = ["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B"]
_GROUPS = ["(", "(?:", "(?:", "(?:", "(?i:", "(?m:", "(?>", "(?=", "(?!", "(?<=", "(?<!"]
_QUANTIFIERS = [
    *("?", "*", "+", "?", "*", "+", "??", "*?", "+?", "?+", "*+", "++"),
    *("{2}", "{1,2}", "{,2}", "{2,}", "{1,2}?", "{1,2}+", "{2}?", "{3,1}", "{0}"),
]


def random_pattern(rng, depth=2, extra_atoms=()):
    def item():
        roll = rng.random()
        if roll < 0.08:
            return rng.choice(_ANCHORS)
        if roll < 0.35 and depth:
            opening = rng.choice(_GROUPS)
            atom = f"{opening}{random_pattern(rng, depth - 1, extra_atoms)})"
            if opening[-1] in "=!":
                return atom
        else:
            atom = rng.choice([*_ATOMS, *extra_atoms])
        return atom + (rng.choice(_QUANTIFIERS) if rng.random() < 0.4 else "")

    def branch():
        return "".join(item() for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2, 2, 3, 3])))

    return "|".join(branch() for _ in range(rng.choice([1, 1, 1, 2, 2, 3])))


def random_text(rng):
    return "".join(rng.choices(TEXT_CHARS, k=rng.randrange(1, 12)))


DIGIT_GROUPS = [
    r"\d{1,3}(?=(?:\d{3})*(?!\d))",
    r"\d{1,3}(?=(?:\d{3})*\b)",
    r"(?=(\d{3})+(?!\d))",
    r"\B(?=(?:\d{3})+\b)",
    r"(?<=\d)(?=(?:\d\d)+$)",
]
_SHORT = [*"a1 .", r"\d", r"\d", r"\s", r"\S", r"\w", r"\d+", r"\d?", "(?:11)*", " *", "a+?"]
_TESTS = ["", "", "", r"\b", r"\B", "$", r"\z", r"(?!\d)", r"(?<!a)", r"(?<=\s)", "(?!a1)"]


def random_look_ahead(rng):
    """A small pattern that looks several characters ahead, over those of `digit_text`."""

    def run(*sizes):
        atoms = rng.choices(_SHORT, k=rng.choice(sizes))
        atoms.insert(rng.randint(0, len(atoms)), rng.choice(_TESTS))
        return "".join(atoms)

    look = f"{run(0, 0, 1, 1, 2)}(?{rng.choice('==!')}{run(2, 2, 3)}){run(0, 0, 0, 1)}"
    branches = [rng.choice(DIGIT_GROUPS) if rng.random() < 0.2 else look]
    branches += rng.sample([" ?a+", r"\s+(?!\S)", r"\s+", r"\d", r"\."], rng.choice([0, 0, 1, 3]))
    rng.shuffle(branches)
    return "|".join(branches)


def digit_text(rng, most):
    return "".join(rng.choices("1111٣aaé   .\t\n𝟙", k=rng.randint(1, most)))


def comparable_patterns(rng, count):
    """Yield random patterns, but for those with a lookbehind that one side cannot run."""
    while count:
        source = random_pattern(rng)
        try:
            tokenizers.Regex(source), Regex(source)
        except Exception:
            if "(?<" in source or _both_refuse(source):
                continue
            raise
        count -= 1
        yield source


def _both_refuse(source):
    with pytest.raises(TokenizerError):
        Regex(source)
    with pytest.raises(Exception, match="Oniguruma error"):
        tokenizers.Regex(source)
    return True
