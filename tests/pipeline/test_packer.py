import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.shards import ID_LISTS

from streamtok.errors import InputError
from streamtok.pipeline.counts import Counts
from streamtok.pipeline.pack import packing as packer
from streamtok.pipeline.pack.documents import Documents
from streamtok.pipeline.pack.packing import (
    CONTINUES,
    PIECE_ORIGINS,
    STRATEGIES,
    PackOptions,
    RowPacker,
)


def numbered(lengths):
    """Documents of these lengths, in which no id occurs twice."""
    ids = iter(range(10**9))
    return [None if length is None else [next(ids) for _ in range(length)] for length in lengths]


def new_packer(*options):
    return RowPacker(PackOptions(*options).settled([]))


def traced(rows, first=0):
    origins = np.arange(first, first + len(rows))
    return Documents.of({"input_ids": pa.array(rows, ID_LISTS)}, origins)


def finish(packer, rows, batch_rows=1000, first=0):
    starts = range(first, len(rows) + 1, batch_rows)
    parts = [packer.feed(traced(rows[at : at + batch_rows], at), Counts()) for at in starts]
    return pa.concat_tables(map(pa.table, [*parts, packer.flush()])).to_pydict()


def pack(documents, length, strategy, batch_rows=1000):
    packed = finish(new_packer(length, strategy), documents, batch_rows)
    return {name: packed[name] for name in ("input_ids", "seq_lengths")}


def pieces_of(packed):
    for ids, lengths in zip(packed["input_ids"], packed["seq_lengths"], strict=True):
        assert sum(lengths) == len(ids)
        yield from (piece.tolist() for piece in np.split(ids, np.cumsum(lengths)[:-1]))


def test_concatenating_keeps_the_last_short_row():
    assert pack([[1, 2, 3], None, [4, 5, 6, 7, 8, 9], [], [10]], 4, "concatenate") == {
        "input_ids": [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10]],
        "seq_lengths": [[3, 1], [4], [1, 1]],
    }


def test_best_fit_puts_each_document_in_the_fullest_row_that_has_room():
    assert pack([[1] * 2, [2] * 6, [3] * 8, [4] * 4, [5] * 13], 10, "best-fit") == {
        "input_ids": [[1] * 2 + [3] * 8, [2] * 6 + [4] * 4, [5] * 10, [5] * 3],
        "seq_lengths": [[2, 8], [6, 4], [10], [3]],
    }


LENGTHS = st.lists(st.none() | st.integers(0, 25), max_size=30)


@given(LENGTHS, st.integers(1, 12), st.integers(1, 7))
def test_concatenating_keeps_every_token_in_order(lengths, length, batch_rows):
    documents = numbered(lengths)
    packed = pack(documents, length, "concatenate", batch_rows)
    ids = [id for document in documents for id in document or []]
    assert packed["input_ids"] == [ids[at : at + length] for at in range(0, len(ids), length)]
    firsts = {document[0] for document in documents if document} | set(ids[::length])
    assert [piece[0] for piece in pieces_of(packed)] == sorted(firsts)


@given(LENGTHS, st.integers(1, 12), st.integers(1, 7))
def test_best_fit_keeps_every_token_and_cuts_only_what_cannot_fit(lengths, length, batch_rows):
    documents = numbered(lengths)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packer, "_WINDOW_TOKENS", 40)
        patch.setattr(packer, "_WINDOW_ROWS", 2)
        packed = pack(documents, length, "best-fit", batch_rows)
        assert packed == pack(documents, length, "best-fit")
    assert all(0 < len(row) <= length for row in packed["input_ids"])
    expected = [d[at : at + length] for d in documents if d for at in range(0, len(d), length)]
    assert sorted(pieces_of(packed)) == expected


def test_best_fit_wastes_little_room():
    lengths = np.random.default_rng(0).lognormal(4, 1, 2000).astype(int).tolist()
    rows = pack(numbered(lengths), 256, "best-fit")["input_ids"]
    assert sum(lengths) / (256 * len(rows)) > 0.99


def test_a_document_continues_from_one_batch_to_the_next():
    packed = finish(new_packer(4), [[1] * 6, [], [2] * 2, None, [3] * 5], batch_rows=1)
    assert packed[CONTINUES] == [[0], [1, 0], [0], [1]]
    assert packed[PIECE_ORIGINS] == [[0], [0, 2], [4], [4]]


@pytest.mark.parametrize(("overlong", "rows"), [("truncate", 2), ("drop", 1)])
def test_pieces_keep_their_origin(overlong, rows):
    packed = finish(new_packer(3, "best-fit", overlong), [[0], [1] * 9, [], [3, 3]])
    assert packed[PIECE_ORIGINS] == [[0, 3], [1]][:rows]
    assert packed["input_ids"] == [[0, 3, 3], [1, 1, 1]][:rows]


@given(LENGTHS, st.integers(1, 12), st.integers(0, 30), st.sampled_from([*STRATEGIES]))
def test_a_new_packer_goes_on_from_what_another_held(lengths, length, stop, strategy):
    documents = numbered(lengths)
    stop = min(stop, len(documents))
    old, new = new_packer(length, strategy), new_packer(length, strategy)
    old.feed(traced(documents[:stop]), Counts())
    assert len(new.feed(Documents.joined(old.held), Counts())["input_ids"]) == 0
    assert finish(new, documents, 3, stop) == finish(old, documents, 3, stop)


@pytest.mark.parametrize("length", [0, -1, 2.5, "8", True, 2**31])
def test_a_bad_length_is_refused(length):
    with pytest.raises(InputError, match="positive whole number"):
        PackOptions(length)


def test_a_bad_strategy_names_the_good_ones():
    with pytest.raises(InputError, match="concatenate or best-fit"):
        PackOptions(8, "greedy")
