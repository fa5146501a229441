"""`dedup` keeps the rows that a Python set would. `STREAMTOK_DEDUP_SEEDS` sets how many jobs."""

import json
import os
import random
import shutil
import sys
from collections import Counter
from datetime import datetime, timezone

import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from support import chats, releases
from support.jobs import (
    EOS,
    byte_tokenizer,
    contents,
    documents,
    encode,
    ids_of,
    manifest_of,
    stored,
    stored_texts,
    write_jsonl,
    write_parquet,
)
from support.killer import Killer
from support.loopback import on_loopback_only, ray_cluster
from support.material import FIXTURES
from support.sources import FORMATS, ids_with_eos

import streamtok
from streamtok import StreamtokError
from streamtok.cli import count as count_command
from streamtok.cli import encode as encode_command
from streamtok.jobs.duplicates import sorting
from streamtok.jobs.exchanges import merges, runs
from streamtok.jobs.reports.status import status
from streamtok.pipeline.pickling import SEMANTICS

SEEDS = int(os.environ.get("STREAMTOK_DEDUP_SEEDS", 12))
KILLS = int(os.environ.get("STREAMTOK_KILLS", 24)) // 6
NAMES = ["a.parquet", "b.jsonl", "c.jsonl.gz", "d.parquet", "e.jsonl"]


def count(inputs, **options):
    return streamtok.count(inputs, **{"tokenizer": byte_tokenizer(), "workers": 1} | options)


def write_rows(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=9)
        return
    with pa.output_stream(path) as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows).encode())


def corpus_with_copies(folder, seed=0, sizes=(2, 30, 60)):
    """Write inputs in several formats, and return their rows in order, each with its place."""
    rng, rows = random.Random(seed), []
    texts = documents(rng.choice([5, 40, 150]), seed, words=8)
    for name in NAMES:
        own = [
            {
                "text": rng.choice(texts),
                "url": rng.choices([f"u{rng.randrange(40)}", None, ""], [20, at > 0, 1])[0],
                "score": rng.randrange(4),
                "at": len(rows) + at,
            }
            for at in range(rng.choice(sizes))
        ]
        write_rows(folder / name, own)
        rows += [row | {"place": (str(folder / name), at)} for at, row in enumerate(own)]
    return rows


def first_copies(rows, key="text"):
    seen = set()
    return [r for r in rows if not r[key] or not (r[key] in seen or seen.add(r[key]))]


def values(rows, name):
    return [row[name] for row in rows]


def as_ranks(world_size, job, out):
    """Submit the ranks that `status` names until the job is complete, and return the report."""
    ranks = [*range(world_size)]
    for _ in range(3):
        reports = [job(rank=rank, world_size=world_size) for rank in ranks]
        if (found := status(out)).complete:
            return reports[-1]
        ranks = found.submit_again
    raise AssertionError("the ranks do not finish")


def same(table):
    return table


@pytest.mark.filterwarnings("ignore:.*(dedup_key|holdout_key|every row was dropped)")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_jobs_keep_what_a_set_keeps(seed, data, out, monkeypatch):
    rng, rows = random.Random(seed), corpus_with_copies(data, seed)
    if seed % 3 == 0:  # several runs in a part, and several rounds of merges
        monkeypatch.setattr(sorting, "RUN_BYTES", 200)
        monkeypatch.setattr(runs, "BLOCK_BYTES", 100)
        monkeypatch.setattr(merges, "WINDOW_BYTES", 3000)
        monkeypatch.setattr(merges, "FAN_IN", 16)
    key = rng.choice(["text", "url"])
    choices = {
        "where": "score > 0",
        "limit": rng.randint(1, len(rows)),
        "min_tokens": 15,
        "on_error": "skip",
        "transform": same,
    }
    shared = {name: value for name, value in choices.items() if rng.random() < 0.3}
    shared |= {"dedup": True, "dedup_key": None if key == "text" else key}
    shared |= {"transform_id": "same"} if "transform" in shared else {}
    choices = {"shuffle": 3, "coalesce": True, "holdout": 0.3}
    options = {name: value for name, value in choices.items() if rng.random() < 0.3}
    options |= {"keep": "at"}
    options |= shared | {"shard_size": rng.choice([900, 5000]), "workers": rng.choice([1, 1, 3])}
    job = lambda **more: encode(data, out, **options, **more)  # noqa: E731
    report = as_ranks(rng.randint(1, 3), job, out)

    rows = [row for row in rows[: shared.get("limit")] if row["score"] or "where" not in shared]
    is_long = lambda row: len(ids_of([row["text"]])[0]) >= shared.get("min_tokens", 0)  # noqa: E731
    # A short row does not stand for a long one of the same key.
    encodes_first = key != "text" or shared.keys() >= {"transform", "on_error"}
    before = [*filter(is_long, rows)] if encodes_first else rows
    firsts = first_copies(before, key)
    kept, copies = [*filter(is_long, firsts)], len(before) - len(firsts)
    found, sides = [], [out / side for side in report.sides] or [out]
    for side in sides:
        if not any(side.glob("*.parquet")):
            continue
        own, tokens = stored(side)["at"].to_pylist(), streamtok.open_tokens(side)
        by_number = {row["at"]: row for row in kept}
        assert stored_texts(side) == [by_number[at]["text"] for at in own]
        assert own == sorted(own) or "shuffle" in options
        places = [tokens.locate(row)[:2] for row in range(len(own))]
        assert places == [by_number[at]["place"] for at in own]
        found += own
    assert sorted(found) == values(kept, "at")
    assert (report.rows, report.dropped_rows.get("dedup", 0)) == (len(kept), copies)
    assert report.documents - sum(report.dropped_rows.values()) == len(kept)
    assert streamtok.verify(out, workers=1)
    assert not any(out.rglob(".streamtok/dedup/*"))
    counted = count(data, **shared)
    assert (counted["documents"], counted["tokens"]) == (report.rows, report.tokens)
    assert counted["dropped_rows"] == report.dropped_rows


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_has_the_first_copies(format, data, out):
    kept = first_copies(corpus_with_copies(data, 5))
    encode(data, out, dedup=True, format=format, eos=EOS)
    tokens = streamtok.open_tokens(out)
    assert [each.tolist() for each in tokens] == [*map(ids_with_eos, values(kept, "text"))]
    assert [tokens.locate(row)[:2] for row in range(len(kept))] == values(kept, "place")
    assert streamtok.verify(out, workers=1)


@pytest.mark.parametrize("shuffle", [None, 1])
def test_packed_rows_have_the_tokens_of_the_first_copies(shuffle, data, out):
    kept = first_copies(corpus_with_copies(data, 5))
    encode(data, out, dedup=True, pack=16, eos=EOS, shuffle=shuffle)
    found = pc.list_flatten(stored(out)["input_ids"]).to_pylist()
    wanted = [id for row in kept for id in ids_with_eos(row["text"])]
    assert found == wanted or (shuffle and Counter(found) == Counter(wanted))


@pytest.mark.filterwarnings("ignore:.*packing left out")
def test_a_row_that_packing_drops_stands_for_no_other(data, out):
    write_parquet(data / "a.parquet", ["x" * 40, "y", "z"], {"url": ["u"] * 3})
    options = {"pack": 16, "pack_strategy": "best-fit", "pack_overlong": "drop"}
    encode(data, out, dedup_key="url", **options)
    assert stored_texts(out) == ["y"]


def test_a_bad_null_or_empty_row_stands_for_no_other(data, out):
    texts = pa.array([b"\xff", None, b"", b"first", b"second"])
    write_parquet(data / "a.parquet", texts, {"url": ["u"] * 5})
    report = encode(data, out, dedup_key="url", on_error="skip")
    assert (stored_texts(out), len(report.skipped_rows)) == ([None, "", "first"], 1)


def test_null_texts_are_no_copies_and_empty_ones_are(data, out):
    write_jsonl(data / "a.jsonl", [None, "", "a", None, "", "a", "A", "a "])
    assert encode(data, out, dedup=True).dropped_rows == {"dedup": 2}
    assert stored_texts(out) == [None, "", "a", None, "A", "a "]


def test_rows_without_a_key_all_stay(data, out):
    write_parquet(data / "a.parquet", [*"abcdef"], {"url": [None, "u", None, "", "", "u"]})
    write_jsonl(data / "b.jsonl", ["g", "h"])
    with pytest.warns(UserWarning, match="dedup_key 'url' is missing or empty in"):
        report = encode(data, out, dedup_key="url")
    assert stored_texts(out) == [*"abcdegh"]
    assert "missing or empty in 6 rows" in report.warning


def test_a_key_is_the_same_in_each_format_and_need_not_be_stored(data, out):
    write_parquet(data / "a.parquet", [*"ab"], {"id": pa.array([1, 2], pa.int16())})
    (data / "b.csv").write_text("text,id\nc,2\nd,3\n")
    write_rows(data / "c.jsonl", [{"text": "e", "id": 3}, {"text": "f", "id": 4}])
    encode(data, out, dedup_key="id", drop="id")
    assert (stored_texts(out), "id" in stored(out).schema.names) == ([*"abdf"], False)


@pytest.mark.parametrize(
    ("key", "message"),
    [("link", "'link'"), ("score", "holds double.*text or of whole numbers"), ("", "one column")],
)
def test_a_key_that_cannot_serve_is_refused(key, message, data, out):
    write_parquet(data / "a.parquet", ["a"], {"score": [0.5]})
    with pytest.raises(StreamtokError, match=message):
        encode(data, out, dedup_key=key)


@pytest.mark.parametrize("option", ["pair_column", "completion_column"])
def test_both_texts_of_a_row_count(option, data, out):
    texts, others = ["a", "a", "ab", "b", "a"], ["bc", "x", "c", "a", "bc"]
    write_parquet(data / "a.parquet", texts, {"other": others, "at": range(5)})
    encode(data, out, dedup=True, eos="none", **{option: "other"})
    assert stored(out)["at"].to_pylist() == [0, 1, 2, 3]


def test_a_chat_is_its_messages_and_tools_in_any_format(data, out, tmp_path):
    hello, other = ([chats.user("hi"), chats.assistant(text)] for text in ("yes", "no"))
    tools = [{"type": "function", "function": {"name": "f"}}]
    turned = [{"content": each["content"], "role": each["role"]} for each in hello]
    write_rows(data / "a.parquet", [{"messages": hello, "at": 0}, {"messages": other, "at": 1}])
    later = [{"messages": turned}, {"messages": json.dumps(other, indent=1)}]
    later += [{"messages": hello, "tools": each} for each in (tools, tools, [], None)]
    write_rows(data / "b.jsonl", [row | {"at": at} for at, row in enumerate(later, 2)])
    model = chats.model_folder(tmp_path / "model")
    encode(data, out, dedup=True, chat=True, tokenizer=model, keep="at")
    assert stored(out)["at"].to_pylist() == [0, 1, 4]


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_answers_that_look_like_json_are_compared_as_text(name, data, out, tmp_path):
    answers = ['{"a": 1}', '{"a":1}', "[1, 2]", "[1,2]", '[{"a": 1}]', '[{"a":1}]', "[]", "{}"]
    rows = [{"prompt": "?", "answer": each, "at": at} for at, each in enumerate(answers * 2)]
    write_rows(data / name, rows)
    options = {"chat": True, "column": "prompt", "completion_column": "answer", "keep": "at"}
    encode(data, out, dedup=True, tokenizer=chats.model_folder(tmp_path / "model"), **options)
    assert stored(out)["at"].to_pylist() == [*range(len(answers))]


def test_no_text_is_on_both_sides_of_a_holdout(data, out):
    kept = first_copies(corpus_with_copies(data, 5))
    encode(data, out, dedup=True, holdout=0.5, holdout_key="at")
    train, validation = stored_texts(out / "train"), stored_texts(out / "validation")
    assert train and validation
    assert sorted(train + validation) == sorted(values(kept, "text"))


@pytest.mark.filterwarnings("ignore:.*locate cannot trace")
def test_texts_are_compared_as_a_transform_leaves_them(data, out):
    def lines(table):
        seen.extend(table["text"].to_pylist())
        return pa.table({"text": pc.list_flatten(pc.split_pattern(pc.utf8_lower(table[0]), "\n"))})

    seen, texts = [], ["A\nb\na", "B\nc"]
    write_parquet(data / "a.parquet", texts)
    steps = streamtok.transform(lines, id="lines"), streamtok.encoder(byte_tokenizer())
    report = streamtok.Pipeline(*steps).run(data, out, dedup=True, workers=1)
    assert (stored_texts(out), report.dropped_rows, seen) == ([*"abc"], {"dedup": 2}, texts)


def test_a_key_that_only_some_inputs_carry_outlasts_a_transform(data, out):
    write_parquet(data / "a.parquet", ["a"], {"id": [1]})
    write_rows(data / "b.jsonl", [{"text": "b", "id": 1}, {"text": "c", "id": 2}])
    encode(data, out, dedup_key="id", transform=same, transform_id="same")
    assert stored_texts(out) == ["a", "c"]


@pytest.mark.parametrize("on_overlap", ["drop", "mask"])
@pytest.mark.parametrize("key", [None, "url"])
@pytest.mark.parametrize("more", [{}, {"transform": same, "transform_id": "s", "on_error": "skip"}])
def test_overlaps_are_reported_as_without_it(on_overlap, key, more, data, tmp_path):
    leaked = "one two three four"
    benchmark = write_jsonl(tmp_path / "test.jsonl", [leaked])
    texts = [*"aab", f"so {leaked}", "c", f"{leaked} again"]
    write_parquet(data / "a.parquet", texts, {"url": [*"uuvwxy"]}, row_group_size=2)
    options = {"decontaminate": benchmark, "overlap_words": 4, "on_overlap": on_overlap} | more
    plain = encode(data, tmp_path / "plain", **options)
    report = encode(data, tmp_path / "once", dedup=True, dedup_key=key, **options)
    assert report.dropped_rows == {**plain.dropped_rows, "dedup": 1}
    assert stored(tmp_path / "once") == stored(tmp_path / "plain").take([0, *range(2, plain.rows)])
    wanted, found = (
        pq.read_table(tmp_path / name / ".streamtok" / "overlaps.parquet")
        for name in ("plain", "once")
    )
    assert (len(found), found) == (2, wanted)


def test_whole_documents_are_compared_before_they_are_cut(data, out):
    write_parquet(data / "a.parquet", ["aabb", "aacc", "aabb"])
    tokenizer = byte_tokenizer()
    pipe = streamtok.Pipeline(
        streamtok.chunker(tokenizer, max_tokens=2), streamtok.encoder(tokenizer)
    )
    assert pipe.run(data, out, dedup=True, workers=1).dropped_rows == {"dedup": 1}
    assert stored_texts(out) == ["aa", "bb", "aa", "cc"]


def test_a_changed_input_renews_the_shards_after_it(data, out):
    for name, texts in {"a": "xy", "m": "yz", "z": "zw"}.items():
        write_parquet(data / f"{name}.parquet", [*texts])
    encode(data, out, dedup=True)
    write_parquet(data / "m.parquet", [*"wyv"])
    assert encode(data, out, dedup=True).kept_shards == 1
    assert stored_texts(out) == [*"xywvz"]
    write_parquet(data / "b.parquet", [*"zv"])
    assert encode(data, out, dedup=True).kept_shards == 1
    assert stored_texts(out) == [*"xyzvw"]
    assert streamtok.verify(out, workers=1)


def test_the_inputs_count_in_the_order_of_their_shards(data, out):
    files = [write_parquet(data / f"{name}.parquet", ["same", name]) for name in "ba"]
    encode(files, out, dedup=True)
    assert stored_texts(out) == ["same", "a", "b"]


def test_a_folder_does_not_gain_or_lose_dedup(data, out):
    write_parquet(data / "a.parquet", [*"aa"])
    encode(data, out)
    with pytest.raises(StreamtokError, match="holds a job with dedup=None"):
        encode(data, out, dedup=True)


def test_ranks_of_a_large_job_give_the_same_files(data, out, tmp_path, monkeypatch):
    monkeypatch.setattr("streamtok.jobs.run._FEW_UNITS", 1)
    corpus_with_copies(data, 5)
    options = {"dedup": True, "shard_size": 2000}
    encode(data, tmp_path / "whole", **options)
    as_ranks(3, lambda **rank: encode(data, out, **options, **rank), out)
    assert contents(out) == contents(tmp_path / "whole")
    assert manifest_of(out) == manifest_of(tmp_path / "whole")


def test_no_damaged_file_changes_the_rows(data, out, tmp_path):
    write_parquet(data / "a.parquet", [*"abab"])
    write_parquet(data / "b.parquet", [*"bc"])
    for rank in (0, 1):
        assert not encode(data, out, dedup=True, rank=rank, world_size=2).complete
    shutil.copytree(out, tmp_path / "begun")
    for path in sorted((out / ".streamtok" / "dedup").iterdir()):
        shutil.rmtree(out)
        shutil.copytree(tmp_path / "begun", out)
        path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))
        try:
            encode(data, out, dedup=True)
        except StreamtokError as error:
            assert "damaged" in str(error)
            encode(data, out, dedup=True)
        assert stored_texts(out) == [*"abc"]


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and needs POSIX signals")
@pytest.mark.parametrize(
    "options",
    [{"pack": 32, "eos": 0}, {"shuffle": 3, "world_size": 2}],
    ids=["packed", "shuffled by ranks"],
)
def test_no_kill_changes_a_byte(options, data, out, tmp_path, tokenizer_file):
    corpus_with_copies(data, 5, sizes=[30])
    options = options | {"dedup": True, "shard_size": 2000, "tokenizer": str(tokenizer_file)}
    ranks = [{"rank": rank} for rank in range(options.get("world_size", 0))] or [{}]
    encode(data, whole := tmp_path / "whole", **options | {"world_size": None})
    with Killer(0) as killer:
        while killer.kills < KILLS:
            shutil.rmtree(out, ignore_errors=True)
            while not any(killer.run(data, out, options | rank) for rank in killer.shuffled(ranks)):
                assert not out.exists() or contents(out).items() <= contents(whole).items()
            assert (contents(out), manifest_of(out)) == (contents(whole), manifest_of(whole))


@on_loopback_only("ray")
def test_ray_gives_the_same_files(data, out, tmp_path):
    corpus_with_copies(data, 5)
    encode(data, tmp_path / "whole", dedup=True, shard_size=2000)
    with ray_cluster(worker_nodes=2) as (cluster, _):
        options = {"dedup": True, "ray": cluster.address, "workers": None}
        report = encode(data, out, shard_size=2000, **options)
        assert count(data, **options)["dropped_rows"] == report.dropped_rows
    assert contents(out) == contents(tmp_path / "whole")


def test_a_folder_on_a_store(data, tmp_path):
    corpus_with_copies(data, 5)
    url = f"memory://{tmp_path.name}"
    encode(data, tmp_path / "whole", dedup=True)
    as_ranks(2, lambda **rank: encode(data, url, dedup=True, **rank), url)
    assert contents(url) == contents(tmp_path / "whole")


SAMPLE_JOBS = {"found": {}, "hashed": {"transform": same, "transform_id": "same"}}


def run_sample(folder, name, **more):
    """Run a job of `dedup-1.zip`. In "found" both ranks have run once, and in "hashed" rank 0."""
    fs = fsspec.filesystem("memory")
    for path in (folder / "inputs").iterdir():  # with a time that is the same on every machine
        fs.pipe_file(served := f"/released-copies/{path.name}", path.read_bytes())
        fs.store[served].created = datetime(2026, 1, 1, tzinfo=timezone.utc)
    options = {"tokenizer": releases.TOKENIZER, "dedup": True} | SAMPLE_JOBS[name] | more
    return encode("memory://released-copies", folder / name, **options)


@pytest.mark.parametrize("name", SAMPLE_JOBS)
def test_a_stored_job_goes_on(name, tmp_path):
    shutil.unpack_archive(FIXTURES / "formats" / "dedup-1.zip", tmp_path)
    is_current, phases = manifest_of(tmp_path / name)["semantics"] == SEMANTICS, set()
    for rank in (1, 0):
        ranked = {"rank": rank, "world_size": 2}
        progress = None if rank else lambda progress: phases.add(progress.phase)
        report = run_sample(tmp_path, name, progress=progress, **ranked)
    if is_current:  # otherwise the hashes are made anew
        assert (report.complete, phases) == (True, {"Encoding"})
    assert run_sample(tmp_path, name).dropped_rows == {"dedup": 4}
    assert stored(tmp_path / name)["at"].to_pylist() == [0, 1, 3, 5]


def test_the_commands_count_the_copies(data, out, tokenizer_file):
    write_parquet(data / "a.parquet", [*"abab"], {"url": [*"uuuv"]})
    words = [str(data), "--tokenizer", str(tokenizer_file), "--workers", "1", "--dedup"]
    run = lambda module, *more: CliRunner().invoke(module.command, [*words, *more])  # noqa: E731
    assert "Dropped 2 rows by dedup" in run(encode_command, "--output", str(out)).output
    printed = json.loads(run(encode_command, "--output", str(out), "--json").stdout)
    assert (printed["rows"], printed["dropped_rows"]) == (2, {"dedup": 2})
    assert manifest_of(out)["shards"][0]["counts"]["dropped by dedup"] == 2
    assert "Dropped 2 rows by dedup" in run(count_command, "--dedup-key", "url").output
    twice = run(count_command, "--dedup-key", "url", "--dedup-key", "text")
    assert "must name one column" in str(twice.exception)


def test_a_sample_and_a_stream_refuse_it(data):
    write_parquet(data / "a.parquet", ["a"])
    with pytest.raises(StreamtokError, match="leave out sample, or dedup"):
        count(data, dedup=True, sample=0.5)
    for option in ({"dedup": True}, {"dedup_key": "url"}):
        with pytest.raises(StreamtokError, match=r"a stream cannot drop duplicates.*run"):
            streamtok.Pipeline(streamtok.encoder(byte_tokenizer())).stream(data, **option)
