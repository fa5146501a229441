"""The record of a job: what it was asked for, and which shards it has finished.

Each finished shard leaves a small record of its own, so that workers and ranks never write the same
file. `manifest.json` gathers those records.
"""

from __future__ import annotations

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple

from ..storage.packed_list import Pack
from . import digests
from .digests import digest

VERSION = 3

SIDE = ".streamtok"
MANIFEST = f"{SIDE}/manifest.json"
TOKENIZER = f"{SIDE}/tokenizer.json"
RECORDS = f"{SIDE}/shards"
STAGED = f"{SIDE}/staged"
ORIGINS = f"{SIDE}/origins"
RUNS = f"{SIDE}/runs"
OVERLAPS = f"{SIDE}/overlaps.parquet"
MATCHES_SUFFIX = ".matches"  # of the side files in `ORIGINS` that it is gathered from
DEDUP_FILES = f"{SIDE}/dedup"

# The `source` of the shards that an exchange makes. No input's name can begin with a colon.
MERGED = ":merged"
FINAL = ":final"


class Input(NamedTuple):
    """An input of a job, as it was when the job was planned."""

    name: str
    url: str
    size: int
    version: str  # changes when the content does
    skipped: str | None = None  # why none of it could be read
    coalesced: str | None = None  # the name of the first of the inputs that share its shard

    @property
    def source(self) -> str:
        """The name that its shards are named after: its own, or that of its coalesced group."""
        return self.coalesced or self.name


class ShardFile(NamedTuple):
    """One file of a shard, with its size and checksum."""

    name: str  # from the output folder
    size: int
    sha256: str

    def matches(self, data: bytes) -> bool:
        """Tell whether these bytes have the file's checksum."""
        return hashlib.sha256(data).hexdigest() == self.sha256


_FILE_FACTS = itemgetter(*ShardFile._fields)


class Shard(NamedTuple):
    """The record of a finished shard: its files, what they hold, and what they were made from."""

    name: str
    source: str  # that of an input, `MERGED` or `FINAL`
    part: int
    last: bool  # the source has no later part
    fingerprint: str  # changes with the job's identity and the source's content
    files: tuple[ShardFile, ...]  # none, if there was no row to store
    rows: int
    tokens: int
    documents: int  # the rows that were read, without the skipped ones
    text_bytes: int = 0
    null_rows: int = 0
    empty_rows: int = 0
    # The place and fault of each bad row, and on a line each, why the reading of an input ended
    # early. Where inputs are coalesced, both begin with the input's URL.
    skipped: tuple[str, ...] = ()
    damage: str | None = None
    counts: Mapping[str, int] = {}
    input_rows: tuple[int, ...] = ()  # read from each input of its source, skipped ones included
    origins: ShardFile | None = None
    more_skipped: tuple[Pack, ...] = ()  # what follows `skipped`, if there are many
    matches: ShardFile | None = None  # the benchmarks' items in its input rows, if there are any

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Shard:
        """Parse a record of any version. Raise `ValueError` for a file outside the folder."""
        if "basis" in record:  # its name in version 1
            record["fingerprint"] = record.pop("basis")
        files = tuple(map(ShardFile._make, map(_FILE_FACTS, record["files"])))
        origins = record.get("origins") and ShardFile(**record["origins"])
        matches = record.get("matches") and ShardFile(**record["matches"])
        for file in filter(None, (*files, origins, matches)):
            # These names are deleted on --overwrite, so they must not lead anywhere else.
            name = file.name.removeprefix(f"{STAGED}/").removeprefix(f"{ORIGINS}/")
            if "/" in name or "\\" in name or name.startswith("."):
                raise ValueError(f"{file.name!r} is not the name of a shard")
        record = record | {"files": files, "origins": origins, "matches": matches}
        for name in ("skipped", "input_rows"):
            record[name] = tuple(record.get(name, ()))
        record["more_skipped"] = tuple(map(Pack._make, record.get("more_skipped", ())))
        return cls(**record)

    def to_json(self) -> dict[str, Any]:
        """Return the shard's record, as it is stored."""
        files = [file._asdict() for file in self.files]
        counts, origins = dict(sorted(self.counts.items())), self.origins and self.origins._asdict()
        record = self._asdict() | {"files": files, "counts": counts, "origins": origins}
        if not self.more_skipped:
            del record["more_skipped"]
        del record["matches"]
        return record | ({"matches": self.matches._asdict()} if self.matches else {})

    @property
    def skipped_rows(self) -> int:
        """The number of bad rows that were left out."""
        return len(self.skipped) + sum(pack.size for pack in self.more_skipped)

    @property
    def all_files(self) -> tuple[ShardFile, ...]:
        """The shard's data files, and then any side files of origins and matches."""
        return (*self.files, *filter(None, (self.origins, self.matches)))

    @property
    def rows_read(self) -> int:
        """The number of input rows, good and bad. Version 1 did not record `input_rows`."""
        return sum(self.input_rows) if self.input_rows else self.documents + len(self.skipped)

    @property
    def key(self) -> tuple[str, str]:
        """The source and the name, which together identify the shard within its job."""
        return self.source, self.name


@dataclass
class Manifest:
    """A job's settings, inputs, finished shards and runs. `docs/formats.md` has each member."""

    semantics: int  # the version of the rules by which the ids were made
    tokenizer: dict[str, Any]  # name, sha256 and id_limit; perhaps source and revision
    options: dict[str, Any]  # those that shape the output and are not off, as they were settled
    schema: dict[str, str]  # the type of each column
    identity: str  # a digest of the above, as the first run took it
    inputs: list[Input] = field(default_factory=list)
    shards: list[Shard] = field(default_factory=list)
    # The value of each option that the user left open. A resumed run takes them from here.
    chosen: dict[str, Any] = field(default_factory=dict)
    amendments: int = 0  # how often a resumed run has changed an option, to settle a refusal
    # What a mix and the stages before it took from their sources. See `jobs.mixing.history`.
    mix: dict[str, Any] = field(default_factory=dict)
    runs: list[dict[str, Any]] = field(default_factory=list)  # see `jobs.run_record`

    @property
    def format(self) -> str:
        """The name of the output format."""
        return str(self.options.get("format", "parquet"))

    @property
    def has_exchange(self) -> bool:
        """Whether the job shuffles, joins or mixes, and so makes its final shards from others."""
        return not self.options.keys().isdisjoint(("shuffle", "join", "mix"))

    def fingerprints(self) -> dict[str, str]:
        """Return, by source name, the fingerprint that a shard must have to be current."""
        members = defaultdict(list)
        for input in self.inputs:
            if input.skipped is None:
                members[input.source].append(input)
        prints = {name: digests.fingerprint(self.identity, each) for name, each in members.items()}
        if "dedup" in self.options:  # then the inputs before a source decide which rows it keeps
            earlier = ""
            for name, own in prints.items():
                earlier = prints[name] = digest(earlier, name, own)
        return prints | dict.fromkeys((MERGED, FINAL), digest(prints))

    def owner(self) -> str:
        """Return a digest of the job with its inputs and amendments, which guards its folder."""
        return digests.owner(self.identity, self.fingerprints(), self.amendments)

    def current(self, shards: Iterable[Shard]) -> list[Shard]:
        """Return those of `shards` that were made from the present inputs, with these options."""
        prints = self.fingerprints()
        return [shard for shard in shards if prints.get(shard.source) == shard.fingerprint]

    def encoded(self) -> list[Shard]:
        """Return the finished shards that were made straight from the inputs, in their order."""
        position = {input.name: at for at, input in enumerate(self.inputs)}
        shards = (shard for shard in self.shards if shard.source in position)
        return sorted(shards, key=lambda shard: (position[shard.source], shard.part))

    def outputs(self) -> list[Shard]:
        """Return the finished shards for the user: an exchange's final ones, or else the encoded.

        They are sorted by source name and part, which need not be the order of the inputs.
        """
        final = self.has_exchange
        return [shard for shard in self.shards if (shard.source == FINAL) == final]

    def counts(self) -> Counter[str]:
        """Return the sums of the steps' counters, before and after any shuffle, join or mix."""
        total: Counter[str] = Counter()
        for shard in (*self.encoded(), *(s for s in self.shards if s.source in (MERGED, FINAL))):
            total.update(shard.counts)
        return total

    def tokens(self) -> int:
        """Return the tokens in the output shards or, if those store no ids, the steps' count."""
        if "input_ids" not in self.schema:
            return self.counts()["tokens"]
        return sum(shard.tokens for shard in self.outputs())

    def unfinished_inputs(self) -> list[Input]:
        """Return the readable inputs of which some shard is not yet finished."""
        whole = complete_sources(self.shards)
        return [each for each in self.inputs if each.skipped is None and each.source not in whole]

    def unfinished(self) -> list[str]:
        """Return a phrase for each piece of work that is left: none, if the job is complete."""
        if self.has_exchange and FINAL in complete_sources(self.shards):
            return []
        left = [f"{input.url} is not fully encoded" for input in self.unfinished_inputs()]
        exchange = "mix" if "mix" in self.options else "shuffle or join"
        return left + [f"the {exchange} has not finished"] * self.has_exchange

    def add(self, shards: Iterable[Shard]) -> None:
        """Add shards, in place of any with the same key, and keep the list sorted."""
        by_key = {shard.key: shard for shard in (*self.shards, *shards)}
        self.shards = sorted(by_key.values(), key=lambda s: (s.source, s.part, s.name))

    def head(self) -> dict[str, Any]:
        """Return the manifest's fields by name, without the lists of inputs, shards and runs."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, list)}

    def to_bytes(self) -> bytes:
        """Return the manifest as JSON, with a line an entry, which is quicker than indenting."""
        head = {"version": VERSION} | self.head()
        parts = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in head.items()]
        lists = {
            "inputs": map(Input._asdict, self.inputs),
            "shards": map(Shard.to_json, self.shards),
            "runs": iter(self.runs),
        }
        for name, entries in lists.items():
            parts.append(f'"{name}": [\n' + ",\n".join(map(json.dumps, entries)) + "\n]")
        return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


def complete_sources(shards: Iterable[Shard]) -> set[str]:
    """Return the sources of which every part is among `shards`."""
    parts: dict[str, set[int]] = defaultdict(set)
    counts = {}
    for shard in shards:
        parts[shard.source].add(shard.part)
        if shard.last:
            counts[shard.source] = shard.part + 1
    return {source for source, count in counts.items() if len(parts[source]) == count}
