"""The contract of a step: its options, and the operators that do its work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property, partial
from sys import _getframe
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

import pyarrow as pa

from ..adapters.answers import answer_map, replace_in_map
from ..adapters.arrow import ArrowBatch
from ..adapters.batch import TableBatch
from ..adapters.caller import is_frame_of_filter, is_frame_of_map, map_call
from ..adapters.id_rows import IdRows
from ..adapters.kinds import as_batch, reader_ahead
from ..adapters.read_ahead import RowwiseWork
from ..errors import InputError, RowError
from ..options import changed, given_of, in_use, values_of
from .counts import Counts
from .rows import Rows

if TYPE_CHECKING:
    from ..adapters.arrays import Columns
    from ..adapters.batch import HostBatch
    from .decontaminate.index import OverlapIndex
    from .pickling import StepTokenizer

S = TypeVar("S", bound="Step")
# Gives a dict's new columns as Python values, or None if the operator must be applied to it.
RowFunction = Callable[[dict[str, Any]], dict[str, Any] | None]


class Reads(NamedTuple):
    """The columns that an operator reads. A name may be a path, as in `meta.lang`."""

    texts: tuple[str, ...] = ()  # those that it tokenizes, which a job does not store unasked
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    structured: bool = False  # whether the first of the texts may hold any value, as chats do
    stored: tuple[str, ...] = ()  # those of `SOURCE_COLUMNS` that a job is asked to store


class Operator:
    """Does a step's work on rows. Several threads may call it at once, on batches in any order."""

    name: str  # in a job's summary
    reads = Reads()
    holds_gil = False  # whether it runs Python for long, so that processes serve it best
    most_rows: int | None = None  # to give it at once, if it makes small rows large
    tokenizer: StepTokenizer | None = None
    overlap_index: OverlapIndex | None = None  # the benchmarks that a job is to report on
    makes_ids = False  # whether it adds the column `input_ids`
    json_columns: tuple[str, ...] = ()  # those that it reads as JSON, if they hold text
    drops_rows = True  # whether it may leave out a row that it does not refuse
    extra_ids: tuple[int, ...] = ()  # those that it inserts, which the vocabulary may lack
    # If each row gives one row, whatever its neighbours are: all the columns that it may read.
    rowwise_reads: frozenset[str] | None = None

    def apply(self, rows: Rows, counts: Counts) -> Rows:
        """Return what becomes of the rows, and add to `counts` what a summary should tell.

        Raise `RowError` for bad rows, before any state has changed. A job may call it again
        without them.
        """
        raise NotImplementedError

    def row_function(self) -> RowFunction | None:
        """Return a function that answers one row, a plain dict, without Arrow, or else None."""
        return None

    def schema(self, schema: pa.Schema) -> pa.Schema | None:
        """Return its output's schema for an input of `schema`, or None if only a result can tell.

        By default the columns stay as they are.
        """
        return schema

    def count_rows(self, before: Rows, after: Rows, counts: Counts) -> None:
        """Count the rows that `apply` has dropped or added, and the tokens that went with them."""
        if change := len(after) - len(before):
            (counts.added if change > 0 else counts.dropped)[self.name] += abs(change)
        if before.trace.pieces:
            counts.packed_rows_change += change
        if change < 0:
            count_unused(before, after, counts)

    def expect(self, size: int) -> None:
        """Take a hint that each worker of a job will give it about `size` bytes of input.

        By default it is ignored.
        """

    def settled(self) -> dict[str, Any]:
        """Return by name the values that it chose for options left open. By default, none."""
        return {}

    def warning(self, counts: Counts) -> str | None:
        """Return a warning that a job should give about the `counts` so far, or None."""
        return None


class StatefulOperator(Operator):
    """An operator that remembers rows. It sees those of one shard, or of one batch, in order."""

    def start(self) -> StatefulOperator:
        """Return a copy that has seen no rows."""
        raise NotImplementedError

    def flush(self, counts: Counts) -> Rows | None:
        """Return the rows that it has held back, if any."""
        return None


@dataclass(frozen=True)
class Context:
    """A step's surroundings when it is bound: the other steps, their columns and the output."""

    later: tuple[Step, ...] = ()
    # The columns that earlier steps make, or None if a function of the user's may have made more.
    made: pa.Schema | None = field(default_factory=lambda: pa.schema([]))
    is_job: bool = False  # if not, each batch stands alone, and no counts are kept
    stream_format: str | None = None  # the name of the output's format, if it stores ids alone
    stores_labels: bool = True  # whether that format can still store which tokens are learned
    earlier: tuple[Step, ...] = ()

    @property
    def packs(self) -> bool:
        """Whether a later step packs the rows."""
        return any(step.packs for step in self.later)

    @property
    def is_stream(self) -> bool:
        """Whether the rows' tokens will lie end to end, in packed rows or in a file."""
        return self.packs or self.stream_format is not None

    @property
    def keeps_ids_alone(self) -> bool:
        """Whether fields such as offsets would reach neither the output nor a user's function."""
        return self.is_stream and not any(step.reads_any_column for step in self.later)

    def check_stores_labels(self, remedy: str) -> None:
        """Raise `InputError`, with a step's own remedy, if the output would lose its labels."""
        if not self.stores_labels:
            raise InputError(
                f"the {self.stream_format} format stores ids alone, and would lose the labels: "
                f"choose parquet or arrow, or {remedy}"
            )


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """A stage of a pipeline, as a frozen dataclass of its options. It is also a map function.

    Called with a row, a dict of lists, a table or a frame, it answers in kind. An iterator of
    batches gets an iterator.
    """

    name: ClassVar[str]
    packs: ClassVar[bool] = False  # whether it joins rows, so that a shuffle must come first
    reads_any_column: ClassVar[bool] = False
    # Whether a dict that the user's code passes gets its other columns back, if the rows change.
    repeats_columns: ClassVar[bool] = True

    def bind(self, context: Context) -> Sequence[Operator]:
        """Check the options, and return the operators that do the work in this place."""
        raise NotImplementedError

    def arranged(self, steps: Sequence[Step]) -> Sequence[Step]:
        """Return the steps of a pipeline that has this one, changed as this one needs them."""
        return steps

    @property
    def makes_ids(self) -> bool:
        """Whether it is an encoder without an `output_prefix`, and so makes `input_ids`."""
        return getattr(self, "output_prefix", None) == ""

    def identity(self, operators: Sequence[Operator]) -> dict[str, Any]:
        """Return what a resumed job must repeat, as JSON. `operators` are those of `bind`."""
        return in_use(values_of(self))

    @classmethod
    def of(cls: type[S], **options: Any) -> S:
        """Make a step that remembers which options were given, even those at their default."""
        step = cls(**options)
        defaults = {member.name: member.default for member in fields(cls)}
        # None leaves an option open, unless it is a choice against another default.
        given = {n for n, value in options.items() if value is not None or defaults[n] is not None}
        vars(step)["given"] = frozenset(given)
        return step

    @classmethod
    def for_flags(cls: type[S], options: Mapping[str, Any]) -> list[S]:
        """Return a list of the step made from a command's `options`, or [] if none is its own.

        An option whose value is None does not count.
        """
        own = given_of(options, cls)
        return [cls.of(**own)] if any(value is not None for value in own.values()) else []

    @cached_property
    def given(self) -> frozenset[str]:
        """The names of the options that the user set. A job chooses and stores the others."""
        return frozenset(changed(self))

    def choosing(self: S, values: Mapping[str, Any]) -> S:
        """Return the step with `values` set for these options, without counting them as `given`."""
        if not values:
            return self
        step = replace(self, **values)
        vars(step)["given"] = self.given
        return step

    def checked(self: S) -> S:
        """Return this step, once it has been bound as a map function, so that errors come now."""
        _ = self._operators
        return self

    def __call__(self, batch: Any) -> Any:
        """Run the step on a row, a dict of lists, a table or a frame, and answer in that kind.

        An iterator of batches gets an iterator. Raises `InputError` if `filter` of `datasets` is
        the caller.
        """
        try:
            caller = _getframe(1)
        except ValueError:  # the step is the first function of its thread
            caller = _getframe()
        if type(batch) is dict:
            # The writer of `Dataset.map` needs Arrow, which has types.
            quick = self._row_function
            if quick and not is_frame_of_map(caller) and (answer := quick(batch)) is not None:
                return answer
        elif read_ahead := reader_ahead(batch.__class__):
            work = self._rowwise_work
            if work and (answer := read_ahead(batch, work, caller)) is not None:
                return answer
        elif isinstance(batch, Iterator):
            return map(self, batch)
        if is_frame_of_filter(caller):
            raise InputError(
                f"{self.name} answers with rows, and not with the mask that filter needs: use "
                "dataset.map(step, batched=True), which drops rows too"
            )
        host = as_batch(batch)
        return self._answer(host, _applied(self._operators, host))

    def _answer(self, batch: HostBatch, rows: Rows) -> Any:
        """Return the result `rows` in the form that the caller of the map function expects.

        That is the kind of the input `batch`, with the columns that any running `map` needs.
        """
        columns, sources = rows.columns, rows.trace.origins
        if rows.batch is None and batch.replaces_whole:
            return batch.replace(columns)
        keeps_rows = rows.batch is not None and sources is None and not batch.hidden
        is_dict = not isinstance(batch, TableBatch)
        if keeps_rows and is_dict and self._made.issuperset(columns):
            return batch.add(columns)
        call = map_call()
        removed = (call and call.removed) or ()
        dropped = batch.hidden.difference(removed, columns)
        if call and call.is_known_and_direct:
            if rows.batch is None:
                return replace_in_map(call, batch, columns)
            # A column that a transform has changed is still the input's, and so can be removed.
            new = {n: c for n, c in columns.items() if n not in removed or n in self._made}
            return answer_map(call, batch, new, sources, dropped)
        if rows.batch is None or dropped:
            return batch.replace({name: rows[name] for name in rows.names})
        if sources is None:
            return batch.add(columns)
        if self.repeats_columns:
            return batch.expand_whole(columns, sources)
        if is_dict and call and call.is_streaming and call.removed is not None:
            # A stream needs the columns that it keeps, even from within a function of the user's.
            return answer_map(call, batch, columns, sources, ())
        return batch.expand(columns, sources)

    @cached_property
    def _made(self) -> frozenset[str]:
        """The columns that the operators are known to make."""
        schemas = (operator.schema(pa.schema([])) for operator in self._operators)
        return frozenset(name for schema in schemas if schema for name in schema.names)

    @cached_property
    def _row_function(self) -> RowFunction | None:
        """The operator's function for one row without Arrow, or None if it has none.

        It is None too unless the step has exactly one operator.
        """
        return self._operators[0].row_function() if len(self._operators) == 1 else None

    @cached_property
    def _rowwise_work(self) -> RowwiseWork | None:
        """The operators' work and the columns it reads, for reading ahead in an unbatched map.

        It is None unless each row's answer follows from that row alone.
        """
        reads = [operator.rowwise_reads for operator in self._operators]
        if None in reads:
            return None
        names = frozenset().union(*filter(None, reads))
        return RowwiseWork(partial(_for_single_rows, self._operators), names)

    @cached_property
    def _operators(self) -> Sequence[Operator]:
        """The step's operators, bound once for use as a map function."""
        return self.bind(Context())

    def __getstate__(self) -> dict[str, Any]:
        """Return the options that are not at their default, which make the `datasets` cache key."""
        values = ((member, getattr(self, member.name)) for member in fields(self))
        return {
            member.name: value
            for member, value in values
            if member.default is MISSING
            or type(value) is not type(member.default)
            or value != member.default
        }

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in changed(self).items())
        return f"{self.name}({options})"


def bind_all(steps: Sequence[Step], context: Context) -> list[Sequence[Operator]]:
    """Bind each of the steps of a pipeline in its place, and return the operators of each."""
    bound, made = [], context.made
    for at, step in enumerate(steps):
        earlier, later = (*context.earlier, *steps[:at]), (*steps[at + 1 :], *context.later)
        own = replace(context, earlier=earlier, later=later, made=made)
        if step.makes_ids and any(each.makes_ids for each in later):
            # These ids reach neither a packer nor a file, and so need no EOS.
            unpacked = tuple(each for each in later if not each.packs)
            own = replace(own, later=unpacked, stream_format=None, stores_labels=True)
        bound.append(step.bind(own))
        if context.is_job and step.makes_ids and made and any(e.makes_ids for e in earlier):
            _refuse_stale_fields(made, bound[-1][0], own.is_stream)
        for operator in bound[-1]:
            if made is None and operator.reads.texts:
                made = pa.schema([])  # its columns start from the text again
            made = None if made is None else operator.schema(made)
    return bound


def _refuse_stale_fields(made: pa.Schema, encoding: Operator, is_stream: bool) -> None:
    """Raise `InputError` if a job would store an earlier encoder's fields beside the new ids."""
    from .encode.old_tokens import DERIVED, DOUBTFUL, LOSS_MASKS

    stored = LOSS_MASKS | {"labels"} if is_stream else LOSS_MASKS | DERIVED | DOUBTFUL
    remade = (encoding.schema(pa.schema([])) or pa.schema([])).names
    if stale := [name for name in made.names if name in stored and name not in remade]:
        raise InputError(
            f"the first encoder's {stale[0]!r} would not fit the ids of the second: give the first "
            "an output_prefix, or give both the same fields"
        )


def count_unused(before: Rows, after: Rows, counts: Counts) -> None:
    """Count as unused the tokens and text bytes that the rows `before` have and `after` lack.

    The tokens are taken off `counts.tokens`, as lost null rows are off `counts.null_rows`. Nothing
    is counted unless both have `input_ids`.
    """
    if "input_ids" not in before.columns or "input_ids" not in after.columns:
        return
    old, new = before.columns["input_ids"], after.columns["input_ids"]
    lost = int(IdRows.lengths_of(old).sum() - IdRows.lengths_of(new).sum())
    counts.tokens -= lost
    counts.unused_tokens += lost
    counts.null_rows -= old.null_count - new.null_count
    if before.trace.text_bytes is not None and after.trace.text_bytes is not None:
        counts.unused_bytes += int(before.trace.text_bytes.sum() - after.trace.text_bytes.sum())


def with_fields(schema: pa.Schema, added: pa.Schema) -> pa.Schema:
    """Return the schema with these columns at its end, in place of any of the same names."""
    kept = (column for column in schema if column.name not in added.names)
    return pa.schema([*kept, *added], schema.metadata)


def _applied(operators: Sequence[Operator], batch: HostBatch) -> Rows:
    """Run the operators of a map function on a host library's batch."""
    rows, counts = Rows({}, batch=batch), Counts()
    for operator in operators:
        try:
            rows = _apply_alone(operator, rows, counts)
        except RowError as error:
            origins = rows.trace.origins
            if origins is None or origins[error.row] < 0:
                raise
            raise RowError(int(origins[error.row]), error.cause) from None
    return rows


def _for_single_rows(operators: Sequence[Operator], table: pa.Table) -> Columns:
    """Return the new columns for rows that an unbatched map will hand over one by one."""
    batch = ArrowBatch(table)
    batch.is_row = True
    return _applied(operators, batch).columns


def _apply_alone(operator: Operator, rows: Rows, counts: Counts) -> Rows:
    """Apply an operator to a batch that no other follows.

    A stateful one is started anew, and flushed at the end.
    """
    if not isinstance(operator, StatefulOperator):
        return operator.apply(rows, counts)
    operator = operator.start()
    rows = operator.apply(rows, counts)
    if (rest := operator.flush(counts)) is None:
        return rows
    return Rows.of(pa.concat_tables([rows.table(), rest.table()], promote_options="permissive"))
