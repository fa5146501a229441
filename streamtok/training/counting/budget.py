"""The memory budget, as users give it."""

from ...errors import InputError
from ...options import parse_size

DEFAULT_MEMORY = "2GB"
_LEAST_MEMORY = 10_000


def memory_bytes(memory: int | str) -> int:
    """Read a budget: a number of bytes, or a size such as "512MB" or "1.5 GiB"."""
    size = parse_size(memory, "memory")
    if size < _LEAST_MEMORY:
        raise InputError(f"a memory budget of {size} bytes is too small; give a size such as 2GB")
    return min(size, 2**62)
