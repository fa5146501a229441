"""Names shards after their inputs, so that the shards' order is that of the inputs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from ..corpus.file_kinds import split_name
from ..corpus.interface import InputFile

SHUFFLED = "shuffled"
JOINED = "joined"

_NAME_BYTES = 200
# Readers take a leading dot or underscore as "hidden", and most punctuation as a pattern.
_UNSAFE = re.compile(r"^[._]|[^\w .,=+@()\-]")
# The words by which `datasets` assigns a folder's files to splits, with a group for each split.
_SPLIT_WORD = re.compile(
    r"(?<![^-._ 0-9])(?:(training|train)|(validation|valid|val|dev)|(testing|test|evaluation|eval))"
    r"(?![^-._ 0-9])"
)


def name_inputs(files: list[InputFile], loadable: bool = False) -> list[str]:
    """Return a stem for each file's shards: the plainest that are distinct and in order.

    With `loadable`, `load_dataset` must find each shard exactly once.
    """
    candidates = map(_loadable, _candidates(files)) if loadable else _candidates(files)
    return next(names for names in candidates if _fit(names))


def shard_name(input_name: str, part: int) -> str:
    """Return the name of the shard that holds one part of an input, without a suffix."""
    return f"{input_name}-{part:05}"


def input_name_of(shard: str) -> str | None:
    """Return the input's name in a shard's name, or None for a name that no shard has.

    The shard of a join gives its own name.
    """
    match = re.fullmatch(rf"(.+)-\d{{5,}}|({JOINED})", shard)
    return match[1] or match[2] if match else None


def _loadable(names: list[str]) -> list[str]:
    """Return the names with `~` after words such as "train", unless each names exactly one split.

    Once a name is of a split, `load_dataset` passes over those of none, and repeats those of two.
    """
    if all(len({word.lastindex for word in _SPLIT_WORD.finditer(name)}) == 1 for name in names):
        return names
    return [_SPLIT_WORD.sub(r"\g<0>~", name) for name in names]


def _candidates(files: list[InputFile]) -> Iterator[list[str]]:
    """Yield lists of names for the files, from the plainest to one that always fits."""
    root = posixpath.commonprefix([file.url for file in files]).rfind("/") + 1
    for paths in ([file.label for file in files], [file.url[root:] for file in files]):
        yield [_safe(split_name(path)[0]) for path in paths]
        yield [_safe(path) for path in paths]
    width = max(5, len(str(len(files))))
    tails = (_safe(split_name(file.label)[0][-_NAME_BYTES // 5 :]) for file in files)
    yield [f"{number:0{width}}.{tail}" for number, tail in enumerate(tails)]


def _safe(path: str) -> str:
    """Turn a path into a file name that no reader takes for hidden or for a pattern."""
    return _UNSAFE.sub("~", path.replace("/", "."))


def _fit(names: list[str]) -> bool:
    """Tell whether names are short enough and distinct, and sort their shards in order."""
    return (
        all(len(name.encode()) <= _NAME_BYTES for name in names)
        # Many file systems ignore letter case.
        and len({name.casefold() for name in names}) == len(names)
        # A colon sorts just after the digits, and so after every part number.
        and all(f"{name}-:" < shard_name(later, 0) for name, later in pairwise(names))
    )
