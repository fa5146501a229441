"""Times every public function and command beside its fastest peer, and checks the results.

    python benchmarks/interfaces.py [TABLE ...] [--match REGEX] [--rounds N] [--models A,B]

Each figure is the CPU time of the whole call as a user writes it, in a new process that has
imported `datasets` and `transformers`, with a newly loaded tokenizer and the garbage collector on.
A close race is repeated, in turn, and each contender's best round counts. Short rows have about 70
bytes and long ones about 2 kB, and no text is encoded twice. Jobs and commands are in wall time.
"""

import argparse
import os
import re
import tempfile
import warnings
from pathlib import Path

import datasets
from interface_cases import calls, chats, commands, maps, steps
from interface_cases.inputs import Inputs
from interface_cases.timing import measure
from material import QUICK
from tables import print_table

import streamtok

# Each table's heading, and the function that yields its cases.
TABLES = {
    "maps": ("`Dataset.map`", maps.mapped),
    "streams": ("Streaming datasets", maps.streamed),
    "chats": ("Chats with loss masks", chats.cases),
    "steps": ("Other steps", steps.cases),
    "tokenizer": ("`Tokenizer`", calls.tokenizer),
    "accelerate": ("`accelerate`", calls.accelerate),
    "functions": ("Jobs, readers and training", commands.functions),
    "commands": ("Commands", commands.commands),
}
TITLES = ["Call", "Input", "Peer", "streamtok", "The peer", "Lead"]


def duration(seconds):
    """Return a time with three digits, and its unit."""
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
    size, unit = next((each for each in units if seconds >= each[0]), units[-1])
    figure = seconds / size
    return f"{figure:.{0 if figure >= 100 else 1 if figure >= 10 else 2}f} {unit}"


def rows_of(case, rounds):
    """Yield a row of the table for each of a case's peers, or one row if it has none."""
    ours, *others = (seconds / case.rows for seconds in measure(case, rounds))
    for name, theirs in zip(case.peers, others, strict=True):
        lead = f"{theirs / ours:.2f}×"
        yield case.call, case.input, name, duration(ours), duration(theirs), lead
    if not others:
        yield case.call, case.input, "none", duration(ours), "none", "none"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--match", default="", help='only cases whose "call; input" has this')
    parser.add_argument("--rounds", type=int, default=1 if QUICK else 2)
    parser.add_argument("--models", help="other tokenizers than each table's own")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {min(unknown)}")
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # its threads would only add to its CPU time
    datasets.disable_progress_bars()
    datasets.logging.set_verbosity_error()
    warnings.filterwarnings("ignore", "so far, .* unknown token")
    for name in streamtok.__all__:  # each is imported on first use, and the peers are imported too
        getattr(streamtok, name)
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), options.models and options.models.split(","))
        for name in options.tables or TABLES:
            heading, cases = TABLES[name]
            print(f"### {heading}\n")
            chosen = (c for c in cases(inputs) if re.search(options.match, f"{c.call}; {c.input}"))
            print_table(TITLES, (r for c in chosen for r in rows_of(c, options.rounds)), labels=3)


if __name__ == "__main__":
    main()
