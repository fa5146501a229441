"""What a run needs to know of a job, whatever its rows come from."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from ..options import in_use, values_of
from ..pipeline.pickling import SEMANTICS
from ..shards import WriteOptions, format_named
from ..shards.manifest import Input, Manifest, digest
from .exchanges.base import Exchange
from .output import Output, OutputOptions
from .parts import Reader
from .plan import Plan
from .steps.base import Step
from .steps.chain import schema_after
from .steps.conform import Conform
from .tokenizer_record import TokenizerRecord
from .units import Unit


class Job(ABC):
    """Its parts are checked and prepared, and those that are not in use are left out."""

    steps: tuple[Step, ...]
    exchanges: tuple[Exchange, ...]
    after: tuple[Step, ...]
    asked: OutputOptions
    tokenizer: TokenizerRecord
    chosen: Mapping[str, Any] = {}  # the values of the options that the user left open

    @abstractmethod
    def key(self) -> str:
        """A digest of all that the plan is made from. It takes no look into the inputs."""

    def request(self) -> str:
        """A digest of what was asked for, if that is cheaper than the `key` of what was found."""
        return self.key()

    def count_inputs(self) -> int:
        return 0

    @abstractmethod
    def make_plan(self, key: str) -> tuple[Plan, Manifest]:
        """Look at the inputs, and return what `planned` makes of them."""

    @abstractmethod
    def reader(self, plan: Plan) -> Reader: ...

    @abstractmethod
    def parts(self) -> Sequence[Any]:
        """Return the dataclasses of its options, as they were asked for."""

    def effective_values(self) -> dict[str, Any]:
        """Return a value for each option, such that giving them all makes this job again."""
        values = values_of(*self.parts())
        for step in (*self.steps, *self.after):
            values |= step.chosen()
        return values

    def options(self) -> dict[str, Any]:
        """Return what a resumed run must repeat, as JSON."""
        return dict(json.loads(json.dumps(self._options(), sort_keys=True)))

    def _options(self) -> dict[str, Any]:
        options = in_use(values_of(*self.exchanges, self.asked))
        for step in (*self.steps, *self.after):
            options |= step.identity()
        return options

    def uses_threads(self) -> bool:
        return not any(step.holds_gil for step in self.steps)

    def expect(self, size: int) -> None:  # noqa: B027
        """Hear how many bytes each worker is about to read."""

    def warning(self, counts: Mapping[str, int]) -> str | None:
        """Return what to say of the steps' counts so far, if anything."""
        return None

    def describe_option(self, name: str, old: Any, new: Any) -> str:
        """Say how an option of the folder's job differs from this one's."""
        return f"{name}={old!r}, not {new!r}"

    def explain_refusal(self, old: Manifest) -> str:
        """Return sentences on why the same command may now mean another job, or none."""
        return ""

    def planned(
        self, key: str, carried: pa.Schema, units: Sequence[Unit], inputs: list[Input]
    ) -> tuple[Plan, Manifest]:
        """The plan's head and owner are filled in once the folder has been seen."""
        tokenizer = self.tokenizer.facts
        output = self.output(carried, tokenizer)
        format_named(output.format).check(output.schema, output.options)
        options = self.options()
        schema = {column.name: str(column.type) for column in output.schema}
        identity = digest(SEMANTICS, tokenizer, options, schema)
        lines = [json.dumps(unit.to_json()).encode() for unit in units]
        manifest = Manifest(SEMANTICS, tokenizer, options, schema, identity, inputs)
        manifest.chosen = dict(self.chosen)
        return Plan(key, self.request(), {}, "", carried, lines), manifest

    def unit_steps(self, carried: pa.Schema) -> tuple[Step, ...]:
        """All that happens to rows before they are staged or reach `after`."""
        return (*self.steps, Conform(schema_after(self.steps, carried)))

    def output(self, carried: pa.Schema, tokenizer: Mapping[str, Any]) -> Output:
        """`tokenizer` is the manifest's, where a resumed job has the name that it began with."""
        name = tokenizer.get("path", tokenizer["name"])
        pack = self.options().get("pack")
        options = WriteOptions(tokenizer["id_limit"], name, self.asked.compression, pack)
        schema = schema_after((*self.steps, *self.after), carried)
        return Output(self.after, self.asked.format, schema, options)
