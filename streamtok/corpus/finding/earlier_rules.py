"""How releases before 0.2 chose input files, so that their unfinished jobs keep their inputs."""

from __future__ import annotations

import re

from ...storage.listing import Entry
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


def was_hidden(entry: Entry, as_txt: bool) -> bool:
    """Whether those releases skipped this entry, whose name starts with a dot or underscore."""
    if entry.name.startswith("_") and as_txt:
        folders = ("__pycache__", "_temporary")
        return entry.name in folders if entry.is_folder else "." not in entry.name
    return True


def read_earlier(listing: Listing, has_format: bool, as_txt: bool) -> Found:
    """Return the files of an input that releases before 0.2 took for data."""
    files = [file for file in listing.files if not file.aside]
    if listing.how != "named":
        files = [file for file in files if as_txt or not _DESCRIPTION.fullmatch(file.name)]
        files = [file for file in files if not _BY_PRODUCT.fullmatch(file.name)] or files
    return Found(listing, [file for file in files if file.kind or has_format])
