"""Follows CONTRIBUTING.md's "Adding a step"."""

import re
import sys
from types import ModuleType

import datasets
import pyarrow.parquet as pq
import pytest
from support.jobs import byte_tokenizer, write_parquet
from support.material import ROOT

import streamtok

TEXTS = ["a\n\nbc", "def", "g\n\nh\n\nij"]
WANTED = {"id": [0, 0, 1, 2, 2, 2], "total": [1, 3, 6, 7, 8, 10]}


@pytest.fixture
def pipe(monkeypatch):
    page, names = (ROOT / "CONTRIBUTING.md").read_text("utf-8"), {}
    for path, code in re.findall(r"```python\n# (\S+)\.py\n(.*?)```", page, re.DOTALL):
        module = ModuleType(path.replace("/", "."))
        module.__package__ = module.__name__.rpartition(".")[0]
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(code, vars(module))
        names |= vars(module)
    encoder = streamtok.encoder(byte_tokenizer(), fields="input_ids", add_special_tokens=False)
    return lambda **options: streamtok.Pipeline(
        names["Paragraphs"](**options), encoder, names["RunningTotal"]()
    )


def test_both_steps_run_in_a_map(pipe):
    dataset = datasets.Dataset.from_dict({"text": TEXTS, "id": [0, 1, 2]})
    mapped = dataset.map(pipe(), batched=True, new_fingerprint="steps")
    assert mapped.select_columns([*WANTED]).to_dict() == WANTED
    assert list(mapped["text"]) == ["a", "bc", "def", "g", "h", "ij"]


def test_both_steps_run_in_a_job(pipe, data, out):
    write_parquet(data / "a.parquet", TEXTS, {"id": [0, 1, 2]})
    report = pipe().run(data, out)
    assert pq.read_table(report.files[0], columns=[*WANTED]).to_pydict() == WANTED
    assert "Added 3 rows by paragraphs" in str(report)
    assert {"paragraphs", "running_total"} <= report.timings.keys()
    with pytest.raises(streamtok.StreamtokError, match="paragraph_break="):
        pipe(paragraph_break="\n").run(data, out)
