import fsspec
import pytest
from support.material import FIXTURES

import streamtok
from streamtok.errors import InputError
from streamtok.jobs.reports.verify import verify
from streamtok.shards import FORMATS


def encode(output, inputs=FIXTURES / "corpus" / "stories.parquet", **options):
    settings = {"tokenizer": FIXTURES / "sample-tokenizer.json", "eos": "<|endoftext|>"}
    return streamtok.encode_files(inputs, output, workers=1, **settings, **options)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("format", FORMATS)
def test_one_flipped_bit_in_any_file_is_found(tmp_path, format):
    report = encode(tmp_path, format=format)
    verdict = verify(tmp_path)
    assert (verdict.problems, verdict.rows, verdict.tokens) == ([], report.rows, report.tokens)
    paths = sorted(tmp_path.glob("stories-*"))
    assert verdict.files == len(paths) == len({*FORMATS[format].suffixes} - {"_mask.npy"})
    for path in paths:
        flip_a_bit(path)
        [problem] = verify(tmp_path, workers=1).problems
        assert problem.startswith(f"{path.name} does not match its checksum")
        flip_a_bit(path)


@pytest.mark.parametrize("options", [{}, {"shuffle": 1}])
def test_every_fault_is_named_and_its_remedy_works(tmp_path, options):
    (tmp_path / "in.txt").write_text("سلام دنیا\n" * 400, "utf-8")
    out, options = tmp_path / "out", {"inputs": tmp_path / "in.txt", "shard_size": 1000, **options}
    encode(out, **options)
    cut, flipped, lost, copied, *_ = sorted(out.glob("*.parquet"))
    size = cut.stat().st_size
    cut.write_bytes(cut.read_bytes()[:10])
    flip_a_bit(flipped)
    lost.unlink()
    (stray := out / "zz.parquet").write_bytes(copied.read_bytes())
    (tokenizer := out / ".streamtok" / "tokenizer.json").write_text("{}")
    (out / "README.md").write_text("Not a shard.")

    assert [problem.split(":")[0] for problem in verify(out, workers=2).problems] == [
        ".streamtok/tokenizer.json was changed",
        f"{cut.name} has 10 bytes instead of {size:,}",
        f"{flipped.name} does not match its checksum",
        f"{lost.name} is missing",
        "zz.parquet is not a file of this job, but a reader may take it for one",
    ]
    for path in (cut, flipped, stray, tokenizer):
        path.unlink()
    encode(out, **options)
    assert verify(out).problems == []


def test_an_input_that_another_rank_has_yet_to_encode(tmp_path):
    inputs = [FIXTURES / "corpus" / name for name in ("stories.parquet", "sayings.txt")]
    encode(tmp_path, inputs, format="raw", rank=0, world_size=2)
    [problem] = verify(tmp_path).problems
    assert "is not fully encoded" in problem
    encode(tmp_path, inputs, format="raw", rank=1, world_size=2)
    assert verify(tmp_path).problems == []


def test_skipped_rows_are_counted_but_are_no_fault(tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "a"}\n{"text\n{"text": "b"}\n')
    encode(tmp_path / "out", tmp_path / "in.jsonl", on_error="skip")
    verdict = verify(tmp_path / "out")
    assert (verdict.problems, verdict.rows, verdict.skipped_rows) == ([], 2, 1)


def test_a_joined_pair_at_a_url(tmp_path):
    encode(tmp_path, format="megatron", shuffle=3, join=True)
    fs, root = fsspec.filesystem("memory"), f"/{tmp_path.name}"
    fs.put(f"{tmp_path}/", root, recursive=True)
    assert verify(f"memory://{root}", workers=1).problems == []
    fs.rm(f"{root}/joined.idx")
    assert verify(f"memory://{root}", workers=1).problems[0].startswith("joined.idx is missing")


def test_a_folder_that_no_job_wrote(tmp_path):
    with pytest.raises(InputError, match="name a folder that a job has written"):
        verify(tmp_path)
