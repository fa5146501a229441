"""`streamtok count`."""

import json
import random

import pytest
from click.testing import CliRunner
from support.jobs import (
    byte_tokenizer,
    documents,
    encode,
    ids_of,
    mixed_corpus,
    write_jsonl,
    write_parquet,
)

from streamtok.cli.count import command
from streamtok.jobs.reports.count import count
from streamtok.jobs.scan.files import FileSource


def counted(inputs, **options):
    return count(inputs, **{"tokenizer": byte_tokenizer(), "workers": 1} | options)


@pytest.mark.parametrize("options", [{"workers": 2}, {"sample": 1}, {"sample": 0.1}])
def test_each_input_is_counted_and_a_small_one_is_never_sampled(data, options):
    texts = mixed_corpus(data, rows=100)
    result = counted(data, **options)
    for at, each in enumerate(result["inputs"]):
        own = texts[at * 100 :][:100]
        wanted = 100, len("".join(own).encode()), sum(map(len, ids_of(own)))
        assert (each["documents"], each["text_bytes"], each["tokens"]) == wanted
    assert result["tokens"] == sum(map(len, ids_of(texts)))
    assert result.get("tokens_error", 0) == 0


def test_the_command_counts_what_a_job_would_store(data, out, tokenizer_file):
    path = write_jsonl(data / "a.jsonl", documents(100))
    path.write_text(path.read_text() + "no json\n")
    flags = ["--where", "at < 60", "--min-tokens", "40", "--eos", "</s>", "--on-error", "skip"]
    words = [str(data), "--tokenizer", str(tokenizer_file), "--workers", "1", "-q", *flags]
    result = json.loads(CliRunner().invoke(command, [*words, "--json"]).stdout)
    table = CliRunner().invoke(command, words).stdout
    assert list(data.iterdir()) == [path]
    report = encode(data, out, where="at < 60", min_tokens=40, eos="</s>", on_error="skip")
    assert (result["documents"], result["tokens"]) == (report.rows, report.tokens)
    texts = [text for text in documents(60) if len(ids_of([text])[0]) >= 39]
    assert result["text_bytes"] == len("".join(texts).encode())
    assert result["dropped_rows"] == report.dropped_rows
    assert result["skipped"] == list(report.skipped_rows)
    assert f"{report.tokens:,}  Total" in table


@pytest.fixture(scope="module")
def texts():
    """Lengths with a long tail, and stretches in which a byte is a token or half of one."""
    rng = random.Random(0)
    words = ["".join(rng.choices("xyz", k=3)) + " " for _ in range(9)]
    made = []
    for _ in range(150):
        weights = [rng.random() * 20, *[1] * 9]
        sizes = [min(3000, int(rng.lognormvariate(4, 1.2))) for _ in range(30)]
        made += ["".join(rng.choices(["the ", *words], weights, k=size)) for size in sizes]
    return made


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.parquet"])
def test_a_sample_reads_less_and_its_error_bar_holds(data, texts, name, monkeypatch):
    if name == "a.parquet":
        write_parquet(data / name, texts, row_group_size=37)
    else:
        write_jsonl(data / name, texts)
    tokenizer, sizes, read = byte_tokenizer(), [], FileSource.blocks

    def noted(self, unit):
        for event in read(self, unit):
            sizes.append(event.size)
            yield event

    monkeypatch.setattr(FileSource, "blocks", noted)
    truth, whole = counted(data)["tokens"], sum(sizes)
    results = [counted(data, sample=0.2, seed=seed, tokenizer=tokenizer) for seed in range(25)]
    assert sum(abs(each["tokens"] - truth) <= each["tokens_error"] for each in results) >= 22
    assert all(0 < each["tokens_error"] < truth / 6 for each in results)
    assert name.endswith(".gz") or sum(sizes) - whole < 25 * whole / 3


def test_a_sample_that_a_filter_leaves_almost_empty_has_no_error_bar(data, texts):
    write_jsonl(data / "a.jsonl", texts)
    assert counted(data, sample=0.1, where="at % 500 = 0 or at < 200")["tokens_error"] is None


def test_of_many_small_inputs_only_some_are_read(data, texts):
    for at in range(150):
        write_jsonl(data / f"{at}.jsonl", texts[at * 30 :][:10])
    truth, result = counted(data)["tokens"], counted(data, sample=0.1)
    assert 0 < abs(result["tokens"] - truth) <= result["tokens_error"] < truth / 6
    assert [each["tokens_error"] for each in result["inputs"]].count(None) >= 100
