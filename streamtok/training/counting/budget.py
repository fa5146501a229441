"""The memory budget, as users give it."""

from ...errors import InputError
from ...options import parse_size

DEFAULT_MEMORY = "2GB"
_LEAST_MEMORY = 10_000


def memory_bytes(memory: int | str) -> int:
    """Return the bytes in a memory budget, given as a number or a size such as "512MB".

    Raises `InputError` if it is malformed or too small.
    """
    size = parse_size(memory, "memory")
    if size < _LEAST_MEMORY:
        raise InputError(f"a memory budget of {size} bytes is too small; give a size such as 2GB")
    return min(size, 2**62)
