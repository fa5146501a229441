"""Finds and lists the names of columns."""

from collections.abc import Collection, Iterable

_NAMES_SHOWN = 20


def find_name(name: str, names: Collection[str]) -> str | None:
    """Return `name` if it is among `names`, or else the only one that differs in letter case."""
    if name in names:
        return name
    fitting = [other for other in names if other.strip().casefold() == name.casefold()]
    return fitting[0] if len(fitting) == 1 else None


def listed(names: Iterable[str]) -> str:
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:_NAMES_SHOWN] + ["..."] * (len(shown) > _NAMES_SHOWN))
