"""What a job is asked to do: sources, steps, exchanges, the steps after them, and the output."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..corpus import Selection
from ..corpus.columns import ORIGIN_FIELDS
from ..corpus.finding import FindOptions
from ..corpus.options import CarryOptions, ReadOptions
from ..errors import InputError
from ..options.declaring import changed, declared
from ..options.values import as_names
from ..shards import WriteOptions, format_named
from .exchanges.base import Exchange
from .output import Output, OutputOptions
from .steps.base import Context, Step
from .steps.chain import schema_after
from .steps.conform import Conform
from .steps.encode import Encoding


@dataclass(frozen=True)
class Sources:
    find: FindOptions
    read: ReadOptions
    carry: CarryOptions


@dataclass(frozen=True)
class JobSpec:
    """Each part is a frozen dataclass of options. No two parts have an option of one name."""

    sources: Sources
    steps: tuple[Step, ...]
    exchanges: tuple[Exchange, ...]
    after: tuple[Step, ...]
    output: OutputOptions

    def parts(self) -> list[Any]:
        sources = vars(self.sources).values()
        return [*sources, *self.steps, *self.exchanges, *self.after, self.output]

    def to_json(self) -> dict[str, Any]:
        """The options that shape the output and are not at their default, by name."""
        return dict(json.loads(json.dumps(changed(*self.parts()))))

    def defaults(self) -> dict[str, Any]:
        return {member.name: member.default for member, _ in declared(*self.parts())}


class Job:
    """A spec that is checked, with its tokenizer loaded, and without the parts that are unused."""

    def __init__(self, spec: JobSpec) -> None:
        self.spec = spec
        self.exchanges = tuple(filter(changed, spec.exchanges))
        for exchange in self.exchanges:
            exchange.check(spec.output)
        read, carry = spec.sources.read, spec.sources.carry
        if read.column == carry.pair_column:
            raise InputError("column and pair_column must be two columns")
        ids_only = _what_stores_ids_only(spec)
        if carry.keep and ids_only:
            raise InputError(f"{ids_only} stores ids alone: leave out keep")

        context = Context(Selection(read, carry).texts, ids_only)
        self.after = tuple(step for asked in spec.after for step in asked.prepare(context))
        self.steps = tuple(step for asked in spec.steps for step in asked.prepare(context))
        (self.encoding,) = (step for step in self.steps if isinstance(step, Encoding))
        made = self.encoding.made
        origins = tuple(name for name in self.encoding.fields if name in ORIGIN_FIELDS)
        self.selection = Selection(read, carry, carry=not ids_only, replaced=made, origins=origins)
        if named := [
            name for name in (*as_names(carry.keep), *as_names(carry.drop)) if name in made
        ]:
            raise InputError(
                f"{named[0]!r} is a column that the job makes: choose those with fields"
            )

    def options(self) -> dict[str, Any]:
        """What a resumed run must repeat."""
        options = changed(*vars(self.spec.sources).values(), *self.exchanges, self.spec.output)
        for step in (*self.steps, *self.after):
            options |= step.identity()
        return dict(json.loads(json.dumps(options, sort_keys=True)))

    def unit_steps(self, carried: pa.Schema) -> tuple[Step, ...]:
        """All that happens to rows before they are staged or reach `after`."""
        return (*self.steps, Conform(schema_after(self.steps, carried)))

    def output(self, carried: pa.Schema, tokenizer: Mapping[str, Any]) -> Output:
        """`tokenizer` is the manifest's, where a resumed job has the name that it began with."""
        asked = self.spec.output
        name = tokenizer.get("path", tokenizer["name"])
        options = WriteOptions(tokenizer["id_limit"], name, asked.compression)
        schema = schema_after((*self.steps, *self.after), carried)
        return Output(self.after, asked.format, schema, options)


def _what_stores_ids_only(spec: JobSpec) -> str | None:
    for step in spec.after:
        if step.ids_only and changed(step):
            return step.ids_only
    return f"the {spec.output.format} format" if format_named(spec.output.format).ids_only else None
