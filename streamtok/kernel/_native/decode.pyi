from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

ORDINARY: int
SPECIAL: int
BYTE: int

class Edit:
    @staticmethod
    def replace(target: str, replacement: str, /) -> Edit: ...
    @staticmethod
    def strip(target: str, left: int, right: int, /) -> Edit: ...

class Decoder:
    def __init__(
        self,
        kinds: NDArray[np.uint8],
        lists: Sequence[Sequence[bytes]],
        list_of_place: Sequence[int],
        first_run_edits: Sequence[Edit],
        run_edits: Sequence[Edit],
        repair_utf8: bool,
        row_edits: Sequence[Edit],
    ) -> None: ...
    def decode(
        self,
        ids: NDArray[np.int32] | NDArray[np.int64],
        starts: NDArray[np.int64],
        skip_special: bool,
    ) -> tuple[NDArray[np.uint8], NDArray[np.int64]]: ...
    def decode_list(self, row: object, skip_special: bool) -> str | None: ...
    def decode_lists(
        self, rows: tuple[object, ...], skip_special: bool, threads: int, /
    ) -> list[str] | None: ...
