"""Every step obeys `remove_columns`, on stored and streaming datasets, in each format."""

import datasets
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support.chats import FORGETFUL, assistant, byte_tokenizer, user

import streamtok
from streamtok.adapters import caller
from streamtok.errors import InputError

REASONED = [user("Q"), assistant("A", reasoning_content="R")]
TABLE = pa.table(
    {
        "text": ["One two. Three four.", "Five", "Six seven eight"],
        "messages": [REASONED, REASONED * 3, REASONED * 2],
        "ids": [[1, 2, 3], [4], [5, 6]],
        "n": [0, 1, 2],
    }
)
T = byte_tokenizer()
CHATS = streamtok.chat_encoder(T, chat_template=FORGETFUL)
ENCODER = streamtok.encoder(T, fields="input_ids", eos="<s>")
CHUNKER = streamtok.chunker(T, max_tokens=10)
BENCHMARK = datasets.Dataset.from_dict({"text": ["six seven eight"]})
OVERFLOW = ["input_ids", "overflow_to_sample_mapping"]


def upper(table):
    return table.set_column(table.schema.names.index("text"), "text", pc.utf8_upper(table["text"]))


# Each step, and the input columns that it makes anew, and so does not remove.
STEPS = {
    "encoder": (ENCODER, []),
    "overflow": (streamtok.encoder(T, max_length=8, fields=OVERFLOW), []),
    "chats": (CHATS, []),
    "decoder": (streamtok.decoder(T, "ids"), ["text"]),
    "chunker": (CHUNKER, ["text"]),
    "where": (streamtok.where("n >= 1"), []),
    "transform": (streamtok.transform(lambda table: table.append_column("m", table["n"])), []),
    "filtered": (streamtok.Pipeline(streamtok.where("n >= 1"), upper, ENCODER), []),
    "filtered chats": (streamtok.Pipeline(CHATS, streamtok.where("n >= 1")), []),
    "decontaminator": (streamtok.decontaminator(BENCHMARK, words=3), []),
    "masked": (
        streamtok.Pipeline(
            ENCODER, streamtok.decontaminator(BENCHMARK, words=3, on_overlap="mask")
        ),
        [],
    ),
    "chunks": (streamtok.Pipeline(CHUNKER, ENCODER), ["text"]),
}
PACKERS = {
    "packer": streamtok.packer(4, "ids"),
    "packed texts": streamtok.Pipeline(ENCODER, streamtok.packer(16)),
    "packed chats": streamtok.Pipeline(CHATS, streamtok.packer(512)),
}
every_dataset = pytest.mark.parametrize(
    ("streams", "format"),
    [(streams, format) for streams in (False, True) for format in (None, "arrow", "pandas")]
    + [(False, "numpy"), (True, "polars")],
)


def mapped(step, streams, format=None, table=TABLE, batched=True, **options):
    dataset = datasets.Dataset(table)
    dataset = (dataset.to_iterable_dataset() if streams else dataset).with_format(format)
    if not streams:
        options["new_fingerprint"] = "unhashed"
    return list(dataset.map(step, batched=batched, **options).with_format(None))


def test_the_installed_datasets_can_be_read():
    assert caller._maps_are_known()
    assert caller._streams_are_known()
    assert caller.streams_remove_one_namesake()
    assert caller.row_caller()


@every_dataset
@pytest.mark.parametrize("name", STEPS)
def test_the_other_columns_follow_their_rows(name, streams, format):
    step, remade = STEPS[name]
    whole = step(TABLE)
    for removed in ([], ["text", "messages"], TABLE.column_names):
        wanted = whole.drop_columns([name for name in removed if name not in remade])
        if wanted.num_columns:
            assert mapped(step, streams, format, remove_columns=removed) == wanted.to_pylist()


@every_dataset
@pytest.mark.parametrize("name", PACKERS)
def test_packed_rows_replace_the_batch(name, streams, format):
    got = mapped(PACKERS[name], streams, format, remove_columns=TABLE.column_names)
    assert got == PACKERS[name](TABLE).to_pylist()


@every_dataset
def test_packed_ids_outlive_the_removal_of_the_old_ones(streams, format):
    table, pack = pa.table({"input_ids": TABLE["ids"]}), streamtok.packer(4)
    got = mapped(pack, streams, format, table, remove_columns="input_ids")
    assert [row["input_ids"] for row in got] == [[1, 2, 3, 4], [5, 6]]


def test_a_streamed_chat_becomes_a_row_for_each_turn():
    assert [row["n"] for row in mapped(CHATS, streams=True)] == [0, 1, 1, 1, 2, 2]
    with pytest.raises(InputError, match="batched=True"):
        mapped(CHATS, streams=True, batched=False)


@pytest.mark.parametrize("remove", [[], ["text"]])
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("name", ["chats", "overflow", "chunks"])
def test_inside_a_users_function(name, streams, remove):
    step, remade = STEPS[name]
    wanted = step(TABLE).drop_columns([name for name in remove if name not in remade])
    got = mapped(lambda batch: step(batch), streams, remove_columns=remove)
    assert got == wanted.to_pylist()


def test_a_stream_cannot_put_old_columns_beside_packed_rows():
    """Three documents make three rows here, so `datasets` itself would see nothing wrong."""
    with pytest.raises(InputError, match=r"add \['n'\] to remove_columns"):
        mapped(streamtok.packer(2, "ids"), streams=True, remove_columns=["text", "messages", "ids"])
