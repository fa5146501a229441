"""The datasets format: what `load_from_disk` sees, and when the files for it are there."""

import shutil

import pyarrow as pa
import pytest
from support.jobs import (
    EOS,
    byte_tokenizer,
    contents,
    documents,
    encode,
    model_folder,
    write_parquet,
)
from support.material import FIXTURES
from support.sources import ids_with_eos, source

import streamtok
from streamtok import StreamtokError, mix, open_tokens
from streamtok.jobs.reports.status import status
from streamtok.shards.formats.card import dataset_card
from streamtok.shards.manifest import Manifest

DESCRIPTIONS = {"README.md", "dataset_info.json", "state.json"}


def load(folder):
    import datasets

    return datasets.load_from_disk(str(folder))


def job(tmp_path, **options):
    return source(tmp_path, "out", **{"format": "datasets", "count": 150} | options)


def described(folder):
    return contents(folder).keys() & DESCRIPTIONS


@pytest.mark.parametrize("compression", [None, "zstd"])
def test_every_row_and_column_is_loaded_in_order(compression, tmp_path):
    texts = [None, "", *documents(148)]
    columns = {
        "meta": [{"at": at} for at in range(150)],
        "kind": pa.array("ab" * 75).dictionary_encode(),
    }
    fields = "input_ids,offset_mapping"
    out = job(tmp_path, texts=texts, columns=columns, fields=fields, compression=compression)
    dataset = load(out)
    assert dataset.column_names == ["meta", "kind", "input_ids", "offset_mapping"]
    assert [*dataset["input_ids"]] == [None, *map(ids_with_eos, texts[1:])]
    assert (dataset[149]["meta"], dataset[149]["kind"]) == ({"at": 149}, "b")
    assert len(dataset.cache_files) > 1


@pytest.mark.parametrize("options", [{}, {"pack": 32}], ids=str)
def test_a_mix(options, tmp_path):
    sources = [job(tmp_path, shuffle=1), source(tmp_path, "raw", 20, seed=1, format="raw")]
    mix(sources, tmp_path / "mixed", format="datasets", workers=1, shard_size=9000, **options)
    rows = [row.tolist() for row in open_tokens(tmp_path / "mixed")]
    assert [*load(tmp_path / "mixed")["input_ids"]] == rows


def test_the_caches_of_map_are_no_fault_and_do_not_outlive_the_rows(tmp_path):
    def lengths():
        return [*load(out).map(lambda row: {"n": len(row["input_ids"])})["n"]]

    out = job(tmp_path, count=3)
    before = lengths()
    assert any(out.glob("cache-*.arrow"))
    assert streamtok.verify(out, workers=1)
    job(tmp_path, count=3, seed=1, overwrite=True)
    assert before != lengths() == [len(ids_with_eos(text)) for text in documents(3, 1)]


def test_a_job_without_rows(tmp_path):
    out = job(tmp_path, count=3, min_tokens=10**6)
    assert (len(load(out)), load(out).column_names) == (0, ["input_ids"])
    assert streamtok.verify(out, workers=1)


def test_a_column_that_datasets_cannot_load_is_refused(tmp_path):
    maps = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))
    with pytest.raises(StreamtokError, match="cannot store column 'm'"):
        job(tmp_path, count=1, columns={"m": maps})


class StopError(Exception):
    pass


@pytest.mark.parametrize("remote", [False, True])
def test_no_reader_takes_a_part_for_the_whole(remote, data, tmp_path):
    def stop(progress):
        raise StopError

    out = f"memory://{tmp_path}/out" if remote else tmp_path / "out"
    for name in ("a", "c"):
        write_parquet(data / f"{name}.parquet", documents(25))
    options = {"format": "datasets", "shard_size": 1000}
    encode(data, out, rank=0, world_size=2, **options)
    assert not described(out)
    encode(data, out, **options)
    assert described(out) == DESCRIPTIONS

    write_parquet(data / "b.parquet", documents(50, 1))
    for change in ({}, {"overwrite": True}):
        with pytest.raises(StopError):
            encode(data, out, progress=stop, **options, **change)
        assert not described(out)
        encode(data, out, **options)
        assert len(load(out)) == 100
    encode(data, out, format="arrow", overwrite=True)
    assert not described(out)


def test_running_a_finished_job_again_leaves_the_files_alone(tmp_path):
    out = job(tmp_path, count=3)
    before = [(out / name).stat().st_ino for name in DESCRIPTIONS]
    (out / "keep").hardlink_to(out / "state.json")  # so that its inode is not used again
    encode(
        tmp_path / "out.parquet",
        out,
        format="datasets",
        eos=EOS,
        fields="input_ids",
        shard_size=6000,
    )
    assert [(out / name).stat().st_ino for name in DESCRIPTIONS] == before


def test_a_lost_or_changed_file_is_named_and_written_again(tmp_path):
    file, out = write_parquet(tmp_path / "a.parquet", ["a"]), tmp_path / "out"
    encode(file, out, format="datasets")
    expected = contents(out)
    (out / "state.json").write_text("{}")
    (out / "dataset_info.json").unlink()
    problems = [problem.split(":")[0] for problem in streamtok.verify(out).problems]
    assert problems == ["dataset_info.json is missing", "state.json was changed"]
    assert (status(out).complete, status(out).submit_again) == (False, [0])
    encode(file, out, format="datasets")
    assert contents(out) == expected


@pytest.mark.parametrize("edited", [False, True])
def test_a_readme_of_the_users_is_never_replaced(edited, tmp_path):
    (out := tmp_path / "out").mkdir()
    if edited:
        job(tmp_path, count=3)
    (out / "README.md").write_text("Mine")
    for format in ("datasets", "datasets", "raw", "datasets"):
        job(tmp_path, count=4, format=format, overwrite=True)
        assert (out / "README.md").read_text() == "Mine"
    assert streamtok.verify(out, workers=1)


def test_another_saved_dataset_is_not_replaced(tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "state.json").write_text("{}")
    with pytest.raises(StreamtokError, match=r"state\.json was not written by a job"):
        job(tmp_path, count=3, overwrite=True)
    assert contents(out) == {"state.json": b"{}"}


def test_a_holdout_is_a_dataset_dict(tmp_path):
    splits = load(out := job(tmp_path, holdout=0.2))
    assert {name: len(rows) for name, rows in splits.items()} == {
        side: len(open_tokens(out / side)) for side in ("train", "validation")
    }
    job(tmp_path, holdout=0.2, format="arrow", overwrite=True)
    assert sorted(path.name for path in out.iterdir() if path.name != ".streamtok") == [
        "train",
        "validation",
    ]


def test_an_output_among_its_inputs_is_not_read_again(data):
    write_parquet(data / "a.parquet", ["a", "b"])
    for output in ("out", "out", "other"):
        assert encode(data, data / output, format="datasets", keep="text").rows == 2


def test_the_card_has_the_facts_and_no_path(tmp_path):
    model = model_folder(tmp_path / "my-model")
    where = f"text != '{tmp_path}'"
    card = (job(tmp_path, count=7, tokenizer=model, where=where, pack=32) / "README.md").read_text()
    tokens = open_tokens(tmp_path / "out")
    for fact in ('"name": "my-model"', '"pack": 32', f"| Rows | {len(tokens)} |"):
        assert fact in card
    assert f"| Tokens | {tokens.total:,} |" in card
    assert tmp_path.name not in card


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("openai-community/gpt2", "openai-community/gpt2"),
        ("/home/hunter2/model/", "model"),
        ("C:\\Users\\hunter2\\model", "model"),
        ("https://me:hunter2@example.org/t.json?sig=a/hunter2", "t.json"),
        ("https://me:hunter2@example.org", "(left out)"),
    ],
)
def test_the_card_holds_no_secret_and_text_stays_text(name, shown):
    options = {
        "decontaminate": ["s3://hunter2/b"],
        "chat_template_kwargs": {"api_key": "hunter2", "thinking": True},
        "where": "a\n\n<script>```\x1b",
    }
    card = dataset_card(Manifest(0, {"name": name}, options, {"input_ids": "\n# list"}, ""))
    assert f'"name": "{shown}"' in card
    assert "hunter2" not in card
    assert '"thinking": true' in card
    assert r'    "where": "a\n\n<script>```\u001b"' in card.splitlines()
    assert "# list" not in card.splitlines()


def test_the_sample_opens_and_is_known_as_ours(tmp_path):
    out = shutil.copytree(FIXTURES / "formats/shards/datasets", tmp_path / "out")
    assert [*load(out)["input_ids"]] == [[1, 65_535, 65_536], [7], [0, 2]]
    assert streamtok.verify(out, workers=1)
    source(tmp_path, "out", 3, format="raw", overwrite=True, tokenizer=byte_tokenizer())
    assert not described(out)
