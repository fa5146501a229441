from collections.abc import Callable, Sequence
from enum import Enum
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Bytes: TypeAlias = NDArray[np.uint8]
_Level: TypeAlias = tuple[NDArray[np.int32], NDArray[np.uint32] | None]
_Column: TypeAlias = tuple[_Bytes, _Level, _Level | None]
_Cut: TypeAlias = tuple[NDArray[np.uint32], int, bool]

SLACK: int

class Takes(Enum):
    TEXT = 0
    ANYTHING = 1
    STRING = 2
    INTEGER = 3
    DOUBLE = 4
    BOOLEAN = 5
    NULL = 6
    PRESENCE = 7
    EXAMPLE = 8
    DROPPED = 9

def allocate(size: int, /) -> _Bytes: ...
def move(source: _Bytes, target: _Bytes, size: int, /) -> None: ...
def count_lines(data: _Bytes, /) -> int: ...
def cut_lines(data: _Bytes, /) -> _Cut: ...
def cut_separated(data: _Bytes, separator: bytes, last: bool, /) -> _Cut: ...
def cut_values(data: _Bytes, in_array: bool, /) -> _Cut: ...
def gather(data: _Bytes, records: NDArray[np.uint32], /) -> _Column: ...
def json_fault(data: _Bytes, start: int, stop: int, /) -> int | None: ...
def read_json(
    data: _Bytes,
    records: NDArray[np.uint32],
    fields: Sequence[tuple[Sequence[Sequence[str]], Takes, bool]],
    with_rest: bool,
    in_place: bool,
    fold: Callable[[str], str],
    /,
) -> tuple[list[_Column], list[int], tuple[int, int] | None]: ...

@final
class CsvParser:
    def __init__(
        self,
        separator: int,
        quoted: bool,
        spaced: bool,
        quotes_meant: bool,
        targets: Sequence[int],
        names: Sequence[bytes],
        names_given: bool,
        line: int,
        block_size: int,
        limit: int,
        /,
    ) -> None: ...
    def feed(self, data: _Bytes, /) -> int: ...
    def finish(self) -> None: ...
    def full(self) -> bool: ...
    def take(
        self,
    ) -> tuple[list[_Column], NDArray[np.uint64], NDArray[np.uint64], int, int]: ...
