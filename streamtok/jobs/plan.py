"""Settles everything about a job that can be known before it writes anything, and stores that.

The first run scans the inputs. Other ranks, and later runs on the same inputs, read its plan.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from ..columns.pickling import SEMANTICS
from ..corpus import Source, scan_corpus
from ..corpus.interface import InputFile
from ..corpus.names import listed
from ..errors.warning import warn
from ..shards import format_named
from ..shards.manifest import SIDE, Input, Manifest, digest
from ..storage.folder import Folder
from .naming import hidden_from_datasets, name_inputs
from .spec import Job
from .units import Unit, coalesced_size, divide, file_facts, size_of

VERSION = 1
PLAN = f"{SIDE}/plan.jsonl"

_TINY_BYTES = 1_000_000
_MANY_INPUTS = 100


@dataclass(frozen=True)
class Plan:
    key: str  # a digest of all that it was made from
    head: dict[str, Any]  # that of the manifest
    owner: str
    carried: pa.Schema  # the columns that come from the inputs
    lines: Sequence[bytes]  # the units, largest first. A rank parses only its own

    def units(self, rank: int = 0, world_size: int = 1) -> list[Unit]:
        return [Unit.from_json(json.loads(line)) for line in self.lines[rank::world_size]]

    def to_bytes(self) -> bytes:
        schema = base64.b64encode(self.carried.serialize()).decode()
        header = json.dumps({"head": self.head, "owner": self.owner, "carried": schema})
        body = b"\n".join([header.encode(), *self.lines])
        first = {"version": VERSION, "key": self.key, "sha256": hashlib.sha256(body).hexdigest()}
        return json.dumps(first).encode() + b"\n" + body

    @classmethod
    def stored(cls, folder: Folder, key: str) -> Plan | None:
        """One that is damaged, or of another version or job, is as good as none."""
        first, _, body = (folder.read(PLAN) or b"").partition(b"\n")
        wanted = {"version": VERSION, "key": key, "sha256": hashlib.sha256(body).hexdigest()}
        if first != json.dumps(wanted).encode():
            return None
        line, *lines = body.split(b"\n")
        header = json.loads(line)
        carried = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(header["carried"])))
        return cls(key, header["head"], header["owner"], carried, lines)


def plan_key(job: Job, files: Sequence[InputFile]) -> str:
    tokenizer = job.encoding.tokenizer.facts["sha256"]
    on_error = job.spec.sources.read.on_error
    return digest(SEMANTICS, tokenizer, job.options(), on_error, [*map(file_facts, files)])


def make_plan(job: Job, files: list[InputFile], key: str) -> tuple[Plan, Manifest]:
    """Scan the inputs. The plan's head and owner are filled in once the folder has been seen."""
    asked = job.spec.output
    corpus = scan_corpus(files, job.selection, part_size=asked.shard_bytes)
    tokenizer = job.encoding.tokenizer.facts
    output = job.output(corpus.schema, tokenizer)
    format_named(asked.format).check(output.schema, output.options)

    names = dict(zip((file.url for file in files), name_inputs(files), strict=True))
    limit = coalesced_size(corpus.sources, asked.shard_bytes) if asked.coalesce else None
    units = divide(corpus.sources, names, limit)
    readable = {input.url: input for unit in units for input in unit.inputs()}
    causes = {problem.url: problem.cause for problem in corpus.bad_files}
    inputs = [
        readable.get(file.url)
        or Input(names[file.url], file.url, file.size, file.version, causes[file.url])
        for file in files
    ]
    options, schema = job.options(), {column.name: str(column.type) for column in output.schema}
    identity = digest(SEMANTICS, tokenizer, options, schema)
    manifest = Manifest(SEMANTICS, tokenizer, options, schema, identity, inputs)
    _warn_of_surprises(job, corpus.sources, manifest)
    lines = [json.dumps(unit.to_json()).encode() for unit in units]
    return Plan(key, {}, "", corpus.schema, lines), manifest


def _warn_of_surprises(job: Job, sources: Sequence[Source], manifest: Manifest) -> None:
    output, settings = job.spec.output, job.encoding.encoder.options
    tiny = sum(size_of(source) < _TINY_BYTES for source in sources)
    if tiny >= _MANY_INPUTS and not output.coalesce:
        warn(f"{tiny:,} inputs are under 1 MB, and each gets a shard: --coalesce lets them share")
    if output.format == "raw" and settings.eos is None and settings.bos is None:
        warn("the raw format keeps no document boundaries: mark them with --eos")
    if not format_named(output.format).ids_only and not job.exchanges:
        names = dict.fromkeys(input.source for input in manifest.inputs)
        if hidden := hidden_from_datasets(list(names)):
            warn(
                "some shards are named like splits, so load_dataset(folder) will pass over those "
                f"of {listed(hidden)}: give it data_files to load them all"
            )
