"""The olmo format, as OLMo-core's own code and as a job's readers see it."""

import gzip
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pytest
from support import chats
from support.jobs import EOS, byte_reference, contents, documents, encode, write_parquet
from support.labelled import ids_and_labels, labelled_source, pairs
from support.material import FIXTURES, missing
from support.shards import ID_LISTS, id_table, write_shard
from support.sources import ids_with_eos, source

import streamtok
from streamtok import StreamtokError, mix, open_tokens

EOS_ID = byte_reference().token_to_id(EOS)


def olmo_core(module):
    if find_spec("olmo_core") is None:
        missing("ai2-olmo-core")
    return import_module(f"olmo_core.{module}")


def rows_of(folder):
    tokens = open_tokens(folder)
    return [(tokens[row].tolist(), tokens.labels(row).tolist()) for row in range(len(tokens))]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("pack", [None, 128])
def test_olmo_core_reads_the_ids_the_mask_and_the_documents(pack, tmp_path):
    data, utils = olmo_core("data"), olmo_core("data.utils")
    folder = labelled_source(tmp_path, "out", format="olmo", pack=pack, shuffle=1)
    paths, tokens = sorted(folder.glob("*[0-9].npy")), open_tokens(folder)
    dataset = data.NumpyFSLDataset(
        *paths,
        sequence_length=16,
        pad_token_id=0,
        eos_token_id=EOS_ID,
        vocab_size=261,
        label_mask_paths=sorted(folder.glob("*_mask.npy")),
        generate_doc_lengths=True,
    )
    assert len(paths) > 1
    first, seen = 0, []
    for path, (low, high), size in zip(paths, dataset.offsets, dataset.file_sizes, strict=True):
        for at in range(high - low):
            item, span = dataset[low + at], (first + 16 * at, first + 16 * at + 16)
            assert item["input_ids"].tolist() == tokens.read(*span).tolist()
            assert item["doc_lens"].tolist() == [b - a for a, b in tokens.documents(*span)]
            # Its trainer shifts the labels itself.
            labels = utils.get_labels({key: item[key][None] for key in ("input_ids", "label_mask")})
            assert labels[0, :-1].tolist() == tokens.read_labels(*span).tolist()[1:]
        ids, mask = np.fromfile(path, "<u2"), np.fromfile(f"{path}"[:-4] + "_mask.npy", bool)
        for start, stop in utils.iter_document_indices(path, use_array_if_local=False):
            labels = np.where(mask[start:stop], ids[start:stop].astype(int), -100)
            seen.append((ids[start:stop].tolist(), labels.tolist()))
        first += size // 2
    assert sorted(seen) == sorted(ids_and_labels(*pair) for pair in pairs(120))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("id_limit", [65_536, 65_537])
def test_olmo_core_assumes_the_width_that_is_written(id_limit, tmp_path):
    data = olmo_core("data")
    write_shard(tmp_path / "a", "olmo", [id_table([[id_limit - 1, 1], [2, 3]])], id_limit)
    config = data.NumpyFSLDatasetConfig(
        paths=[str(tmp_path / "a.npy")],
        sequence_length=4,
        tokenizer=data.TokenizerConfig(vocab_size=id_limit, eos_token_id=1, pad_token_id=0),
        work_dir=str(tmp_path / "work"),
    )
    assert config.build()[0]["input_ids"].tolist() == [id_limit - 1, 1, 2, 3]


def test_the_files_are_those_of_the_sample(tmp_path):
    labels = pa.array([[-100, 65_535, 65_536], None, [-100], [], [-100, 2]], ID_LISTS)
    table = id_table([[1, 65_535, 65_536], None, [7], [], [0, 2]])
    masks = pa.array([[False, True, True], None, [False], [], [False, True]])
    for name, column in {"labels": labels, "loss_mask": masks}.items():
        write_shard(tmp_path / name, "olmo", [table.append_column(name, column)], 65_537)
        sample = (FIXTURES / "formats/shards/olmo_mask.npy").read_bytes()
        assert (tmp_path / f"{name}_mask.npy").read_bytes() == sample == bytes([0, 1, 1, 0, 0, 1])
        assert gzip.decompress((tmp_path / f"{name}.csv.gz").read_bytes()) == b"0,3\n3,4\n4,6\n"


@pytest.mark.parametrize(
    ("labels", "fault"), [([[2, 3, -100]], "its token's id or -100"), ([[1, 2]], "3 ids but 2")]
)
def test_labels_that_a_mask_cannot_hold_are_refused(labels, fault, tmp_path):
    table = id_table([[1, 2, 3]]).append_column("labels", pa.array(labels, ID_LISTS))
    with pytest.raises(StreamtokError, match=fault):
        write_shard(tmp_path / "a", "olmo", [table])


def test_it_is_a_stream_that_keeps_labels_unasked(tmp_path):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]
    file = write_parquet(tmp_path / "a.parquet", ["Q"], {"messages": [turns], "answer": ["A"]})
    chat = {"tokenizer": chats.byte_tokenizer(), "chat": True, "chat_template": chats.CHATML}
    for name, options in {"chat": chat, "answers": {"completion_column": "answer"}}.items():
        encode(file, tmp_path / name, format="olmo", **options)
        assert contents(tmp_path / name).keys() == {
            "a-00000.npy",
            "a-00000.csv.gz",
            "a-00000_mask.npy",
        }
        assert 0 < streamtok.stats(tmp_path / name).learned_rate < 1
    for options, fault in [
        ({"eos": None}, "--eos"),
        ({"fields": "input_ids,word_ids"}, "word_ids"),
    ]:
        with pytest.raises(StreamtokError, match=fault):
            encode(file, tmp_path / "refused", format="olmo", **options)


@pytest.mark.parametrize(
    ("inner", "outer"), [("olmo", "parquet"), ("arrow", "olmo"), ("olmo", "olmo")]
)
def test_a_mix_keeps_the_mask(inner, outer, tmp_path):
    tuned = labelled_source(tmp_path, "tuned", 50, format=inner)
    plain = source(tmp_path, "plain", 30, format="olmo")
    mix([tuned, plain], tmp_path / "out", format=outer, workers=1)
    expected = [ids_and_labels(*pair) for pair in pairs(50)]
    expected += [(ids_with_eos(text),) * 2 for text in documents(30)]
    assert sorted(rows_of(tmp_path / "out")) == sorted(expected)
    with pytest.raises(StreamtokError, match="would lose the labels"):
        mix([tuned], tmp_path / "raw", format="raw")


@pytest.mark.parametrize("strategy", ["concatenate", "best-fit"])
def test_packed_rows_are_those_of_other_formats(strategy, tmp_path):
    options = {"pack": 100, "pack_strategy": strategy}
    olmo, other = (labelled_source(tmp_path, f, format=f, **options) for f in ("olmo", "arrow"))
    assert rows_of(olmo) == rows_of(other)
    assert streamtok.stats(olmo, workers=1).lengths == streamtok.stats(other, workers=1).lengths


@pytest.mark.parametrize("format", ["olmo", "datasets"])
@pytest.mark.parametrize("options", [{}, {"shuffle": 1, "pack": 128}], ids=str)
def test_ranks_and_resuming_give_the_same_files(format, options, tmp_path):
    prompts, answers = zip(*pairs(150), strict=True)
    file = write_parquet(tmp_path / "a.parquet", prompts, {"a": answers}, row_group_size=10)
    options = {"completion_column": "a", "eos": EOS, "format": format, "shard_size": 1500} | options
    encode(file, tmp_path / "whole", **options)
    out, expected = tmp_path / "out", contents(tmp_path / "whole")
    assert not encode(file, out, rank=1, world_size=2, **options).complete
    assert encode(file, out, rank=0, world_size=2, **options).complete
    assert contents(out) == expected
    max(out.glob("*-0*")).unlink()
    assert not streamtok.verify(out, workers=1)
    assert encode(file, out, **options).kept_shards
    assert contents(out) == expected
    assert streamtok.verify(out, workers=1)
