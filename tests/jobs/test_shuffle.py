import pickle

import numpy as np
import pyarrow as pa
import pytest
from support.material import FIXTURES
from support.shards import ID_LISTS, creating

from streamtok.jobs.exchanges import merges as shuffle
from streamtok.jobs.exchanges import runs
from streamtok.pipeline.rows import Rows
from streamtok.storage.folder import Folder


def documents(file, count):
    ids = [[file, row, *range(row % 17)] for row in range(count)]
    names = [f"{file}/{row}" for row in range(count)]
    return pa.table({"input_ids": pa.array(ids, ID_LISTS), "name": pa.array(names, pa.string())})


def stage(folder, inputs, seed, batch_rows=50):
    folder.mkdir()
    for number, table in enumerate(inputs):
        with creating(folder / f"unit-{number}") as create:
            writer = runs.RowStager(create, table.schema, runs.salt_of(seed, f"unit-{number}"))
            for start in range(0, table.num_rows, batch_rows):
                writer.write([Rows.of(table.slice(start, batch_rows))])
            assert writer.close().rows == table.num_rows
    return {path.stem: path.stat().st_size for path in folder.glob(f"*{shuffle.DATA}")}


def shuffled(folder, inputs, seed=1, shards=4, batch_rows=50):
    """Return the output shards, each as a list of rows, and the plan."""
    rounds = shuffle.plan_merges(stage(folder, inputs, seed, batch_rows), shards=shards)
    for merge in (merge for merges in rounds[:-1] for merge in merges):
        with creating(folder / merge.name) as create:
            writer = runs.RunWriter(create)
            for table in merge.tables(Folder.at(folder), "."):
                writer.write(table)
            writer.close()
    finals = pickle.loads(pickle.dumps(rounds[-1]))
    tables = [list(merge.tables(Folder.at(folder), ".")) for merge in finals]
    tables = [[runs.unstaged(table).table() for table in shard] for shard in tables]
    return [[row for table in shard for row in table.to_pylist()] for shard in tables], rounds


def flat(shards):
    return [row for shard in shards for row in shard]


@pytest.fixture
def shrink(monkeypatch):
    """Make a few kilobytes behave as terabytes do."""

    def shrink():
        sizes = {"RUN_BYTES": 4000, "WINDOW_BYTES": 3000, "BLOCK_BYTES": 300, "PART_BYTES": 20_000}
        for name, value in {**sizes, "FAN_IN": 5}.items():
            for module in (shuffle, runs):
                monkeypatch.setattr(module, name, value, raising=False)

    return shrink


def test_every_row_comes_out_once_with_its_columns(tmp_path):
    inputs = [documents(0, 300), documents(1, 0), documents(2, 1), documents(3, 120)]
    inputs.append(
        pa.table({"input_ids": pa.array([None, []], ID_LISTS), "name": ["null", "empty"]})
    )
    shards, _ = shuffled(tmp_path / "a", inputs)
    expected = pa.concat_tables(inputs).sort_by("name").to_pylist()
    assert sorted(flat(shards), key=lambda row: row["name"]) == expected


def test_every_stretch_of_the_output_draws_on_all_files_and_on_all_of_each(tmp_path):
    shards, _ = shuffled(tmp_path / "a", [documents(file, 1000) for file in range(4)])
    assert all(850 < len(shard) < 1150 for shard in shards)
    files, rows = np.array([row["input_ids"][:2] for row in flat(shards)]).T
    for stretch in np.split(np.arange(4000), 20):
        assert np.bincount(files[stretch], minlength=4).min() > 25
        assert 400 < rows[stretch].mean() < 600
    assert 0.2 < np.mean(files[1:] == files[:-1]) < 0.3
    assert np.mean(np.diff(rows) == 1) < 0.01


def test_the_seed_alone_fixes_the_order(tmp_path, shrink):
    inputs = [documents(file, 40 * file) for file in range(9)]
    order = flat(shuffled(tmp_path / "a", inputs)[0])
    assert flat(shuffled(tmp_path / "b", inputs, seed=2)[0]) != order
    shrink()
    shards, rounds = shuffled(tmp_path / "c", inputs, shards=7, batch_rows=13)
    assert len(rounds) >= 3
    assert flat(shards) == order


def test_the_order_for_a_seed_never_changes(tmp_path):
    shards, _ = shuffled(tmp_path / "a", [documents(0, 4), documents(1, 3)], seed=0)
    assert " ".join(row["name"] for row in flat(shards)) == "1/2 1/0 0/1 0/0 0/3 0/2 1/1"


def test_the_stored_sample_of_version_1_opens():
    [[merge]] = shuffle.plan_merges({"unit-0": 1, "unit-1": 1}, shards=1)
    [table] = merge.tables(Folder.at(FIXTURES / "formats" / "staged-1"), ".")
    assert " ".join(table["name"].to_pylist()) == "1/2 1/0 0/1 0/0 0/3 0/2 1/1"
    assert table["input_ids"][0].as_py() == [1, 2, 0, 1]


def test_more_shards_than_rows(tmp_path):
    shards, _ = shuffled(tmp_path / "a", [documents(0, 2)], shards=9)
    assert (len(shards), len(flat(shards))) == (9, 2)
    assert shuffle.plan_merges({}, shards=3) == []


def test_a_merge_holds_a_window_and_not_its_shard(tmp_path, shrink):
    shrink()
    sizes = stage(tmp_path / "a", [documents(0, 3000)], seed=1, batch_rows=600)
    [[merge]] = shuffle.plan_merges(sizes, shards=1)
    tables = list(merge.tables(Folder.at(tmp_path / "a"), "."))
    assert sum(table.num_rows for table in tables) == 3000
    assert max(table.num_rows for table in tables) < 100


def test_a_document_larger_than_any_buffer_stays_whole(tmp_path, shrink):
    shrink()
    huge = pa.table({"input_ids": pa.array([range(20_000)], ID_LISTS), "name": ["huge"]})
    shards, _ = shuffled(tmp_path / "a", [documents(0, 99), huge])
    assert len(flat(shards)) == 100
    assert huge.to_pylist()[0] in flat(shards)


def test_a_lost_staged_file_is_an_error(tmp_path):
    sizes = stage(tmp_path / "a", [documents(0, 9)], seed=1)
    (tmp_path / "a" / f"unit-0{shuffle.DATA}").unlink()
    [[merge]] = shuffle.plan_merges(sizes, shards=1)
    with pytest.raises(FileNotFoundError, match="unit-0"):
        list(merge.tables(Folder.at(tmp_path / "a"), "."))


def test_no_merge_of_a_terabyte_reads_from_all_shards():
    rounds = shuffle.plan_merges({f"unit-{n}": 250 << 20 for n in range(4000)}, shards=4000)
    assert [all(merge.final for merge in merges) for merges in rounds] == [False, True]
    assert max(len(merge.sources) for merges in rounds for merge in merges) <= 2 * shuffle.FAN_IN
