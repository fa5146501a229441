"""Where each stretch of a shard's tokens came from: a side file with an entry for each document.

An *origin* is the number of an input row. In a shard that was made straight from the inputs it
counts from the shard's first row. After an exchange it counts through all the inputs of the job.
"""

from __future__ import annotations

import struct
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import JobError
from ..storage.folder import Folder
from .manifest import Manifest, Shard

SUFFIX = ".origins"
# The column in which rows take their origin through a job's steps. No input has such a name.
ORIGIN = "\0origin"
UNKNOWN = -1

_VERSION = b"\x01"
# The number of entries, and the bytes of an origin and of a length.
_FRAME = struct.Struct("<IBB")


class Origins(NamedTuple):
    """The origin and the number of tokens of each entry of a shard.

    An entry is a row or, in a packed shard, an unbroken run of one document's tokens. In a packed
    raw or olmo shard, an entry without tokens ends each row that is short and not the last.
    """

    numbers: NDArray[np.int64]
    lengths: NDArray[np.int64]

    def shifted(self, first: int) -> Origins:
        """Return these entries with `first` added to each origin; unknown where either is."""
        return self._replace(numbers=shift(self.numbers, first))


def shift(numbers: NDArray[np.int64], first: int) -> NDArray[np.int64]:
    """Return the row numbers plus `first`, with `UNKNOWN` where either is unknown."""
    unknown = (numbers == UNKNOWN) | (first == UNKNOWN)
    return np.where(unknown, UNKNOWN, numbers + first)


class OriginsWriter:
    """Writes a shard's side file of origins: the input row and token count of each entry."""

    def __init__(self, file: IO[bytes]) -> None:
        """Begin the file by writing its version byte."""
        self._file = file
        file.write(_VERSION)

    def write(self, origins: Origins) -> None:
        """Append entries as one frame, each column in the fewest bytes that fit its largest."""
        columns = origins.numbers + 1, origins.lengths
        widths = [-(-int(column.max(initial=0)).bit_length() // 8) for column in columns]
        self._file.write(_FRAME.pack(len(origins.numbers), *widths))
        for column, width in zip(columns, widths, strict=True):
            self._file.write(
                column.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :width].tobytes()
            )


def read_origins(folder: Folder, shard: Shard) -> Origins | None:
    """Return the entries of a shard's side file of origins, or None if it was written without one.

    Raises `JobError` if the file is missing or damaged.
    """
    if shard.origins is None:
        return None
    data = folder.read(shard.origins.name) or b""
    if not shard.origins.matches(data):
        raise JobError(
            f"{folder.url}/{shard.origins.name} is missing or damaged: delete it if it is there, "
            "and run the job's command again. `streamtok verify` lists all such files"
        )
    at = len(_VERSION)
    numbers: list[NDArray[np.int64]] = []
    lengths: list[NDArray[np.int64]] = []
    while at < len(data):
        count, *widths = _FRAME.unpack_from(data, at)
        at += _FRAME.size
        for width, columns in zip(widths, (numbers, lengths), strict=True):
            wide = np.zeros((count, 8), np.uint8)
            wide[:, :width] = np.frombuffer(data, np.uint8, count * width, at).reshape(count, width)
            columns.append(wide.view("<i8").ravel())
            at += count * width
    return Origins(np.concatenate(numbers) - 1, np.concatenate(lengths))


def keeps_order(manifest: Manifest, shard: Shard) -> bool:
    """Tell whether row i of a shard that has no side file is row i of what it was made from."""
    overflows = "overflow_to_sample_mapping" in manifest.schema
    reshaped = "pack" in manifest.options or (overflows and not shard.input_rows)
    return not reshaped and shard.rows == shard.rows_read


def first_origins(manifest: Manifest) -> dict[str, int]:
    """Return, by name, how many input rows precede each shard made straight from the inputs."""
    firsts, total = {}, 0
    for shard in manifest.encoded():
        firsts[shard.name] = total
        total += shard.rows_read
    return firsts
