"""The job that mixes: it stages what it takes of each shard, and merges that as a shuffle does."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from ...corpus.interface import choose_part_size
from ...errors import InputError
from ...options import build, changed, check_number, declared, option
from ...pipeline.step import Step
from ...shards import Opener
from ...shards.manifest import Manifest, Shard
from ...shards.reading.folder import JobFolder
from ...shards.reading.weights import check_sources, parse_tokens, warn_of_other_ends
from ..bound_steps import BoundSteps
from ..exchanges.base import Exchange, Gather
from ..exchanges.join import Join
from ..exchanges.runs import RowStager
from ..exchanges.shuffle import merging_rounds
from ..job import Job
from ..output import OutputOptions, RowsWriter
from ..plan import Plan
from ..tokenizer_record import TokenizerRecord
from .columns import check_labels, shared_columns
from .ends import EosAdder, MixEos
from .plan import MixPlan
from .reading import TOKEN_BYTES, TakeSource
from .sources import MixSource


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
        check_number("seed", self.seed, "a whole number from 0")
        vars(self).update(tokens=self.token_count)

    @property
    def token_count(self) -> int | None:
        return None if self.tokens is None else parse_tokens(self.tokens)

    def stage(self, open: Opener, name: str, schema: pa.Schema) -> RowsWriter:
        return RowStager(open, schema)

    def rounds(
        self, staged: Sequence[Shard], manifest: Manifest, output: OutputOptions
    ) -> Sequence[Sequence[Gather]]:
        size = sum(shard.tokens for shard in staged) * TOKEN_BYTES
        shards = -(-size // choose_part_size(size, output.shard_bytes))
        return merging_rounds(staged, manifest, shards)


@dataclass(frozen=True)
class MixOutput(OutputOptions):
    shard_size: int | str | None = option(
        None, "Ids for each shard, at 4 bytes a token, such as 500MB.", "SIZE"
    )
    coalesce: bool = False


MIX_OPTIONS = (Mix, MixOutput, MixEos, Join)
OPTION_NAMES = frozenset(member.name for member, _ in declared(*MIX_OPTIONS))


class MixJob(Job):
    """Takes documents from finished jobs by `weights` or by size, and runs steps on them."""

    def __init__(
        self,
        steps: Sequence[Step],
        options: Mapping[str, Any],
        folders: Sequence[JobFolder],
        weights: Sequence[int] | None,
    ) -> None:
        self._groups: list[Any] = [build(kind, options) for kind in MIX_OPTIONS]
        mix, output, eos, join = self._groups
        check_sources(folders)
        for folder in folders:
            if folder.pack:
                raise InputError(
                    f"{folder.url} is packed, and a mix takes whole documents: "
                    "encode it without --pack, and give that to the mix"
                )
            if folder.manifest.options.get("padding"):
                raise InputError(
                    f"{folder.url} is padded, and a mix would count its pads as tokens: "
                    "encode it without padding"
                )
        self._folders, self.asked = tuple(folders), output
        packed = any(step.packs for step in steps)
        added = eos.settle(folders, is_stream=packed or self.format.is_stream)
        self._sources = tuple(map(MixSource, folders, added))
        self._added_eos = next((id for id in added if id is not None), None)
        weights = weights or [source.tokens or 1 for source in self._sources]
        self.plan = MixPlan.of(self._sources, weights, mix.token_count)
        warn_of_other_ends([source.options for source in self._sources])
        self.exchanges = (mix, join) if changed(join) else (mix,)
        for exchange in self.exchanges:
            exchange.check(output)
        taken = [share.taken for share in self.plan.sources]
        used = [folder for folder, tokens in zip(folders, taken, strict=True) if tokens]
        check_labels(used, self.format)
        columns = shared_columns(used, self.format, packed)
        carried = tuple(name for name in columns.names if name != "input_ids")
        steps = [step.choosing({"columns": carried} if step.packs else {}) for step in steps]
        self.bound = BoundSteps(steps, self.format, OPTION_NAMES, columns)
        self.tokenizer = _tokenizer_of(folders)
        adder = None if self._added_eos is None else EosAdder(folders[0].tokenizer, self._added_eos)
        self._source = TakeSource(self._sources, taken, mix.seed, columns, adder)

    def count_inputs(self) -> int:
        return sum(len(folder.shards) for folder in self._folders)

    def _options(self) -> dict[str, Any]:
        """Return the options with each source's digest, so that it may move and may not change."""
        sources = [
            f"{posixpath.basename(folder.url)}={share.weight} ({folder.digest})"
            for folder, share in zip(self._folders, self.plan.sources, strict=True)
        ]
        options = {"mix": sources} | super()._options()
        if self._added_eos is not None:
            options["added_eos"] = self._added_eos
        for name in ("bos", "eos"):  # readers of the mix go by them
            first, *others = (source.options.get(name) for source in self._sources)
            if first is not None and all(other == first for other in others):
                options[name] = first
        return options

    def option_groups(self) -> Sequence[Any]:
        return self._groups

    def named_inputs(self) -> Any:
        return [(folder.url, folder.manifest.owner()) for folder in self._folders]

    def make_plan(self) -> tuple[Plan, Manifest]:
        units = self._source.units()
        inputs = [input for unit in units for input in unit.inputs]
        largest_first = sorted(units, key=lambda unit: -unit.size)
        return self.planned([self._source.schema], largest_first, inputs)

    def source(self, schemas: Sequence[pa.Schema]) -> TakeSource:
        return self._source

    def describe_option(self, name: str, old: Any, new: Any) -> str:
        if name != "mix" or len(old or ()) != len(new or ()):
            return super().describe_option(name, old, new)
        differences = []
        for folder, before, now in zip(self._folders, old, new, strict=True):
            (was, digest_was), (weight, _) = (_weight_and_digest(each) for each in (before, now))
            if digest_was != folder.digest:
                cause = f"{folder.url} has changed since it was mixed, or is another folder"
                differences.append(f"another source: {cause}")
            elif was != weight:
                differences.append(f"the weight {was:.4g} for {folder.url}, not {weight:.4g}")
            elif before != now:
                differences.append(f"{folder.url} under the name {before.rpartition('=')[0]}")
        return "; ".join(differences)


def _weight_and_digest(source: str) -> tuple[float, str]:
    weight, _, digest = source.rpartition("=")[2].partition(" ")
    return float(weight), digest.strip("()")


def _tokenizer_of(folders: Sequence[JobFolder]) -> TokenizerRecord:
    tokenizer = folders[0].tokenizer
    facts = folders[0].manifest.tokenizer | {
        "sha256": hashlib.sha256(tokenizer._json_bytes()).hexdigest(),
        "id_limit": max(folder.manifest.tokenizer["id_limit"] for folder in folders),
    }
    return TokenizerRecord(tokenizer, facts, ())
