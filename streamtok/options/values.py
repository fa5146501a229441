"""Reads and checks the values of options."""

from collections.abc import Iterable
from typing import Any

from ..errors import InputError

Names = str | Iterable[str] | None


def as_names(names: Names) -> tuple[str, ...]:
    """Take names as a list, or as one string with commas."""
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",") if name.strip()]
    elif isinstance(names, set | frozenset):
        names = sorted(names)
    return tuple(dict.fromkeys(names or ()))


def check_number(option: str, value: Any, meaning: str, low: int = 0, high: int = 2**64) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value < high:
        raise InputError(f"{option} must be {meaning}, not {value!r}")
