"""Lists the files that one file, folder, pattern or URL stands for."""

from __future__ import annotations

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from itertools import groupby
from typing import Literal, NamedTuple

from ...errors import InputError
from ...storage.failures import status_of
from ...storage.listing import Entry, Tree, matches, pattern_root, tree_of
from ...storage.redacting import clean
from ...storage.remote import concurrently
from ...storage.urls import WEB
from ..file_kinds import read_name
from .globs import Exclusions

# Given a folder's URL and the names in it, returns the names of the shards that jobs wrote there.
# Given None for the names, it lists the folder itself.
ShardsIn = Callable[[str, Collection[str] | None], Collection[str]]
# Why a file that a search found is set aside: its path has a name that starts with a dot, or it is
# in a folder of `save_to_disk` whose state.json does not list it.
Aside = Literal["", "hidden", "unlisted"]

TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".cache", ".huggingface", ".streamtok", ".snapshot", "__MACOSX"}
    | {".ipynb_checkpoints", "__pycache__", ".venv", ".tox"}
    | {"_temporary", "_spark_metadata", "_delta_log"}
)
# Only a folder with such a name in it can be a job's output, and is worth a request.
_SHARD = re.compile(r"(-(?<!-of-)\d{5,}|^joined)\.[a-z]")


class Listed(NamedTuple):
    """A file that listing an input found, with what its name tells about it."""

    url: str
    label: str  # the path below the folder or pattern that was named
    name: str
    suffix: str  # the last suffix, in lower case
    kind: str | None  # its format, as far as the name tells
    codec: str | None
    entry: Entry
    real: str  # its URL without links
    aside: Aside

    @property
    def folder(self) -> str:
        """The URL of the folder that holds the file."""
        return self.url.rpartition("/")[0]


class Listing(NamedTuple):
    """All the files of one input, before any is classified as data."""

    name: str  # as the user gave it, without secrets
    root: str  # the URL of the folder that was searched, or that holds the named files
    how: Literal["named", "folder", "pattern"]
    files: list[Listed]


class Search(NamedTuple):
    """The rules by which a walk through folders leaves out files and subfolders."""

    shards_in: ShardsIn
    exclusions: Exclusions
    skips: Callable[[Entry], bool]  # asked of the names in a folder that start with . or _


class _PendingFolder(NamedTuple):
    """A folder that the search has yet to list."""

    path: str
    real_paths: tuple[str, ...]  # of the folders that led here, and its own
    aside: Aside


def is_tool_folder(entry: Entry) -> bool:
    """Whether an entry is a tool's own folder, such as `.git` or `__pycache__`."""
    return entry.is_folder and entry.name in TOOL_FOLDERS


def is_web(url: str) -> bool:
    """Whether a URL, or the last of a chain, is HTTP or HTTPS."""
    return url.rpartition("::")[2].partition("://")[0] in WEB


def list_input(name: str, search: Search) -> Listing:
    """List the files that the path, pattern or URL `name` stands for, sorted by URL.

    `search` says what to leave out of folders. Raises `InputError` if a name without wildcards does
    not exist.
    """
    tree, path = tree_of(name)
    entry = _named(tree, path)
    if entry and not entry.is_folder:
        plain = path.partition("?")[0] if "://" in path else path
        folder, label = posixpath.split(plain)
        url, real = tree.url(path), tree.url(tree.real(path))
        file = Listed(url, label, label, *read_name(label), entry, real, "")
        return Listing(clean(name), tree.url(folder), "named", [file])
    if entry:
        files = _walk(tree, entry.path, [entry], search)
        return Listing(clean(name), tree.url(entry.path), "folder", files)
    if not tree.has_wildcards(path):
        hint = ". If it is a folder, end its URL with a slash" if is_web(name) else ""
        raise InputError(f"there is no file or folder {clean(name)}{hint}")
    root = pattern_root(path)
    files = _walk(tree, root, matches(tree, path), search)
    return Listing(clean(name), tree.url(root), "pattern", files)


def without_by_products(listing: Listing, shards_in: ShardsIn) -> Listing:
    """Return a pattern's listing without files in tools' folders and earlier jobs' shards.

    If that would leave nothing, the listing is returned whole, as is that of a folder, a named file
    or a pattern on the web.
    """
    if listing.how != "pattern" or is_web(listing.root):
        return listing
    dropped: set[str] = set()
    for below, group in groupby(listing.files, lambda file: file.label.rpartition("/")[0]):
        files = list(group)
        if any(name not in listing.name for name in TOOL_FOLDERS.intersection(below.split("/"))):
            dropped.update(file.url for file in files)
        elif below and any(_SHARD.search(file.name) for file in files):
            shards = shards_in(files[0].folder, None)
            dropped.update(file.url for file in files if file.name in shards)
    if len(dropped) in (0, len(listing.files)):
        return listing
    return listing._replace(files=[file for file in listing.files if file.url not in dropped])


def _walk(tree: Tree, root: str, found: list[Entry], search: Search) -> list[Listed]:
    """Return the files among `found` and in all folders below them, sorted by URL.

    Their labels are relative to `root`.
    """
    real_folder = cache(lambda folder: folder and tree.real(folder))
    files: dict[str, Listed] = {}
    start, make = len(root), Listed._make

    def add(
        above: _PendingFolder, entries: dict[str, Entry], aside: Aside
    ) -> Iterator[_PendingFolder]:
        """Add to `files` those among the `entries` of the folder `above`; yield its subfolders.

        Each is marked with `aside`. A link back to a folder above is not followed.
        """
        real_parent = real_folder(above.path)
        is_linked = real_parent != above.path and not tree.remote
        for name, entry in entries.items():
            path, is_link = entry.path, entry.is_link
            if entry.is_folder:
                if (real := real_folder(path)) not in above.real_paths:  # or it is a link back up
                    yield _PendingFolder(path, (*above.real_paths, real), aside)
                continue
            url = real = tree.url(path) if tree.remote else path
            if aside and url in files:  # the pattern has matched it
                continue
            if is_linked or (is_link and not tree.remote):
                real = tree.real(path) if is_link else f"{real_parent}/{name}"
            suffix, kind, codec = read_name(name)
            label = path[start:].lstrip("/")
            files[url] = make((url, label, name, suffix, kind, codec, entry, real, aside))

    by_parent: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in found:
        parent, _, name = entry.path.rpartition("/")
        by_parent[parent][name] = entry
    level = [
        folder
        for parent, entries in by_parent.items()
        for folder in add(_PendingFolder(parent, (), ""), entries, "")
    ]
    while level:
        listings = concurrently(partial(_children, tree, search), level, tree.remote)
        level = [
            folder
            for above, groups in zip(level, listings, strict=True)
            for aside, entries in groups.items()
            for folder in add(above, entries, above.aside or aside)
        ]
    return [files[url] for url in sorted(files)]


def _named(tree: Tree, path: str) -> Entry | None:
    """Return the entry at a path that the user gave, or None if there is none.

    Permission to read below `data/` may not cover asking about `data` itself, or about `data*`. So
    if the store refuses, a pattern gives None, and a path that can be listed gives a folder's
    entry.
    """
    try:
        return tree.entry(path)
    except Exception as error:
        if status_of(error) not in (400, 401, 403):
            raise
        if tree.has_wildcards(path):
            return None
        if isinstance(error, PermissionError) and tree.entries(path):
            return Entry(path, True, 0, "")
        raise


def _children(tree: Tree, search: Search, folder: _PendingFolder) -> dict[Aside, dict[str, Entry]]:
    """List a folder for the search: its entries by name, grouped as plain, hidden or unlisted.

    Excluded names, tools' folders and jobs' shards are left out.
    """
    try:
        entries = {entry.path.rpartition("/")[2]: entry for entry in tree.entries(folder.path)}
    except PermissionError:
        if folder.aside != "hidden":
            raise
        return {}
    saved: set[str] | None = None
    if not folder.aside and {"state.json", "dataset_info.json"} <= entries.keys():
        saved = _saved_files(tree, folder.path, entries)
    if len(folder.real_paths) > 1:
        # A job's output among its inputs may hold their text, which would then be read twice.
        for name in search.shards_in(tree.url(folder.path), entries):
            entries.pop(name, None)
    if search.exclusions:
        excluded = search.exclusions.has
        entries = {name: e for name, e in entries.items() if not excluded(tree.url(e.path))}
    hidden = {}
    for name in [name for name in entries if name[:1] in "._" and name not in (saved or ())]:
        if search.skips(entries[name]):
            del entries[name]
        elif name.startswith("."):
            hidden[name] = entries.pop(name)
    unlisted = {} if saved is None else {name: entries.pop(name) for name in entries.keys() - saved}
    return {"": entries, "hidden": hidden, "unlisted": unlisted}


def _saved_files(tree: Tree, folder: str, entries: Collection[str]) -> set[str]:
    """Return the names of the files that the state.json of `save_to_disk` lists.

    Raises `InputError` if it is malformed, or lists a name that is not among `entries`.
    """
    state = f"{folder}/state.json"
    content = tree.read(state)
    try:
        names = [str(file["filename"]) for file in json.loads(content)["_data_files"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{tree.url(state)} does not list a saved dataset's files: name them by a pattern"
        ) from None
    if missing := [name for name in names if name not in entries]:
        raise InputError(
            f"{tree.url(state)} lists {missing[0]!r}, which is not there: copy the dataset again"
        )
    return set(names)
