"""The record of a job: what it was asked for, and which shards it has finished.

Each finished shard leaves a small record of its own, so that workers and ranks never write the same
file. `manifest.json` gathers those records whenever a run starts or ends.
"""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from ..errors import InputError
from ..storage.folder import Folder

VERSION = 1

SIDE = ".streamtok"
MANIFEST = f"{SIDE}/manifest.json"
TOKENIZER = f"{SIDE}/tokenizer.json"
RECORDS = f"{SIDE}/shards"
STAGED = f"{SIDE}/staged"

# The `source` of shards that mix inputs. No input's name can begin with a colon.
MERGED = ":merged"
FINAL = ":final"


@dataclass(frozen=True)
class Input:
    name: str  # its shards are named after this
    url: str
    size: int
    stamp: str
    skipped: str | None = None  # why none of it could be read


@dataclass(frozen=True)
class ShardFile:
    name: str  # from the output folder
    size: int
    sha256: str


@dataclass(frozen=True)
class Shard:
    name: str
    source: str  # an input's name, `MERGED` or `FINAL`
    part: int
    last: bool  # the source has no later part
    basis: str  # changes with the settings and the source's content
    files: tuple[ShardFile, ...]  # none, if there was no row to store
    rows: int
    tokens: int
    documents: int  # the rows that were read, without the skipped ones
    text_bytes: int
    null_rows: int
    empty_rows: int
    skipped: tuple[str, ...]  # the place and fault of each bad row
    damage: str | None = None  # why the reading ended early

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Shard:
        files = tuple(ShardFile(**file) for file in record["files"])
        for file in files:
            # These names are deleted on --overwrite, so they must not lead anywhere else.
            name = file.name.removeprefix(f"{STAGED}/")
            if "/" in name or "\\" in name or name.startswith("."):
                raise ValueError(f"{file.name!r} is not the name of a shard")
        frozen: dict[str, Any] = {"files": files, "skipped": tuple(record["skipped"])}
        return cls(**record | frozen)

    @property
    def record_name(self) -> str:
        return f"{RECORDS}/{digest(self.source, self.name)}.json"


@dataclass
class Manifest:
    tokenizer: dict[str, Any]  # name, sha256 and id_limit
    options: dict[str, Any]
    schema: dict[str, str]  # the type of each column
    inputs: list[Input]
    shards: list[Shard] = field(default_factory=list)

    @property
    def settings(self) -> str:
        """A digest of all that decides the output, besides the inputs."""
        return digest(self.tokenizer, self.options, self.schema)

    @property
    def two_phases(self) -> bool:
        return self.options["shuffle"] is not None or bool(self.options["join"])

    def bases(self) -> dict[str, str]:
        """The basis of the current shards of each source."""
        settings = self.settings
        readable = (input for input in self.inputs if input.skipped is None)
        bases = {input.name: digest(settings, input.size, input.stamp) for input in readable}
        return bases | dict.fromkeys((MERGED, FINAL), digest(bases))

    def outputs(self) -> list[Shard]:
        """The finished shards that are meant for the user, in order."""
        return [shard for shard in self.shards if (shard.source == FINAL) == self.two_phases]

    def unfinished_inputs(self) -> list[Input]:
        whole = complete_sources(self.shards)
        return [input for input in self.inputs if input.skipped is None and input.name not in whole]

    def unfinished(self) -> list[str]:
        """Say what is still to be done: nothing, if the output is complete."""
        if self.two_phases and FINAL in complete_sources(self.shards):
            return []
        left = [f"{input.url} is not fully encoded" for input in self.unfinished_inputs()]
        return left + ["the shuffle or join has not finished"] * self.two_phases

    def add(self, shards: Iterable[Shard]) -> None:
        by_name = {shard.record_name: shard for shard in (*self.shards, *shards)}
        self.shards = sorted(by_name.values(), key=lambda s: (s.source, s.part, s.name))

    def to_bytes(self) -> bytes:
        return to_json({"version": VERSION, **asdict(self)})


def digest(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


def to_json(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=1).encode() + b"\n"


def complete_sources(shards: Iterable[Shard]) -> set[str]:
    """The sources of which every part is among `shards`."""
    parts: dict[str, set[int]] = defaultdict(set)
    counts = {}
    for shard in shards:
        parts[shard.source].add(shard.part)
        if shard.last:
            counts[shard.source] = shard.part + 1
    return {source for source, count in counts.items() if len(parts[source]) == count}


def read_manifest(folder: Folder) -> Manifest | None:
    """Return the folder's manifest with all records that it does not hold yet, current or not."""
    if (data := folder.read(MANIFEST)) is None:
        return None
    try:
        content = json.loads(data)
        if (version := content.pop("version")) == VERSION:
            content["inputs"] = [Input(**input) for input in content["inputs"]]
            content["shards"] = [Shard.from_json(shard) for shard in content["shards"]]
            manifest = Manifest(**content)
            manifest.add(read_records(folder, {shard.record_name for shard in manifest.shards}))
            return manifest
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise DamagedManifestError(
            f"{folder.url}/{MANIFEST} is damaged ({error!r}): encode again with --overwrite"
        ) from None
    raise InputError(
        f"{folder.url}/{MANIFEST} has version {version!r}, and this streamtok reads version "
        f"{VERSION}: upgrade streamtok"
    )


class DamagedManifestError(InputError):
    """The manifest is not what any version of streamtok writes."""


def read_records(folder: Folder, known: set[str]) -> list[Shard]:
    """Read the shards' own records, but for the `known`. A damaged one counts as not written."""
    paths = [folder.path(name) for name in folder.sizes(RECORDS) if name not in known]
    shards = []
    for data in folder.fs.cat_ranges(paths, None, None) if paths else ():
        if isinstance(data, FileNotFoundError):
            continue
        if isinstance(data, Exception):
            raise data
        try:
            shards.append(Shard.from_json(json.loads(data)))
        except (ValueError, TypeError, KeyError):
            continue
    return shards


def recorded_files(folder: Folder) -> set[str]:
    """The names of the files that jobs have written to a folder."""
    return {file.name for shard in read_records(folder, set()) for file in shard.files}


def load_manifest(folder: Folder) -> Manifest:
    """Return the manifest of a job's output, with the shards that belong to its present inputs."""
    if (manifest := read_manifest(folder)) is None:
        raise InputError(f"{folder.url} has no {MANIFEST}: name a folder that a job has written")
    bases = manifest.bases()
    manifest.shards = [shard for shard in manifest.shards if bases.get(shard.source) == shard.basis]
    return manifest
