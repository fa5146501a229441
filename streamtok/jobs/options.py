"""The options that shape a job's output, checked against each other."""

from __future__ import annotations

from dataclasses import dataclass

from ..corpus.names import find_name
from ..errors import InputError
from ..options.values import Names, as_names, check_number
from ..shards import format_named


@dataclass(frozen=True)
class JobOptions:
    """With the encoder's options, these are the ones that a resumed run must repeat."""

    column: str
    pair_column: str | None
    keep: tuple[str, ...]
    drop: tuple[str, ...]
    whole_files: bool
    format: str
    compression: str | None
    shard_size: int | None
    pack: int | None
    pack_strategy: str
    shuffle: int | None
    join: bool

    def __post_init__(self) -> None:
        if self.shuffle is not None:
            check_number("shuffle", self.shuffle, "the seed, a whole number from 0")
        if self.join and self.format != "megatron":
            raise InputError("join makes a single Megatron pair: set format to megatron")
        if self.pack is None and self.pack_strategy != "concatenate":
            raise InputError("pack_strategy needs pack, the number of tokens in a row")
        if self.column == self.pair_column:
            raise InputError("column and pair_column must be two columns")
        if both := [name for name in self.keep if find_name(name, self.drop)]:
            raise InputError(f"{both[0]!r} is in both keep and drop: choose one")
        if self.keep and self.ids_only:
            raise InputError(f"{self._ids_only_cause} stores ids alone: leave out keep")

    @property
    def ids_only(self) -> bool:
        return format_named(self.format).ids_only or self.pack is not None

    def fields(self, asked: Names) -> tuple[str, ...] | None:
        """The fields to encode. None stands for the encoder's default."""
        if not self.ids_only:
            return None if asked is None else as_names(asked)
        if others := [name for name in as_names(asked) if name not in ("input_ids", "seq_lengths")]:
            raise InputError(
                f"{self._ids_only_cause} stores ids alone: leave {others[0]!r} out of the fields"
            )
        return ("input_ids",)

    @property
    def _ids_only_cause(self) -> str:
        return f"the {self.format} format" if self.pack is None else "packing"


def check_rank(rank: int | None, world_size: int | None, overwrite: bool) -> tuple[int, int]:
    if rank is None and world_size in (None, 1):
        return 0, 1
    if rank is None or world_size is None:
        raise InputError("rank and world_size go together: give both")
    check_number("world_size", world_size, "a positive whole number", low=1)
    check_number("rank", rank, f"from 0 to {world_size - 1}", high=world_size)
    if overwrite and world_size > 1:
        raise InputError(
            "with overwrite, each rank would remove the others' work: "
            "delete the folder before starting them, or choose another"
        )
    return rank, world_size
