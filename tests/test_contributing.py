"""Follows CONTRIBUTING.md's "Adding a step" in a copy of the package."""

import os
import re
import shutil
import sys
from pathlib import Path

from support.jobs import byte_reference, command, encode, run, stored_texts, write_parquet
from support.material import ROOT

import streamtok
from streamtok.kernel import _native


def test_a_step_is_one_file_and_one_line(data, out, tmp_path, tokenizer_file):
    package = shutil.copytree(Path(streamtok.__file__).parent, tmp_path / "copy" / "streamtok")
    shutil.copy(_native.__file__, package / "kernel")
    page = (ROOT / "CONTRIBUTING.md").read_text("utf-8")
    name, code = re.search(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL).groups()
    (package.parent / name).write_text(code)
    listing = package / "jobs" / "encode.py"
    steps = listing.read_text().replace("    Encode,\n", "    Encode,\n    Ban,\n")
    listing.write_text(steps.replace("from .steps.", "from .steps.ban import Ban\nfrom .steps.", 1))

    def run_copy(output, *flags):
        # Without `site`, an editable install cannot lead the imports back to the checkout.
        path = os.pathsep.join([str(package.parent), *sys.path])
        python, *words = command(data, output, tokenizer_file, *flags)
        done = run(
            [python, "-S", *words], cwd=package.parent, env=os.environ | {"PYTHONPATH": path}
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    write_parquet(data / "a.parquet", ["a", "xyz", None, "b"])
    summary = run_copy(out, "--banned-id", byte_reference().token_to_id("y"))
    assert stored_texts(out) == ["a", None, "b"]
    assert "Dropped 1 row by ban" in summary
    encode(data, tmp_path / "earlier", tokenizer=tokenizer_file)
    assert "1 kept from other runs" in run_copy(tmp_path / "earlier")
