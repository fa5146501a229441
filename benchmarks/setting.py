"""Reads what the figures depend on: the machine, the corpus and the versions of the peers."""

import os
import platform
import re
import subprocess
from datetime import date
from importlib.metadata import version
from pathlib import Path

import psutil
from material import CORPUS, KINDS, megabytes

import streamtok

PACKAGES = [
    *["gigatoken", "fastokens", "snaptokens", "tokie", "nanotoken", "tokenizers"],
    *["gigabpe", "rustbpe", "sentencepiece", "trl"],
    *["transformers", "datatrove", "chonkie", "semantic-text-splitter", "datasets", "pyarrow"],
]


def read_setting(python_with_tokenizers_1: Path) -> dict[str, object]:
    cpu = Path("/proc/cpuinfo").read_text()
    model = re.search(r"model name\s*: (.*)", cpu)
    ask = [python_with_tokenizers_1, "-c", "import tokenizers; print(tokenizers.__version__)"]
    versions = {package: version(package) for package in PACKAGES}
    return {
        "streamtok": streamtok.__version__,
        "date": date.today().isoformat(),
        "processor": model[1] if model else platform.machine(),
        "features": [flag for flag in ("avx2", "avx512bw", "asimd") if flag in cpu.split()],
        "virtual": "hypervisor" in cpu.split(),
        "cores": len(os.sched_getaffinity(0)),
        "gigabytes": round(psutil.virtual_memory().total / 1e9),
        "system": f"{platform.system()} {platform.release().split('-')[0]}",
        "python": platform.python_version(),
        "corpus": {
            title: round(sum(map(megabytes, CORPUS.glob(f"{kind}*.parquet"))))
            for kind, title in KINDS.items()
        },
        "versions": versions | {"tokenizers-1": subprocess.check_output(ask, text=True).strip()},
    }
