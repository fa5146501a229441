"""Keeps the shards of an earlier release from being mixed with those of corrected rules.

Most changes since then have an option, whose old value the folder keeps. Where a correction has
none and may bear on a job, its finished shards are made once more, aside, and compared.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import IO, NamedTuple

import pyarrow as pa

from ..errors import InputError
from ..shards.manifest import ORIGINS, RECORDS, STAGED, Manifest, Shard
from ..shards.store import OWNER, Store
from ..storage.folder import Folder, storage_errors
from .exchanges.runs import CHECKSUMS, DATA, INDEX
from .executors.interface import Executor
from .tokenizer_record import TokenizerRecord
from .units import Finished, Unit, finished_parts
from .worker import UnitWork

_REMEDY = "Finish it with that release, or choose another folder, or use --overwrite"


class Correction(NamedTuple):
    semantics: int  # the first version of the rules that has it
    concerns: tuple[str, ...]  # options, kinds of input, and codecs
    fault: str


_CORRECTIONS = (
    Correction(2, ("bos", "eos"), "added a BOS or EOS to a text that had it already"),
    Correction(3, ("chat",), "learned other tokens from some conversations"),
    Correction(3, ("where",), "kept other rows for some conditions"),
    Correction(3, ("transform_id",), "passed some rows to a transform twice"),
    Correction(3, ("padding",), "misnamed the padding token"),
    Correction(3, ("csv", "tsv"), "read some CSV files in another way"),
    Correction(3, ("xz", "bz2"), "lost rows of some compressed files"),
)


def explain_refusal(old: Manifest, options: Mapping[str, object], ours: TokenizerRecord) -> str:
    """Say why the same command may now mean another job, if a correction is the cause."""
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
    semantics: int, manifest: Manifest, units: Sequence[Unit], work: UnitWork, executor: Executor
) -> None:
    """Raise `InputError` unless today's rules give the shards that were made under `semantics`."""
    finished = finished_parts(manifest.encoded())
    tasks = []
    for unit in units:
        files = (span.file for span in unit.spans)
        facts = {fact for f in files for fact in (f.kind, f.codec)}
        faults = [
            each.fault
            for each in _CORRECTIONS
            if each.semantics > semantics and {*facts, *manifest.options} & {*each.concerns}
        ]
        if faults and (done := finished.get(unit.source)):
            tasks.append((_only(unit, done), " and ".join(faults)))
    stored = {shard.key: shard for shard in manifest.encoded()}
    with closing(executor.run(_Comparison(work, stored), tasks)) as differences:
        for difference in differences:
            raise InputError(f"an earlier release began {work.store.folder.url}, {difference}")


def _only(unit: Unit, done: Finished) -> Unit:
    """Return a unit that makes those of its parts that are `done`, and no others."""
    section, last = unit.section, max(done.parts)
    stop = last + 1 if section.parts is None else section.first_part + section.parts
    return unit._replace(finished=Finished(frozenset(range(stop)) - done.parts, last))


@dataclass(frozen=True)
class _Comparison:
    """Makes shards in a temporary folder, and says how one differs from that in the job's."""

    work: UnitWork
    stored: Mapping[tuple[str, str], Shard]

    def __call__(self, tasks: Iterator[tuple[Unit, str]]) -> Iterator[str]:
        for unit, fault in tasks:
            try:
                if (name := self._first_other_shard(unit)) is not None:
                    yield f"and {fault}, so its shard {name} is not what this one makes. {_REMEDY}"
            except InputError as error:
                yield f"and {fault}. It stored what this one refuses ({error}). {_REMEDY}"

    def _first_other_shard(self, unit: Unit) -> str | None:
        with tempfile.TemporaryDirectory(prefix="streamtok-") as path:
            aside = Folder.at(path)
            for subfolder in (RECORDS, STAGED, ORIGINS):
                aside.make(subfolder)
            aside.create(OWNER, b"aside")
            work = replace(self.work, store=Store(aside, STAGED, "aside"))
            with closing(work(iter([unit]))) as events:  # type: ignore[type-var]
                for made in (event for event in events if isinstance(event, Shard)):
                    if not self._is_same(aside, made):
                        return made.name
                    for file in made.all_files:
                        aside.remove(file.name)
        return None

    def _is_same(self, aside: Folder, made: Shard) -> bool:
        stored, folder = self.stored[made.key], self.work.store.folder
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
    """Compare the token columns of two files whose bytes differ, as they may between libraries."""
    if not name.endswith((".parquet", ".arrow", DATA)):
        return False
    before, now = _token_columns(name, old), _token_columns(name, new)
    return all(column in now and values.equals(now[column]) for column, values in before.items())


def _token_columns(name: str, file: IO[bytes]) -> dict[str, pa.ChunkedArray]:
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
