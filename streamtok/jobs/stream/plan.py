"""Surveys the inputs of a training stream, once for all its workers and epochs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any

from ...corpus.interface import BLOCK_BYTES, InputFile
from ...corpus.streams import decoded_size
from ...errors import warn
from ...options import build, counted
from ...pipeline.pickling import SEMANTICS
from ...pipeline.step import Step
from ...shards.digests import digest
from ...storage.access import Access
from ...storage.addresses import is_remote
from ..chosen import make_job
from ..corpus_job import OPTION_NAMES, CorpusJob
from .options import StreamOptions

# Inputs are cut into about this many units, as far as their size stays within the bounds.
_UNITS = 256
_UNIT_BYTES = (512_000, 16_000_000)
_MOST_UNITS = 1 << 16  # past this they grow, so that a plan stays small
_UNITS_IN_A_BUFFER = 16


class StreamPlan:
    """A job without an output, and the units of its inputs in their order. It pickles."""

    def __init__(self, steps: Sequence[Step], inputs: Any, options: Mapping[str, Any]) -> None:
        """List and survey the inputs, cut them into units, and learn their columns.

        It warns of files that are left out as bad.
        """
        self.options = build(StreamOptions, options)
        self.access = build(Access, options).knowing(inputs)
        self._steps, self._inputs, self._given = steps, inputs, options
        self._chosen: Mapping[str, Any] = {}
        with self.access.applied():
            job = self.job
            files = job.listing.files
            source = job.new_source(_unit_size(files, self.options.buffer_bytes))
            places = {file.url: at for at, file in enumerate(files)}
            self.units = sorted(
                source.units(coalesce=True),
                key=lambda unit: (places[unit.inputs[0].url], unit.section.first_part),
            )
            self.schemas = job.learn_schemas(source, self.units)
        self._chosen = job.chosen
        # Paths are left out, so that the inputs may move.
        self.inputs_digest = digest(
            [(unit.section, [(i.size, i.version) for i in unit.inputs]) for unit in self.units]
        )
        if bad := source.corpus.bad_files:
            warn(f"the stream leaves out {counted(len(bad), 'file')}. The first is {bad[0]}")

    @cached_property
    def job(self) -> CorpusJob:
        """The job that has the bound steps. A spawned worker makes it anew, and lists no files."""
        make = partial(CorpusJob, inputs=self._inputs, output=None)
        return make_job(make, self._steps, self._given, OPTION_NAMES, self._chosen)

    @cached_property
    def steps_digest(self) -> str:
        """The digest of the steps, the tokenizers and the options of reading."""
        return digest(SEMANTICS, self.job.tokenizer.facts["sha256"], self.job.options())

    @cached_property
    def settled(self) -> dict[str, Any]:
        """The chosen values that may be others on another day, such as a chat template's date."""
        names = {name for operator in self.job.bound.operators for name in operator.settled()}
        return {n: value for n, value in self.job.chosen.items() if n.partition("#")[0] in names}

    def settling(self, settled: Mapping[str, Any]) -> StreamPlan:
        """Return a copy with an earlier plan's `settled` values, or this plan if it has them."""
        if settled == self.settled:
            return self
        plan = copy(self)
        plan._chosen = {**self._chosen, **settled}
        return plan

    def __getstate__(self) -> dict[str, Any]:
        """Return the members to pickle: not the cached ones, but each step's given options."""
        derived = ("job", "steps_digest", "settled")
        state = {name: value for name, value in vars(self).items() if name not in derived}
        # A step's own pickle forgets which of its values were chosen, and so may be replaced.
        return state | {"step_options": [step.given for step in self._steps]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the members, and tell each step again which of its options were given."""
        for step, given in zip(state["_steps"], state.pop("step_options"), strict=True):
            vars(step)["given"] = given
        vars(self).update(state)


def _unit_size(files: Sequence[InputFile], buffer: int | None) -> int:
    """Return the bytes in a unit, for these files and a shuffle buffer of `buffer` bytes if given.

    Small units shuffle well, but each has to be opened.
    """
    size = sum(decoded_size(f) if f.dataset is None else f.dataset.data.nbytes for f in files)
    least = BLOCK_BYTES if any(is_remote(file.url) for file in files) else _UNIT_BYTES[0]
    unit = min(max(size // _UNITS, least), _UNIT_BYTES[1])
    if buffer:
        unit = min(unit, buffer // _UNITS_IN_A_BUFFER)
    return int(max(unit, size // _MOST_UNITS, 1))
