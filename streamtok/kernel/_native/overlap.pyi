from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .encode import CodeTable

class RunIndex:
    def __init__(
        self,
        chars: CodeTable,
        forms: NDArray[np.uint32],
        items: Sequence[tuple[NDArray[np.uint8], NDArray[np.int64]]],
        words: int,
        least: int,
        /,
    ) -> None: ...
    def item_halves(self) -> NDArray[np.int64]: ...
    def search(
        self, data: NDArray[np.uint8], starts: NDArray[np.int64], /
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
