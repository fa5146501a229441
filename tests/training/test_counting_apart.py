import json
import os
import shutil

import pytest
from support.loopback import on_loopback_only
from support.material import FIXTURES, model_path

import streamtok
from streamtok import StreamtokError
from streamtok.training.job.checkpoint import Checkpoint


@pytest.fixture
def corpus(tmp_path):
    return shutil.copytree(FIXTURES / "corpus", tmp_path / "corpus")


def count(source, folder, **options):
    options = {"quiet": True, "workers": 1, **options}
    assert streamtok.train(source, None, count_only=True, checkpoint=folder, **options) is None
    return folder


def trained(source, *folders, size=400):
    return streamtok.train(source, size, checkpoint=folders, quiet=True, workers=1).to_str()


@pytest.mark.parametrize("ranks", [3, 6])
@pytest.mark.parametrize("shared", [False, True])
def test_ranks_give_the_file_of_one_run_at_any_size(corpus, tmp_path, ranks, shared):
    folders = [tmp_path / ("all" if shared else f"r{rank}") for rank in range(ranks)]
    for rank in [*range(ranks), 0]:
        count(corpus, folders[rank], rank=rank, world_size=ranks)
    for size in (300, 400):
        assert trained(None, *folders, size=size) == trained(corpus, size=size)


def test_ranks_may_keep_the_corpus_at_different_paths(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "copy")
    first = count(corpus, tmp_path / "a", rank=0, world_size=2)
    second = count(copy, tmp_path / "b", rank=1, world_size=2)
    assert trained(None, first, second) == trained(corpus)
    with pytest.raises(StreamtokError, match="of the same text"):
        trained(None, first, second, count(copy, tmp_path / "c", rank=0, world_size=2))


def test_a_missing_rank_is_named_and_the_inputs_make_up_for_it(corpus, tmp_path):
    for rank in (0, 2):
        folder = count(corpus, tmp_path / "counts", rank=rank, world_size=3)
    with pytest.raises(StreamtokError, match=r"missing or unfinished: rank 1\."):
        trained(None, folder)
    assert trained(corpus, folder) == trained(None, folder) == trained(corpus)


def test_a_rank_whose_counts_are_gone_is_named(corpus, tmp_path):
    for rank in range(2):
        folder = count(corpus, tmp_path / "counts", rank=rank, world_size=2)
    next(folder.glob("rank-1-*/*.counts")).unlink()
    with pytest.raises(StreamtokError, match=r"rank 1\."):
        trained(None, folder)


def test_a_count_that_stopped_is_not_taken_for_whole(corpus, tmp_path, monkeypatch):
    add = Checkpoint.add

    def stop(*arguments):
        add(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "add", stop)
        count(corpus, tmp_path / "counts")
    with pytest.raises(StreamtokError, match="has not finished"):
        trained(None, tmp_path / "counts")
    assert trained(None, count(corpus, tmp_path / "counts")) == trained(corpus)


def test_ranks_that_divide_the_text_otherwise_are_refused(corpus, tmp_path):
    folder = count(corpus, tmp_path / "a", rank=0, world_size=2)
    with pytest.raises(StreamtokError, match="another world_size"):
        count(corpus, folder, rank=1, world_size=3)
    (corpus / "more.txt").write_text("one more line")
    with pytest.raises(StreamtokError, match="other inputs"):
        count(corpus, folder, rank=0, world_size=2)
    with pytest.raises(StreamtokError, match=r"other inputs|twice"):
        trained(None, folder, count(corpus, tmp_path / "b", rank=1, world_size=2))


def test_separate_counts_add_up_and_stay_as_they_are(corpus, tmp_path):
    files = sorted(corpus.iterdir())
    first, second = count(files[:1], tmp_path / "a"), count(files[1:3], tmp_path / "b")
    assert trained(None, first, second) == trained(files[:3])
    assert trained(files, tmp_path / "c", first, second) == trained(files)
    assert trained(None, second) == trained(files[1:3])
    assert trained(None, first, second, tmp_path / "c") == trained(files)


def test_no_folder_or_rank_adds_text_that_the_run_does_not_name(corpus, tmp_path):
    *named, held_out = sorted(corpus.iterdir())
    apart, ranks = count(held_out, tmp_path / "apart"), tmp_path / "ranks"
    for rank in range(2):
        count(corpus, ranks, rank=rank, world_size=2)
    for folders in ([tmp_path / "new", apart], [ranks]):
        with pytest.raises(StreamtokError, match=rf"not name: \S*{held_out.name}\. "):
            trained(named, *folders)
    for rank in range(2):
        with pytest.raises(StreamtokError, match=r"does not name|other inputs"):
            count(named, ranks, rank=rank, world_size=2)
    with pytest.raises(StreamtokError, match="a run without ranks"):
        count(named, apart, rank=0, world_size=2)


def test_text_never_counts_twice(corpus, tmp_path):
    files = sorted(corpus.iterdir())
    first, part = count(files[:2], tmp_path / "a"), count(files[:1], tmp_path / "part")
    with pytest.warns(UserWarning, match="used once"):
        assert trained(None, part, first) == trained(files[:2])
    with pytest.raises(StreamtokError, match="would count twice"):
        trained(None, first, count(files[1:3], tmp_path / "b"))
    renamed = shutil.copyfile(files[0], tmp_path / f"renamed{files[0].suffix}")
    with pytest.raises(StreamtokError, match="of the same text"):
        trained(None, first, count(renamed, tmp_path / "c"))
    with pytest.raises(StreamtokError, match="of the same text"):
        trained([*files[:2], renamed], tmp_path / "new", first)
    os.utime(files[0], (1, 1))
    with pytest.raises(StreamtokError, match="another size or time"):
        trained(None, first, count(files[0], tmp_path / "d"))


def test_different_streams_add_up_and_the_same_one_does_not(tmp_path):
    rows = ["the tide comes in"] * 3, ["and the tide goes out"] * 2
    a, b, c = (count({"text": rows[at % 2]}, tmp_path / str(at)) for at in range(3))
    with pytest.warns(UserWarning, match="used once"):
        assert trained(None, a, b, c) == trained({"text": rows[0] + rows[1]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count_only": True}, "needs checkpoint"),
        ({"rank": 0, "world_size": 2, "checkpoint": "c"}, "give it count_only"),
        ({"rank": 0, "checkpoint": "c", "count_only": True}, "go together"),
        ({"checkpoint": ["c", "mistyped"]}, "no counts in mistyped"),
    ],
)
def test_mistakes(corpus, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StreamtokError, match=message):
        streamtok.train(corpus, 400, **options)


def test_the_committed_counts_of_two_ranks_open(tmp_path):
    folder = shutil.copytree(FIXTURES / "formats" / "training-ranks-1", tmp_path / "counts")
    rows = {"text": ["low lower lowest", "new newer newest"]}
    assert trained(None, folder) == trained(rows)
    (folder / "rank-0-of-2" / ".share.json").write_text('{"version": 2}')
    with pytest.raises(StreamtokError, match=r"has version 2.*update streamtok"):
        trained(None, folder)


@pytest.mark.parametrize(
    "text", ["", "[]", json.dumps({"version": 1, "corpus": "c", "world_size": "many"})]
)
def test_a_damaged_record_is_named(corpus, tmp_path, text):
    (count(corpus, tmp_path / "a") / ".share.json").write_text(text)
    with pytest.raises(StreamtokError, match=r"share\.json is damaged"):
        trained(None, tmp_path / "a")


@on_loopback_only("ray")
def test_ray_counts_what_one_run_does(corpus, tmp_path):
    assert trained(None, count(corpus, tmp_path / "a", ray=True)) == trained(corpus)


def test_ranks_count_for_superwords(corpus, tmp_path):
    for rank in range(2):
        folder = count(corpus, tmp_path / "a", rank=rank, world_size=2, superwords=300)
    merged = streamtok.train(None, 400, checkpoint=folder, superwords=350, quiet=True)
    assert merged.to_str() == streamtok.train(corpus, 400, superwords=350, quiet=True).to_str()


def test_counts_of_the_pipelines_own_words_finish_as_they_began(corpus, tmp_path):
    options = {"like": model_path("llama2"), "checkpoint": tmp_path / "a", "quiet": True}
    expected = streamtok.train(corpus / "sayings.txt", 600, split_at="none", **options)
    assert streamtok.train(corpus / "sayings.txt", 600, **options).to_str() == expected.to_str()
