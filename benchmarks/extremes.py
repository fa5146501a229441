"""Measures the time and memory of text and tokenizers that are out of the ordinary."""

import argparse
import json
import random
import resource
import string
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import tokenizers
from material import KINDS, model_text, row_groups
from matrix import TUNED

import streamtok

ALPHABETS = {
    "One letter": "a",
    "Carets": "^",
    "Spaces": " ",
    "Digits": string.digits,
    "ACGT": "ACGT",
    "Accents": "\u0301\u0323\u0308",
    "Han": "".join(map(chr, range(0x4E00, 0x5A00))),
}
DIGIT_GROUPS = [r"\d{1,3}(?=(?:\d{3})*(?!\d))", r"\d{1,3}(?=(?:\d{3})*\b)", r"(?=(\d{3})+(?!\d))"]
# The tokens to add to gpt2, and what the text repeats.
ADDED: dict[str, tuple[list[dict[str, Any]], str]] = {
    "None, on `aaa`": ([], "a"),
    "4,095 `a` and a `b`, on `aaa`": ([{"content": "a" * 4095 + "b"}], "a"),
    "31 `a` and a `b`, on `aaa`": ([{"content": "a" * 31 + "b"}], "a"),
    "A space with `lstrip`, on spaces": ([{"content": " ", "lstrip": True}], " "),
    "A space with `rstrip`, on spaces": ([{"content": " ", "rstrip": True}], " "),
    "That and a tab, on both in turn": (
        [{"content": " ", "rstrip": True}, {"content": "\t"}],
        " \t",
    ),
}
IDS, OFFSETS = ["input_ids"], ["input_ids", "offset_mapping"]
CHECKED_BYTES = 40_000

Encode = Callable[[pa.Table], object]


class Scale(NamedTuple):
    names: Sequence[str]
    byte_level: str
    rounds: int
    run_bytes: int
    word_bytes: int
    row_groups: int
    distinct_megabytes: int


FULL = Scale(TUNED, "llama3_1", 2, 3_000_000, 30_000_000, 2, 300)
QUICK = Scale(["llama2"], "gpt2", 1, 100_000, 1_000_000, 1, 10)


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the most that the process grew


def cost_of(encode: Encode, tables: Iterable[pa.Table]) -> Cost:
    """Measure in a forked process, so that no run finds the memo or the buffers of another."""
    found = get_context("fork").Array("d", 2)

    def run() -> None:
        before, start = psutil.Process().memory_info().rss, time.process_time()
        for table in tables:
            encode(table)
        found[0] = time.process_time() - start
        found[1] = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 1e6

    child = get_context("fork").Process(target=run)
    child.start()
    child.join()
    if child.exitcode:
        sys.exit("an encoding failed")
    return Cost(*found)


def best_costs(cases: Sequence[tuple[Encode, list[pa.Table]]], rounds: int) -> list[Cost]:
    """The quickest run of each case, taken in turn with the others."""
    runs = [[cost_of(*case) for case in cases] for _ in range(rounds)]
    return [min(costs) for costs in zip(*runs, strict=True)]


def encoders(source: str, samples: Iterable[str], *fields: list[str]) -> list[Encode]:
    """Compiled, and with all but empty memos. The samples are checked against the reference."""
    reference = tokenizers.Tokenizer.from_str(source)
    checked, timed = (streamtok.Tokenizer.from_str(source) for _ in range(2))
    for sample in samples:
        found, expected = streamtok.encoder(checked)({"text": sample}), reference.encode(sample)
        if found["input_ids"] != expected.ids:
            sys.exit(f"wrong ids for {sample[:9]!r}...")
    made: list[Encode] = [streamtok.encoder(timed, fields=names) for names in fields]
    for encode in made:
        encode(pa.table({"text": ["compiled"]}))
    return made


def text_of(alphabet: str, size: int) -> str:
    """All characters of the alphabet have one size."""
    chars = np.array([list(char.encode()) for char in alphabet], np.uint8)
    picks = np.random.default_rng(size).integers(
        len(chars), size=size // chars.shape[1], dtype="u2"
    )
    return "e" + chars[picks].tobytes().decode()


def document(text: str) -> list[pa.Table]:
    return [pa.table({"text": [text]})]


def growth(small: Cost, large: Cost) -> str:
    return f"{large.seconds:.2f} ({large.seconds / small.seconds:.0f}×)"


def print_table(caption: str, head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = ["| " + " | ".join(row) + " |" for row in [head, *rows]]
    lines.insert(1, "|---|" + "--:|" * (len(head) - 1))
    print(caption, "", *lines, "", sep="\n", flush=True)


def runs_and_words(scale: Scale) -> None:
    def pair(alphabet: str, size: int) -> list[list[pa.Table]]:
        return [document(text_of(alphabet, part)) for part in (size // 10, size)]

    runs, words = [], []
    for name in scale.names:
        print(f"Runs and long words: {name}", file=sys.stderr)
        samples = (text_of(alphabet, CHECKED_BYTES) for alphabet in ALPHABETS.values())
        ids, offsets = encoders(model_text(name), samples, IDS, OFFSETS)
        runs.append([name])
        for alphabet in ALPHABETS.values():
            cases = [(offsets, tables) for tables in pair(alphabet, scale.run_bytes)]
            runs[-1].append(growth(*best_costs(cases, scale.rounds)))
        words.append([name])
        for alphabet, encode in (("a", ids), ("ACGT", offsets)):
            small, large = (cost_of(encode, tables) for tables in pair(alphabet, scale.word_bytes))
            words[-1] += [growth(small, large), f"{large.megabytes:.0f}"]
    print_table(
        f"CPU seconds for one document of {scale.run_bytes / 1e6:g} MB, with offsets. In brackets "
        "is the time against\nthat for a tenth of it, so 10× is linear.",
        ["Tokenizer", *ALPHABETS],
        runs,
    )
    print_table(
        f"One word of {scale.word_bytes / 1e6:g} MB: the time as above, and the most that the "
        "process grew, with its output.",
        ["Tokenizer", "One letter, ids: s", "MB", "ACGT, with offsets: s", "MB"],
        words,
    )


def added_tokens(scale: Scale) -> None:
    print("Added tokens", file=sys.stderr)
    rows = []
    for case, (tokens, period) in ADDED.items():
        tokenizer = tokenizers.Tokenizer.from_str(model_text("gpt2"))
        tokenizer.add_tokens([tokenizers.AddedToken(**token) for token in tokens])
        tokenizer.post_processor = None
        # The reference's time and memory grow with the square of a run of spaces.
        [encode] = encoders(tokenizer.to_str(), [period * 1000 + "a" * 5000 + "b"], OFFSETS)
        repeats = scale.run_bytes // len(period)
        cases = [(encode, document(period * count)) for count in (repeats // 10, repeats)]
        rows.append([case, growth(*best_costs(cases, scale.rounds))])
    print_table(
        f"gpt2 with added tokens that overlap, on {scale.run_bytes / 1e6:g} MB with offsets.",
        ["Added tokens, and text", "CPU seconds"],
        rows,
    )


def digit_groups(scale: Scale) -> None:
    print("Digits grouped by look-ahead", file=sys.stderr)
    corpora = [row_groups(kind)[: scale.row_groups] for kind in KINDS]
    sample = " ".join(str(random.Random(digits).randrange(10**digits)) for digits in range(40))
    spec = json.loads(model_text(scale.byte_level))
    variants = encoders(json.dumps(spec), [sample], IDS)
    for pattern in DIGIT_GROUPS:
        step = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}
        steps = [step | {"invert": False}, spec["pre_tokenizer"]]
        grouped = spec | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}
        variants += encoders(json.dumps(grouped), [sample], IDS)
    rows = [[f"`{pattern}`"] for pattern in DIGIT_GROUPS]
    for tables in corpora:
        plain, *others = best_costs([(encode, tables) for encode in variants], scale.rounds)
        for row, cost in zip(rows, others, strict=True):
            row.append(f"{cost.seconds / plain.seconds:.2f}×")
    print_table(
        f"The time of {scale.byte_level}'s first pass with one more `Split`, "
        "which groups digits from the right,\nagainst that without it.",
        ["Pattern", *KINDS.values()],
        rows,
    )


def distinct_words(batches: int) -> Iterator[pa.Table]:
    """Batches of 1 MB. Words are both short and long, which the memo stores in different ways."""
    rng = np.random.default_rng(0)
    starts = pa.py_buffer(np.arange(0, 2**20 + 1, 2**12, dtype=np.int32))
    for _ in range(batches):
        letters = rng.integers(ord("a"), ord("z") + 1, 2**20, np.uint8)
        letters[0::64] = letters[7::64] = letters[14::64] = letters[21::64] = ord(" ")
        yield pa.table({"text": pa.StringArray.from_buffers(2**8, starts, pa.py_buffer(letters))})


def memo_growth(scale: Scale) -> None:
    print("Words that never repeat", file=sys.stderr)
    [encode] = encoders(model_text(scale.byte_level), [], OFFSETS)
    grown = cost_of(encode, distinct_words(scale.distinct_megabytes)).megabytes
    print(
        f"Over {scale.distinct_megabytes} MB of words that never repeat, the memo and the batches "
        f"make the process grow by {grown:.0f} MB.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="try each part on little text")
    scale = QUICK if parser.parse_args().quick else FULL
    for part in (runs_and_words, added_tokens, digit_groups, memo_growth):
        part(scale)


if __name__ == "__main__":
    main()
