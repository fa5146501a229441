import os
import shutil
import signal
import subprocess
import sys
from itertools import permutations

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.material import FIXTURES, model_path
from support.training import built, made_up_texts

import streamtok
from streamtok.errors import InputError, JobError
from streamtok.storage import locks as locking
from streamtok.training.job import checkpoint, stream

TEXTS = made_up_texts(120)
SIZE = 500


@pytest.fixture(scope="module")
def expected():
    return built(TEXTS, SIZE).to_str()


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{number}.parquet" for number in range(6)]
    for number, path in enumerate(paths):
        pq.write_table(pa.table({"text": TEXTS[number::6]}), path)
    return paths


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(stream, "_PIECE_BYTES", 2000)


def train(source, **options):
    return streamtok.train(source, vocab_size=SIZE, quiet=True, **options).to_str()


def batches(texts, size):
    return ({"text": texts[at : at + size]} for at in range(0, len(texts), size))


def counted_anew(source, **options):
    """Return the tokenizer's text, and how many kilobytes this run had to count."""
    seen = []
    result = train(source, on_progress=lambda *step: seen.append(step), **options)
    return result, max(done for stage, done, _ in seen if stage.startswith("Count"))


def test_twenty_runs_with_any_number_of_workers_give_one_file(files, expected):
    assert {train(files, workers=1 + run % 4) for run in range(20)} == {expected}


SOURCES = {
    "dataset": lambda: datasets.Dataset.from_dict({"text": TEXTS}).shuffle(seed=0),
    "streaming": lambda: datasets.Dataset.from_dict({"text": TEXTS}).to_iterable_dataset(3),
    "dicts": lambda: batches(TEXTS, 7),
    "tables": lambda: [pa.table(batch) for batch in batches([*TEXTS, None], 50)],
    "one table": lambda: pa.table({"text": TEXTS}),
    "rows": lambda: ({"text": text} for text in TEXTS),
    "strings": lambda: iter(TEXTS),
}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_gives_the_same_file(kind, workers, expected):
    assert train(SOURCES[kind](), workers=workers) == expected


def test_an_iterator_of_paths_names_files(files, tmp_path, expected):
    assert train(tmp_path.glob("*.parquet")) == train(map(str, files)) == expected


def test_the_report_measures_a_sample(files, capsys):
    reports = []
    tokenizer = streamtok.train(files, SIZE, on_report=reports.append)
    (report,) = reports
    size, tokens = sum(map(len, TEXTS)), sum(len(tokenizer.encode(text).ids) for text in TEXTS)
    assert (report.rows, report.text_bytes, report.dropped_words) == (120, size, 0)
    assert report.bytes_per_token == pytest.approx(size / tokens)
    assert f"{size / tokens:.2f} bytes per token" in capsys.readouterr().err


@pytest.mark.parametrize("workers", [1, 2])
def test_a_later_run_counts_only_the_new_files(files, tmp_path, workers, expected):
    options = {"checkpoint": tmp_path / "counts", "workers": workers}
    _, first = counted_anew(files[:5], **options)
    result, second = counted_anew(files, **options)
    assert result == expected
    assert 0 < second < first / 3
    assert counted_anew(files, **options) == (expected, 0)
    assert len(list(options["checkpoint"].glob("*.counts"))) == 1


_KILLED = """
import os, signal, sys, streamtok
from streamtok.training.job import checkpoint, word_sink

def add_and_die(self, *counts, add=checkpoint.Checkpoint.add):
    add(self, *counts)
    if len(self.tally.sources) >= 3:
        os.kill(os.getpid(), signal.SIGKILL)

word_sink._WORK_PER_HANDOVER = 0
checkpoint.Checkpoint.add = add_and_die
streamtok.train(sys.argv[2:], 500, checkpoint=sys.argv[1], workers=2)
"""


def test_a_killed_run_goes_on_where_it_was(files, tmp_path, expected):
    folder = tmp_path / "counts"
    killed = subprocess.run([sys.executable, "-c", _KILLED, folder, *files], timeout=120)
    assert killed.returncode == -signal.SIGKILL
    result, rest = counted_anew(files, checkpoint=folder, workers=3)
    assert result == expected
    assert 0 < rest < counted_anew(files)[1]


def test_files_that_outlived_their_replacement_are_not_counted_twice(files, tmp_path, monkeypatch):
    folder, reports = tmp_path / "counts", []
    train(files[:2], checkpoint=folder)
    shutil.copytree(folder, tmp_path / "old")
    monkeypatch.setattr(checkpoint, "_MOST_FILES", 2)
    train(files, checkpoint=folder)
    shutil.copytree(tmp_path / "old", folder, dirs_exist_ok=True)
    train(files, checkpoint=folder, on_report=reports.append)
    assert reports[0].rows == len(TEXTS)


def test_a_checkpoint_refuses_a_changed_file_or_pipeline(files, tmp_path):
    folder = tmp_path / "counts"
    train(files, checkpoint=folder)
    with pytest.raises(InputError, match=r"different pipeline.*pre-tokenizer"):
        train(files, checkpoint=folder, like=model_path("gpt2"))
    pq.write_table(pa.table({"text": ["other"]}), files[3])
    with pytest.raises(InputError, match=r"3\.parquet has changed"):
        train(files, checkpoint=folder)
    (counts,) = folder.glob("*.counts")
    os.truncate(counts, 500)
    with pytest.raises(InputError, match=f"{counts.name}: the checkpoint is damaged"):
        train(files, checkpoint=folder)


def test_a_file_that_was_moved_is_not_counted_twice(files, tmp_path):
    folder, reports = tmp_path / "counts", []
    train(files[0], checkpoint=folder)
    (tmp_path / "moved").mkdir()
    copy = shutil.copy2(files[0], tmp_path / "moved")
    with pytest.raises(InputError, match=r"moved/0\.parquet has the name, size and time of"):
        train(copy, checkpoint=folder)
    train([files[0], copy], checkpoint=folder, on_report=reports.append)
    assert reports[0].rows == 2 * len(TEXTS[::6])


@pytest.mark.parametrize("count_only", [False, True])
def test_counts_of_a_file_that_is_no_longer_named_are_refused(
    files, tmp_path, count_only, expected
):
    folder = tmp_path / "counts"
    train(files, checkpoint=folder)
    with pytest.raises(InputError, match=r"not name: \S*5\.parquet\. .*keep_counted"):
        streamtok.train(files[:5], SIZE, checkpoint=folder, count_only=count_only)
    assert train(None, checkpoint=folder) == expected
    assert train(files[:5], checkpoint=folder, keep_counted=True) == expected


@pytest.mark.parametrize(("first", "second"), [*permutations(["files", "dataset", "dicts"], 2)])
def test_counts_of_another_kind_of_source_are_refused(files, tmp_path, first, second):
    sources = SOURCES | {"files": lambda: files[0]}
    train(sources[first](), checkpoint=tmp_path / "counts")
    with pytest.raises(InputError, match=r"not name: (\S*0\.parquet|dataset|the stream)\. "):
        train(sources[second](), checkpoint=tmp_path / "counts")


def test_a_stream_that_has_lost_its_last_rows_is_refused(tmp_path, expected):
    options = {"checkpoint": tmp_path / "counts"}
    train(iter(TEXTS[:100]), **options)
    train(iter(TEXTS), **options)
    with pytest.raises(InputError, match="ends after 100 rows"):
        train(iter(TEXTS[:100]), **options)
    with pytest.raises(InputError, match="is not what the checkpoint counted"):
        train(iter(TEXTS[:-1]), **options)
    assert train(iter(TEXTS[:100]), keep_counted=True, **options) == expected


def stop(*_):
    raise KeyboardInterrupt


def test_a_stopped_count_lets_no_unnamed_or_copied_text_through(files, tmp_path):
    folder = tmp_path / "counts"
    train(files[:2], checkpoint=folder)
    (tmp_path / "copies").mkdir()
    copies = [shutil.copy(file, tmp_path / "copies") for file in files[:2]]
    for stopped, then in ((files[:2], copies), (files[2:], files[2:])):
        with pytest.raises(KeyboardInterrupt):
            train(stopped, checkpoint=folder, keep_counted=True, on_progress=stop)
        with pytest.raises(InputError, match=r"not name: \S*0\.parquet"):
            train(then, checkpoint=folder)


def test_a_count_that_an_earlier_release_began_finishes_as_it_would_have(files, tmp_path, expected):
    folder = tmp_path / "counts"
    train(files[:2], checkpoint=folder)
    # The record of a count of the other files alone is what that release left.
    with pytest.raises(KeyboardInterrupt):
        train(files[2:], checkpoint=tmp_path / "other", on_progress=stop)
    shutil.copy(tmp_path / "other" / ".share.json", folder)
    assert train(files[2:], checkpoint=folder) == expected
    with pytest.raises(InputError, match="does not name"):
        train(files[2:], checkpoint=folder)


def test_a_stream_takes_a_template_and_no_option_that_chooses_files():
    rows = [{"title": ["first"], "text": ["one"]}, pa.table({"title": ["next"], "text": ["two"]})]
    expected = built(["first: one", "next: two"], SIZE).to_str()
    assert train(rows, template="{title}: {text}") == expected
    with pytest.raises(InputError, match="have no names"):
        train(iter(TEXTS), template="{text}")
    with pytest.raises(InputError, match="split chooses files"):
        train(rows, split="train")


def test_two_runs_cannot_share_a_checkpoint(files, tmp_path, monkeypatch, expected):
    def second_run(*_):
        with pytest.raises(JobError, match="another run is using"):
            train(files, checkpoint=tmp_path / "counts")

    monkeypatch.setattr(locking, "_PATIENCE_SECONDS", 0)
    assert train(files, checkpoint=tmp_path / "counts", on_progress=second_run) == expected


def test_files_of_no_known_kind_are_not_passed_over_in_silence(files, tmp_path, expected):
    (tmp_path / "more.docx").write_text("text")
    with pytest.raises(InputError, match=r"more\.docx"):
        train(tmp_path)
    assert train(tmp_path, exclude="*.docx") == expected


def test_a_stream_goes_on_after_the_rows_that_were_counted(tmp_path, expected):
    folder = tmp_path / "counts"
    _, first = counted_anew(batches(TEXTS[:101], 7), checkpoint=folder, workers=2)
    result, second = counted_anew(batches(TEXTS, 50), checkpoint=folder, workers=1)
    assert result == expected
    assert 0 < second < first / 3
    with pytest.raises(InputError, match="the stream from row 0 is not what the checkpoint"):
        train(batches(TEXTS[::-1], 7), checkpoint=folder)


def test_the_committed_checkpoint_folder_loads(tmp_path):
    folder = shutil.copytree(FIXTURES / "formats" / "training-1", tmp_path / "counts")
    rows = ["low lower lowest", "née"]
    assert train(iter([*rows, "new"]), checkpoint=folder) == built([*rows, "new"], SIZE).to_str()
    with pytest.raises(InputError, match="is not what the checkpoint counted"):
        train(iter(["other", "rows"]), checkpoint=folder)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_bad_row_is_named_or_skipped(tmp_path, workers, expected):
    rows = [text.encode() for text in TEXTS]
    rows.insert(100, b"\xff")
    path = tmp_path / "bad.txt"
    path.write_bytes(b"\n".join(rows))
    for source, place in ((path, r"bad\.txt, line 101"), ([{"text": rows}], "row 100")):
        with pytest.raises(InputError, match=f"{place}: .*UTF-8"):
            train(source, workers=workers)
        with pytest.warns(UserWarning, match=f"left out 1 .*{place}"):
            assert train(source, workers=workers, on_error="skip") == expected


def test_bad_options_are_refused_before_anything_is_read():
    def never():
        raise AssertionError("the source was read")
        yield

    with pytest.raises(InputError, match="too small"):
        streamtok.train(never(), 10)
    with pytest.raises(InputError, match="one split"):
        train(datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": ["a"]})))
    with pytest.raises(InputError, match="no text to train on"):
        train([])


@pytest.mark.parametrize(
    "source",
    [
        lambda: pa.array(TEXTS),
        lambda: pa.chunked_array([TEXTS[:7], TEXTS[7:]]),
        lambda: [tuple(TEXTS[:7]), pa.array(TEXTS[7:])],
        lambda: iter([*TEXTS, None]),
        lambda: datasets.Dataset.from_dict({"text": TEXTS})["text"],
    ],
)
def test_texts_need_no_column_name(source, expected):
    assert train(source()) == expected


def test_texts_given_where_names_or_columns_belong_get_the_remedy():
    for call in (train, streamtok.StreamingBpeTrainer().feed):
        with pytest.raises(InputError, match=r"pass \{'text': strings\}") as caught:
            call(TEXTS)
        assert len(str(caught.value)) < 200
    with pytest.raises(InputError, match=r"no file or folder my texts\.txt$"):
        train(["my texts.txt"])
