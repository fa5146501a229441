import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.shards import id_table

from streamtok.columns import pack as packer
from streamtok.columns.pack import STRATEGIES, Packer
from streamtok.errors import InputError


def numbered(lengths):
    """Documents of these lengths, in which no id occurs twice."""
    ids = iter(range(10**9))
    return [None if length is None else [next(ids) for _ in range(length)] for length in lengths]


def pack(documents, length, strategy, batch_rows=1000):
    packer = Packer(length, strategy)
    starts = range(0, len(documents), batch_rows)
    tables = [packer.feed(id_table(documents[start : start + batch_rows])) for start in starts]
    return pa.concat_tables([*tables, packer.flush()]).to_pydict()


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


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_rows_without_tokens_are_counted(strategy):
    packer = Packer(4, strategy)
    packer.feed(id_table([None, [1], [], [2, 3], None]))
    assert packer.skipped == 3
    assert packer.flush()["input_ids"].to_pylist() == [[1, 2, 3]]
    assert packer.flush().num_rows == 0


@pytest.mark.parametrize("length", [0, -1, 2.5, "8", True, 2**31])
def test_a_bad_length_is_refused(length):
    with pytest.raises(InputError, match="positive whole number"):
        Packer(length)


def test_a_bad_strategy_names_the_good_ones():
    with pytest.raises(InputError, match="concatenate or best-fit"):
        Packer(8, "greedy")
