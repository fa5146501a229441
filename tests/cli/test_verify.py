import sys

from support.jobs import run
from support.small_job import run_small_job


def test_the_exit_code_tells_whether_the_output_is_intact(tmp_path):
    output = run_small_job(tmp_path, format="raw", eos="</s>")
    words = [sys.executable, "-m", "streamtok", "verify", str(output), "--quiet"]
    done = run(words)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("OK: 5 rows and 21 tokens in 2 files")

    (output / "first-00000.bin").rename(output / "\x1b[2J.bin")
    done = run(words)
    assert done.returncode == 1
    stray, missing, summary = done.stdout.splitlines()
    assert stray.startswith(r"\x1b[2J.bin is not a file of this job")
    assert missing.startswith("first-00000.bin is missing")
    assert summary == "FAILED: 2 problems"
