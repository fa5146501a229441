"""Races streamtok against its peers, a tokenizer and a kind of text at a time.

    python benchmarks/matrix.py [TOKENIZER...] [--tokenizers-1 PYTHON] [--chart FILE]

docs/performance.md has the method.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from chart import draw_chart
from contenders import OURS, OURS_WITH_OFFSETS, PEERS, REFERENCE, TOKENIZERS_1
from material import KINDS, unpack_model

TUNED = ["gpt2", "llama3_1", "qwen3", "llama2", "bert-base-uncased", "xlm-roberta-base"]
CHECKED = ["gemma3", "deepseek_v3", "gpt4o", "t5-small"]
ROUNDS = 3
# A peer whose first pass trails an earlier peer's by this factor is not run to the end.
HOPELESS = 2


@dataclass
class Cell:
    tokenizer: str
    kind: str
    first: dict[str, float] = field(default_factory=dict)  # MB/s by contender, the best so far
    second: dict[str, float] = field(default_factory=dict)
    checksums: dict[str, list] = field(default_factory=dict)  # a batch and its checksum

    def best_peer(self, speeds: dict[str, float]) -> str:
        return max(speeds.keys() & PEERS.keys(), key=speeds.__getitem__)

    def lead(self, speeds: dict[str, float]) -> float:
        return speeds[OURS] / speeds[self.best_peer(speeds)]

    def agrees(self, one: str, other: str) -> bool:
        """Whether they gave the same ids for every batch that both encoded, every time."""
        found = set(map(tuple, self.checksums[one] + self.checksums[other]))
        return len(found) == len(dict(found))

    def is_close(self, peer: str) -> bool:
        """Whether the peer's best of several runs could be the best of all peers."""
        return any(
            speeds.get(peer, 0) * 1.3 > speeds[self.best_peer(speeds)]
            for speeds in (self.first, self.second)
        )


def run_once(cell: Cell, name: str, path: Path, python: str, patience: float) -> float:
    """Return the CPU seconds of the first pass, or infinity if the contender fails."""
    script = Path(__file__).with_name("cell.py")
    command = [python, script, name, path, cell.kind, "--patience", str(patience)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        if name not in PEERS or "ModuleNotFoundError" in done.stderr:
            sys.exit(done.stderr)
        print(f"  {name} fails: {done.stderr.strip().splitlines()[-1][:120]}", file=sys.stderr)
        return math.inf
    result = json.loads(done.stdout.splitlines()[-1])
    for speeds, speed in zip((cell.first, cell.second), result["speeds"], strict=False):
        speeds[name] = max(speed, speeds.get(name, 0))
    cell.checksums.setdefault(name, []).extend(result["checksums"])
    print(f"  {name}: {' / '.join(f'{speed:.0f}' for speed in result['speeds'])}", file=sys.stderr)
    return result["seconds"]


def measure(name: str, kind: str, path: Path, pythons: dict[str, str]) -> Cell:
    print(name, kind, file=sys.stderr)
    cell = Cell(name, kind)
    fastest = math.inf
    for turn in range(ROUNDS):
        for ours in (OURS, OURS_WITH_OFFSETS):
            run_once(cell, ours, path, sys.executable, math.inf)
        for peer, python in pythons.items():
            if not turn or cell.is_close(peer):
                fastest = min(fastest, run_once(cell, peer, path, python, HOPELESS * fastest))
    run_once(cell, REFERENCE, path, sys.executable, math.inf)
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
