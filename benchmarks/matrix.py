"""Races streamtok against its peers, a tokenizer and a kind of text at a time.

    python benchmarks/matrix.py [TOKENIZER...] [--tokenizers-1 PYTHON] [--chart FILE]

docs/performance.md has the method.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from cell import SAMPLE, Runner, RunnerError
from chart import draw_chart
from contenders import OURS, OURS_WITH_OFFSETS, PEERS, REFERENCE, TOKENIZERS_1
from material import KINDS, unpack_model

TUNED = ["gpt2", "llama3_1", "qwen3", "llama2", "bert-base-uncased", "xlm-roberta-base"]
CHECKED = ["gemma3", "deepseek_v3", "gpt4o", "t5-small"]
ROUNDS = 3
# A peer that trails another by this factor, half way through its first pass or later, stops there.
HOPELESS = 3


@dataclass
class Cell:
    tokenizer: str
    kind: str
    first: dict[str, float] = field(default_factory=dict)  # MB/s by contender, the best so far
    second: dict[str, float] = field(default_factory=dict)
    checksums: dict[str, set] = field(default_factory=lambda: defaultdict(set))

    def best_peer(self, speeds: dict[str, float]) -> str:
        return max(speeds.keys() & PEERS.keys(), key=speeds.__getitem__)

    def lead(self, speeds: dict[str, float]) -> float:
        return speeds[OURS] / speeds[self.best_peer(speeds)]

    def agrees(self, one: str, other: str) -> bool:
        """Whether they gave the same ids for every batch that both encoded, every time."""
        found = self.checksums[one] | self.checksums[other]
        return len(found) == len(dict(found))

    def is_close(self, peer: str) -> bool:
        """Whether the peer's best of several runs could be the best of all peers."""
        return any(
            speeds.get(peer, 0) * 1.3 > speeds[self.best_peer(speeds)]
            for speeds in (self.first, self.second)
        )


def start(cell: Cell, path: Path, pythons: dict[str, str]) -> Iterator[Runner]:
    """Yield the contenders that can load the tokenizer."""
    for name, python in pythons.items():
        try:
            yield Runner(name, python, path, cell.kind)
        except RunnerError as error:
            report_failure(name, error)


def report_failure(name: str, error: RunnerError) -> None:
    if name not in PEERS or "ModuleNotFoundError" in str(error):
        sys.exit(str(error))
    print(f"  {name} fails:", str(error).rpartition("\n")[2][:120], file=sys.stderr)


def encode_in_turn(runners: list[Runner], batch: int) -> list[Runner]:
    """Return those that survive. The order alternates, so that none always follows another."""
    failed = []
    for runner in runners[:: 1 if batch % 2 else -1]:
        try:
            runner.encode(batch)
        except RunnerError as error:
            report_failure(runner.name, error)
            failed.append(runner)
    return [runner for runner in runners if runner not in failed]


def without_hopeless(runners: list[Runner]) -> list[Runner]:
    fastest = min(runner.seconds for runner in runners if runner.name in PEERS)
    return [r for r in runners if r.name not in PEERS or r.seconds < HOPELESS * fastest]


def race(cell: Cell, path: Path, pythons: dict[str, str]) -> None:
    """Take turns batch by batch, so that a change in the machine's speed hits all alike."""
    runners = everyone = list(start(cell, path, pythons))
    batches = runners[0].batches
    for speeds in (cell.first, cell.second):
        for batch in range(batches):
            runners = encode_in_turn(runners, batch)
            if speeds is cell.first and batch >= batches // 2:
                runners = without_hopeless(runners)
        found = {runner.name: runner.end_pass() for runner in runners}
        speeds |= {name: max(speed, speeds.get(name, 0)) for name, speed in found.items()}
        print(" ", *(f"{name} {speed:.0f}," for name, speed in found.items()), file=sys.stderr)
    encode_in_turn(runners, SAMPLE)
    for runner in everyone:
        cell.checksums[runner.name] |= runner.checksums
        runner.close()


def measure(name: str, kind: str, path: Path, peers: dict[str, str]) -> Cell:
    print(name, kind, file=sys.stderr)
    cell = Cell(name, kind)
    for _ in range(ROUNDS):
        race(cell, path, dict.fromkeys((OURS, OURS_WITH_OFFSETS), sys.executable) | peers)
        peers = {peer: python for peer, python in peers.items() if cell.is_close(peer)}
    reference = Runner(REFERENCE, sys.executable, path, kind)
    reference.encode(SAMPLE)
    reference.close()
    cell.first[REFERENCE], cell.checksums[REFERENCE] = reference.end_pass(), reference.checksums
    if not (cell.agrees(OURS, REFERENCE) and cell.agrees(OURS, OURS_WITH_OFFSETS)):
        sys.exit(f"streamtok's ids are wrong for {name} on {kind}")
    return cell


def print_table(cells: list[Cell]) -> None:
    print(
        "| Tokenizer | Text | First pass | Fastest peer | Lead | Second pass | Fastest peer | Lead "
        "| With offsets | Of ids alone | Times the reference |"
    )
    print("|---|---|--:|---|--:|--:|---|--:|--:|--:|--:|")
    for cell in cells:
        row = [cell.tokenizer, KINDS[cell.kind]]
        for speeds in (cell.first, cell.second):
            peer = cell.best_peer(speeds)
            mark = "" if cell.agrees(peer, OURS) else "†"
            row += [f"{speeds[OURS]:.0f}", f"{speeds[peer]:.0f} {peer}{mark}"]
            row.append(f"{cell.lead(speeds):.2f}")
        offsets = cell.first[OURS_WITH_OFFSETS]
        row += [f"{offsets:.0f}", f"{offsets / cell.first[OURS]:.2f}"]
        print("|", " | ".join([*row, f"{offsets / cell.first[REFERENCE]:.0f}"]), "|")
    first = geometric_mean(cell.lead(cell.first) for cell in cells)
    second = geometric_mean(cell.lead(cell.second) for cell in cells)
    print(f"\nGeometric mean of the lead: first pass {first:.2f}, second pass {second:.2f}.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tokenizers", nargs="*", help="by default, all ten")
    parser.add_argument("--tokenizers-1", metavar="PYTHON", help="one that has tokenizers 1.x")
    parser.add_argument("--chart", type=Path, help="where to draw the first table")
    options = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # and so is every cell
    pythons = dict.fromkeys(PEERS, sys.executable) | {TOKENIZERS_1: options.tokenizers_1}
    pythons = {peer: python for peer, python in pythons.items() if python}

    for number, names in enumerate(
        [options.tokenizers] if options.tokenizers else [TUNED, CHECKED]
    ):
        with tempfile.TemporaryDirectory() as folder:
            paths = {name: unpack_model(name, Path(folder)) for name in names}
            cells = [measure(name, kind, paths[name], pythons) for name in names for kind in KINDS]
        print_table(cells)
        sys.stdout.flush()
        if options.chart and not number:
            draw_chart(cells, options.chart)


if __name__ == "__main__":
    main()
