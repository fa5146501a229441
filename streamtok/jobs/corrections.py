"""Keeps the shards of an earlier release from being mixed with those of corrected rules.

Most changes since then have an option, whose old value the folder keeps. Where a correction has
none and may bear on a job, its finished shards are made once more, aside, and compared.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

import pyarrow as pa

from ..corpus.file_kinds import split_name
from ..errors import InputError
from ..shards.manifest import ORIGINS, RECORDS, STAGED, Manifest, Shard
from ..shards.store import OWNER, Store
from ..storage.folder import Folder, storage_errors
from .exchanges.runs import CHECKSUMS, DATA, INDEX
from .executors.interface import Executor
from .job import Job
from .plan import Plan
from .scan.sink import Part, Sink
from .scan.timers import Timers
from .scan.units import Finished, Unit
from .shard_sink import ShardSink
from .tokenizer_record import TokenizerRecord

_REMEDY = "Finish it with that release, or choose another folder, or use --overwrite"


class Correction(NamedTuple):
    """A fault of earlier releases that no option brings back."""

    semantics: int  # the first version of the rules that has it
    concerns: tuple[str, ...]  # options, kinds of input, and codecs
    fault: str


_CORRECTIONS = (
    Correction(2, ("bos", "eos"), "added a BOS or EOS to a text that had it already"),
    Correction(3, ("chat",), "learned other tokens from some conversations"),
    Correction(3, ("where",), "kept other rows for some conditions"),
    Correction(3, ("transform_id",), "passed some rows to a transform twice"),
    Correction(3, ("eos",), "added an EOS to a text that ended with one and white space"),
    Correction(3, ("padding",), "misnamed the padding token"),
    Correction(3, ("csv", "tsv"), "read some CSV files in another way"),
    Correction(3, ("xz", "bz2"), "lost rows of some compressed files"),
)


def explain_refusal(old: Manifest, options: Mapping[str, object], ours: TokenizerRecord) -> str:
    """Return a sentence on the corrections that make `old` differ from this job, or ""."""
    causes = []
    if old.tokenizer["sha256"] != ours.facts["sha256"]:
        if old.semantics < 2 and (changes := ours.config_changes):
            causes.append(f"ignored tokenizer_config.json or a setting ({', '.join(changes)})")
        elif old.semantics < 3 and old.tokenizer["name"] == ours.facts["name"]:
            causes.append("loaded some models' folders by other rules")
    if old.semantics < 2 and any(old.options.get(n) != options.get(n) for n in ("bos", "eos")):
        causes.append("took digits after --bos and --eos for a token, and not for an id")
    return f"An earlier release wrote it, which {' and '.join(causes)}. " if causes else ""


def refuse_other_shards(
    semantics: int, manifest: Manifest, plan: Plan, job: Job, sink: ShardSink, executor: Executor
) -> None:
    """Raise `InputError` if today's rules would change a shard that was made under `semantics`.

    `semantics` is an earlier version of the rules. Only the finished shards that a later correction
    may bear on are made again and compared.
    """
    named = manifest.options.get("input_format")
    units, faults = [], dict[str, None]()
    for unit in plan.units():
        urls = (f"a.{named}" if named else input.url for input in unit.inputs)
        facts = {fact for url in urls for fact in split_name(url)[1:]} | {*manifest.options}
        found = [c.fault for c in _CORRECTIONS if c.semantics > semantics and facts & {*c.concerns}]
        if found and (done := sink.finished.get(unit.name)):
            units.append(_only(unit, done))
            faults |= dict.fromkeys(found)
    if not units:
        return
    comparison = _ShardComparison(sink, {shard.key: shard for shard in manifest.encoded()})
    try:
        with closing(job.scan(plan.schemas, {job.side: comparison}, executor, units)) as others:
            if (name := next(others, None)) is None:
                return
        result = f", so its shard {name} is not what this one makes"
    except InputError as error:
        result = f". It stored what this one refuses ({error})"
    began = f"an earlier release began {sink.store.folder.url}"
    raise InputError(f"{began}, and {' and '.join(faults)}{result}. {_REMEDY}")


def _only(unit: Unit, done: Finished) -> Unit:
    """Return a unit that makes those of its parts that are `done`, and no others."""
    section, last = unit.section, max(done.parts)
    stop = last + 1 if section.parts is None else section.first_part + section.parts
    return unit._replace(finished=Finished(frozenset(range(stop)) - done.parts, last))


@dataclass
class _ShardComparison(Sink[str]):
    """Makes shards in a temporary folder, and yields the names of those unlike the job's."""

    sink: ShardSink
    stored: Mapping[tuple[str, str], Shard]

    def open(self, stack: ExitStack, timers: Timers) -> None:
        """Open a copy of the job's sink that writes to a new temporary folder."""
        folder = Folder.at(stack.enter_context(tempfile.TemporaryDirectory(prefix="streamtok-")))
        for subfolder in (RECORDS, STAGED, ORIGINS):
            folder.make(subfolder)
        folder.create(OWNER, b"aside")
        self.aside = replace(self.sink, store=Store(folder, STAGED, "aside"))
        self.aside.open(stack, timers)

    def begin(self, part: Part) -> None:
        """Start the part's shard in the temporary folder."""
        self.aside.begin(part)

    def add(self, part: Part, values: list[Any]) -> Iterable[str]:
        """Write rows to the temporary shard, and yield the names of ended shards that differ."""
        return self._others(self.aside.add(part, values))

    def end(self, part: Part) -> Iterable[str]:
        """End the temporary shard, and yield the names of committed shards that differ."""
        return self._others(self.aside.end(part))

    def finish(self) -> Iterable[str]:
        """Wait for the remaining temporary shards, and yield the names of those that differ."""
        return self._others(self.aside.finish())

    def _others(self, results: Iterable[tuple[str, Shard]]) -> Iterator[str]:
        """Yield the name of each new shard that differs from the stored one. Remove each."""
        folder = self.aside.store.folder
        for _, made in results:
            if not self._is_same(folder, made):
                yield made.name
            for file in made.all_files:
                folder.remove(file.name)

    def _is_same(self, aside: Folder, made: Shard) -> bool:
        """Tell whether a shard that was made `aside` has the tokens of the stored one.

        Its token count and `last` must match, and each data file in its bytes or its list columns.
        """
        stored, folder = self.stored[made.key], self.sink.store.folder
        if (made.tokens, made.last) != (stored.tokens, stored.last):
            return False
        with storage_errors(f"read the shard {made.name} in {folder.url}", "Run it again"):
            for file in set(stored.files) - set(made.files):
                if made.tokens and not file.name.endswith((INDEX, CHECKSUMS, ".metadata")):
                    with folder.open(file.name) as old, aside.open(file.name) as new:
                        if not _have_same_rows(file.name, old, new):
                            return False
        return True


def _have_same_rows(name: str, old: IO[bytes], new: IO[bytes]) -> bool:
    """Tell whether the file `new` has the same values in each list column of `old`.

    This is for files whose bytes differ, as they may between libraries. It is false for any but
    parquet, Arrow and staged files.
    """
    if not name.endswith((".parquet", ".arrow", DATA)):
        return False
    before, now = _token_columns(name, old), _token_columns(name, new)
    return all(column in now and values.equals(now[column]) for column, values in before.items())


def _token_columns(name: str, file: IO[bytes]) -> dict[str, pa.ChunkedArray]:
    """Return the values of each list column of a parquet, Arrow or staged file."""
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    if name.endswith(".parquet"):
        table = pq.ParquetFile(file).read()
    else:
        data, tables = pa.BufferReader(file.read()), []
        while data.tell() < data.size():  # a staged file is a series of streams
            tables.append(pa.ipc.open_stream(data).read_all())
        table = pa.concat_tables(tables)
    lists = (column.name for column in table.schema if pa.types.is_list(column.type))
    return {column: pc.list_flatten(table[column]) for column in lists}
