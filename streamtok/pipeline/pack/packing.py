"""Packs documents into rows of a fixed number of tokens."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ...adapters import arrays
from ...errors import InputError, RowError
from ..encode.fields import IGNORED
from .carrying import TokenTally
from .documents import Documents, as_numbers, ranges, starts_of
from .loss_masks import LABELS, LOSS_COLUMNS
from .placement import Placement, best_fit, concatenate

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...adapters.arrays import Columns
    from ..counts import Counts

STRATEGIES = {"concatenate": concatenate, "best-fit": best_fit}
REFUSE_MASKED = "refuse-masked"
OVERLONG = ("split", "truncate", "drop", REFUSE_MASKED)
# The columns that trace packed rows: the origin of each piece's document, and 1 for a piece that
# takes up its document where the piece just before it left off.
PIECE_ORIGINS, CONTINUES = "\0piece origins", "\0continues"

# Best fit chooses among this many tokens at a time, or this many rows' worth if that is more.
_WINDOW_TOKENS = 1 << 22
_WINDOW_ROWS = 64
_INT32 = pa.int32()
_INT32_LISTS = pa.list_(_INT32)


@dataclass(frozen=True)
class PackOptions:
    """The options of `streamtok.packer`. None leaves the choice to `settled`."""

    length: int
    strategy: str | None = None
    overlong: str | None = None
    position_ids: bool | None = None

    def __post_init__(self) -> None:
        """Raise `InputError` for a bad length, or an unknown `strategy` or `overlong`."""
        length, strategy, overlong = self.length, self.strategy, self.overlong
        if isinstance(length, bool) or not isinstance(length, int) or not 0 < length < 2**31:
            raise InputError(f"the packed length must be a positive whole number, not {length!r}")
        if strategy not in (None, *STRATEGIES):
            raise InputError(
                f"unknown packing strategy {strategy!r}: choose {' or '.join(STRATEGIES)}"
            )
        if overlong not in (None, *OVERLONG):
            raise InputError(f"overlong must be one of {', '.join(OVERLONG)}, not {overlong!r}")

    def settled(self, columns: Collection[str]) -> PackOptions:
        """Return the options for documents with these columns, with a value for each None.

        Raises `InputError` if one of the columns is one that packing makes.
        """
        labelled = any(name in LOSS_COLUMNS for name in columns)
        position_ids = labelled if self.position_ids is None else bool(self.position_ids)
        for name in ("seq_lengths", *["position_ids"] * position_ids):
            if name in columns:
                raise InputError(f"packing makes the column {name!r}, so it cannot carry it")
        return replace(
            self,
            strategy=self.strategy or ("best-fit" if labelled else "concatenate"),
            overlong=self.overlong or (REFUSE_MASKED if labelled else "split"),
            position_ids=position_ids,
        )


class RowPacker:
    """Turns batches of documents into rows of at most `options.length` tokens.

    `options` are settled. The rows do not depend on how the documents were divided into batches.
    Only `held` decides later rows: a new packer that is fed those documents goes on like this one.
    """

    def __init__(self, options: PackOptions, tally: TokenTally | None = None) -> None:
        """Start with nothing held, and note in the tally whether the strategy fills its rows."""
        self.options, self._tally = options, tally or TokenTally()
        self._tally.fills_rows = options.strategy == "concatenate"
        self.held: list[Documents] = []  # the tokens that are in no row yet

    def feed(self, documents: Documents, counts: Counts, last: bool = False) -> Columns:
        """Add documents, and return the packed rows that are now final: with `last`, all."""
        if self.options.overlong != "split":
            documents = self._without_overlong(documents, counts)
        tally, tokens = self._tally, documents.tokens
        if tally.packed > tally.taken:
            documents = documents.split(min(tally.packed - tally.taken, tokens))[1]
        self.held.append(documents)
        tally.taken += tokens
        parts = []
        while count := self._settled_tokens(last):
            settled, rest = Documents.joined(self.held).split(count)
            self.held = [rest]
            tally.packed += count
            parts.append(self._rows(settled))
        if last:
            parts.append(self.flush())
        if len(parts) < 2:
            return parts[0] if parts else self._rows(documents.split(0)[0])
        tables = (pa.Table.from_arrays([*part.values()], [*part]) for part in parts)
        return dict(zip(parts[0], pa.concat_tables(tables).columns, strict=True))

    def flush(self) -> Columns:
        """Pack all that is `held`, and return the rows' columns. `held` must not be empty.

        `feed` always leaves something in it, unless it was called with `last`.
        """
        held, self.held = Documents.joined(self.held), []
        self._tally.packed += held.tokens
        return self._rows(held)

    def _without_overlong(self, documents: Documents, counts: Counts) -> Documents:
        """Return the documents with those longer than a row truncated or emptied, and count them.

        With "refuse-masked" they stay whole, but one with a masked prompt raises `RowError`.
        """
        length, overlong = self.options.length, self.options.overlong
        if not (long := documents.lengths > length).any():
            return documents
        if overlong == REFUSE_MASKED:
            check_prompts(documents, length)
            counts.split_rows += int(long.sum())
            return documents
        kept = documents.truncated(
            np.where(long, length if overlong == "truncate" else 0, documents.lengths)
        )
        counts.overlong_rows += int(long.sum())
        counts.overlong_tokens += documents.tokens - kept.tokens
        if overlong == "truncate" and (learned := kept.learned()) is not None:
            before, firsts = starts_of(learned), kept.starts[:-1][long]
            idle = before[firsts + bool(self.options.position_ids)] == before[firsts + length]
            counts.unlearned_rows += int(idle.sum())
        return kept

    def _settled_tokens(self, last: bool) -> int:
        """Return how many held tokens can be packed now, whatever documents come later.

        With `last`, concatenation gives 0 and leaves them all to `flush`.
        """
        length, tokens = self.options.length, max(0, self._tally.taken - self._tally.packed)
        if self.options.strategy == "concatenate":
            return 0 if last else tokens - tokens % length  # `flush` takes them all at once
        if tokens < (window := max(_WINDOW_TOKENS, _WINDOW_ROWS * length)):
            return 0
        starts = starts_of(np.concatenate([part.lengths for part in self.held]))
        return starts.item(starts.searchsorted(window))

    def _rows(self, documents: Documents) -> Columns:
        """Pack all of these documents, and return the columns of the packed rows."""
        options = self.options
        assert options.strategy
        placed = STRATEGIES[options.strategy](documents.starts, options.length)
        values = documents.values
        if placed.moves:
            values = documents.values_at(ranges(placed.sources, placed.sizes))
        if options.position_ids:
            values = _with_border_labels(Documents(values, starts_of(placed.sizes)))
        columns = {
            name: arrays.lists(pa.list_(flat.type), flat, placed.token_starts, None)
            for name, flat in values.items()
        }
        columns["seq_lengths"] = _int32_lists(placed.sizes, placed.piece_starts)
        if options.position_ids:
            positions = ranges(np.zeros_like(placed.sizes), placed.sizes)
            columns["position_ids"] = _int32_lists(positions, placed.token_starts)
        return columns if documents.origins is None else columns | _traces(documents, placed)


def check_prompts(documents: Documents, length: int) -> None:
    """Raise `RowError` for a document over `length` tokens that has a masked prompt."""
    long = np.flatnonzero(documents.lengths > length)
    if len(long) and (learned := documents.learned()) is not None:
        # No model learns a document's first token, so the second tells if a prompt is masked.
        causes = {
            int(row): f"it has {documents.lengths[row]:,} tokens, and splitting it into rows of "
            f"{length:,} would part its answer from its prompt: pack longer rows, or set "
            "overlong (in a job, --pack-overlong) to drop, truncate or split"
            for row in long[~learned[documents.starts[long] + 1]]
        }
        if causes:
            raise RowError.of(causes)


def _with_border_labels(pieces: Documents) -> dict[str, pa.Array]:
    """Return the values of `pieces`, with the label of each piece's first token set to -100.

    That token would be predicted from the end of another document. A loss mask goes into the labels
    too, or makes them, since trainers throw away the columns that their model does not take. With
    neither labels nor a mask, the values are returned as they are.
    """
    values = pieces.values
    if (learned := pieces.learned()) is None:
        return values
    if LABELS in values:
        labels, kind = np.array(as_numbers(values[LABELS], LABELS)), values[LABELS].type
        labels[~learned] = IGNORED
    else:
        ids = as_numbers(values["input_ids"], "input_ids")
        labels, kind = np.where(learned, ids, np.int32(IGNORED)), _INT32
    labels[pieces.starts[:-1]] = IGNORED
    return values | {LABELS: arrays.integers(labels, kind)}


def _traces(documents: Documents, placed: Placement) -> Columns:
    """Return the columns with each piece's origin, and whether it continues the one before it."""
    assert documents.origins is not None
    sources = placed.sources
    owners = documents.starts.searchsorted(sources, "right") - 1
    continues = np.full(len(owners), documents.continues, np.int64)
    # Best fit may place a document's end before its start.
    continues[1:] = (np.diff(owners) == 0) & (np.diff(sources) == placed.sizes[:-1])
    return {
        name: arrays.lists(
            pa.list_(pa.int64()), arrays.integers(notes, pa.int64()), placed.piece_starts, None
        )
        for name, notes in ((PIECE_ORIGINS, documents.origins[owners]), (CONTINUES, continues))
    }


def _int32_lists(numbers: NDArray[np.int64], starts: NDArray[np.int64]) -> arrays.Column:
    """Return numbers as a `list<int32>` column whose rows begin at `starts`."""
    values = arrays.integers(numbers.astype(np.int32), _INT32)
    return arrays.lists(_INT32_LISTS, values, starts, None)
