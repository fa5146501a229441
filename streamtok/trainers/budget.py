"""The memory budget, as users give it."""

from __future__ import annotations

import re

from ..errors import InputError

DEFAULT_MEMORY = "2GB"
_LEAST_MEMORY = 10_000
_SIZE = re.compile(r"(\d{1,20}(?:\.\d{0,20})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def memory_bytes(memory: int | str) -> int:
    """Read a budget: a number of bytes, or a size such as "512MB" or "1.5 GiB"."""
    match = _SIZE.fullmatch(str(memory).strip())
    if not match:
        raise InputError(f"memory must be a size such as 512MB or 2GB, not {memory!r}")
    number, unit, binary = match.groups("")
    size = int(float(number) * (1024 if binary else 1000) ** " kmgt".index(unit.lower() or " "))
    if size < _LEAST_MEMORY:
        raise InputError(f"a memory budget of {size} bytes is too small; give a size such as 2GB")
    return min(size, 2**62)
