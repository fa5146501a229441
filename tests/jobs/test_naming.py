import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtok.corpus.interface import InputFile
from streamtok.jobs.naming import input_name_of, name_inputs, shard_name


def names_of(paths, label=lambda path: path):
    return name_inputs(
        [InputFile(f"/in/{p}", "text", None, 0, "", label(p)) for p in sorted(paths)]
    )


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["en-00.parquet", "web.jsonl.gz"], ["en-00", "web"]),
        (["de/part.txt", "en/part.txt"], ["de.part", "en.part"]),
        (["a.csv", "a.txt"], ["a.csv", "a.txt"]),
        (["a-b.txt", "a.txt"], ["a-b.txt", "a.txt"]),
        (["_a[1].txt"], ["~a~1~"]),
        (["A.txt", "a.txt"], ["00000.A", "00001.a"]),
    ],
)
def test_names_are_as_plain_as_they_can_be(paths, names):
    assert names_of(paths) == names


def test_files_named_one_by_one_are_told_apart_by_their_folders():
    assert names_of(["x/a.txt", "y/a.txt"], lambda path: path[2:]) == ["x.a", "y.a"]


@given(st.sets(st.text("aA0-._/ 雨", min_size=1, max_size=5), min_size=1, max_size=6))
def test_shards_sort_as_their_inputs_do(stems):
    names = names_of(
        [f"{stem}x.txt" for stem in stems] + [f"x{stem}.txt" for stem in stems if "/" not in stem]
    )
    shards = [shard_name(name, part) for name in names for part in (0, 99_999)]
    assert shards == sorted(set(shards))
    assert [input_name_of(shard) for shard in shards[::2]] == names
    assert not any(shard.startswith((".", "_")) or "/" in shard for shard in shards)
