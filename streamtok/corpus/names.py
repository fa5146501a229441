"""Finds the names of columns, and lists names and files in messages."""

from collections.abc import Collection, Iterable

_FILES_SHOWN = 5


def folded(name: str) -> str:
    """Return a name as it is compared: case-folded, and without white space around it."""
    return name.strip().casefold()


def find_name(name: str, names: Collection[str]) -> str | None:
    """Return `name` if it is among `names`, or else its only match in another case, or None.

    White space around one of `names` does not count.
    """
    if name in names:
        return name
    fitting = [other for other in names if folded(other) == name.casefold()]
    return fitting[0] if len(fitting) == 1 else None


class NameIndex:
    """An index of names, for looking up many exactly or in another letter case."""

    def __init__(self, names: Iterable[str]) -> None:
        """Index the names as they are, and case-folded."""
        self._exact = dict.fromkeys(names)
        self._folded: dict[str, str | None] = {}
        for name in self._exact:
            self._folded[folded(name)] = None if folded(name) in self._folded else name

    def find(self, name: str) -> str | None:
        """Return `name` if it is indexed, or else its only match in another case, or None."""
        return name if name in self._exact else self._folded.get(name.casefold())


def listed_files(urls: Iterable[str]) -> str:
    """Return the first five distinct URLs, quoted, and a count of the rest, for a message."""
    urls = list(dict.fromkeys(urls))
    more = len(urls) - _FILES_SHOWN
    return ", ".join(map(repr, urls[:_FILES_SHOWN])) + (f" and {more:,} more" if more > 0 else "")
