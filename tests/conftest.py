import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings
from support.jobs import byte_reference

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
os.environ["RUST_BACKTRACE"] = "0"  # the reference panics on some inputs, and tracing that is slow
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")  # or load_dataset reports each call

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--list-skipped", metavar="FILE", help="write the skipped tests to this file")


def pytest_terminal_summary(terminalreporter, config):
    """List the tests that lacked something, for `pytest @FILE` to run once it is there."""
    if path := config.getoption("--list-skipped"):
        skipped = sorted({report.nodeid for report in terminalreporter.stats.get("skipped", ())})
        Path(path).write_text("".join(f"{test}\n" for test in skipped), encoding="utf-8")


@pytest.fixture(autouse=True)
def real_environment():
    """Undo what `Dataset.map(num_proc=...)` does: it leaves a plain dict as `os.environ`."""
    with mock.patch.object(os, "environ", os.environ):
        yield


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@pytest.fixture
def tokenizer_file(tmp_path):
    byte_reference().save(str(tmp_path / "bytes.json"))
    return tmp_path / "bytes.json"
