"""Keeps ids that an earlier release made by another rule from being mixed with this one's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa

from ..columns.pickling import SEMANTICS
from ..corpus import Batch, Problem
from ..corpus.interface import InputFile
from ..errors import InputError
from ..executors.interface import Executor
from ..shards.manifest import Manifest
from .parts import Reader
from .pipeline import Pipeline
from .steps.encode import Encoding
from .timers import Timers
from .tokenizer_record import TokenizerRecord
from .units import Unit


def explain_refusal(old: Manifest, new: Manifest, tokenizer: TokenizerRecord) -> str:
    """Say why the same command may now mean another job, if a correction is the cause."""
    if old.semantics > 1:
        return ""
    causes = []
    if old.tokenizer != new.tokenizer and (changes := tokenizer.config_changes):
        causes.append(f"ignored tokenizer_config.json or a setting ({', '.join(changes)})")
    if any(old.options.get(name) != new.options.get(name) for name in ("bos", "eos")):
        causes.append("took digits after --bos and --eos for a token, and not for an id")
    return f"An earlier release wrote it, which {' and '.join(causes)}. " if causes else ""


def review(
    old: Manifest,
    new: Manifest,
    encoding: Encoding,
    reader: Reader,
    units: Callable[[], list[Unit]],
    executor: Executor,
) -> None:
    """Refuse to go on with shards whose ids would now be others. `new` has those that stay."""
    if old.semantics > SEMANTICS:
        raise InputError("a later release has made this folder's ids: upgrade streamtok")
    if not new.unfinished():
        new.semantics = old.semantics
        return
    settings, tokenizer = encoding.encoder.options, encoding.tokenizer.tokenizer
    if old.semantics > 1 or (settings.bos is None and settings.eos is None):
        return
    ends = [
        None if id is None else tokenizer.decode([id], skip_special_tokens=False)
        for id in (settings.bos, settings.eos)
    ]
    begun = {shard.source for shard in new.shards}
    search = _Search(reader, *ends)
    with closing(executor.run(search, [unit for unit in units() if unit.source in begun])) as found:
        for problem in found:
            raise InputError(
                f"{problem}. An earlier release began this folder, and added that token a second "
                "time where this one does not. Choose another folder, or use --overwrite"
            )


@dataclass(frozen=True)
class _Search:
    """Finds the texts that begin with `bos` or end with `eos`."""

    reader: Reader
    bos: str | None
    eos: str | None

    def __call__(self, units: Iterator[Unit]) -> Iterator[Problem]:
        with closing(Pipeline(self.reader.skipping(), self._find, Timers()).parts(units)) as parts:
            for part in parts:
                for found in part.results():
                    yield from found

    def _find(self, file: InputFile, batch: Batch) -> tuple[list[Problem], list[Problem]]:
        import pyarrow.compute as pc

        names = self.reader.selection.texts
        searches = [
            (self.bos, names[0], pc.starts_with, "begins"),
            (self.eos, names[-1], pc.ends_with, "ends"),
        ]
        for token, name, has, verb in searches:
            if token:
                texts = batch.table[name].cast(pa.large_binary())
                if (row := pc.index(has(texts, token), True).as_py()) >= 0:
                    return [Problem(file.url, batch.place(row), f"it {verb} with {token!r}")], []
        return [], []
