"""Tests paths against patterns, in which `*` stays within a name and `**` spans folders."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Iterable
from functools import cache

from ...errors import InputError, warn
from ...storage.addresses import is_remote, local_path
from ...storage.listing import tree_of
from ...storage.redacting import clean

_WILDCARD = re.compile(r"[*?[]")


class Glob:
    """A glob pattern that is matched against whole paths, in linear time however many `**`."""

    def __init__(self, pattern: str) -> None:
        """Split the pattern at its slashes, and note the literal `prefix` of every match."""
        self.prefix = _WILDCARD.split(pattern)[0]  # the literal text that starts every match
        self._parts = pattern.split("/")
        self._after_folder = cache(self._after)

    def matches(self, path: str) -> bool:
        """Tell whether the pattern matches the whole of `path`."""
        folder, slash, name = path.rpartition("/")
        before = self._after_folder(folder if slash else None)
        last = len(self._parts) - 1
        return last in before and _fits(name, self._parts[last])

    def _after(self, folder: str | None) -> set[int]:
        """Return the indices of the pattern's parts that may match the next name below `folder`.

        None stands for the start of a path, before any folder.
        """
        parts, positions = self._parts, self._skipping_stars({0})
        for name in () if folder is None else folder.split("/"):
            fitting = (at for at in positions if at < len(parts) and _fits(name, parts[at]))
            positions = self._skipping_stars({at + (parts[at] != "**") for at in fitting})
        return positions

    def _skipping_stars(self, positions: set[int]) -> set[int]:
        """Add to a set of part indices the one after each `**` among them, and return the set.

        That is because `**` may match no folder at all.
        """
        for at, part in enumerate(self._parts):
            if part == "**" and at in positions:
                positions.add(at + 1)
        return positions


def shared_folder(paths: Iterable[str]) -> str:
    """Return the deepest folder that holds all the paths or URLs, with its slash, or ""."""
    start = posixpath.commonprefix(list(paths))
    return start[: start.rfind("/") + 1]


def lineage(folder: str) -> list[str]:
    """Return a folder's ancestors and itself: `a`, `a/b` and `a/b/c` for `a/b/c`."""
    names = folder.split("/")
    return ["/".join(names[: at + 1]) for at in range(len(names))]


def _fits(name: str, part: str) -> bool:
    """Whether one name in a path matches one slash-free part of a glob pattern."""
    return name == part or fnmatch.fnmatchcase(name, part)


class Exclusions:
    """The patterns of `--exclude`. Each matches a name, or the end of a path."""

    def __init__(self, patterns: Iterable[str]) -> None:
        """Compile each pattern to match whole URLs."""
        self._globs = {pattern: Glob(_for_whole_urls(pattern)) for pattern in patterns}
        self._used: set[str] = set()
        self._has_folder = cache(self.has)

    def __bool__(self) -> bool:
        """Whether there is any pattern."""
        return bool(self._globs)

    def has(self, url: str) -> bool:
        """Tell whether a pattern matches this file or folder itself, and note those that do."""
        matching = [pattern for pattern, glob in self._globs.items() if glob.matches(url)]
        self._used.update(matching)
        return bool(matching)

    def covers(self, url: str, top: str) -> bool:
        """Tell whether a pattern matches this path, or a folder between it and the folder `top`."""
        found = self.has(url)
        while len(url := url.rpartition("/")[0]) > len(top):
            found |= self._has_folder(url)
        return found

    def check_used(self) -> None:
        """Refuse an `--exclude` name that matched nothing, or warn if it has a wildcard.

        If it is mistyped, the file that was meant would be read.
        """
        for pattern in self._globs:
            if pattern not in self._used:
                problem = f"--exclude {clean(pattern)!r} matches nothing in the inputs"
                if not _WILDCARD.search(pattern):
                    raise InputError(f"{problem}: correct it, or leave it out")
                warn(problem)


def _for_whole_urls(pattern: str) -> str:
    """Rewrite an `--exclude` pattern to match whole URLs. A relative one matches their ends."""
    if is_remote(pattern):
        tree, path = tree_of(pattern)
        return tree.url(path.rstrip("/"))
    if pattern.startswith(("/", "../", "~/", "file:")):
        return local_path(pattern)
    return f"**/{posixpath.normpath(pattern)}"
