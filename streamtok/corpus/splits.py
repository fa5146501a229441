"""Assigns files to splits by their paths, in the layouts that `datasets` recognises."""

from __future__ import annotations

import re
from collections.abc import Sequence

_WORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "dev", "val"),
    "test": ("test", "testing", "eval", "evaluation"),
}
_SPLIT_OF = {word: split for split, words in _WORDS.items() for word in words}
_SHARDED = re.compile(r"(?:.*/)?(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*", re.DOTALL)
_EDGE = r"[-._ 0-9/]"


def usual_name(split: str) -> str:
    return _SPLIT_OF.get(split.lower(), split)


def splits_of(labels: Sequence[str], root: str, asked: str | None) -> list[set[str]]:
    """Return the splits of each of the files below a folder with the name `root`.

    The first layout that fits any file holds for all. An `asked` name counts as a split's word.
    """
    known = _SPLIT_OF | ({asked.lower(): asked} if asked else {})
    by_root = {known[root.lower()]} if root.lower() in known else set()
    everything = "/".join(labels).lower()
    if not any(word in everything for word in (*known, "-of-")):
        return [by_root] * len(labels)
    sharded = [match[1] if (match := _SHARDED.fullmatch(label)) else "" for label in labels]
    if not any(name in _SPLIT_OF for name in sharded):
        # Names like `part-00000-of-00009` are common, so other words count in `data/` alone.
        homes = (label.rpartition("/")[0] or root for label in labels)
        sharded = [name * (home == "data") for name, home in zip(sharded, homes, strict=True)]
        if len(set(sharded) - {""}) < 2 and asked not in sharded:
            sharded = []
    if any(sharded):
        return [{usual_name(name)} if name else set() for name in sharded]
    words = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    word = re.compile(rf"(?:^|(?<={_EDGE}))({words})(?={_EDGE}|$)")
    for side in (0, 2):  # folders, and then the files' own names
        paths = (label.rpartition("/")[side].lower() for label in labels)
        found = [{known[each] for each in word.findall(path)} for path in paths]
        if any(found):
            return found
    return [by_root] * len(labels)
