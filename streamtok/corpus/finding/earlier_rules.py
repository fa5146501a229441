"""How releases before 0.2 chose input files, so that their unfinished jobs keep their inputs."""

from __future__ import annotations

import re

from ...storage.listing import Entry
from .splits import no_such_split
from .strays import Found
from .walking import Listing

_DESCRIPTION = re.compile(
    r"(readme|licen[cs]e|notice)(\.txt|\.md)?"
    r"|(dataset_(infos?|dict)|(.*[-_])?tokenizer(_config)?)\.json",
    re.IGNORECASE,
)
_BY_PRODUCT = re.compile(
    r"(.*[-_.])?(checksums?|(md5|sha(1|224|256|384|512))(sums?)?)(\.(txt|json|csv|tsv))?"
    r"|cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow",
    re.IGNORECASE,
)
_SPLIT_OF = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
_SHARDED = re.compile(r"(?:.*/)?(\w+(?:\.\w+)*)-\d{5}-of-\d{5}[^/]*\.[^/]*", re.DOTALL)
_EDGE = r"[-._ 0-9/]"


def was_hidden(entry: Entry, as_txt: bool) -> bool:
    """Whether releases before 0.2 skipped an entry whose name starts with a dot or underscore.

    `as_txt` says that the input format was given as plain text.
    """
    if entry.name.startswith("_") and as_txt:
        folders = ("__pycache__", "_temporary")
        return entry.name in folders if entry.is_folder else "." not in entry.name
    return True


def read_earlier(listing: Listing, has_format: bool, as_txt: bool) -> Found:
    """Return the files of an input that releases before 0.2 took for data.

    `has_format` says that `input_format` was given, and `as_txt` that it is plain text. No file is
    opened.
    """
    files = [file for file in listing.files if not file.aside]
    if listing.how != "named":
        files = [file for file in files if as_txt or not _DESCRIPTION.fullmatch(file.name)]
        files = [file for file in files if not _BY_PRODUCT.fullmatch(file.name)] or files
    return Found(listing, [file for file in files if file.kind or has_format])


def keep_earlier_split(found: list[Found], asked: str) -> None:
    """Drop from `found` the files that releases before 0.2 did not count in the `asked` split.

    Raises `InputError` if no file is in that split.
    """
    asked = _SPLIT_OF.get(asked.lower(), asked)
    present: set[str] = set()
    for each in found:
        home = each.listing.root.rpartition("/")[2]
        splits = _splits([file.label for file in each.data], home, asked)
        splits = splits if any(splits) else [{"train"}] * len(splits)
        present.update(*splits)
        each.data = [file for file, own in zip(each.data, splits, strict=True) if asked in own]
    if asked not in present:
        raise no_such_split(asked, present)


def _splits(labels: list[str], root: str, asked: str) -> list[set[str]]:
    """Return the splits of each file, given by its path below a folder with the name `root`.

    The first layout that fits any file holds for all. The `asked` name counts as a split's word.
    """
    shards = [match[1] if (match := _SHARDED.fullmatch(label)) else "" for label in labels]
    if not any(name in _SPLIT_OF for name in shards):
        homes = (label.rpartition("/")[0] or root for label in labels)
        shards = [name * (home == "data") for name, home in zip(shards, homes, strict=True)]
        if len(set(shards) - {""}) < 2 and asked not in shards:
            shards = []
    if any(shards):
        return [{_SPLIT_OF.get(name.lower(), name)} if name else set() for name in shards]
    known = _SPLIT_OF | {asked.lower(): asked}
    words = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    word = re.compile(rf"(?:^|(?<={_EDGE}))({words})(?={_EDGE}|$)")
    for side in (0, 2):  # folders, and then the files' own names
        paths = (label.rpartition("/")[side].lower() for label in labels)
        found = [{known[each] for each in word.findall(path)} for path in paths]
        if any(found):
            return found
    return [{known[root.lower()]} if root.lower() in known else set()] * len(labels)
