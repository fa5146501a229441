"""Runs every benchmark, and writes docs/performance.md, its chart and the README's figures.

    python benchmarks/run.py                 all parts, afresh
    python benchmarks/run.py --continue      the parts that have no result yet
    python benchmarks/run.py PART...         these again, keeping the results of the others
    python benchmarks/run.py --quick         a trial on small samples, which leaves the docs alone

Each part's output and log are kept in build/benchmarks/ as it ends. Run nothing else meanwhile.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from material import ROOT, SHARED, write_sample
from pages import write_pages
from setting import read_setting

HERE = Path(__file__).parent
BUILD = ROOT / "build"
QUICK_EVERY = 40
# Each part's command. Those that the README quotes come first.
PARTS = {
    "matrix": "matrix.py",
    "jobs": "jobs.py",
    "forms": "formats.py forms",
    "interfaces": "interfaces.py",
    "train": "train.py",
    "fields": "fields.py",
    "extremes": "extremes.py",
    "superwords": "superwords.py",
    "prune": "prune.py",
    "shapes": "formats.py files columns document",
    "count": "count.py speed",
    "duplicates": "duplicates.py",
    "contamination": "contamination.py",
    "windows": "windows.py",
    "exchanges": "exchanges.py",
    "stream": "stream.py",
    "find": "find.py",
    "chunker": "chunker.py",
    "remote": "remote.py",
    "ranks": "ranks.py",
    "untuned": "matrix.py deepseek_v3 gemma3 t5-small --rounds 1 --kinds code",
}
# These cut their own samples. The others are given a small corpus.
TAKE_QUICK = {"train.py", "fields.py", "extremes.py", "superwords.py", "prune.py"}


def python_with_tokenizers_1() -> Path:
    """It cannot share an environment with the reference."""
    folder = BUILD / "tokenizers-1"
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    packages = ["tokenizers>=1,<2", "numpy", "pyarrow"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def small_material(folder: Path) -> dict[str, str]:
    """Return the variables that make a script use it."""
    write_sample(folder / "corpus", QUICK_EVERY)
    (folder / "tokenizers").symlink_to(SHARED.resolve() / "tokenizers")
    return {"STREAMTOK_SHARED": str(folder), "STREAMTOK_QUICK": "1"}


def run_part(name: str, results: Path, tokenizers_1: Path, small: dict[str, str]) -> None:
    """Keep the output only if the part succeeds."""
    script, *arguments = PARTS[name].split()
    if script == "matrix.py":
        arguments += ["--tokenizers-1", str(tokenizers_1), *["--quick"] * bool(small)]
    if small and script in TAKE_QUICK:
        arguments, small = [*arguments, "--quick"], {}
    print(f"{name:12}", end="", flush=True)
    start, log = time.monotonic(), results / f"{name}.log"
    with log.open("wb") as errors:
        command = [sys.executable, HERE / script, *arguments]
        done = subprocess.run(
            command, env=os.environ | small, stdout=subprocess.PIPE, stderr=errors
        )
        if done.returncode:
            errors.write(done.stdout)
        else:
            (results / f"{name}.md").write_bytes(done.stdout)
    print(f"{time.monotonic() - start:5.0f} s", f"FAILED: see {log}" * bool(done.returncode))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--continue", dest="resume", action="store_true")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--tokenizers-1", metavar="PYTHON", help="one that has tokenizers 1.x")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")

    folder = BUILD / ("benchmarks-quick" if options.quick else "benchmarks")
    results = folder / "results"
    if not (options.parts or options.resume):
        shutil.rmtree(folder, ignore_errors=True)
    results.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        (results / f"{name}.md").unlink(missing_ok=True)
    tokenizers_1 = options.tokenizers_1 or python_with_tokenizers_1()
    if not (results / "setting.json").exists():
        (results / "setting.json").write_text(json.dumps(read_setting(tokenizers_1)))

    def missing() -> list[str]:
        return [name for name in PARTS if not (results / f"{name}.md").exists()]

    with tempfile.TemporaryDirectory() as scratch, suppress(KeyboardInterrupt):
        small = small_material(Path(scratch)) if options.quick else {}
        for name in missing() if options.resume else options.parts or PARTS:
            run_part(name, results, tokenizers_1, small)
    root = folder if options.quick else ROOT
    write_pages(results, root)
    print(f"Wrote {root / 'docs' / 'performance.md'}, its chart and the README's figures.")
    if missing():
        sys.exit(f"There is no result for {', '.join(missing())}. Run again with --continue.")


if __name__ == "__main__":
    main()
