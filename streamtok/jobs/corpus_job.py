"""The job that encodes a corpus: its spec, checked, with the tokenizer loaded."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from ..corpus import Corpus, Selection, Source, is_dataset, scan_corpus
from ..corpus.columns import ORIGIN_FIELDS
from ..corpus.interface import InputFile
from ..errors import InputError, warn
from ..options import as_names, changed, in_use, values_of
from ..pipeline.pickling import SEMANTICS
from ..shards import format_named
from ..shards.manifest import Input, Manifest, digest
from ..storage.addresses import is_remote
from ..storage.folder import Folder
from ..storage.redacting import clean
from . import corrections
from .first_rows import first_result
from .inputs import find_inputs
from .job import Job
from .naming import name_inputs
from .parts import Reader
from .plan import Plan
from .spec import JobSpec
from .stale_columns import without_stale_columns
from .steps.base import Context, Step
from .steps.encode import Encode, Encoding
from .steps.holdout import Side
from .steps.limits import UNUSED_TOKENS
from .steps.transform import Transforming, untraced_warning
from .units import Unit, coalesced_size, divide, file_facts, size_of

_TINY_BYTES = 1_000_000
_MANY_INPUTS = 100


class CorpusJob(Job):
    def __init__(self, spec: JobSpec, inputs: Any, output: Folder | None) -> None:
        """`inputs` is what `named_inputs` returns. They are listed when that is first needed.

        A job without an `output` only counts.
        """
        self._spec, self._inputs, self._folder, self.asked = spec, inputs, output, spec.output
        self.exchanges = tuple(filter(changed, spec.exchanges))
        for exchange in self.exchanges:
            exchange.check(spec.output)
        read, carry = spec.sources.read, spec.sources.carry
        (encode,) = (asked for asked in spec.steps if isinstance(asked, Encode))
        if completes := encode.completion_column is not None and not encode.chat:
            if carry.pair_column is not None:
                raise InputError("completion_column does not go with pair_column")
            carry = replace(carry, pair_column=encode.completion_column)
        if read.column == carry.pair_column:
            second = "completion_column" if completes else "pair_column"
            raise InputError(f"column and {second} must be two columns")
        for step in spec.after:  # a mistake in these comes before what they ask of the encoder
            step.prepare(Context((), None))
        ids_only = _what_stores_ids_only(spec)
        context = Context(
            Selection(read, carry).texts,
            ids_only,
            _format_of_ids_only(spec),
            packed=any(step.ids_only and changed(step) for step in spec.after),
            completes=completes,
        )
        encoders = encode.prepare(context)
        (self.encoding,) = (step for step in encoders if isinstance(step, Encoding))
        settings = self.encoding.encoder.options
        context = context._replace(
            made=settings.fields,
            encoded=self.encoding.texts,
            reads=tuple(name for step in encoders for name in step.reads),
            needs=tuple(name for step in encoders for name in step.needs),
            structured=any(step.reads_structure for step in encoders),
            padded=settings.padding is not None,
        )
        self.after = tuple(step for asked in spec.after for step in asked.prepare(context))
        self.steps = tuple(
            step
            for asked in spec.steps
            for step in (encoders if asked is encode else asked.prepare(context))
        ) + tuple(check for step in self.after for check in step.checks())
        self._stores_columns = output is not None and not ids_only
        transforms = any(isinstance(step, Transforming) for step in self.steps)
        if carry.keep and ids_only and not transforms:
            raise InputError(f"{ids_only} stores ids alone: leave out keep")
        self.tokenizer, made = self.encoding.tokenizer, self.encoding.made
        for name in (*as_names(carry.keep), *as_names(carry.drop)):
            if name in made:
                raise InputError(
                    f"{name!r} is a column that the job makes: choose those with fields"
                )
        origins = tuple(name for name in self.encoding.fields if name in ORIGIN_FIELDS)
        self.selection = Selection(
            read,
            carry,
            carry=self._stores_columns or transforms,
            replaced=made,
            origins=origins,
            reads=tuple(dict.fromkeys(name for step in self.steps for name in step.reads)),
            needs=tuple(name for step in self.steps for name in step.needs),
            structured=any(step.reads_structure for step in self.steps),
        )

    def _options(self) -> dict[str, Any]:
        return in_use(values_of(*vars(self._spec.sources).values())) | super()._options()

    def effective_values(self) -> dict[str, Any]:
        """Leave out the column, whose default follows from the kind of job alone."""
        return {name: v for name, v in super().effective_values().items() if name != "column"}

    def parts(self) -> Sequence[Any]:
        return self._spec.parts()

    @cached_property
    def files(self) -> list[InputFile]:
        find, read = self._spec.sources.find, self._spec.sources.read
        find = replace(find, earlier_rules=self._spec.conventions.finds_as_before)
        return find_inputs(self._inputs, find, self._folder, read.whole_files).files

    def count_inputs(self) -> int:
        return len(self.files)

    def key(self) -> str:
        return digest(*self._settings(), [*map(file_facts, self.files)])

    def request(self) -> str:
        names = self._inputs if isinstance(self._inputs, list) else []
        if not names or not all(isinstance(name, str | os.PathLike) for name in names):
            return self.key()
        paths = [clean(p) if is_remote(p) else os.path.abspath(p) for p in map(os.fspath, names)]
        find = self._spec.sources.find
        choice = [find.config, find.exclude] if find.config or find.exclude else []
        return digest(*self._settings(), paths, *choice)

    def _settings(self) -> tuple[Any, ...]:
        on_error = self.selection.read.on_error
        return SEMANTICS, self.tokenizer.facts["sha256"], self.options(), on_error

    def make_plan(self, key: str) -> tuple[Plan, Manifest]:
        asked, files = self.asked, self.files
        corpus = scan_corpus(files, self.selection, part_size=asked.shard_bytes)
        loadable = self._stores_rows and not self._spec.conventions.keeps_split_words
        names = dict(zip((file.url for file in files), name_inputs(files, loadable), strict=True))
        limit = coalesced_size(corpus.sources, asked.shard_bytes) if asked.coalesce else None
        units = divide(corpus.sources, names, limit)
        readable = {input.url: input for unit in units for input in unit.inputs()}
        causes = {problem.url: problem.cause for problem in corpus.bad_files}
        inputs = [
            readable.get(file.url)
            or Input(names[file.url], file.url, file.size, file.version, causes[file.url])
            for file in files
        ]
        planned = self.planned(key, self.carried(corpus, units), units, inputs)
        self._warn_of_tiny_inputs(corpus.sources)
        return planned

    def carried(self, corpus: Corpus, units: Sequence[Unit]) -> pa.Schema:
        """The columns that come from the inputs, with a note of what a transform makes of them."""
        schema = corpus.schema
        if self._stores_columns and not self._spec.conventions.carries_stale_columns:
            had_ids = any("input_ids" in (layout.present or ()) for _, layout in corpus.sources)
            schema = without_stale_columns(schema, had_ids, self.selection.keep)
        steps = self.bound_steps(schema)
        for at, step in enumerate(steps):
            if isinstance(step, Transforming):
                result = first_result(steps, at + 1, self.reader_of(schema), units)
                return step.noting(schema.empty_table() if result is None else result)
        return schema

    def bound_steps(self, carried: pa.Schema) -> tuple[Step, ...]:
        facts = {"carried": carried, "stores": self._stores_columns}
        return tuple(replace(s, **facts) if isinstance(s, Transforming) else s for s in self.steps)

    def unit_steps(self, carried: pa.Schema) -> tuple[Step, ...]:
        return (*self.bound_steps(carried), *super().unit_steps(carried)[len(self.steps) :])

    def reader(self, plan: Plan) -> Reader:
        return self.reader_of(plan.carried)

    def reader_of(self, carried: pa.Schema) -> Reader:
        types = dict(zip(carried.names, carried.types, strict=True))
        return Reader(
            replace(self.selection, types=types), self._inputs if is_dataset(self._inputs) else None
        )

    def uses_threads(self) -> bool:
        return self.tokenizer.tokenizer.engine == "kernel" and super().uses_threads()

    def expect(self, size: int) -> None:
        self.tokenizer.tokenizer._engine().expect(size)

    def warning(self, counts: Mapping[str, int]) -> str | None:
        tokens = counts.get("tokens", 0) + counts.get(UNUSED_TOKENS, 0)
        warnings = [
            self.encoding.coverage.warning({**counts, "tokens": tokens}),
            *(step.warning(counts) for step in self.steps if isinstance(step, Side)),
            untraced_warning(counts),
        ]
        return "; ".join(filter(None, warnings)) or None

    def explain_refusal(self, old: Manifest) -> str:
        return corrections.explain_refusal(old, self.options(), self.tokenizer)

    @property
    def _stores_rows(self) -> bool:
        """Whether the shards are named after the inputs, and `load_dataset` can read them."""
        return not format_named(self.asked.format).ids_only and not self.exchanges

    def _warn_of_tiny_inputs(self, sources: Sequence[Source]) -> None:
        tiny = sum(size_of(source) < _TINY_BYTES for source in sources)
        if tiny >= _MANY_INPUTS and not self.asked.coalesce:
            warn(
                f"{tiny:,} inputs are under 1 MB, and each gets a shard: --coalesce lets them share"
            )


def _what_stores_ids_only(spec: JobSpec) -> str | None:
    for step in spec.after:
        if step.ids_only and changed(step):
            return step.ids_only
    return _format_of_ids_only(spec)


def _format_of_ids_only(spec: JobSpec) -> str | None:
    return f"the {spec.output.format} format" if format_named(spec.output.format).ids_only else None
