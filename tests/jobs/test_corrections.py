"""A folder that an earlier release began is continued only where the ids would be the same."""

import json
from contextlib import nullcontext

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.jobs import EOS, contents, documents, encode, manifest_of, write_parquet

from streamtok import StreamtokError
from streamtok.pipeline.encode.boundaries import Boundaries


def begun_under(semantics, data, out, **options):
    """Leave a folder with its first input done, as a release of those semantics would."""
    encode(data, out, **options)
    for path in out.glob("b-00000.*"):
        path.unlink()
    (out / ".streamtok" / "plan.jsonl").unlink()
    manifest = manifest_of(out) | {"semantics": semantics}
    (out / ".streamtok" / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    "options", [{}, {"format": "arrow"}, {"format": "megatron"}, {"format": "raw", "pack": 4}]
)
def test_a_shard_that_a_correction_would_change_is_named(options, data, out, monkeypatch):
    write_parquet(data / "a.parquet", ["plain", f"a{EOS}"])
    write_parquet(data / "b.parquet", ["plain"])
    with monkeypatch.context() as old:
        old.setattr(Boundaries, "without_repeats", lambda self, tokens: tokens)
        begun_under(1, data, out, eos=EOS, **options)
    before = contents(out), manifest_of(out)
    with pytest.raises(StreamtokError, match=r"earlier release.*had it already.*shard a-00000"):
        encode(data, out, eos=EOS, **options)
    assert (contents(out), manifest_of(out)) == before


@pytest.mark.parametrize("same", [True, False])
def test_parquet_from_another_library_is_compared_by_its_rows(same, data, out):
    for name in "ab":
        write_parquet(data / f"{name}.parquet", ["ab"], {"n": [1]})
    begun_under(2, data, out, where="n = 1")
    path, manifest = out / "a-00000.parquet", manifest_of(out)
    table = pq.read_table(path)
    ids = table["input_ids"].to_pylist()[0]
    ids = pa.array([ids if same else ids[::-1]], table["input_ids"].type)
    pq.write_table(table.set_column(1, "input_ids", ids), path)
    manifest["shards"][0]["files"][0] |= {"size": path.stat().st_size, "sha256": "other"}
    (out / ".streamtok" / "manifest.json").write_text(json.dumps(manifest))
    with nullcontext() if same else pytest.raises(StreamtokError, match="some conditions"):
        assert encode(data, out, where="n = 1").kept_shards == 1


def test_such_a_text_in_an_input_not_yet_begun_is_no_obstacle(data, out, tmp_path):
    write_parquet(data / "a.parquet", documents(5))
    write_parquet(data / "b.parquet", [f"b{EOS}"])
    begun_under(1, data, out, eos=EOS)
    assert encode(data, out, eos=EOS).kept_shards == 1
    encode(data, tmp_path / "whole", eos=EOS)
    assert contents(out) == contents(tmp_path / "whole")
    assert manifest_of(out) == manifest_of(tmp_path / "whole")


def test_a_config_that_was_ignored_is_named(data, out, tokenizer_file):
    for name in "ab":
        write_parquet(data / f"{name}.parquet", [name])
    model = tokenizer_file.rename(tokenizer_file.with_name("tokenizer.json")).parent
    begun_under(1, data, out, tokenizer=model)
    (model / "tokenizer_config.json").write_text('{"add_prefix_space": true}')
    with pytest.raises(StreamtokError, match=r"ignored tokenizer_config.json.* \(add_prefix_space"):
        encode(data, out, tokenizer=model)
    (model / "tokenizer_config.json").write_text('{"model_max_length": 9}')
    assert encode(data, out, tokenizer=model).kept_shards == 1


def test_later_semantics_are_refused(data, out):
    for name in "ab":
        write_parquet(data / f"{name}.parquet", [name])
    begun_under(99, data, out)
    with pytest.raises(StreamtokError, match="upgrade streamtok"):
        encode(data, out)


def test_a_shuffle_of_version_1_is_made_anew_rather_than_patched(data, out, tmp_path):
    """Its lines without text were skipped, and are now null rows, which moves all later ones."""
    write_parquet(data / "a.parquet", documents(100))
    options = {"shuffle": 1, "shard_size": 1500}
    encode(data, out, **options)
    manifest = manifest_of(out)
    for shard in manifest["shards"]:
        del shard["input_rows"]
    (out / ".streamtok" / "manifest.json").write_text(json.dumps(manifest))
    whole = encode(data, out, **options)
    assert whole.kept_shards == whole.shards > 2
    (out / "shuffled-00001.parquet").unlink()
    assert encode(data, out, **options).kept_shards == 0
