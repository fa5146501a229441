"""The job that mixes: it stages what it takes of each shard, and merges that as a shuffle does."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa

from ...corpus.interface import choose_part_size
from ...errors import InputError
from ...options import changed, check_number, option
from ...pipeline.pickling import SEMANTICS
from ...shards import Opener, Writer, format_named
from ...shards.manifest import Manifest, Shard, digest
from ...shards.reading.folder import JobFolder
from ...shards.reading.weights import check_sources, parse_tokens, warn_of_other_ends
from ..coverage import losses
from ..exchanges.base import Exchange, Gather
from ..exchanges.join import Join
from ..exchanges.runs import RunWriter
from ..exchanges.shuffle import merging_rounds
from ..job import Job
from ..output import OutputOptions
from ..parts import Reader
from ..plan import Plan
from ..steps.base import Context, Step
from ..steps.pack import Pack
from ..tokenizer_record import TokenizerRecord
from .columns import check_labels, shared_columns
from .ends import AddEos, MixEos
from .plan import MixPlan
from .reading import KEY, TOKEN_BYTES, TakeReader, unit_of
from .sources import MixSource
from .takes import plan_takes


@dataclass(frozen=True)
class Mix(Exchange):
    phase: ClassVar = "Mixing"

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

    def stage(self, open: Opener, name: str) -> Writer:
        return RunWriter(open, key=KEY)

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


@dataclass(frozen=True)
class _Pass(Step):
    """The reader has given the rows their schema."""

    name: ClassVar = "read"

    def feed(self, batch: pa.Table) -> Iterable[pa.Table]:
        return [batch]


class MixJob(Job):
    def __init__(
        self,
        folders: Sequence[JobFolder],
        weights: Sequence[int] | None,
        mix: Mix,
        output: MixOutput,
        pack: Pack,
        join: Join,
        eos: MixEos,
    ) -> None:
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
        self._folders, self._mix = tuple(folders), mix
        is_stream = pack.pack is not None or format_named(output.format).ids_only
        added = eos.settle(folders, is_stream)
        self._sources = tuple(map(MixSource, folders, added))
        weights = weights or [source.tokens or 1 for source in self._sources]
        self.plan = MixPlan.of(self._sources, weights, mix.token_count)
        self._parts = mix, output, pack, join, eos
        self.asked = output
        self.steps = tuple(AddEos(folders[0].tokenizer, id) for id in {*added} if id is not None)
        warn_of_other_ends([source.options for source in self._sources])
        self.exchanges = (mix, join) if changed(join) else (mix,)
        for exchange in self.exchanges:
            exchange.check(output)
        bare = f"the {output.format} format" if format_named(output.format).ids_only else None
        packed = pack.pack is not None
        self._context = Context((), pack.ids_only if packed else bare, bare, packed)
        shares = zip(folders, self.plan.sources, strict=True)
        self._used = [folder for folder, share in shares if share.taken]
        check_labels(self._used, self._context)
        self._columns = shared_columns(self._used, self._context)
        self.after = tuple(pack.prepare(self._context._replace(made=(*self._columns.names,))))
        self.steps += tuple(check for step in self.after for check in step.checks())
        self.tokenizer = _tokenizer_of(folders)

    def count_inputs(self) -> int:
        return sum(len(folder.shards) for folder in self._folders)

    def _options(self) -> dict[str, Any]:
        """A source is known by its content, so that it may move and may not change."""
        sources = [
            f"{posixpath.basename(folder.url)}={share.weight} ({folder.digest})"
            for folder, share in zip(self._folders, self.plan.sources, strict=True)
        ]
        options = {"mix": sources} | super()._options()
        for name in ("bos", "eos"):  # readers of the mix go by them
            first, *others = (source.options.get(name) for source in self._sources)
            if first is not None and all(other == first for other in others):
                options[name] = first
        return options

    def parts(self) -> Sequence[Any]:
        return self._parts

    def warning(self, counts: Mapping[str, int]) -> str | None:
        return losses(counts)

    def key(self) -> str:
        sources = [(folder.url, folder.manifest.owner()) for folder in self._folders]
        return digest(SEMANTICS, self.tokenizer.facts["sha256"], self.options(), sources)

    def make_plan(self, key: str) -> tuple[Plan, Manifest]:
        pairs = [*zip(self._sources, self.plan.sources, strict=True)]
        units = [
            unit_of(take, source.folder)
            for number, (source, share) in enumerate(pairs)
            for take in plan_takes(
                number, source.shards, share.taken, self._mix.seed, source.lengths
            )
        ]
        inputs = [input for unit in units for input in unit.inputs()]
        return self.planned(key, self._columns, sorted(units, key=lambda unit: -unit.size), inputs)

    def reader(self, plan: Plan) -> Reader:
        return TakeReader(sources=self._sources, schema=plan.carried, seed=self._mix.seed)

    def unit_steps(self, carried: pa.Schema) -> tuple[Step, ...]:
        return self.steps or (_Pass(),)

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
