"""Lists what one file, folder, pattern or URL stands for."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from ..errors import InputError
from ..storage.failures import status_of
from ..storage.listing import Entry, Tree, matches, pattern_root, tree_of
from ..storage.redacting import clean
from ..storage.remote import concurrently
from .strays import is_hidden

# Given a folder and the names in it, returns those of the shards that jobs wrote there.
ShardsIn = Callable[[str, Collection[str]], Collection[str]]


class Listed(NamedTuple):
    url: str
    label: str  # the path below the folder or pattern that was named
    name: str
    entry: Entry
    real: str  # its URL without links


class Listing(NamedTuple):
    root: str | None  # the folder that was searched; None if a file was named
    files: list[Listed]


class _Folder(NamedTuple):
    path: str
    real_paths: tuple[str, ...]  # of the folders that led here, and its own


def list_input(name: str, shards_in: ShardsIn, any_file: bool) -> Listing:
    tree, path = tree_of(name)
    entry = _named(tree, path)
    if entry and not entry.is_folder:
        label = posixpath.basename(path.partition("?")[0] if "://" in path else path)
        return Listing(
            None, [Listed(tree.url(path), label, label, entry, tree.url(tree.real(path)))]
        )
    if entry:
        root, found = entry.path, [entry]
    elif tree.has_wildcards(path):
        root, found = pattern_root(path), matches(tree, path)
    else:
        raise InputError(f"there is no file or folder {clean(name)}")

    real_folder = cache(lambda folder: folder and tree.real(folder))
    files: dict[str, Listed] = {}

    def add(entry: Entry) -> None:
        path = entry.path
        folder, _, name = path.rpartition("/")
        url = real = tree.url(path)
        if not tree.remote and (entry.is_link or real_folder(folder) != folder):
            real = tree.real(path) if entry.is_link else f"{real_folder(folder)}/{name}"
        files[url] = Listed(url, path[len(root) :].lstrip("/"), name, entry, real)

    def children(folder: _Folder) -> list[Entry]:
        return _children(tree, folder, shards_in, any_file)

    level: list[tuple[tuple[str, ...], list[Entry]]] = [((), found)]
    while level:
        folders = []
        for above, entries in level:
            for entry in entries:
                if not entry.is_folder:
                    add(entry)
                elif (real := real_folder(entry.path)) not in above:  # or it is a link back up
                    folders.append(_Folder(entry.path, (*above, real)))
        listings = concurrently(children, folders, tree.remote)
        level = [(each.real_paths, below) for each, below in zip(folders, listings, strict=True)]
    return Listing(root, [files[url] for url in sorted(files)])


def _named(tree: Tree, path: str) -> Entry | None:
    """A right to what is below `data/` gives none to ask about `data` itself, or about `data*`."""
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


def _children(tree: Tree, folder: _Folder, shards_in: ShardsIn, any_file: bool) -> list[Entry]:
    entries = {entry.name: entry for entry in tree.entries(folder.path)}
    if {"state.json", "dataset_info.json"} <= entries.keys():
        return _saved_dataset(tree, folder.path, entries)
    # A job's output among its inputs may hold their text, which would then be read twice.
    shards = shards_in(tree.url(folder.path), entries) if len(folder.real_paths) > 1 else ()
    return [
        entry
        for name, entry in entries.items()
        if not (name[0] in "._" and is_hidden(name, entry.is_folder, any_file))
        and name not in shards
    ]


def _saved_dataset(tree: Tree, folder: str, entries: dict[str, Entry]) -> list[Entry]:
    """The files that `save_to_disk` lists. Others beside them are the caches of later maps."""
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
    return [entries[name] for name in names]
