"""The job that mixes: it stages what it takes of each shard, and merges that as a shuffle does."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import pyarrow as pa

from ...corpus.interface import choose_part_size
from ...errors import InputError
from ...options import build, changed, check_number, declared, option
from ...pipeline.step import Step
from ...shards import Opener
from ...shards.manifest import Manifest, Shard
from ...shards.reading.ends import has_open_ends, holds_chats
from ...shards.reading.folder import JobFolder
from ...shards.reading.weights import check_sources, parse_tokens, warn_of_other_ends
from ..bound_steps import BoundSteps
from ..exchanges.base import Exchange, Gather
from ..exchanges.join import Join
from ..exchanges.runs import RowStager
from ..exchanges.shuffle import merging_rounds
from ..executors.interface import Executor
from ..job import Job
from ..output import OutputOptions, RowsWriter
from ..plan import Plan
from ..tokenizer_record import TokenizerRecord
from .columns import loss_types, shared_columns
from .conditions import check_columns, condition_of
from .ends import EosAdder, MixEos
from .history import SourceUse, digest_of, last_epoch, parse_source, uses_by_source
from .plan import MixPlan, SourceShare
from .reading import TOKEN_BYTES, TakeSource
from .sources import MixSource
from .supplies import Supply, count_supplies
from .takes import Take, plan_takes


@dataclass(frozen=True)
class Mix(Exchange):
    """The exchange that merges the documents of all sources by their keys."""

    phase: ClassVar = "Mixing"
    stages_rows: ClassVar = True

    tokens: int | float | str | None = option(
        None, "How many to take in all, such as 10B. Default: the most that repeat no source.", "N"
    )
    seed: int = option(0, "Chooses the documents and their order. Default: 0.", "SEED", parse=int)

    def __post_init__(self) -> None:
        """Check the seed, and turn `tokens`, such as "10B", into a number."""
        check_number("seed", self.seed, "a whole number from 0")
        vars(self).update(tokens=self.token_count)

    @property
    def token_count(self) -> int | None:
        """`tokens` as a number."""
        return None if self.tokens is None else parse_tokens(self.tokens)

    def stage(self, open: Opener, name: str, schema: pa.Schema) -> RowsWriter:
        """Return a writer that sorts rows by the keys that they already have."""
        return RowStager(open, schema)

    def rounds(
        self, staged: Sequence[Shard], manifest: Manifest, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        """Return the rounds of merges, for a number of shards that follows from the tokens."""
        size = sum(shard.tokens for shard in staged) * TOKEN_BYTES
        shards = -(-size // choose_part_size(size, output.shard_bytes))
        return merging_rounds(staged, manifest, shards)


@dataclass(frozen=True)
class MixOutput(OutputOptions):
    """The options of a mix's output, whose shards are sized by their tokens."""

    shard_size: int | str | None = option(
        None, "Ids for each shard, at 4 bytes a token, such as 500MB.", "SIZE"
    )
    coalesce: bool = False


@dataclass(frozen=True)
class MixSelection:
    """The options that narrow down which documents a mix may take."""

    where: Any = option(
        None,
        "Take only the documents that meet a condition on their stored columns and their length "
        'in tokens, as in "score >= 3 and length <= 4096". The weights hold among those.',
        "SQL",
    )
    # The job is known by what that stage took, and not by where it lies.
    after: str | os.PathLike[str] | None = option(
        None,
        "The mix of the stage before. Each source goes on where that stage and those before it "
        "left it, and repeats no document until it is used up.",
        "DIR",
        shapes_output=False,
    )

    def __post_init__(self) -> None:
        """Raise `InputError` if `after` is given and is not a path or URL."""
        if not isinstance(self.after, str | os.PathLike | None):
            kind = type(self.after).__name__
            raise InputError(f"after must be the folder of the stage before, not a {kind}")


MIX_OPTIONS = (Mix, MixSelection, MixOutput, MixEos, Join)
OPTION_NAMES = frozenset(member.name for member, _ in declared(*MIX_OPTIONS))


class MixJob(Job):
    """Takes documents from finished jobs by `weights` or by size, and runs steps on them.

    `history` is what the earlier stages took. With that or a condition, planning reads the sources
    on `executor`, and is put off until it is needed.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        options: Mapping[str, Any],
        folders: Sequence[JobFolder],
        weights: Sequence[int] | None,
        history: Sequence[SourceUse],
        executor: Executor,
    ) -> None:
        """Check the sources and options, choose the EOS and the columns, and bind the steps.

        Raises `InputError` if the sources cannot be mixed in this way.
        """
        self._groups: list[Any] = [build(kind, options) for kind in MIX_OPTIONS]
        self._mix, selection, self.asked, eos, join = self._groups
        _check_folders(folders)
        self._folders, self._weights = tuple(folders), weights
        self._history, self._executor, self._where = history, executor, selection.where
        self._condition = None if self._where is None else condition_of(self._where)
        packed = any(step.packs for step in steps)
        added = eos.settle(folders, is_stream=packed or self.format.is_stream)
        self._added_eos = next((id for id in added if id is not None), None)
        self._sources = self._make_sources(added)
        self.reads_to_plan = not all(source.is_whole for source in self._sources)
        amounts = weights or [1] * len(folders)
        if not self.reads_to_plan:
            amounts = [share.taken for share in self.plan.sources]
        used = [folder for folder, amount in zip(folders, amounts, strict=True) if amount]
        if self._condition:
            check_columns(self._condition, used)
        warn_of_other_ends([source.options for source in self._sources])
        self.exchanges = (self._mix, join) if changed(join) else (self._mix,)
        for exchange in self.exchanges:
            exchange.check(self.asked)
        loss = loss_types(used, self.format, adds_eos=self._added_eos is not None)
        columns = shared_columns(used, self.format, packed, loss)
        carried = tuple(name for name in columns.names if name != "input_ids")
        steps = [step.choosing({"columns": carried} if step.packs else {}) for step in steps]
        self.bound = BoundSteps(steps, self.format, OPTION_NAMES, columns)
        self.tokenizer = _tokenizer_of(folders)
        adder = None
        if self._added_eos is not None:
            adder = EosAdder(folders[0].tokenizer, self._added_eos, loss)
        self._source = TakeSource(self._sources, self._mix.seed, columns, adder)

    def _make_sources(self, added: Sequence[int | None]) -> list[MixSource]:
        """Return a `MixSource` for each folder, with its EOS id from `added`.

        One of weight 0 gets no condition and no earlier uses, so that it is never read.
        """
        uses = uses_by_source(self._history, self._folders)
        return [
            MixSource(folder, eos)
            if self._weights and not self._weights[at]
            else MixSource(folder, eos, self._condition, uses[at])
            for at, (folder, eos) in enumerate(zip(self._folders, added, strict=True))
        ]

    @cached_property
    def plan(self) -> MixPlan:
        """The tokens to take from each source."""
        return MixPlan.of(self._sources, self._supplies, self._weights, self._mix.token_count)

    @cached_property
    def _supplies(self) -> list[Supply]:
        """The documents and tokens that each source has to give. The first use may read shards."""
        return count_supplies(self._sources, self._executor)

    def recall_plan(self, record: Mapping[str, Any]) -> None:
        """Take `plan` from the record of a run of this same job, without reading the sources."""
        shares = zip(self._folders, record["sources"], strict=True)
        self.plan = MixPlan(tuple(SourceShare(f.url, **own["share"]) for f, own in shares))

    def count_inputs(self) -> int:
        """Return the number of shards in all sources."""
        return sum(len(folder.shards) for folder in self._folders)

    def _options(self) -> dict[str, Any]:
        """Return the options that shape the mix, with each source's name, weight and digest.

        So a source may move, and may not change.
        """
        weights = self._weights or [source.tokens or 1 for source in self._sources]
        sources = [
            f"{posixpath.basename(folder.url)}={weight / sum(weights)} ({folder.digest})"
            for folder, weight in zip(self._folders, weights, strict=True)
        ]
        options = {"mix": sources} | super()._options()
        if self._condition:
            options["where"] = self._condition.identity
        if self._history:
            options["after"] = digest_of(self._history)
        if self._added_eos is not None:
            options["added_eos"] = self._added_eos
        for name in ("bos", "eos"):  # readers of the mix go by them
            first, *others = (source.options.get(name) for source in self._sources)
            if first is not None and all(other == first for other in others):
                options[name] = first
        return options

    def option_groups(self) -> Sequence[Any]:
        """Return the options of the mix, its selection, output and EOS, and of joining."""
        return self._groups

    def named_inputs(self) -> Any:
        """Return each source's URL, with the digest that identifies the job in it."""
        return [(folder.url, folder.manifest.owner()) for folder in self._folders]

    def make_plan(self) -> tuple[Plan, Manifest]:
        """Return the plan and the manifest, with a unit for each shard to read in each epoch."""
        takes = [*map(self._takes_of, range(len(self._sources)))]
        units = replace(self._source, takes=[take for own in takes for take in own]).units()
        inputs = [input for unit in units for input in unit.inputs]
        largest_first = sorted(units, key=lambda unit: -unit.size)
        plan, manifest = self.planned([self._source.schema], largest_first, inputs)
        manifest.mix = self._record(takes)
        return plan, manifest

    def _takes_of(self, number: int) -> list[Take]:
        """Return the token quota for each shard and epoch that the mix reads of one source."""
        supply, wanted = self._supplies[number], self.plan.sources[number].taken
        lengths_of, first = self._sources[number].lengths_in, supply.first_epoch
        return [*plan_takes(number, supply.stocks_of, wanted, self._mix.seed, lengths_of, first)]

    def _record(self, takes: Sequence[Sequence[Take]]) -> dict[str, Any]:
        """Return the manifest's member `mix`: each source's share and quotas, and earlier stages.

        `takes` has each source's quotas. Later stages and readers go by this record.
        """
        sources = []
        for source, share, own in zip(self._sources, self.plan.sources, takes, strict=True):
            figures = {name: value for name, value in share._asdict().items() if name != "folder"}
            sources.append({"share": figures, "adds_eos": source.eos is not None} | last_epoch(own))
        used = [source for source, own in zip(self._sources, takes, strict=True) if own]
        return {
            "sources": sources,
            "earlier": [use._asdict() for use in self._history],
            "where_is_sql": isinstance(self._where, str),
            "chats": any(holds_chats(source.folder) for source in used),
            "open_ends": any(each.eos is None and has_open_ends(each.folder) for each in used),
        }

    def source(self, schemas: Sequence[pa.Schema]) -> TakeSource:
        """Return the source that reads the chosen documents. `schemas` is ignored."""
        return self._source

    def describe_option(self, name: str, old: Any, new: Any) -> str:
        """Return a phrase on how an option differs, in plain words for `after` and the sources."""
        if name == "after":
            return (
                "another stage before it"
                if old and new
                else f"{'a' if old else 'no'} stage before it"
            )
        if name != "mix" or len(old or ()) != len(new or ()):
            return super().describe_option(name, old, new)
        differences = []
        for folder, before, now in zip(self._folders, old, new, strict=True):
            (was, digest_was), (weight, _) = map(parse_source, (before, now))
            if digest_was != folder.digest:
                cause = f"{folder.url} has changed since it was mixed, or is another folder"
                differences.append(f"another source: {cause}")
            elif was != weight:
                differences.append(f"the weight {was:.4g} for {folder.url}, not {weight:.4g}")
            elif before != now:
                differences.append(f"{folder.url} under the name {before.rpartition('=')[0]}")
        return "; ".join(differences)


def _check_folders(folders: Sequence[JobFolder]) -> None:
    """Raise `InputError` unless the folders hold whole, unpadded documents of one tokenizer."""
    check_sources(folders)
    for folder in folders:
        if folder.pack:
            raise InputError(
                f"{folder.url} is packed, and a mix takes whole documents: "
                "encode it without --pack, and give that to the mix"
            )
        if folder.padded:
            raise InputError(
                f"{folder.url} is padded, and a mix would count its pads as tokens: "
                "encode it without padding"
            )


def _tokenizer_of(folders: Sequence[JobFolder]) -> TokenizerRecord:
    """Return the record of the first source's tokenizer, with the highest `id_limit` of all."""
    id_limit = max(folder.manifest.tokenizer["id_limit"] for folder in folders)
    facts = folders[0].manifest.tokenizer | {"id_limit": id_limit}
    return TokenizerRecord(folders[0].tokenizer_json(), facts, ())
