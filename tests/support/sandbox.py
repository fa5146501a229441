"""Runs a program as a user would, in a folder of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from .material import FIXTURES


def run_beside_fixtures(script, folder):
    """Run a Python script in `folder`, beside a copy of `fixtures/`, with no network or cache."""
    shutil.copytree(FIXTURES, folder / "fixtures")
    settings = {
        # The `streamtok` and `python` commands must be those of this environment.
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HF_HOME": str(folder / "huggingface"),
        "HF_HUB_OFFLINE": "1",
        "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=600,
    )
