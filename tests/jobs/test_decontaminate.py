"""Jobs, counts and streams that look for benchmarks, and the report on what they find."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from support import chats
from support.jobs import (
    BOS,
    EOS,
    byte_reference,
    byte_tokenizer,
    contents,
    documents,
    encode,
    shard_paths,
    stored,
    stored_texts,
    write_jsonl,
    write_parquet,
)
from support.material import FIXTURES
from support.overlaps import OTHER, QUESTION, joined, masked_text, step_for, write_benchmark

import streamtok
from streamtok import Pipeline
from streamtok.cli import count as count_command
from streamtok.cli import encode as encode_command
from streamtok.errors import InputError

TABLE = ".streamtok/overlaps.parquet"
UNUSED = "No document of this corpus has a sentence that is anything like this one here."
# The item in each row that has one.
PLANTED = {("a.parquet", 0): 2, ("a.parquet", 131): 1, ("b.jsonl", 77): 2, ("b.jsonl", 199): 1}
ITEMS = [UNUSED, QUESTION, OTHER]


@pytest.fixture
def texts(data):
    """Write the corpus, and return its texts."""
    files = {"a.parquet": documents(200, 0), "b.jsonl": documents(200, 1)}
    for (name, row), item in PLANTED.items():
        files[name][row] = f"{ITEMS[item]} {files[name][row]}"
    write_parquet(data / "a.parquet", files["a.parquet"], row_group_size=20)
    write_jsonl(data / "b.jsonl", files["b.jsonl"])
    return files["a.parquet"] + files["b.jsonl"]


@pytest.fixture
def benchmark(tmp_path):
    return write_benchmark(tmp_path / "quiz.jsonl", ITEMS)


def clean(texts):
    return [text for text in texts if not text.startswith((QUESTION, OTHER))]


def places(matches):
    return sorted(((m["file"].rpartition("/")[2], m["row"]), m["item"]) for m in matches)


def listed(*folders):
    return places(row for folder in folders for row in pq.read_table(folder / TABLE).to_pylist())


@pytest.mark.parametrize(
    "options", [{}, {"shard_size": 5000, "workers": 2}, {"coalesce": True}, {"shuffle": 1}]
)
def test_a_job_drops_rows_and_lists_where_each_item_was(data, out, texts, benchmark, options):
    for _ in ("new", "finished"):
        report = encode(data, out, decontaminate=benchmark, **options)
        assert sorted(stored_texts(out)) == sorted(clean(texts))
        assert listed(out) == [*PLANTED.items()]
        assert report.dropped_rows == {"decontaminate": 4}
        assert report.overlaps[0].found_items == (1, 2)
        assert f"Found 2 of 3 items of {benchmark} in 4 rows\n" in str(report)
    assert streamtok.verify(out)


def test_rows_keep_their_numbers_across_blocks_and_past_bad_or_filtered_rows(data, out, benchmark):
    lines = [json.dumps({"text": "." * 9000, "at": at}) for at in range(1000)]
    lines[3], lines[990] = "{broken", json.dumps({"text": QUESTION, "at": 990})
    (data / "a.jsonl").write_text("\n".join(lines))
    options = {"decontaminate": benchmark, "on_error": "skip", "where": "at > 980"}
    encode(data, out, **options)
    assert listed(out) == [(("a.jsonl", 990), 1)]
    assert places(
        streamtok.count(data, tokenizer=byte_tokenizer(), **options)["matches"]
    ) == listed(out)
    overflow = {"max_length": 60, "fields": "input_ids,overflow_to_sample_mapping"}
    encode(data, out, on_overlap="mask", overwrite=True, **options, **overflow)
    assert listed(out) == [(("a.jsonl", 990), 1)]


def test_ranks_and_resumed_runs_give_the_same_files(tmp_path, data, out, texts, benchmark):
    options = {"decontaminate": benchmark, "shard_size": 5000}
    encode(data, tmp_path / "alone", **options)
    first = encode(data, out, rank=0, world_size=2, **options)
    assert not (first.complete or first.overlaps or (out / TABLE).exists())
    encode(data, out, rank=1, world_size=2, **options)
    assert (out / TABLE).read_bytes() == (tmp_path / "alone" / TABLE).read_bytes()
    shard_paths(out)[0].unlink()
    max((out / ".streamtok/origins").glob("*.matches")).unlink()
    report = encode(data, out, **options)
    assert report.kept_shards == report.shards - 2
    assert (contents(out), listed(out)) == (contents(tmp_path / "alone"), [*PLANTED.items()])


def test_a_benchmark_may_move_but_not_change(tmp_path, data, out, texts, benchmark):
    encode(data, out, decontaminate=benchmark)
    moved = benchmark.rename(tmp_path / "moved.jsonl")
    assert encode(data, out, decontaminate=moved).kept_shards == 2
    for options in ({"decontaminate": moved, "overlap_words": 8}, {}):
        with pytest.raises(InputError, match="holds a job with"):
            encode(data, out, **options)
    with pytest.raises(InputError, match=r"holds a job with decontaminate=.*checksum"):
        encode(data, out, decontaminate=write_benchmark(moved, [UNUSED, QUESTION, OTHER + " Now."]))
    encode(data, out, overwrite=True)
    assert not [*out.glob(".streamtok/origins/*.matches"), *out.glob(TABLE)]


def test_the_sides_of_a_holdout_share_a_summary(data, out, texts, benchmark):
    report = encode(data, out, decontaminate=benchmark, holdout=0.5)
    assert listed(out / "train", out / "validation") == [*PLANTED.items()]
    assert (report.overlaps[0].rows, report.overlaps[0].found_items) == (4, (1, 2))


SPANS = "".join(ITEMS[item][:-1] for item in PLANTED.values())


@pytest.mark.parametrize(
    "options", [{}, {"pack": 32, "pack_strategy": "concatenate", "position_ids": False}]
)
def test_a_job_masks_the_spans_alone(data, out, texts, benchmark, options):
    report = encode(
        data, out, decontaminate=benchmark, on_overlap="mask", bos=BOS, eos=EOS, **options
    )
    ids, labels = (joined(stored(out)[name].to_pylist()) for name in ("input_ids", "labels"))
    assert byte_reference().decode(ids, False) == "".join(BOS + text + EOS for text in texts)
    assert masked_text(byte_reference(), ids, labels) == SPANS
    assert f"Masked {labels.count(-100)} tokens" in str(report)
    assert listed(out) == [*PLANTED.items()]


def test_a_format_stores_the_mask_or_is_refused(data, out, texts, benchmark):
    options = {"decontaminate": benchmark, "on_overlap": "mask"}
    for format in ("megatron", "datatrove", "raw"):
        with pytest.raises(InputError, match=r"would lose the labels.*set on_overlap to drop"):
            encode(data, out, format=format, **options)
    encode(data, out, format="olmo", **options)
    ids, learned = (
        np.concatenate([np.fromfile(path, kind) for path in sorted(out.glob(pattern))])
        for pattern, kind in (("*[0-9].npy", "<u2"), ("*_mask.npy", bool))
    )
    assert byte_reference().decode(ids[~learned].tolist()) == SPANS


def test_a_job_of_chats_is_dropped_and_masked(tmp_path, data, out, benchmark):
    asked = {"role": "user", "content": "Hi"}
    rows = [[asked, {"role": "assistant", "content": text}] for text in ("No.", f"So: {QUESTION}")]
    write_benchmark(data / "a.jsonl", rows, "messages")
    model = chats.model_folder(tmp_path / "model")
    for way, learned in (("drop", ["No."]), ("mask", ["No.", "So: ?"])):
        encode(data, out / way, tokenizer=model, chat=True, decontaminate=benchmark, on_overlap=way)
        ids = [[id for id in row if id >= 0] for row in stored(out / way)["labels"].to_pylist()]
        assert chats.byte_tokenizer().decode_batch(ids) == learned
        assert listed(out / way) == [(("a.jsonl", 1), 1)]


def test_a_pipeline_searches_what_a_transform_has_made(tmp_path, data, out, texts):
    def renamed(table):
        return table.append_column("body", table["text"])

    steps = step_for(tmp_path, ITEMS), streamtok.encoder(byte_tokenizer(), "body")
    Pipeline(streamtok.transform(renamed, id="1"), *steps).run(data, out, column="text", workers=1)
    assert (stored_texts(out), listed(out)) == (clean(texts), [*PLANTED.items()])


@pytest.mark.parametrize("way", ["drop", "mask"])
@pytest.mark.parametrize("transform", [{}, {"transform": lambda table: table, "transform_id": "1"}])
@pytest.mark.parametrize("key", [None, "text"])
def test_dedup_loses_no_match(data, out, texts, benchmark, way, transform, key):
    options = {"decontaminate": benchmark, "on_overlap": way, "dedup": True, "dedup_key": key}
    write_jsonl(data / "copies.jsonl", texts[1:5])
    encode(data, out, **options, **transform)
    assert stored_texts(out) == (clean(texts) if way == "drop" else texts)
    assert listed(out) == [*PLANTED.items()]
    counted = streamtok.count(data, tokenizer=byte_tokenizer(), workers=1, **options, **transform)
    assert places(counted["matches"]) == listed(out)


def test_a_stream_drops_and_masks(tmp_path, data, texts):
    encoder = streamtok.encoder(byte_tokenizer())
    rows = Pipeline(step_for(tmp_path, ITEMS), encoder).stream(data, seed=None)
    assert [byte_reference().decode(row["input_ids"].tolist()) for row in rows] == clean(texts)
    packer = streamtok.packer(32, strategy="concatenate", position_ids=False)
    encoder = streamtok.encoder(byte_tokenizer(), eos=EOS)
    rows = [
        *Pipeline(step_for(tmp_path, ITEMS, on_overlap="mask"), encoder, packer).stream(
            data, seed=None
        )
    ]
    ids, labels = (
        np.concatenate([row[n] for row in rows]).tolist() for n in ("input_ids", "labels")
    )
    assert masked_text(byte_reference(), ids, labels) == SPANS


def printed(module, *words):
    words = [*map(str, words), "--workers", "1"]
    return CliRunner().invoke(module.command, words, catch_exceptions=False).stdout


def test_count_reports_what_encode_does(tmp_path, data, out, texts, benchmark, tokenizer_file):
    second = write_benchmark(tmp_path / "more.jsonl", [OTHER], "question")
    words = [data, "--tokenizer", tokenizer_file, "--decontaminate", benchmark]
    words += "--decontaminate", second, "--decontaminate-column", "text,question"
    counted = json.loads(printed(count_command, *words, "--json"))
    encoded = json.loads(printed(encode_command, *words, "--output", out, "--json"))
    for key in ("tokens", "dropped_rows", "overlaps"):
        assert counted[key] == encoded[key]
    assert counted["matches"] == pq.read_table(out / TABLE).to_pylist()
    summary = printed(count_command, *words, "--on-overlap", "mask")
    assert f"of {benchmark} in 4 rows\nFound 1 of 1 item of {second} in 2 rows\nMasked" in summary
    assert "Only the sample was searched" in printed(count_command, *words, "--sample", 0.5)


def test_an_option_without_a_benchmark_is_refused(data, out, texts):
    with pytest.raises(InputError, match="on_overlap needs decontaminate"):
        encode(data, out, on_overlap="mask")


def test_the_tables_have_the_form_of_their_samples(data, out, texts, benchmark):
    encode(data, out, decontaminate=benchmark)
    made = {"overlaps-1.parquet": out / TABLE, "overlaps-1.matches": min(out.glob("*/*/*.matches"))}
    for name, path in made.items():
        sample, table = pq.read_table(FIXTURES / "formats" / name), pq.read_table(path)
        assert table.schema.equals(sample.schema, check_metadata=True)
        named = {"benchmark", "benchmark_file", "file"} & {*table.schema.names}
        assert table.drop_columns(named) == sample.drop_columns(named)


def test_a_short_turn_of_an_item_is_found_alone(tmp_path, data, out):
    system, turn = "You are a helpful assistant.", "Compose a short poem about the rain."
    items = [[system, turn, "Yes"], [system, "Why?"], [system, "How?"]]
    lines = (json.dumps({"text": item}) + "\n" for item in items)
    (tmp_path / "turns.jsonl").write_text("".join(lines))
    write_jsonl(data / "a.jsonl", [f"So: {turn}", f"{system} Hello", "Yes", " ".join(items[0])])
    encode(data, out, decontaminate=tmp_path / "turns.jsonl")
    assert stored_texts(out) == [f"{system} Hello", "Yes"]
    report = pq.read_table(out / ".streamtok" / "overlaps.parquet", columns=["item", "row"])
    assert report.to_pydict() == {"item": [0, 0], "row": [0, 3]}
