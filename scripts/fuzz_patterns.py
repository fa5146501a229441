"""Mutate patterns and compare the parser and both back ends with the reference.

    python scripts/fuzz_patterns.py SECONDS [SEED]

Prints every crash and difference, and exits with 1 if there was one. Keep each as a test.
"""

import random
import sys
import time
from pathlib import Path

import tokenizers

from streamtok.engine.automaton import build_automaton
from streamtok.errors import TokenizerError, UnsupportedError
from streamtok.text.pattern import Pattern, Regex

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support import patterns

FRAGMENTS = [
    *"()[]{}|\\^$.*+?-,:&<>='!#0129abisxpPckgu \n",
    *("&&", "[^", "[:", ":]", "[[:alpha:]]", "(?", "(?x)", "(?i)", "(?-i)", "(?W)", "(?P)", "(?#"),
    *("(?<n>", "(?(1)", "(?(<n>)", r"\k<n>", r"\g<n>", r"\g<1>", r"\k<-1>", r"\1", r"\G", r"\p{"),
    *(r"\x{", r"\xff", r"\x80", r"\xc3\xa9", r"\u00e9", r"\141", r"\o{", r"\C-", r"\M-", r"\X"),
]


def mutated(rng: random.Random) -> str:
    source = patterns.random_pattern(rng, depth=rng.randrange(2))[: rng.choice([8, 99])]
    for _ in range(rng.randrange(1, 4)):
        at = rng.randrange(len(source) + 1)
        inserted = "".join(rng.choices(FRAGMENTS, k=rng.randrange(4)))
        if rng.random() < 0.25:
            inserted = f"[{inserted}{rng.choice(FRAGMENTS)}]"
        source = source[:at] + inserted + source[at + rng.randrange(3) :]
    return source


def difference(source: str, rng: random.Random) -> str | None:
    try:
        theirs = tokenizers.decoders.Replace(tokenizers.Regex(source), patterns.MARK)
    except Exception:
        theirs = None
    try:
        ours = Pattern.of(Regex(source))
    except TokenizerError as error:
        declined = "streamtok does not run" in str(error)
        return None if theirs is None or declined else f"only we refuse it: {error}"
    try:
        automaton = build_automaton(ours.tree)
    except UnsupportedError:
        automaton = None
    for _ in range(8):
        text = patterns.random_text(rng) + "".join(rng.choices(source or "a", k=4))
        found = [patterns.marked(text, ours.find(text))]
        if automaton:
            found.append(patterns.by_automaton(automaton, text))
        if theirs:
            found.append(theirs.decode([text]))
        if len(set(found)) > 1:
            return f"on {text!r}, backtracker, automaton and reference give {found}"
    return None


def main(seconds: int, seed: int = 0) -> int:
    rng = random.Random(seed)
    tried = faults = 0
    while time.process_time() < seconds:
        source = mutated(rng)
        try:
            fault = difference(source, rng)
        except Exception as error:
            fault = f"crash: {error!r}"
        tried += 1
        if fault:
            faults += 1
            print(f"{source!r}: {fault}", flush=True)
    print(f"{faults} faults in {tried} patterns")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
