"""Errors in the use of the command."""

import sys

from support.jobs import run


def test_an_argument_in_a_usage_error_stays_text():
    done = run([sys.executable, "-m", "streamtok", "verify", "out", "a\x1b]0;title\x07"])
    assert done.returncode == 2
    assert "Usage: " in done.stderr and r"a\x1b]0;title\x07" in done.stderr
