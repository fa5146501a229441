"""The job that runs a pipeline over a corpus."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from ..corpus import Selection, survey_corpus
from ..corpus.finding.find import FindOptions, peeked
from ..corpus.options import CarryOptions, ReadOptions
from ..errors import InputError, warn
from ..options import as_names, build, changed, declared, in_use, option, values_of
from ..pipeline.rows import SOURCE_FILE
from ..pipeline.step import Operator, Step
from ..shards.manifest import Input, Manifest
from ..storage.addresses import is_remote
from ..storage.folder import Folder
from ..storage.redacting import clean
from . import corrections
from .bound_steps import BoundSteps, reads_of
from .columns import selected
from .duplicates.options import DedupChoice, DedupOptions
from .exchanges.join import Join
from .exchanges.shuffle import Shuffle
from .executors.pool import Pool
from .holdout import SIDES, Holdout, HoldoutOptions
from .inputs import InputListing
from .job import Job, schema_after
from .naming import name_inputs
from .opaque import FirstResult, FirstRows, OpaqueOperator
from .output import OutputOptions
from .plan import Plan
from .scan.files import FileSource, size_of
from .scan.limit import Limit, find_cut, has_first_inputs
from .scan.units import Unit
from .stale_columns import without_stale_columns
from .tokenizer_record import TokenizerRecord

_TINY_BYTES = 1_000_000
_MANY_INPUTS = 100


@dataclass(frozen=True)
class Conventions:
    """Hidden options that keep an earlier release's behaviour in the folders that it began."""

    carries_stale_columns: bool = option(False, "Store the columns of an earlier tokenizer.")
    finds_as_before: bool = option(False, "Find files by the rules of release 0.1.")
    keeps_split_words: bool = option(False, "Name shards so even if load_dataset misses some.")


READ_OPTIONS = (FindOptions, ReadOptions, CarryOptions)
WRITE_OPTIONS = (DedupOptions, HoldoutOptions, OutputOptions, Shuffle, Join)
OPTION_NAMES = frozenset(
    member.name for member, _ in declared(*READ_OPTIONS, Limit, *WRITE_OPTIONS)
)


class CorpusJob(Job):
    """Steps over the files or the dataset that `inputs` names, as `named_inputs` returns it.

    The inputs are listed when that is first needed. A job without an `output` stores nothing.
    """

    def __init__(
        self, steps: Sequence[Step], options: Mapping[str, Any], inputs: Any, output: Folder | None
    ) -> None:
        """Check the options, bind the steps, and choose the columns to read. List no files.

        Raises `InputError` for options or steps that do not go together.
        """
        self._groups: list[Any] = [build(kind, options) for kind in (*READ_OPTIONS, *WRITE_OPTIONS)]
        find, read, carry, dedup, holdout, self.asked, *exchanges = self._groups
        self._conventions, self._limit = build(Conventions, options), build(Limit, options)
        self.exchanges = tuple(filter(changed, exchanges))
        for exchange in self.exchanges:
            exchange.check(self.asked)
        self.bound = BoundSteps(steps, self.format, OPTION_NAMES)
        operators = self.bound.operators
        self.tokenizer = TokenizerRecord.of_operators(operators)
        if dedup.dedup:
            from .duplicates.placement import DedupPlacement

            skips, earlier = read.on_error == "skip", build(DedupChoice, options)
            self.dedup = DedupPlacement.insert(self.bound, dedup.dedup_key, skips, earlier)
            self._groups.append(self.dedup.choice)
        self._opaque = [
            at
            for at, each in enumerate(operators)
            if at != self.bound.cut and each.schema(pa.schema([])) is None
        ]
        self._first_results: dict[int, dict[bytes, FirstResult]] = defaultdict(dict)
        self.stores_columns = not (self.bound.packs or self.format.is_stream)
        read = self._groups[1] = self._with_column(read, options.get("column"))
        self.selection = self._select(read, carry, holdout.holdout_key)
        if holdout.holdout is not None:
            is_text = holdout.holdout_key is None
            key = read.column if is_text else holdout.holdout_key
            structured = self.selection.structured and key == read.column
            self.holdout = Holdout(holdout.holdout, key, is_text, structured)
        find = replace(
            find,
            earlier_rules=self._conventions.finds_as_before,
            defers_peeking=bool(self._limit.limit),
        )
        self.listing = InputListing(inputs, find, output, read.whole_files)
        self._surveyed: list[Any] = []  # what `survey` found, which both sides of a holdout share

    def _with_column(self, read: ReadOptions, given: str | None) -> ReadOptions:
        """Return `read` with `column` set to the first text that a step reads, unless `given`.

        Raises `InputError` if the given column is another, and no opaque step comes before that
        step.
        """
        operators = self.bound.operators
        at, text = next((at, o.reads.texts[0]) for at, o in enumerate(operators) if o.reads.texts)
        if given is None:
            return replace(read, column=text)
        if given != text and not any(opaque < at for opaque in self._opaque):
            raise InputError(
                f"column is {given!r}, but the pipeline reads {text!r}: give the column to its step"
            )
        return read

    def _select(self, read: ReadOptions, carry: CarryOptions, key: str | None) -> Selection:
        """Return the columns to read from each input, for the steps and the holdout's `key`.

        Raises `InputError` if `keep` or `drop` names a column that the job makes, or if the output
        has no place for `keep`.
        """
        operators, made = self.bound.operators, self.bound.made()
        reads = reads_of(operators)
        for name in (*as_names(carry.keep), *as_names(carry.drop)):
            if name in made:
                raise InputError(
                    f"{name!r} is a column that the job makes: choose those with fields"
                )
        packed = reads_of(operators[self.bound.cut :]).required
        carries = bool(self.stores_columns or self._opaque or {*packed} & {*reads.required})
        if carry.keep and not carries:
            what = "packing" if self.bound.packs else f"the {self.asked.format} format"
            raise InputError(f"{what} stores ids alone: leave out keep")
        texts = [*reads.texts[1:]]
        pair = (
            texts.pop(0) if texts and reads.texts[0] == read.column and not self._opaque else None
        )
        required = [*filter(None, [key]), *reads.required, *texts * (not self._opaque)]
        wanted = [*required, *texts, *reads.optional, *[SOURCE_FILE] * bool(self._opaque)]
        return Selection(
            read,
            replace(carry, pair_column=pair),
            carry=carries,
            replaced=tuple(made),
            origins=reads.stored,
            reads=tuple(dict.fromkeys(wanted)),
            needs=tuple(name for name in required if name != SOURCE_FILE),
            structured=reads.structured and reads.texts[0] == read.column,
        )

    @property
    def reads_paths(self) -> bool:
        """Whether it reads the column `source_file`, so that rows may depend on input paths."""
        return SOURCE_FILE in self.selection.reads

    def option_groups(self) -> Sequence[Any]:
        """Return the options of reading and writing, the limit and the conventions."""
        return [*self._groups, self._limit, self._conventions]

    def _options(self) -> dict[str, Any]:
        """Return the options that shape the output, including those of reading and the limit.

        A step whose text column or tokenizer is not the job's adds `column#N` or `tokenizer#N`.
        """
        options = in_use(values_of(*self._groups, self._limit)) | super()._options()
        for number, operator in enumerate(o for o in self.bound.operators if o.tokenizer):
            assert operator.tokenizer
            if (column := operator.reads.texts[0]) != self.selection.read.column:
                options[f"column#{number + 1}"] = column
            if (sha256 := operator.tokenizer.sha256) != self.tokenizer.facts["sha256"]:
                options[f"tokenizer#{number + 1}"] = sha256
        return options

    def named_inputs(self) -> Any:
        """Return the inputs' absolute paths or URLs, with `config`, `exclude` and `on_error`.

        Inputs that are not paths, such as a dataset, are listed and given by URL, size and version.
        """
        find, names = self._groups[0], self.listing.inputs
        if isinstance(names, list) and all(isinstance(n, str | os.PathLike) for n in names):
            paths = [*map(os.fspath, names)]
            names = [clean(path) if is_remote(path) else os.path.abspath(path) for path in paths]
        else:
            names = [(file.url, file.size, file.version) for file in self.listing.files]
        return names, find.config, find.exclude, self.selection.read.on_error

    def count_inputs(self) -> int:
        """Return the number of input files, listing them if that is not yet done."""
        return len(self.listing.files)

    def has_inputs(self, inputs: Sequence[Input]) -> bool:
        """Tell whether `inputs` are the files listed now or, with a limit, the first of them."""
        return has_first_inputs(self.listing.files, inputs)

    def make_plan(self) -> tuple[Plan, Manifest]:
        """Survey the inputs on the first call, and return a plan and a shardless manifest."""
        if not self._surveyed:
            self._surveyed += self._survey()
        return self.planned(*self._surveyed)

    def _survey(self) -> tuple[list[pa.Schema], list[Unit], list[Input]]:
        """Survey the inputs, and return `learn_schemas`' result, the units and the inputs.

        The inputs are those for the manifest, with the unreadable ones. It warns if many are tiny
        and not coalesced.
        """
        source = self.new_source(self.asked.shard_bytes)
        files = [*source.files]
        causes = {problem.url: problem.cause for problem in source.corpus.bad_files}
        # Only there are the shards named after the inputs, and read by `load_dataset`.
        loadable = not (self.format.is_stream or self.exchanges)
        names = name_inputs(files, loadable and not self._conventions.keeps_split_words)
        by_url = dict(zip((file.url for file in files), names, strict=True))
        units = source.units(by_url, self.asked.coalesce)
        readable = {input.url: input for unit in units for input in unit.inputs}
        inputs = [
            readable.get(file.url)
            or Input(by_url[file.url], file.url, file.size, file.version, causes[file.url])
            for file in files
        ]
        schemas = self.learn_schemas(source, units)
        tiny = sum(size_of(each) < _TINY_BYTES for each in source.corpus.sources)
        if tiny >= _MANY_INPUTS and not self.asked.coalesce:
            warn(
                f"{tiny:,} inputs are under 1 MB, and each gets a shard: --coalesce lets them share"
            )
        return schemas, units, inputs

    def new_source(self, part_size: int | None = None) -> FileSource:
        """Return a `FileSource` of the listed files, up to any limit, for planning units.

        `part_size` is the decoded bytes in a part. With a limit, this reads rows to find its end.
        """
        files, cut = self.listing.files, None
        if limit := self._limit.limit:
            checked = (each for file in files for each in peeked([file], self.listing.options))
            files, cut = find_cut(checked, self.selection, part_size, limit)
        return FileSource(files, self.selection, part_size, cut)

    def source(self, schemas: Sequence[pa.Schema]) -> FileSource:
        """Return a source that reads planned units, with the carried types of `schemas[0]`."""
        source = FileSource(self.listing.dataset_files, self.selection)
        source.carry(schemas[0])
        return source

    def learn_schemas(self, source: FileSource, units: Sequence[Unit]) -> list[pa.Schema]:
        """Return the schema of the carried columns, and then that of each opaque step.

        Each such step is run on the first rows, until it returns some.
        """
        carried, surveyed = source.corpus.schema, source.corpus.sources
        if self.stores_columns and not self._conventions.carries_stale_columns:
            had_ids = any("input_ids" in (layout.present or ()) for _, layout in surveyed)
            carried = without_stale_columns(carried, had_ids, self.selection.keep)
        schemas = [carried]
        in_order = sorted(units, key=lambda unit: (unit.inputs[0].url, unit.section.first_part))
        for at in self._opaque:
            operators = self.fitted(schemas)[0]
            sinks = dict.fromkeys(SIDES if self.holdout else [""], FirstRows())
            with closing(self.scan(schemas, sinks, Pool(1), iter(in_order), None, operators)) as s:
                next(s, None)
            opaque: Any = operators[at]
            schemas.append(opaque.learn())
            if needs := opaque.unmade():  # then some input must have them
                survey_corpus([*source.files], replace(self.selection, needs=needs))
        return schemas

    def fitted(self, schemas: Sequence[pa.Schema]) -> tuple[Sequence[Operator], pa.Schema]:
        """Return the operators, with opaque ones wrapped, and the input columns to store.

        If `schemas` has none yet for an opaque operator, the operators end with that one.
        """
        carried, *learned = schemas
        operators, selection, cut = [*self.bound.operators], self.selection, self.bound.cut
        packed = reads_of(operators[cut:]).required
        start = carried if self.stores_columns else selected(carried, packed)
        for number, at in enumerate(self._opaque):
            later = reads_of(operators[at + 1 :])
            shown = {*selection.texts, *carried.names, *later.texts, SOURCE_FILE}
            shown.update(later.required, later.optional)
            doubtful = {*later.required} & {*selection.reads} - {*carried.names, *selection.texts}
            chats = [each.reads for each in operators[at + 1 :] if each.reads.structured]
            is_first = number == 0 and at < cut
            operators[at] = OpaqueOperator(
                operators[at],
                carried=carried if is_first else pa.schema([]),
                hidden=frozenset(
                    {*selection.sources, *selection.reads} - shown if is_first else ()
                ),
                doubtful=frozenset(doubtful if is_first and not later.structured else ()),
                texts=tuple(dict.fromkeys((*selection.texts, *later.texts))) if at < cut else (),
                later=later,
                of_chats=frozenset(n for r in chats for n in (*r.required, *r.optional)),
                before=schema_after(operators[:at], start),
                stores_new=self.stores_columns or any(each.makes_ids for each in operators[:at]),
                first_results=self._first_results[at],
                learned=learned[number] if number < len(learned) else None,
            )
            if number == len(learned):
                return operators[: at + 1], start
        return operators, start

    def explain_refusal(self, old: Manifest) -> str:
        """Return a sentence on how the release that wrote `old` read these options, or ""."""
        return corrections.explain_refusal(old, self.options(), self.tokenizer)
