import numpy as np
from numpy.typing import NDArray

def page(
    values: NDArray[np.int32], lengths: NDArray[np.int64], pairs: bool, continued: bool, /
) -> NDArray[np.uint8]: ...
