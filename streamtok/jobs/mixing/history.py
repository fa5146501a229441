"""What the stages of a training run have taken from each source, as a mix's manifest records it.

The record lists no documents. A stage takes whole epochs of a source and then a quota of some of
its shards, and the rows that meet a quota follow from the seed. So a later stage works them out
again, a shard at a time. Each stage copies the record of all before it, and adds its own.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from ...shards.digests import digest
from ...shards.manifest import Manifest
from ...shards.migrations.mix_plan_1 import planned_takes
from ...shards.reading.folder import JobFolder, finished_manifest, place_of
from ...shards.reading.mix_sources import source_shard
from ...shards.reading.weights import changed_source, source_keys
from ...storage.folder import Folder, storage_errors
from ..plan import PLAN
from .takes import Take


class SourceUse(NamedTuple):
    """What one finished stage took from one source."""

    digest: str  # of the source's content
    copy: int  # tells sources of the same content apart
    url: str  # where it was then
    number: int  # its place among the stage's sources
    seed: int
    where: str | None  # the identity of the stage's condition, which is the text of SQL
    where_is_sql: bool
    adds_eos: bool
    epoch: int  # the last. In those before it, the stage took every document that it could
    quotas: Mapping[str, Sequence[int]]  # by shard, the last epoch's quota and documents

    def take_of(self, shard: int) -> tuple[Take, int] | None:
        """Return the last epoch's `Take` from a shard and its count of documents, or None."""
        if (found := self.quotas.get(str(shard))) is None:
            return None
        return Take(self.number, self.epoch, shard, found[0], 0, 1), found[1]


def last_epoch(takes: Iterable[Take]) -> dict[str, Any]:
    """Return the last epoch in which a source is read, and its token quotas by shard, as JSON."""
    takes = sorted(takes)
    epoch = takes[-1].epoch if takes else 0
    quotas = {str(take.shard): take.tokens for take in takes if take.epoch == epoch}
    return {"epoch": epoch, "quotas": quotas}


def read_history(url: str | os.PathLike[str]) -> list[SourceUse]:
    """Return what the finished mix at `url` and all stages before it took, in their order.

    Raises `InputError` if the folder holds no finished mix, or its record is damaged. It reads no
    shard, and no other folder.
    """
    folder = Folder.at(url)
    with storage_errors(f"read {folder.url}", "Fix that first"):
        manifest = finished_manifest(folder)
        if "mix" not in manifest.options:
            raise InputError(
                f"after must name the mix of the stage before, and {folder.url} is no mix: to go "
                "on from a job that was trained on whole, leave it out of the sources"
            )
        record = manifest.mix or _record_of_release_1(folder, manifest)
    try:
        return [*(SourceUse(**use) for use in record["earlier"]), *_own_uses(manifest, record)]
    except (TypeError, LookupError) as error:
        raise _unknown(folder, f"its manifest is damaged ({error!r})") from None


def _own_uses(manifest: Manifest, record: Mapping[str, Any]) -> Iterable[SourceUse]:
    """Yield the use of each source that the mix of this manifest itself has taken from."""
    options = manifest.options
    keys = source_keys(parse_source(source)[1] for source in options["mix"])
    urls = {input.name: source_shard(input)[0] for input in manifest.inputs}
    documents = {shard.source: shard.rows for shard in manifest.encoded()}
    for number, (key, own) in enumerate(zip(keys, record["sources"], strict=True)):
        names = {at: Take(number, own["epoch"], int(at), 0, 0, 1).name for at in own["quotas"]}
        if names:
            yield SourceUse(
                *key,
                url=urls[next(iter(names.values()))],
                number=number,
                seed=options["seed"],
                where=options.get("where"),
                where_is_sql=record["where_is_sql"],
                adds_eos=own["adds_eos"],
                epoch=own["epoch"],
                quotas={at: [own["quotas"][at], documents[name]] for at, name in names.items()},
            )


def _record_of_release_1(folder: Folder, manifest: Manifest) -> dict[str, Any]:
    """Return the record that a mix of release 0.1 would have, from its stored plan.

    Raises `InputError` if that plan is lost or damaged.
    """
    stored = planned_takes(folder.read(PLAN) or b"", manifest.owner())
    if stored is None:
        raise _unknown(folder, f"an earlier release wrote it, and its {PLAN} is lost or damaged")
    takes = [Take(source, epoch, shard, tokens, 0, 1) for source, epoch, shard, tokens in stored]
    sources = [
        {"adds_eos": False, **last_epoch(take for take in takes if take.source == number)}
        for number in range(len(manifest.options["mix"]))
    ]
    return {"earlier": [], "sources": sources, "where_is_sql": False}


def _unknown(folder: Folder, cause: str) -> InputError:
    """Return the error for a stage whose record cannot be read."""
    return InputError(
        f"what {folder.url} took from its sources is not known, since {cause}: run its command "
        "again, which records that and keeps the shards"
    )


def uses_by_source(
    history: Sequence[SourceUse], folders: Sequence[JobFolder]
) -> list[tuple[SourceUse, ...]]:
    """Return the earlier uses of each source. Raise `InputError` if one has been rewritten."""
    known = {use.digest for use in history}
    places = {place_of(Folder(use.url)) for use in history}
    for folder in folders:
        if folder.digest not in known and place_of(folder.folder) in places:
            raise changed_source(folder.url)
    keys = source_keys(folder.digest for folder in folders)
    return [tuple(use for use in history if (use.digest, use.copy) == key) for key in keys]


def digest_of(history: Sequence[SourceUse]) -> str:
    """Return a digest of what the stages took, less URLs, so that their folders may move."""
    return digest([use._replace(url="") for use in history])


def parse_source(source: str) -> tuple[float, str]:
    """Return the weight and the digest in an entry `NAME=WEIGHT (DIGEST)` of the option `mix`."""
    weight, _, content = source.rpartition("=")[2].partition(" ")
    return float(weight), content.strip("()")
