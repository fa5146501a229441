"""Counts and numbers of bytes, as people write and read them."""

import re

from ..errors import InputError

_PREFIXES = ("", "k", "m", "g", "t")


def parse_size(size: int | str, option: str) -> int:
    """Return the bytes in a size such as `4096`, `"500MB"` or `"1.5 GiB"`."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d*)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if match:
        number, prefix, binary = match.groups("")
        if count := int(float(number) * (1024 if binary else 1000) ** _PREFIXES.index(prefix)):
            return count
    raise InputError(f"{option} must be a positive size such as 500MB or 2GiB, not {size!r}")


def format_size(count: float) -> str:
    power = sum(count >= 1000**power for power in range(1, len(_PREFIXES)))
    if not power:
        return f"{count:.0f} B"
    return f"{count / 1000**power:.1f} {_PREFIXES[power].upper().replace('K', 'k')}B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
