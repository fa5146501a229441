"""The packing strategies, which say where each piece of a document goes."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .documents import starts_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Placement(NamedTuple):
    """A packing plan: the pieces of documents, in the order that the packed rows have them."""

    sources: NDArray[np.int64]  # where each piece began among the documents' tokens
    sizes: NDArray[np.int64]  # of each piece
    piece_starts: NDArray[np.int64]  # each row's first piece, and then the number of pieces
    token_starts: NDArray[np.int64]  # each row's first token, and then the number of tokens
    moves: bool  # whether the tokens change their order


def concatenate(starts: NDArray[np.int64], length: int) -> Placement:
    """Plan rows of `length` tokens that keep the documents in order, cut wherever a row ends.

    `starts` has each document's first token, and then the number of tokens.
    """
    tokens = starts.item(-1)
    token_starts = np.arange(0, tokens + length, length)
    token_starts[-1] = tokens
    borders = np.concatenate((starts, token_starts))
    borders.sort(kind="stable")  # which merges two sorted runs in linear time
    sizes = borders[1:] - borders[:-1]
    filled = sizes.astype(bool)
    sources = borders[:-1][filled]
    return Placement(
        sources, sizes[filled], sources.searchsorted(token_starts), token_starts, False
    )


def best_fit(starts: NDArray[np.int64], length: int) -> Placement:
    """Plan rows by best-fit decreasing, cutting only documents that are longer than `length`.

    The longest piece is placed first, in the fullest row that has room. `starts` has each
    document's first token, and then the number of tokens.
    """
    lengths = np.diff(starts)
    lengths = lengths[lengths > 0]
    cuts = -(-lengths // length)
    sizes = np.full(cuts.sum(), length)
    sizes[np.cumsum(cuts) - 1] = lengths - (cuts - 1) * length

    longest_first = np.argsort(-sizes, kind="stable")
    rows = np.empty_like(sizes)
    rows[longest_first] = _choose_rows(sizes[longest_first].tolist(), length)
    # Order the rows by their first piece, so that they are not sorted by document length.
    first_pieces = np.unique(rows, return_index=True)[1]
    order = np.argsort(first_pieces[rows], kind="stable")

    piece_starts = starts_of(np.bincount(rows)[np.argsort(first_pieces)])
    token_starts = starts_of(sizes[order])[piece_starts]
    return Placement(starts_of(sizes)[order], sizes[order], piece_starts, token_starts, True)


def _choose_rows(sizes: list[int], length: int) -> list[int]:
    """Assign each piece, in order, to the fullest row that has room. Return the row numbers."""
    rooms: list[int] = []  # the distinct amounts of room that open rows have, ascending
    rows_by_room: defaultdict[int, list[int]] = defaultdict(list)
    chosen = []
    row_count = 0
    for size in sizes:
        at = bisect_left(rooms, size)
        if at == len(rooms):
            row, room = row_count, length
            row_count += 1
        else:
            room = rooms[at]
            row = rows_by_room[room].pop()
            if not rows_by_room[room]:
                del rooms[at]
        chosen.append(row)
        if room := room - size:
            if not rows_by_room[room]:
                insort(rooms, room)
            rows_by_room[room].append(row)
    return chosen
