"""Running a job again on its own folder."""

import hashlib
import json
import os
import shutil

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
    mixed_corpus,
    shard_paths,
    stored,
    stored_texts,
    write_parquet,
)
from support.material import FIXTURES

from streamtok import StreamtokError
from streamtok.shards.records import load_manifest
from streamtok.storage.folder import Folder

TWO_PHASES = [{"shuffle": 1}, {"format": "megatron", "shuffle": 1, "join": True}]


def identities(output):
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in shard_paths(output)
    }


def stop_in(phase):
    def progress(now):
        if now.phase == phase and now.fraction > 0.4:
            raise KeyboardInterrupt

    return progress


def test_the_worker_count_changes_no_byte(data, tmp_path):
    mixed_corpus(data)
    for workers in (1, 2, 7):
        encode(data, tmp_path / f"{workers}", workers=workers, shard_size="4kB")
        assert contents(tmp_path / f"{workers}") == contents(tmp_path / "1")
        assert manifest_of(tmp_path / f"{workers}") == manifest_of(tmp_path / "1")


def test_the_manifest_records_the_job(data, out, tokenizer_file):
    write_parquet(data / "a.parquet", ["ab", "c"])
    encode(data, out, tokenizer=tokenizer_file, eos=EOS)
    manifest = manifest_of(out)
    (input,), (shard,) = manifest["inputs"], manifest["shards"]
    assert manifest["version"] == 3
    assert (
        manifest["tokenizer"]["sha256"] == hashlib.sha256(tokenizer_file.read_bytes()).hexdigest()
    )
    assert manifest["options"]["eos"] == byte_reference().token_to_id(EOS)
    assert input["url"] == str(data / "a.parquet")
    assert (shard["rows"], shard["tokens"]) == (2, 5)
    assert (
        shard["files"][0]["sha256"] == hashlib.sha256(contents(out)["a-00000.parquet"]).hexdigest()
    )


def test_the_stored_sample_of_version_1_opens_and_resumes(data, out):
    folder = shutil.copytree(FIXTURES / "formats" / "manifest-v1", out)
    manifest = load_manifest(Folder.at(folder))
    (shard,) = manifest.outputs()
    assert manifest.unfinished() == []
    assert (manifest.inputs[0].name, shard.rows) == ("tides", 2)
    assert (
        shard.files[0].sha256 == hashlib.sha256(contents(folder)[shard.files[0].name]).hexdigest()
    )
    (data / "tides.txt").write_bytes(b"high tide\nlow tide\n")
    os.utime(data / "tides.txt", (1e9, 1e9))
    (data / "winds.txt").write_bytes(b"low")
    report = encode(data, folder, tokenizer=folder / ".streamtok" / "tokenizer.json")
    assert (report.kept_shards, report.encoded_bytes) == (1, 3)
    assert stored(folder)["input_ids"].to_pylist() == [[1, 3], [2, 3], [2]]


@pytest.mark.parametrize("options", [{}, *TWO_PHASES])
def test_a_finished_job_is_left_alone(options, data, out):
    mixed_corpus(data, rows=50)
    first = encode(data, out, **options)
    before, manifest = identities(out), manifest_of(out)
    second = encode(data, out, **options)
    assert (identities(out), manifest_of(out)) == (before, manifest)
    assert (second.encoded_bytes, second.kept_shards) == (0, first.shards)
    assert (second.rows, second.tokens, second.documents) == (first.rows, first.tokens, 200)


@pytest.mark.parametrize(
    ("options", "phase"),
    [({}, "Encoding"), (TWO_PHASES[0], "Encoding"), *((two, "Shuffling") for two in TWO_PHASES)],
)
def test_a_stopped_job_goes_on_where_it_was(options, phase, data, out, tmp_path):
    mixed_corpus(data, rows=100)
    whole = encode(data, tmp_path / "whole", shard_size="2kB", **options)
    with pytest.raises(KeyboardInterrupt):
        encode(data, out, shard_size="2kB", progress=stop_in(phase), **options)
    before = identities(out)
    report = encode(data, out, shard_size="2kB", workers=3, **options)
    assert before.items() <= identities(out).items()
    assert report.encoded_bytes < (0.7 * whole.text_bytes if phase == "Encoding" else 1)
    assert contents(out) == contents(tmp_path / "whole")
    assert manifest_of(out) == manifest_of(tmp_path / "whole")


@pytest.mark.parametrize("options", [{}, {"shuffle": 1}])
def test_lost_and_cut_shards_are_written_again(options, data, out):
    mixed_corpus(data, rows=100)
    encode(data, out, shard_size="2kB", **options)
    expected, paths = contents(out), shard_paths(out)
    for path in (paths[0], paths[-3], paths[-1]):
        path.unlink()
    os.truncate(paths[5], 10)
    report = encode(data, out, shard_size="2kB", workers=2, **options)
    assert (contents(out), report.kept_shards) == (expected, len(paths) - 4)


def test_a_new_input_is_added_and_a_changed_one_is_redone_alone(data, out):
    write_parquet(data / "a.parquet", documents(100, 0))
    write_parquet(data / "c.parquet", documents(100, 1))
    encode(data, out, shard_size="2kB")
    kept = {name: value for name, value in identities(out).items() if name.startswith("a-")}
    write_parquet(data / "b" / "new.parquet", ["new"])
    write_parquet(data / "c.parquet", ["shorter"])
    report = encode(data, out, shard_size="2kB")
    assert stored_texts(out) == [*documents(100, 0), "new", "shorter"]
    assert kept.items() <= identities(out).items()
    assert report.encoded_bytes == len("newshorter")


def test_a_change_that_keeps_the_size_is_noticed(data, out):
    for at, text in enumerate(("old", "new")):
        (data / "a.txt").write_text(text)
        os.utime(data / "a.txt", ns=(at + 1, at + 1))
        encode(data, out)
        assert stored_texts(out) == [text]


def test_a_new_input_is_shuffled_in(data, out, tmp_path):
    write_parquet(data / "a.parquet", documents(50, 0))
    encode(data, out, shuffle=1)
    write_parquet(data / "b.parquet", documents(50, 1))
    encode(data, out, shuffle=1)
    encode(data, tmp_path / "whole", shuffle=1)
    assert contents(out) == contents(tmp_path / "whole")


def test_the_shards_of_an_input_that_is_left_out_are_not_silently_lost(data, out):
    for name in "ab":
        write_parquet(data / f"{name}.parquet", [name])
    encode(data, out)
    with pytest.raises(StreamtokError, match=r"a\.parquet, which is not among the inputs"):
        encode(data / "b.parquet", out)
    assert stored_texts(out) == ["a", "b"]
    (out / "a-00000.parquet").unlink()
    assert encode(data / "b.parquet", out).complete
    assert [input["name"] for input in manifest_of(out)["inputs"]] == ["b"]


def test_a_bad_input_can_be_taken_away(data, out):
    (data / "a.txt").write_bytes(b"fine\n" * 1000 + b"\xff")
    (data / "b.txt").write_text("b")
    with pytest.raises(StreamtokError, match="line 1001"):
        encode(data, out, shard_size=1000)
    (data / "a.txt").unlink()
    encode(data, out, shard_size=1000)
    assert stored_texts(out) == ["b"]


def test_moving_the_corpus_or_respelling_the_tokenizer_redoes_nothing(data, out, tmp_path):
    write_parquet(data / "a.parquet", ["a"])
    encode(data, out, format="datatrove")
    other = tmp_path / "other.json"
    other.write_text(json.dumps(json.loads(byte_reference().to_str()), indent=3))
    moved = shutil.move(data, tmp_path / "moved")
    assert encode(moved, out, format="datatrove", tokenizer=other).kept_shards == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": byte_tokenizer(f"{BOS} $A")}, "another tokenizer"),
        ({"eos": EOS}, "eos=None, not 260"),
        ({"format": "arrow"}, "format='parquet', not 'arrow'"),
        ({"shard_size": "1MB"}, "shard_size=None"),
        ({"shuffle": 0}, "shuffle=None"),
    ],
)
def test_other_settings_need_overwrite_which_spares_other_files(options, message, data, out):
    write_parquet(data / "a.parquet", ["a"])
    encode(data, out)
    theirs = {"notes.md": b"mine", "other-00000.parquet": b"mine too"}
    for name, content in theirs.items():
        (out / name).write_bytes(content)
    before = contents(out)
    with pytest.raises(StreamtokError, match=f"{message}.*--overwrite"):
        encode(data, out, **options)
    assert contents(out) == before
    encode(data, out, overwrite=True, **options)
    encode(data, out.with_name("fresh"), **options)
    assert contents(out) == contents(out.with_name("fresh")) | theirs


def test_a_new_input_may_not_change_the_schema(data, out):
    write_parquet(data / "a.parquet", ["a"])
    encode(data, out)
    write_parquet(data / "b.parquet", ["b"], {"id": [1]})
    with pytest.raises(StreamtokError, match="these inputs give a column 'id' of int64"):
        encode(data, out)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_strangers_file_with_a_shards_name_is_never_replaced(overwrite, data, out):
    write_parquet(data / "a.parquet", ["a"])
    out.mkdir()
    (out / "a-00000.parquet").write_text("mine")
    with pytest.raises(StreamtokError, match="no job recorded it"):
        encode(data, out, overwrite=overwrite)
    assert contents(out) == {"a-00000.parquet": b"mine"}


def test_the_output_may_lie_among_the_inputs_but_hold_none(data):
    write_parquet(data / "a.parquet", ["a"])
    for _ in range(2):
        assert encode(data, data / "out").rows == 1
    for inputs, output in (
        (data / "a.parquet", data),
        (data / "out/a-00000.parquet", data / "out"),
    ):
        with pytest.raises(StreamtokError, match="is in the output folder"):
            encode(inputs, output, overwrite=True)
    assert stored_texts(data / "out") == ["a"]


def test_a_damaged_or_newer_manifest_is_named(data, out):
    write_parquet(data / "a.parquet", ["a"])
    encode(data, out)
    path = out / ".streamtok" / "manifest.json"
    good = path.read_text()
    path.write_text(good.replace('"version": 3', '"version": 4'))
    with pytest.raises(StreamtokError, match="upgrade streamtok"):
        encode(data, out, overwrite=True)
    for damaged in (good[:99], "[]", good.replace("a-00000.parquet", "../data/a.parquet")):
        path.write_text(damaged)
        with pytest.raises(StreamtokError, match="is damaged"):
            encode(data, out)
    encode(data, out, overwrite=True, format="arrow")
    assert (list(contents(out)), list(contents(data))) == (["a-00000.arrow"], ["a.parquet"])


@pytest.mark.parametrize("options", [{}, *TWO_PHASES])
def test_ranks_share_the_job(options, data, out, tmp_path):
    mixed_corpus(data, rows=100)
    whole = encode(data, tmp_path / "whole", shard_size="2kB", **options)
    reports = [
        encode(data, out, shard_size="2kB", rank=rank, world_size=3, workers=rank + 1, **options)
        for rank in (2, 0, 1)
    ]
    assert [report.complete for report in reports] == [False, False, True]
    assert all(report.encoded_bytes for report in reports)
    assert sum(report.encoded_bytes for report in reports) == whole.text_bytes
    assert contents(out) == contents(tmp_path / "whole")
    assert manifest_of(out) == manifest_of(tmp_path / "whole")


def test_without_locks_a_run_stops_once_another_claims_its_folder(data, tmp_path):
    mixed_corpus(data, rows=100)
    out = f"memory://{tmp_path.name}"

    def take_over(now):
        if now.fraction > 0.4:
            encode(data, out, shard_size="2kB", eos=EOS, overwrite=True)

    with pytest.raises(StreamtokError, match="another run"):
        encode(data, out, shard_size="2kB", progress=take_over)
    encode(data, tmp_path / "whole", shard_size="2kB", eos=EOS)
    assert contents(out) == contents(tmp_path / "whole")


def test_another_jobs_shards_are_an_input_only_if_their_folder_is_named(data, out):
    (data / "a.txt").write_text("once")
    encode(data, data / "first", keep="text")
    assert encode(data, data / "second").rows == 1
    encode(data / "first", out)
    assert stored_texts(out) == ["once"]


def test_a_shard_is_not_kept_for_another_input_that_inherits_its_name(data, out):
    def write(folder):
        (data / folder).mkdir()
        (data / folder / "x.txt").write_text(folder.ljust(3, "."))
        os.utime(data / folder / "x.txt", (1, 1))
        return data / folder / "x.txt"

    # Both folders give the name `b~`, so the inputs are numbered.
    inputs = [write("b!"), write("b#")]
    encode(inputs, out)
    encode([write("a"), *inputs], out)
    assert stored_texts(out) == ["a..", "b!.", "b#."]


@pytest.mark.parametrize("options", [{"shuffle": 1}, {"format": "megatron", "join": True}])
def test_a_damaged_staged_file_never_reaches_the_output(options, data, out, tmp_path):
    for name in "ab":
        write_parquet(data / f"{name}.parquet", documents(20, seed=name))
    encode(data, tmp_path / "whole", **options)
    encode(data, out, rank=0, world_size=2, **options)
    staged = min((out / ".streamtok" / "staged").iterdir())
    staged.write_bytes(staged.read_bytes()[::-1])
    with pytest.raises(StreamtokError, match=f"{staged.name} did not match its checksum"):
        encode(data, out, workers=2, **options)
    encode(data, out, **options)
    assert contents(out) == contents(tmp_path / "whole")
