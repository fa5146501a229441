import pickle

import pyarrow as pa
import pytest
from click.testing import CliRunner
from support import chats
from support.jobs import EOS, documents, encode, write_parquet
from support.labelled import LABELLED_FORMATS, ids_and_labels, labelled_source, pairs
from support.sources import ids_with_eos, source

import streamtok
from streamtok import StreamtokError, open_tokens, windows
from streamtok.cli import show
from streamtok.corpus import interface

CASES = [
    *({"format": each} for each in LABELLED_FORMATS),
    {"format": "arrow", "compression": "zstd"},
]


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize("options", CASES, ids=str)
def test_labels_of_rows_and_of_ranges(options, remote, tmp_path, monkeypatch):
    monkeypatch.setattr(interface, "BLOCK_BYTES", 500)  # several blocks in each shard
    prompts, answers = zip(*pairs(120), strict=True)
    file = write_parquet(tmp_path / "a.parquet", prompts, {"a": answers}, row_group_size=10)
    url = f"memory://{tmp_path}/out" if remote else tmp_path / "out"
    asked = {"completion_column": "a", "fields": "input_ids,labels", "shard_size": 2000}
    assert encode(file, url, eos=EOS, **asked, **options).shards > 1
    expected = [ids_and_labels(*pair)[1] for pair in pairs(120)]

    tokens = open_tokens(url)
    assert tokens.has_labels
    assert [tokens.labels(row).tolist() for row in range(120)] == expected
    flat = [label for row in expected for label in row]
    assert tokens.read_labels(7, tokens.total - 3).tolist() == flat[7:-3]
    assert tokens.read_labels(5, 5).tolist() == []
    figures = streamtok.stats(url, workers=1)
    assert figures.learned_tokens == len(flat) - flat.count(-100)
    assert figures.learned_rate == figures.learned_tokens / len(flat)


@pytest.mark.parametrize("pack", [None, 256])
@pytest.mark.parametrize("format", LABELLED_FORMATS)
def test_windows_learn_plain_text_whole_and_nothing_across_a_border(format, pack, tmp_path):
    plain = source(tmp_path, "plain", 40, format="raw")
    tuned = labelled_source(tmp_path, "tuned", 60, format=format, pack=pack)
    rows = {
        plain: [(ids_with_eos(text),) * 2 for text in documents(40)],
        tuned: [ids_and_labels(*pair) for pair in pairs(60)],
    }
    data = pickle.loads(pickle.dumps(windows([plain, tuned], 50, seed=1)))
    tokens = {name: open_tokens(name) for name in rows}
    # Packing may put the documents in another order.
    labels = {
        name: [
            label
            for start, _ in each.documents(0, each.total)
            for label in rows[name][each.locate(token=start).row][1]
        ]
        for name, each in tokens.items()
    }
    starts = {
        (name, each.read(at, at + 50).tobytes()): at
        for name, each in tokens.items()
        for at in range(0, each.total - 49, 50)
    }
    assert len(starts) == len(data)
    for window in data:
        start = starts[window["source"], window["input_ids"].tobytes()]
        whole = zip(labels[window["source"]][start:], window["position_ids"], strict=False)
        assert window["labels"].tolist() == [label if at else -100 for label, at in whole]
    assert "labels" not in windows(plain, 50)[0]
    assert not tokens[plain].has_labels
    assert tokens[plain].labels(3).tolist() == tokens[plain][3].tolist()


@pytest.mark.parametrize("format", LABELLED_FORMATS)
def test_a_chats_mask_becomes_labels(format, tmp_path):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]
    file = write_parquet(tmp_path / "a.parquet", ["x"] * 3, {"messages": [turns] * 3})
    options = {"tokenizer": chats.byte_tokenizer(), "chat": True, "chat_template": chats.CHATML}
    encode(file, tmp_path / "out", fields="input_ids,assistant_masks", format=format, **options)
    tokens = open_tokens(tmp_path / "out")
    learned = [label for label in tokens.labels(2).tolist() if label != -100]
    assert tokens.tokenizer.decode(learned, skip_special_tokens=False) == "Yo<|im_end|>"


@pytest.mark.parametrize("kind", [pa.bool_(), pa.int64(), pa.float32()], ids=str)
def test_any_loss_mask_counts_and_one_that_does_not_fit_is_refused(kind, tmp_path):
    def masked(name, masks):
        column = pa.array(masks).cast(pa.list_(kind))
        options = {"columns": {"loss_mask": column}, "keep": "loss_mask", "format": "arrow"}
        return source(tmp_path, name, texts=["ab", "cd"], **options)

    _, b, eos = ids_with_eos("ab")
    assert open_tokens(masked("fits", [[0, 1, 1], [1, 0, 0]])).labels(0).tolist() == [-100, b, eos]
    short = masked("short", [[0, 1, 1], [1, 0]])
    for use in (lambda: windows(short, 2), lambda: open_tokens(short).labels(0)):
        with pytest.raises(StreamtokError, match=r"'loss_mask' .* one value for each token"):
            use()


def test_labels_that_stop_fitting_are_named(tmp_path):
    labels = [ids_with_eos(text) for text in documents(300)]
    labels[-1] = labels[-1][1:]
    folder = source(tmp_path, "out", columns={"labels": labels})
    with pytest.raises(StreamtokError, match=r"out-0000\d: a row has .* values in 'labels'"):
        open_tokens(folder).labels(-1)


@pytest.mark.parametrize("classes", [[1, 2], [[1], [2, 3]], [["a"], ["b"]]], ids=str)
def test_the_classes_of_documents_are_no_labels(classes, tmp_path):
    folder = source(tmp_path, "out", texts=["abc", "def"], columns={"labels": classes})
    assert "labels" not in windows(folder, 4)[0]
    assert streamtok.stats(folder).learned_tokens is None


def test_padded_sources_are_refused(tmp_path):
    padded = source(tmp_path, "a", 5, padding="max_length", max_length=999, pad_token=EOS)
    with pytest.raises(StreamtokError, match="a is padded"):
        windows(padded, 64)


def test_windows_in_a_data_loader_with_the_collator(tmp_path):
    loading = pytest.importorskip("torch.utils.data")
    sources = [source(tmp_path, "plain", 20), labelled_source(tmp_path, "tuned", 40, format="olmo")]
    data = windows(sources, 32, seed=1)
    for collate in (streamtok.collator(), None):
        batches = [*loading.DataLoader(data, batch_size=5, num_workers=2, collate_fn=collate)]
        for name in ("input_ids", "labels", "position_ids"):
            found = [row for batch in batches for row in batch[name].tolist()]
            assert found == [window[name].tolist() for window in data]


def test_show_marks_the_learned_tokens(tmp_path):
    options = {"completion_column": "a", "fields": "input_ids,labels", "format": "olmo"}
    folder = source(tmp_path, "out", texts=["⟦雨⟧?"], columns={"a": ["né\x1b"]}, **options)

    def shown(*words):
        return CliRunner().invoke(show.command, [str(folder), *words]).output.splitlines()[-2:]

    head, text = shown("--row", "0")
    assert head.endswith("row 0 (tokens 0 to 14, 5 learned)")
    assert text == rf"\u27e6雨\u27e7?⟦né\x1b{EOS}⟧"
    assert shown("--token", "9", "--context", "1")[1] == "\ufffd?⟦n⟧"
