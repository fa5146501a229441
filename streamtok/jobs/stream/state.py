"""The state of a training stream: whose it is, and where that reader stands, as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ...errors import InputError
from .plan import StreamPlan
from .shares import StreamReader
from .source import BlockCursor

# Raise this when the same inputs, steps and seed give other rows, or a position means another.
VERSION = 1
_FORMAT = "streamtok stream"


class BatchPlace(NamedTuple):
    """The epoch, input block and batch number at which a stream can make a batch again."""

    epoch: int
    # The buffer that it was shuffled in began with the block at `cursor`, less `passed` batches.
    cursor: BlockCursor = BlockCursor()
    passed: int = 0
    number: int = 0  # among the batches that leave that buffer


class StreamPosition(NamedTuple):
    """How to go on after a row: pack from `place`, less `tokens`, and leave out `rows` rows."""

    place: BatchPlace
    tokens: int = 0
    rows: int = 0
    checksum: int = 0  # of the last of those rows


class StreamState(NamedTuple):
    """A position, with the plan and the reader that it is for."""

    plan: StreamPlan
    reader: StreamReader
    first_epoch: int
    position: StreamPosition

    @property
    def has_begun(self) -> bool:
        """Whether the position is past the start of the first epoch."""
        return self.position != StreamPosition(BatchPlace(self.first_epoch))

    def to_json(self) -> dict[str, Any]:
        """Return the state as JSON values, with digests in place of the plan."""
        (epoch, (opened, unfinished), passed, number), *rest = self.position
        return {
            "format": _FORMAT,
            "version": VERSION,
            **_identity(self.plan),
            "chosen": dict(self.plan.settled),
            **self.reader._asdict(),
            "first_epoch": self.first_epoch,
            "epoch": epoch,
            "position": [opened, [[*pair] for pair in unfinished], passed, number, *rest],
        }

    @classmethod
    def from_json(cls, stored: Any, plan: StreamPlan) -> StreamState:
        """Undo `to_json`. Raise `InputError` unless the state is of a stream like the plan's."""
        if not isinstance(stored, Mapping) or stored.get("format") != _FORMAT:
            raise InputError(
                "this is not the state of a stream: give what its state_dict returned. "
                "A loader's state goes to that loader's load_state_dict"
            )
        if stored.get("version") != VERSION:
            raise InputError(
                f"the state has version {stored.get('version')!r}, and this release reads "
                f"{VERSION}: resume with the release of streamtok that saved it"
            )
        try:
            reader = StreamReader(*(_whole(stored[name]) for name in StreamReader._fields))
            opened, unfinished, *numbers = stored["position"]
            passed, number, tokens, rows, checksum = map(_whole, numbers)
            pairs = tuple((_whole(share), _whole(block)) for share, block in unfinished)
            cursor = BlockCursor(_whole(opened), pairs)
            place = BatchPlace(_whole(stored["epoch"]), cursor, passed, number)
            first_epoch, chosen = _whole(stored["first_epoch"]), dict(stored["chosen"])
            theirs = {name: stored[name] for name in _identity(plan)}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the state is damaged ({error!r}): use an earlier one") from None
        plan = plan.settling(chosen)
        for name, own in _identity(plan).items():
            if theirs[name] != own:
                cause = _CAUSES.get(name, f"{name}={theirs[name]!r}, not {own!r}")
                raise InputError(f"the state is of a stream with {cause}: {_REMEDY}")
        return cls(plan, reader, first_epoch, StreamPosition(place, tokens, rows, checksum))

    def check_reader(self, reader: StreamReader) -> None:
        """Raise `InputError` unless this reader can go on from the state."""
        own = self.reader
        if own.world_size != reader.world_size:
            cause = f"a stream with world_size={own.world_size}, not {reader.world_size}: {_REMEDY}"
        elif own.rank != reader.rank:
            cause = f"rank {own.rank}, not {reader.rank}: let each rank save and load its own"
        elif own != reader and self.has_begun:
            cause = (
                f"worker {own.worker} of {own.workers}, not {reader.worker} of {reader.workers}: "
                "with workers, save and load the state of torchdata's StatefulDataLoader, and "
                "keep num_workers"
            )
        else:
            return
        raise InputError(f"the state is of {cause}")


_REMEDY = "make the stream as it was then, or start anew with another seed"
_CAUSES = {
    "steps": "other steps, another tokenizer or other options of reading",
    "inputs": "other inputs, or ones whose size or modification time has changed since",
}


def _identity(plan: StreamPlan) -> dict[str, Any]:
    """Return what a resumed stream must repeat. The earlier members affect the later ones."""
    return {
        "seed": plan.options.seed,
        "shuffle_buffer": plan.options.shuffle_buffer,
        "steps": plan.steps_digest,
        "inputs": plan.inputs_digest,
    }


def _whole(value: Any) -> int:
    """Return a stored count, or raise `ValueError` unless it is a whole number from 0."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise ValueError(f"{value!r} is no count")
    return value
