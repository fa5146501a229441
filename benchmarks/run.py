"""Makes every figure of docs/performance.md, as Markdown, and draws its chart.

    python benchmarks/run.py

Each part also runs alone. Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from material import ROOT

HERE = Path(__file__).parent


def python_with_tokenizers_1(folder: Path) -> Path:
    """It cannot share an environment with the reference."""
    python = folder / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    packages = ["tokenizers>=1,<2", "numpy", "pyarrow"]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--chart", type=Path, default=ROOT / "docs" / "speed.png")
    chart = parser.parse_args().chart
    with tempfile.TemporaryDirectory() as folder:
        python = python_with_tokenizers_1(Path(folder))
        parts = {
            "Encoding on one core": ["matrix.py", "--chart", chart, "--tokenizers-1", python],
            "Input forms": ["formats.py"],
            "Jobs": ["jobs.py"],
            "Remote inputs": ["remote.py"],
            "Ranks": ["ranks.py"],
            "Counting": ["count.py"],
            "Windows": ["windows.py"],
            "Chats": ["chat.py"],
            "Chunks": ["chunker.py"],
            "Accelerated tokenizers": ["accelerate.py"],
            "Map functions": ["map.py"],
            "Training": ["train.py"],
            "Superwords": ["superwords.py"],
            "Pruning": ["prune.py"],
            "Loading, and one sentence": ["latency.py"],
            "Extreme text": ["extremes.py"],
        }
        for title, (script, *arguments) in parts.items():
            print(f"\n## {title}\n", flush=True)
            subprocess.run([sys.executable, HERE / script, *arguments], check=True)


if __name__ == "__main__":
    main()
