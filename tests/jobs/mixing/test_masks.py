"""A mix keeps the labels and loss masks of its sources, under any name and in any type."""

import pyarrow as pa
import pytest
from support.jobs import EOS, byte_reference, documents, model_folder, stored
from support.sources import source

from streamtok import StreamtokError, mix, open_tokens
from streamtok.pipeline.pack.loss_masks import LOSS_MASKS

pytestmark = pytest.mark.filterwarnings("ignore:the mix leaves out", "ignore:whole documents")

EOS_ID = byte_reference().token_to_id(EOS)


def masked(folder, name, seed, column, kind, eos=EOS):
    """A source that does not learn the first two tokens of a document."""
    texts = documents(12, seed)
    rows = [byte_reference().encode(text + (eos or "")).ids for text in texts]
    if column == "labels":
        values = [[-100, -100, *ids[2:]] for ids in rows]
    else:
        values = [[0, 0, *[1] * (len(ids) - 2)] for ids in rows]
    columns = {column: pa.array(values).cast(kind)}
    model = model_folder(folder / "model")
    return source(folder, name, texts=texts, columns=columns, keep=column, eos=eos, tokenizer=model)


def unlearned_in(folder):
    """The places of the tokens that are not learned, by the seed of their document."""
    tokens, found = open_tokens(folder), set()
    for start, stop in tokens.documents(0, tokens.total):
        ids, labels = tokens.read(start, stop), tokens.read_labels(start, stop)
        assert ids[-1] == EOS_ID
        assert (labels == ids)[labels != -100].all()
        found.add((tokens.tokenizer.decode([int(ids[0])]), *(labels == -100).nonzero()[0]))
    return found


@pytest.mark.parametrize("options", [{}, {"format": "olmo"}, {"pack": 200, "position_ids": False}])
def test_every_kind_of_mask_reaches_the_mix(options, tmp_path):
    folders = [
        source(tmp_path, "plain", 12, 0),
        masked(tmp_path, "a", 1, "loss_mask", pa.list_(pa.bool_())),
        masked(tmp_path, "b", 2, "loss_mask", pa.large_list(pa.float32()), eos=None),
        masked(tmp_path, "c", 3, "completion_mask", pa.list_(pa.int64()), eos=None),
        masked(tmp_path, "d", 4, "labels", pa.list_(pa.int64()), eos=None),
    ]
    mix(folders, tmp_path / "out", workers=1, **options)
    assert unlearned_in(tmp_path / "out") == {("0",), *((f"{n}", 0, 1) for n in range(1, 5))}
    if not options:
        for row in stored(tmp_path / "out").to_pylist():
            learned = [label != -100 for label in row["labels"]]
            assert row["loss_mask"] == row["completion_mask"] == learned
    if "pack" not in options:
        mix([tmp_path / "out", folders[1]], tmp_path / "again", workers=1)
        assert unlearned_in(tmp_path / "again") == unlearned_in(tmp_path / "out")


@pytest.mark.parametrize("name", LOSS_MASKS[::5])
def test_a_format_without_labels_is_refused(name, tmp_path):
    folder = masked(tmp_path, "a", 1, name, pa.list_(pa.int64()))
    with pytest.raises(StreamtokError, match=f"would lose the {name} of"):
        mix([folder], tmp_path / "out", format="megatron")


def test_labels_that_are_no_ids_stay_when_the_eos_is_added(tmp_path):
    tags = source(tmp_path, "tags", texts=["ab"], columns={"labels": [[7, 8]]}, eos=None)
    mix([tags], tmp_path / "out", eos=EOS)
    assert stored(tmp_path / "out")["labels"].to_pylist() == [[7, 8, -100]]


def test_a_mask_that_does_not_fit_its_row_is_refused(tmp_path):
    plain, texts = source(tmp_path, "plain", 5, fields="input_ids,labels"), ["a"] * 50
    for bad_row in (0, 49):
        masks = {"loss_mask": [[1] * (2 + (row == bad_row)) for row in range(50)]}
        bad = source(
            tmp_path, f"bad-{bad_row}", texts=texts, columns=masks, keep=[*masks], shard_size=100
        )
        with pytest.raises(StreamtokError, match=r"(?=.*bad-\d).*is not known"):
            mix([plain, bad], tmp_path / f"out-{bad_row}", workers=1)
