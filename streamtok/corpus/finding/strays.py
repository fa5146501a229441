"""Classifies an input's files as data, as never data, or as doubted: perhaps data."""

from __future__ import annotations

import re
import string
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from ...errors import warn
from ..file_kinds import split_name
from ..names import listed_files
from .walking import Listed, Listing

# The marker and metadata files that Spark, file managers and our own checkpoints write.
MARKER = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_\w+|\._.*|\.DS_Store|Thumbs\.db|desktop\.ini"
    r"|\.share\.json|\d{10}-[0-9a-f]{12}\.counts"
)
PICTURES = frozenset({"png", "jpg", "jpeg", "gif", "webp", "ico"})
# Beside a README.md, files with these suffixes are the scripts that made a dataset.
SCRIPTS = frozenset({"py", "sh", "ipynb", "yaml", "yml", "toml", "cff", "bib"})

_NEVER_DATA = re.compile(
    MARKER.pattern + r"|(dataset_(infos?|dict)|config|tokenizer(_config)?|special_tokens_map)\.json"
    r"|chat_template\.jinja|dummy_data\.zip|cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow"
    r"|(MD5|SHA\d+)SUMS(\.txt)?"
)
# Names of files that describe a dataset, in lower case. A document may happen to have one.
_DESCRIPTION = re.compile(
    r"(readme|licen[cs]e)([-_.].*)?\.md|requirements\.txt"
    r"|(readme|licen[cs]e|copying|notice|citation|changelog)(\.txt|\.md|\.rst)?"
)
_ENDING = re.compile(
    r"(?:^|[-_.])(tokenizer(_config)?\.json"
    r"|(checksums?|(md5|sha(1|224|256|384|512))(sums?)?)(\.(txt|json|csv|tsv))?)$"
)
_NOTE_NAMES = frozenset({"note.txt", "notes.txt", "todo.txt", "log.txt", "urls.txt"})
_TABLE_OF_NOTES = re.compile(
    r"(notes?|meta(data)?|stat(istic)?s|info|index|manifest|schema|summary|report|(ex|s)amples?)"
    r"\.(json|csv|tsv)",
    re.IGNORECASE,
)
# Suffixes that both data files and the names above may have.
_SHARED_SUFFIXES = frozenset({"txt", "json", "csv", "tsv", "arrow"})
# In a folder of `save_to_disk`: its state, an earlier save, and a `map` that was stopped.
_LEFT_BY_DATASETS = re.compile(r"state\.json|data-\d{5}-of-\d{5}\.arrow|tmp\w{8}")
_MOST = 0.8
_KINDS_IN_A_MIX = 3
_LEAST_TEXT_IN_A_MIX = 0.01
# Notes and logs come numbered too.
_NOTE_WORD = re.compile(
    r"(?<![a-z])(notes?|todo|logs?|urls|readme|licen[cs]e|errors?|std(out|err)|slurm)(?![a-z])"
)
_DIGITS = re.compile(r"\d+")


class Why(Enum):
    """Why a file may or may not be data."""

    UNKNOWN_KIND = auto()
    NOTE = auto()
    HIDDEN = auto()
    UNLISTED = auto()
    NO_CONFIG = auto()
    NO_SPLIT = auto()


class Doubt(NamedTuple):
    """A file that may or may not be data, with the reason."""

    file: Listed
    why: Why


@dataclass
class Found:
    """One input's files, classified into data and doubted files.

    An input is a folder, a pattern, or the files that were named in one folder.
    """

    listing: Listing
    data: list[Listed] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)  # refused, unless another input reads them


def is_description(name: str) -> bool:
    """Tell whether a name is that of a README, a licence, a checksum or a tokenizer."""
    name = name.lower()
    if "sum" in name or "md5" in name or "sha" in name or "tokenizer" in name:
        return bool(_ENDING.search(name) or _DESCRIPTION.fullmatch(name))
    return bool(_DESCRIPTION.fullmatch(name))


def is_inert(file: Listed) -> bool:
    """Whether a file is empty and no link, or is a picture, and so holds no documents."""
    is_empty = file.entry.size == 0 and not file.entry.is_link
    return is_empty or file.suffix in PICTURES or file.suffix == "svg"


def is_never_data(name: str) -> bool:
    """Whether a file name is that of a marker, config or cache file which holds no documents."""
    return bool(_NEVER_DATA.fullmatch(name))


def sort_out(listing: Listing, has_format: bool, in_company: bool) -> Found:
    """Classify the files of an input that is not a source tree, into data and doubted files.

    With `has_format`, a file of any name may be data. A named file is data. But if `in_company` of
    other inputs from its folder, it may come from a shell's `data/*`, and is dropped if it cannot
    be data.
    """
    named = listing.how == "named"
    found = Found(listing)
    if named and not in_company:
        return _as_named(found, listing.files, has_format)

    @cache
    def folders_with(name: str) -> set[str]:
        """Return the input's folders that hold a file of this name."""
        return {file.folder for file in listing.files if file.name == name}

    unlikely = []
    for file in listing.files:
        name = file.name
        if file.kind and file.suffix not in _SHARED_SUFFIXES and not file.aside and name[0] != ".":
            found.data.append(file)  # the usual case, which needs no further test
            continue
        if _NEVER_DATA.fullmatch(name):
            continue
        if file.kind is None and (
            is_inert(file) or (file.suffix in SCRIPTS and file.folder in folders_with("README.md"))
        ):
            continue
        if name == "state.json" and file.folder in folders_with("dataset_info.json"):
            continue
        if file.aside == "hidden" or (is_description(name) and not (named and file.kind)):
            unlikely.append(file)
        elif file.aside == "unlisted":
            if not _LEFT_BY_DATASETS.fullmatch(name):
                found.doubts.append(Doubt(file, Why.UNLISTED))
        elif file.kind or has_format:
            found.data.append(file)
        else:
            found.doubts.append(Doubt(file, Why.UNKNOWN_KIND))
    if named:
        _warn_of_named_notes(found.data)
        return found
    if listing.how == "pattern" and not found.data and not found.doubts:
        # A pattern that matches nothing else asks for just these.
        matched = [file for file in listing.files if not file.aside and (file.kind or has_format)]
        return _as_named(found, matched, has_format)
    suffixes = [file.suffix for file in found.data]
    found.doubts += _like_the_data(unlikely, set(suffixes))
    if notes := _notes(found.data, suffixes, has_format):
        found.doubts += [Doubt(file, Why.NOTE) for file in found.data if file.url in notes]
        found.data = [file for file in found.data if file.url not in notes]
    return found


def _as_named(found: Found, files: list[Listed], has_format: bool) -> Found:
    """Set the data of `found` to `files`, and return it. Those of unknown kind become doubts."""
    found.data = [file for file in files if file.kind or has_format]
    found.doubts = [
        Doubt(file, Why.UNKNOWN_KIND) for file in files if not (file.kind or has_format)
    ]
    return found


def _warn_of_named_notes(files: list[Listed]) -> None:
    """Warn if some, but not all, of the named files look like notes or READMEs."""
    texts = (file for file in files if file.suffix == "txt")
    notes = [f.url for f in texts if f.name.lower() in _NOTE_NAMES or is_description(f.name)]
    if 0 < len(notes) < len(files):
        warn(
            f"these look like notes, but are named as inputs, and so are read: "
            f"{listed_files(notes)}. If a shell's * named them, use --exclude PATTERN"
        )


def _like_the_data(unlikely: list[Listed], suffixes: set[str]) -> Iterable[Doubt]:
    """Yield a doubt for each `unlikely` file, hidden or a description, that could still be data.

    That takes a known kind, and mostly one of the `suffixes` of the input's data files, as
    notice.txt has beside other .txt files.
    """
    for file in unlikely:
        if file.aside != "hidden":
            if file.kind and (file.suffix in suffixes or not suffixes):
                yield Doubt(file, Why.NOTE)
        elif file.kind and (file.suffix in suffixes or file.suffix not in ("txt", "json")):
            yield Doubt(file, Why.HIDDEN)


def _notes(files: list[Listed], suffixes: list[str], has_format: bool) -> set[str]:
    """Return the URLs of those of an input's data `files` that may be notes about the others.

    Any text passes for plain text, so .txt files must be a fair part of the input, or in a series.
    JSON and CSV must have the text column, which their reader checks, so only their name counts.
    `suffixes` has each file's suffix. With `has_format`, only names such as notes.txt count.
    """
    texts = [file for file in files if file.suffix == "txt" and file.entry.size]
    notes = [file for file in texts if file.name.lower() in _NOTE_NAMES]
    if len(notes) == len(files):
        return set()
    if not has_format and len(set(suffixes)) > 1:
        sizes: Counter[str | None] = Counter()
        for file in files:
            sizes[file.kind] += file.entry.size or 0
        bulk = _MOST * sizes.total()
        tables = [file for file in files if _TABLE_OF_NOTES.fullmatch(file.name)]
        kinds = Counter(file.kind for file in files) - Counter(file.kind for file in tables)
        is_mix = len(kinds) >= _KINDS_IN_A_MIX and max(sizes.values()) < bulk
        if is_mix:
            is_text_data = sizes["text"] >= _LEAST_TEXT_IN_A_MIX * sizes.total()
        else:
            is_text_data = sizes["text"] >= bulk and 2 * kinds["text"] > len(files)
            notes += tables
        if not is_text_data:
            notes += _outside_any_series(texts, files)
    return {file.url for file in notes}


def _outside_any_series(texts: list[Listed], files: list[Listed]) -> list[Listed]:
    """Return the `texts` that are neither numbered alike, nor continue the other `files`' names.

    book-1.txt with book-2.txt, and part-b.txt after part-a.jsonl, are likely to be data. But
    part-a.txt beside part-a.jsonl is not.
    """

    def series(stem: str) -> str:
        """Return a name without its last character and any digits before that."""
        return stem[:-1].rstrip(string.digits)

    stems = {split_name(file.url)[0] for file in files if file.kind != "text"}
    others = set(map(series, stems))
    shapes = [(file.folder, _DIGITS.sub("0", file.name)) for file in texts]
    numbered = {
        shape
        for shape, count in Counter(shapes).items()
        if count > 1 and not _NOTE_WORD.search(shape[1].lower())
    }
    return [
        file
        for file, shape in zip(texts, shapes, strict=True)
        if file.url[:-4] in stems or not (shape in numbered or series(file.url[:-4]) in others)
    ]
