"""`streamtok.packer`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pyarrow as pa

from ...errors import InputError, warn
from ...options import Names, as_names, changed, counted, given_of, in_use, option
from ..counts import Counts
from ..rows import PackedPieces, Rows, RowTrace
from ..step import Context, Operator, Reads, StatefulOperator, Step
from .carrying import CarryingOperator, TokenTally
from .packing import (
    CONTINUES,
    PIECE_ORIGINS,
    REFUSE_MASKED,
    PackOptions,
    RowPacker,
    check_prompts,
)
from .reading import PackedColumns, PackRequest

# Raise this when the same options give other rows, to void users' cached maps.
_SEMANTICS = 3


def packer(
    length: int,
    column: str = "input_ids",
    *,
    strategy: Literal["concatenate", "best-fit"] | None = None,
    overlong: Literal["split", "truncate", "drop", "refuse-masked"] | None = None,
    columns: Names = None,
    position_ids: bool | None = None,
) -> Packer:
    """Return a function that packs a batch of documents into rows of at most `length` tokens.

        dataset.map(streamtok.packer(2048), batched=True, remove_columns=dataset.column_names)

    The new rows have `input_ids`, and `seq_lengths`: the length of each document, or piece of one,
    in the row. Labels and loss masks are carried, and padding is removed where `attention_mask`
    shows it. Each batch is packed alone, so each may end in a short row. `collator` gives the rows
    to a trainer.

    Args:
        length: The most tokens in a row.
        column: The column of id lists. The labels of `x_input_ids` are taken from `x_labels`.
        strategy: "concatenate" fills the rows in order, cutting a document wherever a row ends.
            "best-fit" cuts only documents longer than a row, and arranges the rest to waste little.
            Default: "best-fit" for documents with labels or a loss mask, else "concatenate".
        overlong: What becomes of a document longer than a row. "split" loses nothing. "truncate"
            keeps its start and "drop" none of it, with a warning that counts the tokens. The
            default, "refuse-masked", splits it unless it has a masked prompt, which is an error.
        columns: Other columns to carry, which have a value for each token.
        position_ids: Add positions that start anew with each document, and set its first label to
            -100, so that nothing is learned across a border. Default: only for documents with
            labels or a loss mask.
    """
    return Packer.of(
        pack=length,
        pack_strategy=strategy,
        pack_overlong=overlong,
        position_ids=position_ids,
        column=column,
        columns=tuple(name for name in as_names(columns) if name != column),
        semantics=_SEMANTICS,
    ).checked()


@dataclass(frozen=True, eq=False, repr=False)
class Packer(Step):
    """The step that `packer` returns. Its options have the names that they have in a job."""

    name: ClassVar = "pack"
    packs: ClassVar = True

    pack: int | None = option(None, "Pack documents into rows of N tokens.", "N", parse=int)
    pack_strategy: str | None = option(
        None,
        "concatenate, or best-fit to keep documents whole. Default: best-fit for documents with "
        "labels or a loss mask, else concatenate.",
        "S",
    )
    pack_overlong: str | None = option(
        None,
        "For a document longer than a row: split, truncate or drop. Default: refuse-masked, which "
        "splits it unless it has a masked prompt.",
        "S",
    )
    position_ids: bool | None = option(
        None,
        "Store positions that restart with each packed document, and mask its first label. "
        "Default: only for documents with labels or a loss mask.",
    )
    column: str = "input_ids"
    columns: tuple[str, ...] = ()
    semantics: int = 0

    @classmethod
    def for_flags(cls, options: Mapping[str, Any]) -> list[Packer]:
        """Return the step in a list if `pack` is set, or else an empty list.

        Raises `InputError` for a bad option, or one that needs `pack` and lacks it. Without `pack`,
        the values "concatenate", "split" and False are let through.
        """
        step = cls.of(**given_of(options, cls))
        if step.pack is not None:
            _ = step.request  # a mistake here comes before what packing asks of the encoder
            return [step]
        for name, value in changed(step).items():
            if value not in ("concatenate", "split", False):  # those ask for nothing
                raise InputError(f"{name} needs pack, the number of tokens in a row")
        return []

    @property
    def request(self) -> PackRequest:
        """The options and columns as a `PackRequest`. Raises `InputError` if one is not valid."""
        length: Any = self.pack
        options = PackOptions(length, self.pack_strategy, self.pack_overlong, self.position_ids)
        options.settled(self.columns)  # refuses a column that cannot be carried
        if "input_ids" in self.columns:
            raise InputError("packing makes the column 'input_ids', so it cannot carry it")
        return PackRequest(options, self.column, self.columns)

    def bind(self, context: Context) -> Sequence[Operator]:
        """Return an operator that packs each batch alone, or in a job one that packs across them.

        In a job, a check of the documents comes first if any may be refused. Raises `InputError`
        for a second packer, or `position_ids` that the format cannot store.
        """
        request = self.request
        if not context.is_job:
            return [_BatchPacking(request)]
        if context.packs:
            raise InputError("a job or a stream can pack only once: leave out one of the packers")
        if self.position_ids and not context.stores_labels:
            raise InputError(
                f"the {context.stream_format} format stores ids alone: leave out position_ids"
            )
        if context.made is not None:
            request = request._replace(options=request.columns_in(context.made.names).options)
        may_misfit = bool(request.columns) or context.made is None
        refuses = may_misfit or request.options.overlong in (None, REFUSE_MASKED)
        # The check comes before any shuffle, while rows can still be named and skipped.
        return [*[_DocumentCheck(request)] * refuses, _Packing(request)]

    def identity(self, operators: Sequence[Operator]) -> dict[str, Any]:
        """Return the row length and the settled options, which a resumed job must repeat."""
        return in_use({"pack": self.pack} | operators[-1].settled())

    def __repr__(self) -> str:
        return f"packer({self.pack}, column={self.column!r})"


class _PackingBase(Operator):
    """The base of the operators of packing, which read the columns of one `PackRequest`."""

    name = Packer.name

    def __init__(self, request: PackRequest) -> None:
        """Keep the request, and declare its columns as required."""
        self.request = request
        self.reads = Reads(required=(request.column, *request.columns))

    def count_rows(self, before: Rows, after: Rows, counts: Counts) -> None:
        """Count nothing, since packed rows are no documents."""


class _BatchPacking(_PackingBase):
    """Packs each batch of a map function alone."""

    def schema(self, schema: pa.Schema) -> None:
        """Return None, since only a batch shows which columns are packed."""
        return None

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the whole batch as packed rows, and warn if long documents lost tokens."""
        columns, documents = self.request.read(rows)
        packed = RowPacker(columns.options).feed(documents, counts, last=True)
        if counts.overlong_rows:
            _warn_of_losses(columns.options, counts)
        return Rows(columns.with_aliases(packed))


class _DocumentCheck(_PackingBase):
    """Refuses a document whose columns differ in length, or a long one with a masked prompt."""

    drops_rows = False

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows unchanged, or raise `RowError` for documents that cannot be packed."""
        columns, documents = self.request.read(rows)
        if columns.options.overlong == REFUSE_MASKED:
            check_prompts(documents, columns.options.length)
        return rows


class _Packing(_PackingBase, CarryingOperator):
    """Packs the rows of one shard or stream, and carries its remainder from batch to batch."""

    columns: PackedColumns | None = None  # known once it has seen rows
    packer: RowPacker | None = None

    def __init__(self, request: PackRequest, tally: TokenTally | None = None) -> None:
        super().__init__(request)
        self._tally = tally

    def start(self) -> StatefulOperator:
        """Return a copy that holds no tokens, and shares this one's tally."""
        return _Packing(self.request, self._tally)

    def tallying(self, tally: TokenTally) -> StatefulOperator:
        """Return a copy that holds no tokens, and keeps its progress in `tally`."""
        return _Packing(self.request, tally)

    def settled(self) -> dict[str, Any]:
        """Return the request's strategy, `overlong` and `position_ids`, by a job's names."""
        options = self.request.options
        return {
            "pack_strategy": options.strategy,
            "pack_overlong": options.overlong,
            "position_ids": options.position_ids,
        }

    def schema(self, schema: pa.Schema) -> pa.Schema | None:
        """Return the schema of packed rows, or None if a required column is not in `schema`."""
        if not {*self.reads.required} <= {*schema.names}:
            return None
        nothing = Rows({column.name: pa.nulls(0, column.type) for column in schema})
        return _BatchPacking(self.request).apply(nothing, Counts()).table().schema

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the packed rows that are now final, hold the rest, and count rows left out."""
        self.columns, documents = self.request.read(rows)
        self.packer = self.packer or RowPacker(self.columns.options, self._tally)
        before = counts.overlong_rows
        packed = self.packer.feed(documents._replace(origins=rows.origins), counts)
        if self.packer.options.overlong == "drop":
            counts.dropped[self.name] += counts.overlong_rows - before
        nulls = rows[self.request.column].null_count
        counts.unpacked_null_rows += nulls
        counts.unpacked_empty_rows += int(np.count_nonzero(documents.lengths == 0)) - nulls
        return self._traced(packed)

    def flush(self, counts: Counts) -> Rows | None:
        """Return the tokens that are still held as packed rows, or None if nothing is held."""
        return self._traced(self.packer.flush()) if self.packer and self.packer.held else None

    def warning(self, counts: Counts) -> str | None:
        """Return a warning of lost tokens and of rows with nothing left to learn, or None."""
        warnings = []
        if rows := counts.overlong_rows:
            tokens = counted(counts.overlong_tokens, "token")
            warnings.append(f"packing left out {tokens} of {counted(rows, 'long row')}")
        if rows := counts.unlearned_rows:
            warnings.append(_unlearned(rows, "use --pack-overlong drop"))
        return "; ".join(warnings) or None

    def _traced(self, packed: dict[str, Any]) -> Rows:
        """Return packed columns as rows, with the origin of each piece."""
        assert self.columns is not None
        pieces = PackedPieces(
            packed.pop(PIECE_ORIGINS), packed["seq_lengths"], packed.pop(CONTINUES)
        )
        return Rows(self.columns.with_aliases(packed), RowTrace(pieces=pieces))


def _warn_of_losses(options: PackOptions, counts: Counts) -> None:
    """Warn of the tokens and labels that packing has left out of a batch."""
    verb = "truncated" if options.overlong == "truncate" else "dropped"
    warn(
        f"packing {verb} {counted(counts.overlong_rows, 'row')} of a batch for being longer than "
        f"{options.length}, and so lost {counted(counts.overlong_tokens, 'token')}"
    )
    if counts.unlearned_rows:
        warn(_unlearned(counts.unlearned_rows, "use overlong='drop'"))


def _unlearned(rows: int, remedy: str) -> str:
    """Return the warning about truncated rows that have lost all that was to be learned."""
    return (
        f"every label is -100 in {counted(rows, 'row')} that packing truncated, so nothing is "
        f"learned there: pack longer rows, or {remedy}"
    )
