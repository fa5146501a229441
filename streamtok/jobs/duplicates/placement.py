"""Chooses which of a job's operators the first scan of deduplication runs.

A row must not count as the first copy if a step then loses it. So the first scan runs every
operator that might lose one copy and keep another, and hashes only the rows that are left.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from ...adapters.id_rows import IdRows
from ...errors import InputError
from ...pipeline.counts import Counts
from ...pipeline.rows import Rows
from ...pipeline.step import Operator, Reads
from ..bound_steps import BoundSteps, reads_of
from ..columns import conformed, selected
from .keys import NUMBER, KeyHashing
from .options import DEDUP, DedupChoice


@dataclass(frozen=True)
class DedupPlacement:
    """How a job's operators are divided between the two scans."""

    at: int  # the index of the `KeyHashing`
    depth: int  # the first scan runs so many operators
    # Whether the first scan stores its rows, since a function of the user's must not see them
    # twice. Otherwise the second scan starts from the inputs again.
    stages_rows: bool
    choice: DedupChoice
    checks: tuple[Operator, ...]  # end the first scan, and stand in for operators that need order
    remade: frozenset[str]  # the columns that are read as text, or made by a step

    @classmethod
    def insert(
        cls, bound: BoundSteps, key: str | None, skips: bool, earlier: DedupChoice
    ) -> DedupPlacement:
        """Put a `KeyHashing` before the first operator that reads text. Return the placement.

        `skips` says that bad rows are left out, and `earlier` is what the folder's job has chosen.
        """
        at = next(at for at, each in enumerate(bound.operators) if each.reads.texts)
        later = bound.operators[at : bound.cut]
        example = _example(later, is_key=key is None)
        in_json = frozenset(name for each in later for name in each.json_columns)
        bound.insert(at, KeyHashing(example, in_json, key))
        # Copies of a whole example share their fate, unless a step looks at more than that.
        partial = [
            _is_opaque(each)
            or (each.drops_rows if key else not _columns(later[:count]) <= _names(example))
            for count, each in enumerate(later, 1)
        ]
        reach = max((count for count, found in enumerate(partial, 1) if found), default=0)
        stages_rows = any(map(_is_opaque, bound.operators[: bound.cut]))
        checks = _packing_checks(bound) if key else ()
        encodes_first = (
            earlier.dedup_encodes_first
            or bool(checks)
            or any(each.tokenizer for each in later[:reach])
            # A bad row takes with it all that a transform made of the same input row.
            or (skips and (key is not None or stages_rows))
        )
        depth = bound.cut if encodes_first else at + 1 + reach
        remade = frozenset((*example.texts, *bound.made()))
        return cls(at, depth, stages_rows, DedupChoice(encodes_first), checks, remade)

    def first_scan(self, operators: Sequence[Operator], stored: pa.Schema) -> list[Operator]:
        """Return the first `depth` operators, and then the checks that end the first scan.

        `stored` is the schema of the job's shards, which the carried columns must fit.
        """
        carried = selected(stored, lambda name: name not in self.remade)
        return [*operators[: self.depth], _StorageCheck(carried), *self.checks]

    def second_scan(self, operators: Sequence[Operator]) -> list[Operator]:
        """Return the operators for the rows that the second scan reads.

        Staged rows need only those after `depth`. Rows that are read again get a filter of copies,
        and then all operators.
        """
        if self.stages_rows:
            return [*operators[self.depth :]]
        hashing = operators[self.at]
        assert isinstance(hashing, KeyHashing)
        counting = replace(hashing, hashes=False)
        return [_CopyFilter(), *operators[: self.at], counting, *operators[self.at + 1 :]]


def _example(operators: Sequence[Operator], is_key: bool) -> Reads:
    """Return the columns that operators make tokens of, up to the first function of the user's.

    With `is_key`, raises `InputError` if another column is encoded after that function.

    `is_key` says that copies are told by these columns, since there is no `dedup_key`.
    """
    end = next((at for at, each in enumerate(operators) if _is_opaque(each)), len(operators))
    first, whole = (
        reads_of([each for each in some if each.reads.texts])
        for some in (operators[:end], operators)
    )
    if is_key and (later := _names(whole) - _names(first)):
        raise InputError(
            f"dedup cannot tell copies by {first.texts[0]!r}, since {min(later)!r} is encoded too, "
            f"after {operators[end].name}: move that step to the front, or set dedup_key"
        )
    return first


def _is_opaque(operator: Operator) -> bool:
    """Tell whether an operator runs a function of the user's, which may do anything to rows."""
    return operator.schema(pa.schema([])) is None


def _names(reads: Reads) -> set[str]:
    """Return the names of the text, required and optional columns as one set."""
    return {*reads.texts, *reads.required, *reads.optional}


def _columns(operators: Sequence[Operator]) -> set[str]:
    """Return the columns that operators read and do not make."""
    return _names(reads_of(operators))


def _packing_checks(bound: BoundSteps) -> tuple[Operator, ...]:
    """Return a `_LengthCheck` in a tuple if packing drops overlong rows, or else nothing."""
    options = bound.identity()
    if options.get("pack_overlong") != "drop":
        return ()
    return (_LengthCheck(bound.operators[bound.cut].reads.required[0], options["pack"]),)


class _CopyFilter(Operator):
    """Drops the rows that their source has marked as copies."""

    name = DEDUP

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows whose trace does not mark them as copies."""
        return rows if rows.trace.is_copy is None else rows.filter(~rows.trace.is_copy)


@dataclass(frozen=True)
class _StorageCheck(Operator):
    """Refuses a row with a carried value that does not fit the shards' columns."""

    carried: pa.Schema

    name = DEDUP

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return the rows unchanged, or raise `RowError` if a carried value cannot be cast."""
        conformed(rows, [column for column in self.carried if column.name in rows.columns])
        return rows


@dataclass(frozen=True)
class _LengthCheck(Operator):
    """Marks each row that is too long to be packed as keyless, so that it is no first copy."""

    column: str
    most_tokens: int

    name = DEDUP

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return all rows, with those of over `most_tokens` tokens marked as having no key."""
        if rows.trace.key_hashes is None:
            return rows
        hashes = rows.trace.key_hashes.copy()
        hashes[IdRows.lengths_of(rows.columns[self.column]) > self.most_tokens, NUMBER] = 0
        return rows.traced(key_hashes=hashes)
