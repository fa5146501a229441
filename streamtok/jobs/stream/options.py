"""The options of a training stream, apart from those that say how to read its inputs."""

from __future__ import annotations

from dataclasses import dataclass

from ...errors import InputError
from ...options import check_number, option, parse_size
from ..ranks import Rank

# The buffer is one Arrow array for each column, and those have 32-bit offsets.
_MOST_BUFFER_BYTES = 1 << 30


@dataclass(frozen=True)
class StreamOptions:
    """Which rows a stream gives, and in what order."""

    seed: int | None = option(
        None, "Shuffle by this number, anew in each epoch. Default: keep the order.", "N"
    )
    epochs: int | None = option(1, "How often to read the inputs. With None it never ends.", "N")
    rank: int | None = option(
        None,
        "Read share R of world_size, from 0. Default: that of torch.distributed or torchrun.",
        "R",
    )
    world_size: int | None = option(None, "The number of ranks that share the inputs.", "N")
    shuffle_buffer: int | str | None = option(
        None,
        "The size of the encoded rows that each worker shuffles at a time. Default: at most 64MB.",
        "SIZE",
    )
    own_loader: bool = option(
        False, "Under Accelerate, say that it does not prepare the stream's loader."
    )

    def __post_init__(self) -> None:
        """Raise `InputError` for a bad option, and turn `shuffle_buffer` into a number of bytes."""
        Rank(self.rank, self.world_size)
        if self.seed is not None:
            check_number("seed", self.seed, "a whole number from 0, or None")
        if self.epochs is not None:
            check_number("epochs", self.epochs, "a positive whole number, or None", low=1)
        if self.shuffle_buffer is not None:
            if self.seed is None:
                raise InputError("shuffle_buffer needs seed: without one, the order is kept")
            size = parse_size(self.shuffle_buffer, "shuffle_buffer")
            if size > _MOST_BUFFER_BYTES:
                raise InputError(f"shuffle_buffer may be at most 1GiB, not {self.shuffle_buffer!r}")
            vars(self).update(shuffle_buffer=size)

    @property
    def buffer_bytes(self) -> int | None:
        """`shuffle_buffer` as a number, if it was given."""
        return None if self.shuffle_buffer is None else int(self.shuffle_buffer)
