import pytest
from support.shards import creating, id_table, write_shard

from streamtok.jobs.exchanges.join import join_megatron
from streamtok.shards import Written
from streamtok.storage.folder import Folder


@pytest.mark.parametrize("id_limit", [1000, 100_000])
def test_a_joined_pair_equals_one_written_at_once(tmp_path, id_limit):
    parts = [id_table([[1, 2, 3], [id_limit - 1]]), id_table([[4]]), id_table([[5, 6], [7]])]
    stems = [f"part-{number}" for number in range(3)]
    for stem, part in zip(stems, parts, strict=True):
        write_shard(tmp_path / stem, "megatron", [part], id_limit)
    write_shard(tmp_path / "whole", "megatron", parts, id_limit)

    with creating(tmp_path / "joined") as create:
        assert join_megatron(Folder.at(tmp_path), stems, create) == Written(5, 8)
    for suffix in (".bin", ".idx"):
        joined, whole = (tmp_path / f"{name}{suffix}" for name in ("joined", "whole"))
        assert joined.read_bytes() == whole.read_bytes()


def test_nothing_to_join_makes_no_files(tmp_path):
    with creating(tmp_path / "joined") as create:
        assert join_megatron(Folder.at(tmp_path), [], create) == Written()
    assert not list(tmp_path.iterdir())
