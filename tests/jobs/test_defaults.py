"""What a job stores for those who leave its options alone, and how it keeps what it chose."""

import json
from dataclasses import fields

import datasets
import pyarrow as pa
import pytest
from support.jobs import (
    BOS,
    EOS,
    byte_reference,
    byte_tokenizer,
    contents,
    documents,
    encode,
    manifest_of,
    model_folder,
    stored,
    write_jsonl,
    write_parquet,
)

import streamtok
from streamtok import StreamtokError
from streamtok.pipeline.encode.options import EncodeOptions
from streamtok.pipeline.encode.step import Encoder

BOS_ID, EOS_ID = map(byte_reference().token_to_id, (BOS, EOS))
STREAMS = [{"format": "raw"}, {"format": "megatron"}, {"format": "datatrove"}, {"pack": 16}]


@pytest.fixture
def model(tmp_path):
    return model_folder(tmp_path / "model")


@pytest.fixture
def run(data, out, model):
    def run(output=out, **options):
        return streamtok.encode_files(data, output, **{"tokenizer": model, "workers": 1} | options)

    return run


def all_ids(folder):
    tokens = streamtok.open_tokens(folder)
    return tokens.read(0, tokens.total).tolist()


def stop_halfway(now):
    if now.fraction > 0.5:
        raise KeyboardInterrupt


@pytest.mark.parametrize("options", STREAMS, ids=str)
def test_documents_that_lie_end_to_end_get_the_eos(options, run, data, out):
    write_parquet(data / "a.parquet", ["a", f"b{EOS}c", f"d{EOS}"])
    report = run(**options)
    assert all_ids(out).count(EOS_ID) == 3
    assert report.rows_with_markers == 1
    assert "plain text in the middle of 1 row" in str(report)
    with pytest.raises(StreamtokError, match=f"run together.*--eos none.* include '{EOS}'"):
        run(tokenizer=byte_tokenizer(), overwrite=True, **options)
    write_parquet(data / "a.parquet", ["a", f"b{BOS}c"])
    run(tokenizer=byte_tokenizer(f"{BOS} $A"), overwrite=True, **options)
    assert (all_ids(out).count(BOS_ID), all_ids(out).count(EOS_ID)) == (2, 0)
    for otherwise in ({"eos": "none"}, {"add_special_tokens": False}):
        run(overwrite=True, **options, **otherwise)
        assert EOS_ID not in all_ids(out)


def test_rows_that_stay_apart_get_no_eos(run, data, out):
    write_parquet(data / "a.parquet", ["a"])
    run()
    assert len(all_ids(out)) == 1


def test_completions_in_a_job(run, data, out):
    write_parquet(data / "a.parquet", ["a", None], {"answer": ["b", "c"], "n": [1, 2]})
    run(completion_column="answer")
    a, b = map(byte_reference().token_to_id, "ab")
    assert stored(out).drop_columns("offset_mapping").to_pylist() == [
        {"n": 1, "input_ids": [a, b, EOS_ID], "labels": [-100, b, EOS_ID]},
        {"n": 2, "input_ids": None, "labels": None},
    ]
    with pytest.raises(StreamtokError, match="would lose the labels"):
        run(completion_column="answer", format="raw", overwrite=True)


def test_the_manifest_keeps_chosen_values_apart_from_given_ones(run, data, out):
    write_parquet(data / "a.parquet", ["a"])
    run(format="raw", offset_unit="char")
    manifest = manifest_of(out)
    assert manifest["options"]["eos"] == manifest["chosen"]["eos"] == EOS_ID
    assert manifest["chosen"]["exact_offsets"] is True
    assert not {"format", "offset_unit"} & manifest["chosen"].keys()


@pytest.mark.parametrize("options", [{}, {"eos": "auto"}])
def test_a_resumed_job_keeps_the_eos_of_its_first_run(options, run, data, out, model, tmp_path):
    write_jsonl(data / "a.jsonl", documents(200))
    options = options | {"format": "raw", "shard_size": 2000}
    run(tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        run(progress=stop_halfway, **options)
    model_folder(model, eos_token=BOS)
    assert run(**options).kept_shards
    assert contents(out) == contents(tmp_path / "whole")
    with pytest.raises(StreamtokError, match=f"eos={EOS_ID}, not {BOS_ID}"):
        run(**options | {"eos": BOS})


def test_a_resumed_job_outlives_a_change_of_default(run, data, out, tmp_path, monkeypatch):
    write_jsonl(data / "a.jsonl", documents(200))
    run(tmp_path / "whole", shard_size=2000)
    with pytest.raises(KeyboardInterrupt):
        run(progress=stop_halfway, shard_size=2000)
    for kind in (EncodeOptions, Encoder):
        names = [member.name for member in fields(kind)]
        defaults = dict(zip(names, kind.__init__.__defaults__, strict=True))
        monkeypatch.setattr(
            kind.__init__, "__defaults__", (*(defaults | {"offset_unit": "byte"}).values(),)
        )
    run(shard_size=2000)
    assert contents(out) == contents(tmp_path / "whole")
    run(shard_size=2000, overwrite=True)
    assert contents(out) != contents(tmp_path / "whole")


def test_other_options_are_named_rather_than_the_chosen_values(run, data):
    write_parquet(data / "a.parquet", ["a"])
    run(pack=8)
    with pytest.raises(StreamtokError, match="pack=8, not None"):
        run()


@pytest.mark.parametrize(("split", "kept"), [(False, 2), (True, 1)])
@pytest.mark.parametrize("more", [{}, {"shuffle": 1}])
def test_settling_a_refusal_keeps_the_shards_that_it_cannot_change(
    split, kept, more, run, data, out, tmp_path
):
    texts = ["plain " * 9, f"with {BOS} in it " * 3, f"with {EOS} in it", f"a{EOS}b{EOS}"]
    for name, text in zip("abcd", texts, strict=True):
        write_jsonl(data / f"{name}.jsonl", [text])
    with pytest.raises(StreamtokError, match=r"d\.jsonl, line 1.*marked up"):
        run(format="raw", **more)
    report = run(format="raw", split_special_tokens=split, **more)
    assert report.encoded_bytes == sum(map(len, texts[kept:]))
    run(tmp_path / "whole", format="raw", split_special_tokens=split, **more)
    assert contents(out) == contents(tmp_path / "whole")
    with pytest.raises(StreamtokError, match="split_special_tokens"):
        run(format="raw", split_special_tokens=not split, **more)


@pytest.mark.filterwarnings("ignore:.*long row")
@pytest.mark.parametrize(("overlong", "kept"), [("split", 2), ("drop", 1)])
def test_settling_an_overlong_prompt_keeps_the_other_shards(
    overlong, kept, run, data, out, tmp_path
):
    options = {"completion_column": "answer", "pack": 8}
    write_parquet(data / "a.parquet", ["p"], {"answer": ["c"]})
    write_parquet(data / "b.parquet", ["p"], {"answer": ["c" * 20]})
    run(**options)
    write_parquet(data / "c.parquet", ["p" * 20], {"answer": ["c"]})
    with pytest.raises(StreamtokError, match=r"c\.parquet, row 0.*overlong"):
        run(**options)
    assert run(**options, pack_overlong=overlong).kept_shards == kept
    run(tmp_path / "whole", **options, pack_overlong=overlong)
    assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize("names", [("books", "dev-docs", "web"), ("a", "train_val"), ("test2x",)])
def test_load_dataset_gets_every_row_once(names, run, data, out, tmp_path):
    for name in names:
        write_jsonl(data / f"{name}.jsonl", [name])
    run(split="all")
    loaded = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "cache"))
    assert sum(loaded.num_rows.values()) == len(names)


def test_columns_of_an_earlier_tokenizer_are_not_carried(run, data, out):
    old = {"input_ids": [[1]], "attention_mask": [[1]], "length": [1], "label": [7]}
    write_parquet(data / "a.parquet", ["abc"], old)
    run(fields="input_ids")
    assert stored(out).column_names == ["label", "input_ids"]
    write_parquet(data / "a.parquet", ["abc"], old | {"labels": [[-100]]})
    with pytest.raises(StreamtokError, match="--drop labels"):
        run(overwrite=True)
    run(overwrite=True, keep="labels")
    assert stored(out)["labels"].to_pylist() == [[-100]]
    write_parquet(data / "a.parquet", ["abc"], {"labels": [[3, 5]], "length": [3]})
    run(overwrite=True, fields="input_ids")
    assert stored(out).column_names == ["labels", "length", "input_ids"]


@pytest.mark.filterwarnings("ignore:.*long rows")
@pytest.mark.parametrize(
    "options",
    [
        {"max_length": 4},
        {"max_tokens": 4},
        {"pack": 4, "pack_overlong": "truncate"},
        {"pack": 4, "pack_overlong": "drop", "shuffle": 1, "join": True},
    ],
    ids=str,
)
def test_every_dropped_token_is_counted(options, run, data):
    write_parquet(data / "a.parquet", ["a", "abcdefg"] * 3)
    report = run(format="megatron", **options)
    assert report.tokens + report.dropped_tokens == 3 * (2 + 8)
    assert f"Dropped {report.dropped_tokens} tokens" in str(report)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"holdout": 0.3},
        {"coalesce": True},
        {"max_length": 9, "padding": "max_length", "pad_token": 0},
    ],
    ids=str,
)
def test_a_transform_sees_each_row_once(options, run, data):
    for seed in range(3):
        write_jsonl(data / f"{seed}.jsonl", documents(50, seed))
    seen = []

    def note(table):
        seen.extend(table["text"].to_pylist())
        return table.filter(pa.array([text[0] != "0" for text in table["text"].to_pylist()]))

    assert run(transform=note, transform_id="1", **options).rows == 100
    assert len(seen) == len(set(seen)) == 150


def test_overwriting_a_holdout_clears_both_sides_first(run, data, out):
    write_jsonl(data / "a.jsonl", documents(100))
    run(holdout=0.5)
    with pytest.raises(StreamtokError, match="column"):
        run(holdout=0.1, overwrite=True, column="body")
    assert len(streamtok.open_tokens(out / "validation")) > 30
    with pytest.raises(KeyboardInterrupt):
        run(
            holdout=0.1, overwrite=True, progress=lambda now: stop_halfway(now._replace(fraction=1))
        )
    assert not contents(out / "validation")
    assert run(holdout=0.1).sides["validation"].rows < 30


def test_a_new_side_is_not_written_beside_an_old_one(run, data, out):
    write_jsonl(data / "a.jsonl", documents(100))
    run(holdout=0.5)
    (out / "train").rename(out / "gone")
    with pytest.raises(StreamtokError, match=r"validation holds a job with holdout=0\.5, not 0\.1"):
        run(holdout=0.1)
    assert not (out / "train").exists()


def test_a_chat_job_keeps_its_date(run, data, out, model):
    model_folder(model, chat_template="{{ strftime_now('%Y') }}{{ messages[0].content }}")
    chat = {"messages": [{"role": "user", "content": "a"}]}
    (data / "a.jsonl").write_text(json.dumps(chat))
    run(chat=True, train_on="all")
    path = out / ".streamtok" / "manifest.json"
    today = manifest_of(out)["chosen"]["chat_date"]
    path.write_text(path.read_text().replace(today, "1999-01-01"))
    (data / "b.jsonl").write_text(json.dumps(chat))
    run(chat=True, train_on="all")
    assert byte_reference().decode(stored(out)["input_ids"][1].as_py()) == "1999a"


@pytest.mark.parametrize("remedy", [{"max_length": 30}, {"truncation": "longest_first"}])
def test_the_remedy_for_a_pair_that_cannot_be_cut_keeps_the_shards(remedy, data, out, tmp_path):
    write_parquet(data / "a.parquet", ["a"] * 9, {"second": ["b"] * 9})
    write_parquet(data / "b.parquet", ["a" * 20], {"second": ["b"]})
    options = {"pair_column": "second", "max_length": 8, "truncation": "only_second"}
    (data / "b.parquet").rename(tmp_path / "b.parquet")
    encode(data, out, **options)
    (tmp_path / "b.parquet").rename(data / "b.parquet")
    with pytest.raises(StreamtokError, match="longest_first"):
        encode(data, out, **options)
    assert encode(data, out, **options | remedy).kept_shards == 1
