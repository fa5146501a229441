"""What a job writes."""

import json
from collections import Counter
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.jobs import (
    BOS,
    EOS,
    byte_reference,
    byte_tokenizer,
    contents,
    documents,
    encode,
    ids_of,
    manifest_of,
    mixed_corpus,
    shard_paths,
    stored,
    stored_texts,
    write_parquet,
)
from support.material import SEEDS, corpus_sample, model_path, reference
from support.shards import read_shard

from streamtok import StreamtokError, Tokenizer, models, pre_tokenizers
from streamtok.shards import FORMATS


def rows_of(output, format, id_limit=300):
    paths = sorted(output.glob(f"*{FORMATS[format].suffixes[0]}"))
    return [row for path in paths for row in read_shard(path.with_suffix(""), format, id_limit)]


@pytest.mark.filterwarnings("ignore:the tokenizer's own")
@pytest.mark.parametrize("name", [*SEEDS, "gpt2", "llama3_1"], ids=lambda name: str(name)[-24:])
def test_ids_and_offsets_are_the_references(name, data, out):
    path = name if name in SEEDS else model_path(name)
    texts = ["ア イ", "the moon is low", "", *([] if name in SEEDS else corpus_sample())]
    write_parquet(data / "a.parquet", texts)
    encode(data, out, tokenizer=path, workers=2, shard_size="20kB")
    expected = reference(path)
    expected.no_padding()
    expected.no_truncation()
    for row, encoding in zip(stored(out).to_pylist(), expected.encode_batch(texts), strict=True):
        assert row["input_ids"] == encoding.ids
        assert list(map(tuple, row["offset_mapping"])) == encoding.offsets


def test_shards_hold_the_sorted_inputs_in_order(data, out):
    texts = mixed_corpus(data)
    before = contents(data)
    report = encode(sorted(data.iterdir(), reverse=True), out, workers=2, shard_size="5kB")
    assert stored_texts(out) == texts
    assert contents(data) == before
    names = [path.name for path in shard_paths(out)]
    assert names[:2] == ["a-00000.parquet", "a-00001.parquet"]
    assert min(Counter(name[0] for name in names).values()) > 3
    assert report.files == tuple(map(str, shard_paths(out)))
    assert (report.rows, report.documents, report.shards) == (len(texts), len(texts), len(names))
    assert report.tokens == sum(map(len, ids_of(texts)))
    assert report.text_bytes == report.encoded_bytes == len("".join(texts).encode())
    assert report.complete


def test_the_usual_readers_load_the_whole_folder(data, out, tmp_path):
    from datasets import load_dataset

    expected = ids_of(mixed_corpus(data, rows=50))
    encode(data, out, shard_size="2kB")
    options = {"split": "train", "cache_dir": str(tmp_path / "cache")}
    assert pq.read_table(out)["input_ids"].to_pylist() == expected
    assert list(load_dataset(str(out), **options)["input_ids"]) == expected
    assert list(load_dataset("parquet", data_dir=str(out), **options)["input_ids"]) == expected


def test_null_and_empty_rows_stay_or_are_counted(data, out, tmp_path):
    write_parquet(data / "a.parquet", ["a", None, "", "b"])
    assert encode(data, out).left_out_rows == 0
    assert stored_texts(out) == ["a", None, "", "b"]
    for options in ({"format": "megatron"}, {"pack": 4}, {"pack": 4, "shuffle": 1}):
        report = encode(data, out, overwrite=True, **options)
        assert (report.documents, report.tokens, report.left_out_rows) == (4, 2, 2)
        assert "Left out 2 null or empty rows" in str(report)


@pytest.mark.parametrize("options", [{}, {"shuffle": 1}, {"format": "megatron", "join": True}])
def test_a_corpus_without_rows_gives_no_files(options, data, out):
    write_parquet(data / "a.parquet", pa.array([], pa.string()))
    for name in ("b.jsonl", "c.csv", "d.txt"):
        (data / name).touch()
    report = encode(data, out, **options)
    assert (report.complete, report.rows, contents(out)) == (True, 0, {})


@pytest.mark.parametrize("template", [None, f"{BOS} $A", f"{BOS} $A {EOS}"])
def test_exactly_one_bos_and_eos(template, data, out):
    write_parquet(data / "a.parquet", ["the tide"])
    bos, eos = map(byte_reference().token_to_id, (BOS, EOS))
    (ids,) = ids_of(["the tide"])
    encode(data, out, tokenizer=byte_tokenizer(template), bos=BOS, eos=EOS, format="megatron")
    assert rows_of(out, "megatron") == [[bos, *ids, eos]]
    encode(data, out, tokenizer=byte_tokenizer(template), eos=EOS, overwrite=True)
    assert stored(out)["input_ids"].to_pylist() == [[bos] * bool(template) + [*ids, eos]]


@pytest.mark.filterwarnings("ignore:the raw format")
@pytest.mark.parametrize("highest", [65_535, 65_536])
@pytest.mark.parametrize("format", FORMATS)
def test_ids_at_the_edge_of_two_bytes_survive(format, highest, data, out):
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "y": 65_534, "z": highest}, unk_token="a"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    write_parquet(data / "a.parquet", ["z y a z"])
    encode(data, out, tokenizer=tokenizer, format=format)
    assert rows_of(out, format, highest + 1) == [[highest, 65_534, 0, highest]]


def test_a_document_larger_than_a_shard_stays_whole(data, out):
    texts = ["small", "large " * 5000, "small again"]
    write_parquet(data / "a.parquet", texts)
    (data / "b.txt").write_text("\n".join(texts))
    encode(data, out, shard_size=1000)
    assert stored_texts(out) == texts * 2


@pytest.mark.parametrize("strategy", ["concatenate", "best-fit"])
def test_packing_keeps_every_token(strategy, data, out):
    expected = ids_of(mixed_corpus(data, rows=50))
    report = encode(data, out, pack=64, pack_strategy=strategy, shard_size="2kB")
    table = stored(out)
    rows = table["input_ids"].to_pylist()
    assert table.column_names == ["input_ids", "seq_lengths"]
    assert list(map(sum, table["seq_lengths"].to_pylist())) == list(map(len, rows))
    assert max(map(len, rows)) == 64
    assert Counter(chain(*rows)) == Counter(chain(*expected))
    assert (report.tokens, report.documents) == (sum(map(len, expected)), len(expected))


def test_a_shuffle_mixes_the_files_and_follows_its_seed(data, out, tmp_path):
    texts = mixed_corpus(data)
    encode(data, out, shuffle=0, shard_size="20kB", keep="text", workers=2)
    shuffled = stored_texts(out)
    assert sorted(shuffled) == sorted(texts)
    assert stored(out)["text"].to_pylist() == shuffled
    assert np.mean([a[0] != b[0] for a, b in pairwise(shuffled)]) > 0.7
    assert len(shard_paths(out)) > 3
    assert not any((out / ".streamtok" / "staged").iterdir())
    encode(data, tmp_path / "again", shuffle=0, shard_size="20kB", keep="text")
    assert contents(tmp_path / "again") == contents(out)
    encode(data, out, shuffle=1, shard_size="20kB", overwrite=True)
    assert stored_texts(out) != shuffled


def test_a_shuffle_of_several_rounds_gives_the_same_bytes(data, out, tmp_path, monkeypatch):
    mixed_corpus(data, rows=100)
    encode(data, out, shuffle=3, shard_size="3kB", format="megatron")
    monkeypatch.setattr("streamtok.jobs.exchanges.merges.FAN_IN", 3)
    encode(data, tmp_path / "rounds", shuffle=3, shard_size="3kB", format="megatron")
    assert contents(tmp_path / "rounds") == contents(out)
    assert ":merged" in {shard["source"] for shard in manifest_of(tmp_path / "rounds")["shards"]}


@pytest.mark.parametrize("shuffle", [None, 5])
def test_join_makes_one_pair_of_the_shards(shuffle, data, out, tmp_path):
    mixed_corpus(data, rows=50)
    options = {"format": "megatron", "shard_size": "2kB", "shuffle": shuffle}
    encode(data, tmp_path / "apart", **options)
    report = encode(data, out, join=True, **options)
    assert sorted(contents(out)) == ["joined.bin", "joined.idx"]
    assert rows_of(out, "megatron") == rows_of(tmp_path / "apart", "megatron")
    assert report.rows == report.documents == 200


def test_a_job_truncates_and_pads_only_when_asked(data, out):
    tokenizer = byte_tokenizer()
    tokenizer.enable_truncation(4)
    tokenizer.enable_padding(length=6)
    write_parquet(data / "a.parquet", ["abcdefgh", "a"])

    def lengths(**options):
        encode(data, out, tokenizer=tokenizer, overwrite=True, **options)
        return list(map(len, stored(out)["input_ids"].to_pylist()))

    with pytest.warns(UserWarning, match="own (truncation|padding) is not applied") as told:
        assert lengths() == [8, 1]
    assert len(told) == 2
    assert lengths(truncation=True, padding=False) == [4, 1]
    assert lengths(max_length=5, padding="max_length") == [5, 5]


def test_overflowing_rows_repeat_their_columns(data, out):
    write_parquet(data / "a.parquet", ["abcde", "f", "ghi"], {"id": [7, 8, 9]})
    encode(data, out, max_length=2, fields=["input_ids", "overflow_to_sample_mapping"])
    assert stored_texts(out) == ["ab", "cd", "e", "f", "gh", "i"]
    assert stored(out)["id"].to_pylist() == [7, 7, 7, 8, 9, 9]
    assert stored(out)["overflow_to_sample_mapping"].to_pylist() == [0, 0, 0, 1, 2, 2]


def test_pairs(data, out):
    write_parquet(data / "a.parquet", ["ab"], {"answer": ["c"]})
    (data / "b.jsonl").write_text(json.dumps({"answer": "ef", "text": "d"}))
    encode(data, out, pair_column="answer", fields="input_ids,token_type_ids")
    assert stored_texts(out) == ["abc", "def"]
    assert stored(out)["token_type_ids"].to_pylist() == [[0, 0, 1], [0, 1, 1]]


def test_progress_rises_to_the_whole(data, out):
    texts = mixed_corpus(data)
    seen = []
    encode(data, out, shard_size="9kB", progress=seen.append, workers=2)
    fractions = [now.fraction for now in seen]
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1], seen[-1].documents) == (0, 1, len(texts))


def test_any_file_system_serves_for_input_and_output(data, out, tmp_path):
    import fsspec

    mixed_corpus(data, rows=30)
    root = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(str(data), f"{root}/in", recursive=True)
    encode(f"{root}/in", f"{root}/out", workers=2)
    encode(f"file://{data}", f"file://{out}")
    assert contents(f"{root}/out") == contents(out) != {}
    assert encode(f"{root}/in", f"{root}/out").encoded_bytes == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "npy"}, "choose one of parquet"),
        ({"workers": 0}, "workers must be a positive"),
        ({"shard_size": "big"}, "such as 500MB"),
        ({"shard_size": 0}, "positive size"),
        ({"pack": 0}, "positive whole number"),
        ({"pack": 8, "keep": "id"}, "packing stores ids alone"),
        ({"pack_strategy": "best-fit"}, "needs pack"),
        ({"format": "megatron", "fields": "offset_mapping"}, "stores ids alone"),
        ({"format": "megatron", "compression": "zstd"}, "cannot be compressed"),
        ({"join": True}, "set format to megatron"),
        ({"shuffle": True}, "the seed"),
        ({"keep": "id", "drop": "ID"}, "both keep and drop"),
        ({"drop": "offset_mapping"}, "choose those with fields"),
        ({"on_error": "ignore"}, "'stop' or 'skip'"),
        ({"eos": "<eos>"}, "not in the vocabulary"),
        ({"rank": 1}, "give both"),
        ({"rank": 2, "world_size": 2}, "from 0 to 1"),
        ({"rank": 0, "world_size": 2, "overwrite": True}, "remove the others' work"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(options, message, data, out):
    write_parquet(data / "a.parquet", documents(2), {"id": [1, 2]})
    with pytest.raises(StreamtokError, match=message):
        encode(data, out, **options)
    assert not out.exists()


def test_the_summary_says_where_the_time_went(data, out):
    mixed_corpus(data, rows=30)
    report = encode(data, out, pack=8, shuffle=1, workers=2)
    assert set(report.timings) == {"read", "encode", "write", "shuffle", "pack", "wait"}
    assert min(report.timings[stage] for stage in ("read", "encode", "write")) > 0
    assert "CPU time of all workers: read " in str(report)


def test_datatrove_metadata_has_the_tokenizers_name_as_it_was_given(data, out, tokenizer_file):
    write_parquet(data / "a.parquet", ["a"])
    encode(data, out, format="datatrove", tokenizer=tokenizer_file)
    assert (out / "a-00000.ds.metadata").read_text().startswith(f"{tokenizer_file}|2\n")
