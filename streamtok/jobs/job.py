"""What a run needs to know of a job, whatever its rows come from."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from ..errors import InputError
from ..options import in_use, values_of
from ..pipeline.counts import Counts
from ..pipeline.pack.loss_masks import LOSS_COLUMNS
from ..pipeline.pickling import SEMANTICS
from ..pipeline.step import Operator
from ..shards import Format, WriteOptions, digests, format_named
from ..shards.manifest import Input, Manifest
from .bound_steps import BoundSteps
from .columns import Conform, selected
from .exchanges.base import Exchange
from .executors.interface import Executor
from .holdout import SIDE_OPTION, Holdout
from .output import Output, OutputOptions
from .plan import Plan
from .scan.loop import scan
from .scan.meter import Meter
from .scan.sink import Fork, Sink
from .scan.source import Source
from .scan.units import Unit
from .tokenizer_record import TokenizerRecord

if TYPE_CHECKING:
    from .duplicates.placement import DedupPlacement


class Stages(NamedTuple):
    """A job's operators on both sides of any shuffle, each with the columns that they give."""

    before: tuple[Operator, ...]
    staged: pa.Schema
    after: tuple[Operator, ...]
    stored: pa.Schema


class Job(ABC):
    """A source, the steps for its rows, any exchanges, and the format of the output."""

    bound: BoundSteps
    exchanges: tuple[Exchange, ...]
    asked: OutputOptions
    tokenizer: TokenizerRecord
    holdout: Holdout | None = None
    dedup: DedupPlacement | None = None
    side = ""  # of the holdout. Each side has a folder, and a copy of the job
    chosen: Mapping[str, Any] = {}  # the values of the options that the user left open

    @abstractmethod
    def option_groups(self) -> Sequence[Any]:
        """Return the dataclasses of the options that belong to no step."""

    @abstractmethod
    def named_inputs(self) -> Any:
        """Return how the inputs were named and are to be read, as JSON, without listing them."""

    @abstractmethod
    def count_inputs(self) -> int:
        """Return how many inputs planning would look at."""

    def has_inputs(self, inputs: Sequence[Input]) -> bool:
        """Tell whether a manifest's `inputs` are still this job's, in the same versions.

        By default they always are.
        """
        return True

    @abstractmethod
    def make_plan(self) -> tuple[Plan, Manifest]:
        """Look at the inputs, and return the plan and a manifest without shards."""

    @abstractmethod
    def source(self, schemas: Sequence[pa.Schema]) -> Source:
        """Return the source of the rows, for a plan with these schemas."""

    @property
    def format(self) -> Format:
        """The output format that the options name."""
        return format_named(self.asked.format)

    def on_side(self, side: str) -> Job:
        """Return a shallow copy of the job that writes one side of the holdout, or all for ""."""
        job = copy(self)
        job.side = side
        return job

    def options(self) -> dict[str, Any]:
        """Return the options that shape the output, which a resumed run must repeat, as JSON."""
        return dict(json.loads(json.dumps(self._options(), sort_keys=True)))

    def _options(self) -> dict[str, Any]:
        """Return the options that shape the output, by their names in the manifest."""
        own = values_of(*self.exchanges, self.asked) | {SIDE_OPTION: self.side or None}
        return in_use(own) | self.bound.identity()

    def request(self) -> str:
        """Return a digest of the rules' version, the tokenizer, options and named inputs."""
        sha256 = self.tokenizer.facts["sha256"]
        return digests.request(SEMANTICS, sha256, self.options(), self.named_inputs())

    def warning(self, counts: Counts) -> str | None:
        """Return the steps' and the holdout's warnings about the counts as one text, or None."""
        keyless = self.holdout.warning(counts) if self.holdout else None
        return "; ".join(filter(None, [*self.bound.warnings(counts), keyless])) or None

    @property
    def reads_paths(self) -> bool:
        """Whether its rows may depend on the paths of its inputs. By default they do not."""
        return False

    def describe_option(self, name: str, old: Any, new: Any) -> str:
        """Return a phrase on how an option's `old` value in the folder differs from the `new`."""
        return f"{name}={old!r}, not {new!r}"

    def explain_refusal(self, old: Manifest) -> str:
        """Return sentences on why the command that made `old` may now mean another job, or ""."""
        return ""

    def planned(
        self, schemas: Sequence[pa.Schema], units: Sequence[Unit], inputs: list[Input]
    ) -> tuple[Plan, Manifest]:
        """Return the plan and a manifest without shards. The folder fills in the plan's owner."""
        tokenizer, options = self.tokenizer.facts, self.options()
        output = self.output(schemas, tokenizer)
        self.format.check(output.schema, output.options)
        schema = {column.name: str(column.type) for column in output.schema}
        identity = digests.identity(SEMANTICS, tokenizer, options, schema)
        lines = [json.dumps(unit.to_json()).encode() for unit in units]
        manifest = Manifest(SEMANTICS, tokenizer, options, schema, identity, inputs)
        manifest.chosen = dict(self.chosen)
        return Plan(self.request(), {}, "", schemas, lines), manifest

    def fitted(self, schemas: Sequence[pa.Schema]) -> tuple[Sequence[Operator], pa.Schema]:
        """Return the operators for a plan's schemas, and the source's columns that are stored."""
        return self.bound.operators, schemas[0]

    def stages(self, schemas: Sequence[pa.Schema]) -> Stages:
        """Return the operators for a plan's schemas, ending each stage with its `Conform`."""
        operators, schema = self.fitted(schemas)
        before, after = operators[: self.bound.cut], operators[self.bound.cut :]
        staged = schema_after(before, schema)
        stored = self._storable(schema_after(after, staged))
        if not after:
            return Stages((*before, Conform(stored)), stored, (), stored)
        return Stages((*before, Conform(staged)), staged, (*after, Conform(stored)), stored)

    def output(self, schemas: Sequence[pa.Schema], tokenizer: Mapping[str, Any]) -> Output:
        """Return how shards are written. `tokenizer` is the manifest's, with its first name."""
        name = tokenizer.get("path", tokenizer["name"])
        pack, stages = self.options().get("pack"), self.stages(schemas)
        options = WriteOptions(tokenizer["id_limit"], name, self.asked.compression, pack)
        return Output(stages.after, self.asked.format, stages.stored, options)

    def scanned(self, schemas: Sequence[pa.Schema]) -> Sequence[Operator]:
        """Return the operators that scan the inputs: all, or with a shuffle those before it."""
        before, _, after, _ = self.stages(schemas)
        return before if self.exchanges and self.exchanges[0].stages_rows else (*before, *after)

    def scan(
        self,
        schemas: Sequence[pa.Schema],
        sinks: Mapping[str, Sink[Any]],
        executor: Executor,
        units: Iterable[Unit],
        meter: Meter | None = None,
        operators: Sequence[Operator] | None = None,
    ) -> Generator[Any, None, None]:
        """Return a generator that scans `units` into each side's sink, and yields their results.

        The rows go through `operators`, which default to those of `scanned`.
        """
        operators = self.scanned(schemas) if operators is None else operators
        sink = Fork(sinks, self.holdout) if self.holdout else sinks[""]
        return scan(self.source(schemas), operators, sink, executor, meter, units)

    def _storable(self, schema: pa.Schema) -> pa.Schema:
        """Return the columns that the format can store. Raise `InputError` if labels are lost.

        A loss mask counts as labels.
        """
        format = self.format
        for name in schema.names:
            if name in LOSS_COLUMNS and not format.keeps(name):
                raise InputError(
                    f"the {format.name} format stores ids alone, and would lose the {name}: "
                    "choose parquet, arrow or datasets, or leave that column out"
                )
        return selected(schema, lambda name: format.keeps(name) or name == "seq_lengths")


def schema_after(operators: Iterable[Operator], schema: pa.Schema) -> pa.Schema:
    """Return the schema that rows of `schema` have after these operators.

    Raises `InputError` if an operator lacks a column that it needs.
    """
    for operator in operators:
        if (made := operator.schema(schema)) is None:
            missing = [name for name in operator.reads.required if name not in schema.names]
            raise InputError(f"the step {operator.name} needs the column {missing[0]!r}: add it")
        schema = made
    return schema
