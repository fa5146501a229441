"""What planning and records cost a job of 100,000 small inputs on 1,000 ranks.

    python benchmarks/ranks.py

Each figure is a whole process with one worker. A rank's time includes its own 100 inputs, and so
bounds its overhead. The last table runs whole jobs of ten times the inputs.
"""

import shutil
import tempfile
from pathlib import Path

from jobs import REPEATS, check, prepare
from material import QUICK, ROOT
from whole_process import measure

INPUTS, WORLD_SIZE = (2000, 100) if QUICK else (100_000, 1000)
TOKENIZER = ROOT / "fixtures" / "sample-tokenizer.json"


def write_inputs(folder, count):
    for number in range(count):
        path = folder / f"{number // 1000:03}" / f"{number:06}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'{{"text": "The river was {number} feet high."}}\n')
    return folder


def encode(inputs, output, *options):
    words = [inputs, "--tokenizer", TOKENIZER, "--output", output, "--format", "megatron"]
    return measure("-m", "streamtok", "encode", *words, "--eos", "none", "--workers", 1, *options)


def main():
    prepare()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        few = folder / "few"
        print("| Inputs | Ranks | First rank, s | A later rank, s | Manifest and plan, MB |")
        print("|--:|--:|--:|--:|--:|")
        for count in (INPUTS // 10, INPUTS):
            inputs, output = write_inputs(folder / "in", count), folder / f"out-{count}"
            world_size = WORLD_SIZE * count // INPUTS
            first, *later = (
                encode(inputs, output, "--rank", rank, "--world-size", world_size).seconds
                for rank in range(1 + REPEATS)
            )
            check(len([*output.glob("*.bin")]) == (1 + REPEATS) * INPUTS // WORLD_SIZE, "all there")
            size = sum(path.stat().st_size for path in (output / ".streamtok").glob("*.json*"))
            cells = f"{first:.2f} | {min(later):.2f} | {size / 1e6:.1f}"
            print(f"| {count:,} | {world_size:,} | {cells} |", flush=True)

        print("\n| Inputs, on one rank | Seconds | CPU seconds | Memory, MB |\n|--:|--:|--:|--:|")
        for count in (INPUTS // 500, INPUTS // 50):
            shutil.rmtree(few, ignore_errors=True)
            seconds, cpu, memory, _ = encode(write_inputs(few, count), folder / f"whole-{count}")
            print(f"| {count:,} | {seconds:.1f} | {cpu:.1f} | {memory / 1e6:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
