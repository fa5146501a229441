"""Races streamtok against its peers, a tokenizer and a kind of text at a time.

    python benchmarks/matrix.py [TOKENIZER...] [--tokenizers-1 PYTHON] [--rounds N] [--quick]

docs/performance.md has the method. Slow peers set the length of a run, so it takes the short cuts
at the top of race.py. The four byte-level tokenizers have the machine to themselves, and the other
cells run two at a time, each on its own core. The reference encodes a sample of rows from all
through the text, once. parity.py compares ids and offsets on the whole corpus.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from statistics import geometric_mean

from contenders import OURS, OURS_WITH_OFFSETS, PEERS, REFERENCE, TOKENIZERS_1
from material import KINDS, unpack_model
from race import Cell, measure
from tables import print_table

BYTE_LEVEL = ["gpt2", "llama3_1", "qwen3", "gpt4o"]
OTHERS = ["llama2", "bert-base-uncased", "xlm-roberta-base"]
TUNED = [*BYTE_LEVEL[:3], *OTHERS]
ROUNDS = 3
CORES = 2


def first_lead(cell: Cell) -> float:
    return cell.lead(cell.first)


def second_lead(cell: Cell) -> float:
    return cell.lead(cell.second)


def with_offsets(cell: Cell) -> float:
    return cell.first[OURS_WITH_OFFSETS] / cell.first[OURS]


def against_reference(cell: Cell) -> float:
    return cell.first[OURS_WITH_OFFSETS] / cell.first[REFERENCE]


# What is summed up, and over which tokenizers. None stands for all.
SUMMARY: dict[str, tuple[Callable[[Cell], float], list[str] | None]] = {
    "First pass, byte-level BPE": (first_lead, BYTE_LEVEL),
    "Of those, gpt2, llama3_1 and qwen3": (first_lead, BYTE_LEVEL[:3]),
    "Of those, gpt4o": (first_lead, BYTE_LEVEL[3:]),
    "First pass, the other families": (first_lead, OTHERS),
    "Second pass, byte-level BPE": (second_lead, BYTE_LEVEL),
    "Second pass, the other families": (second_lead, OTHERS),
    "With offsets, against ids alone": (with_offsets, None),
    "With offsets, against the reference": (against_reference, None),
}


def summary_rows(cells: list[Cell]) -> Iterator[list[object]]:
    for title, (ratio, names) in SUMMARY.items():
        if group := [cell for cell in cells if names is None or cell.tokenizer in names]:
            worst = min(group, key=ratio)
            figures = geometric_mean(map(ratio, group)), ratio(worst), max(map(ratio, group))
            mean, low, high = (f"{figure:.{2 if figure < 10 else 0}f}" for figure in figures)
            yield [title, len(group), mean, low, f"{worst.tokenizer}, {KINDS[worst.kind]}", high]


def cell_row(cell: Cell) -> list[str]:
    row = [cell.tokenizer, KINDS[cell.kind]]
    for speeds in (cell.first, cell.second):
        peer = cell.best_peer(speeds)
        mark = "" if cell.agrees(peer, OURS) else "†"
        row += [f"{speeds[OURS]:.0f}", f"{speeds[peer]:.0f} {peer}{mark}"]
        row.append(f"{cell.lead(speeds):.2f}")
    offsets = f"{cell.first[OURS_WITH_OFFSETS]:.0f}"
    return [*row, offsets, f"{with_offsets(cell):.2f}", f"{against_reference(cell):.0f}"]


def print_tables(cells: list[Cell]) -> None:
    if any(cell.tokenizer in BYTE_LEVEL + OTHERS for cell in cells):
        titles = ["Ratio", "Cells", "Geometric mean", "Weakest", "Weakest cell", "Best"]
        print_table(titles, summary_rows(cells))
    titles = ["Tokenizer", "Text", "First pass", "Fastest peer", "Lead"]
    titles += ["Second pass", "Its fastest peer", "Its lead"]
    titles += ["With offsets", "Of ids alone", "Times the reference"]
    rows = [cell_row(cell) for cell in cells]
    print_table(titles, rows, labels=2)
    if any("†" in text for row in rows for text in row):
        print("† Some of this peer's ids differ from streamtok's.")


def measure_all(
    cells: list[Cell], paths: dict[str, Path], pythons: dict[str, str], rounds: int
) -> None:
    """A byte-level cell has the machine to itself. Those with slow peers have a core each."""
    cores = sorted(os.sched_getaffinity(0))[-CORES:]
    free: SimpleQueue[int] = SimpleQueue()
    for core in cores:
        free.put(core)

    def on_a_free_core(cell: Cell) -> None:
        core = free.get()
        try:
            measure(cell, paths[cell.tokenizer], pythons, rounds, [core])
        finally:
            free.put(core)

    for cell in cells:
        if cell.tokenizer in BYTE_LEVEL:
            measure(cell, paths[cell.tokenizer], pythons, rounds, cores)
    with ThreadPoolExecutor(len(cores)) as pool:
        list(pool.map(on_a_free_core, [c for c in cells if c.tokenizer not in BYTE_LEVEL]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tokenizers", nargs="*", help=f"by default {BYTE_LEVEL + OTHERS}")
    parser.add_argument("--tokenizers-1", metavar="PYTHON", help="one that has tokenizers 1.x")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--quick", action="store_true", help="two tokenizers, English, one round")
    options = parser.parse_args()
    names = options.tokenizers or BYTE_LEVEL + OTHERS
    if options.quick:
        names = options.tokenizers[:1] or ["gpt2", "bert-base-uncased"]
        options.kinds, options.rounds = ["en"], 1
    pythons = dict.fromkeys(PEERS, sys.executable) | {TOKENIZERS_1: options.tokenizers_1}
    pythons = {peer: python for peer, python in pythons.items() if python}
    cells = [Cell(name, kind) for name in names for kind in options.kinds]
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: unpack_model(name, Path(folder)) for name in names}
        measure_all(cells, paths, pythons, options.rounds)
    print_tables(cells)


if __name__ == "__main__":
    main()
