"""Files that lie beside a corpus and only look like a part of it."""

from __future__ import annotations

import re
from collections import Counter

from .interface import InputFile

_DESCRIPTION = re.compile(
    r"(readme|licen[cs]e|notice)(\.txt|\.md)?"
    r"|(dataset_(infos?|dict)|(.*[-_])?tokenizer(_config)?)\.json",
    re.IGNORECASE,
)
_BY_PRODUCT = re.compile(
    r"(.*[-_.])?(checksums?|(md5|sha(1|224|256|384|512))(sums?)?)(\.(txt|json|csv|tsv))?"
    r"|cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow"
)
_NOTES = (".txt", ".json", ".csv", ".tsv")
_MOST = 0.8

LFS_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://git-lfs\.github\.com/spec/v1\r?\n")
LFS_POINTER_BYTES = range(100, 200)


def is_hidden(name: str, is_folder: bool, any_file: bool) -> bool:
    """Arrow and Spark hide what starts with an underscore, but `__init__.py` is source code."""
    if name.startswith("_") and any_file:
        return name in ("__pycache__", "_temporary") if is_folder else "." not in name
    return name.startswith((".", "_"))


def is_description(name: str) -> bool:
    return bool(_DESCRIPTION.fullmatch(name))


def is_by_product(name: str) -> bool:
    """Checksums, and the result of a `map`, which `datasets` stores beside its source."""
    name = name.lower()
    likely = "sum" in name or "md5" in name or "sha" in name or "cache-" in name
    return likely and bool(_BY_PRODUCT.fullmatch(name))


def odd_ones(files: list[InputFile]) -> list[InputFile]:
    """The files that may be notes: those with a note's suffix, among files with another."""
    suffixes = [file.label[file.label.rfind(".") :].lower() for file in files]
    if len(set(suffixes)) < 2:
        return []
    sizes: Counter[str] = Counter()
    for file, suffix in zip(files, suffixes, strict=True):
        sizes[suffix] += file.size
    [(usual, size)] = sizes.most_common(1)
    if size < _MOST * sizes.total() and sizes.keys() - {usual, *_NOTES}:
        return []  # a mix of kinds, made on purpose
    pairs = zip(files, suffixes, strict=True)
    return [file for file, suffix in pairs if suffix != usual and suffix in _NOTES]
