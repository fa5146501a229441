"""Turns the files, folders, patterns and URLs that a user names into a sorted list of files."""

from __future__ import annotations

import json
import os
import posixpath
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from glob import has_magic
from typing import Any, NamedTuple

from ..errors import InputError
from ..storage.folder import storage_errors
from ..storage.listing import Entry, Tree, tree_of
from .interface import InputFile

_KINDS = {
    "parquet": ("parquet", "pq"),
    "arrow": ("arrow", "arrows", "feather", "ipc"),
    "jsonl": ("jsonl", "ndjson", "json"),
    "csv": ("csv", "tsv"),
    "text": ("txt", "text"),
}
_KIND_OF = {suffix: kind for kind, suffixes in _KINDS.items() for suffix in suffixes}
_CODECS = {"gz": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "xz": "xz", "lz4": "lz4"}
_KNOWN_KINDS = (
    "streamtok reads .parquet and .arrow files, and .jsonl, .json, .csv, .tsv and .txt files, "
    "also as .gz, .zst, .bz2, .xz or .lz4"
)
# Files that lie beside a corpus and only look like a part of it.
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|notice)(\.txt|\.md)?"
    r"|(dataset_(infos?|dict)|(.*[-_])?tokenizer(_config)?)\.json",
    re.IGNORECASE,
)
# Given a folder and the names in it, returns those of the shards that jobs wrote there.
ShardsIn = Callable[[str, Collection[str]], Collection[str]]


@dataclass(frozen=True)
class FindOptions:
    """Which of the named files are inputs, and of what kind."""


class Inputs(NamedTuple):
    files: list[InputFile]
    passed_over: list[str]  # files in the named folders that are of no known kind


def is_dataset(source: Any) -> bool:
    datasets = sys.modules.get("datasets")
    return datasets is not None and isinstance(source, datasets.Dataset)


def split_name(name: str) -> tuple[str, str | None, str | None]:
    """Return the stem, kind and codec of a file name such as `web.jsonl.gz`."""
    stem, suffix = posixpath.splitext(name)
    if codec := _CODECS.get(suffix[1:].lower()):
        stem, suffix = posixpath.splitext(stem)
    kind = _KIND_OF.get(suffix[1:].lower())
    return stem, None if codec and kind in ("parquet", "arrow") else kind, codec


def find_files(
    inputs: Any, options: FindOptions, ignore: Callable[[str], bool], shards_in: ShardsIn
) -> Inputs:
    """Find the files of one input or several. In folders and patterns, pass over `ignore`d URLs."""
    if is_dataset(inputs):
        version, size = inputs._fingerprint, len(inputs)
        return Inputs([InputFile("dataset", "dataset", None, size, version, "dataset", inputs)], [])
    files: dict[str, InputFile] = {}
    passed_over: list[str] = []
    for name in _names(inputs):
        with storage_errors(f"list {name}", "Check the address and your access to it"):
            found = _find(name, ignore, shards_in)
        if not found.files:
            raise InputError(f"there is no file to read in {name}: {_KNOWN_KINDS}")
        files = {file.url: file for file in found.files} | files
        passed_over += found.passed_over
    return Inputs([files[url] for url in sorted(files)], passed_over)


def _names(inputs: Any) -> list[str]:
    names = []
    several = isinstance(inputs, Iterable) and not isinstance(inputs, str | dict)
    for name in inputs if several else [inputs]:
        if not isinstance(name, str | os.PathLike):
            raise InputError(
                f"inputs must be paths, patterns, URLs or one Dataset, not {type(inputs).__name__}"
                ". Of a DatasetDict pass one split, and of a streaming dataset its files' URLs"
            )
        names.append(os.fspath(name))
    if not names or not all(names):
        raise InputError("no input is named: pass a file, a folder, a pattern or a URL")
    return names


def _find(name: str, ignore: Callable[[str], bool], shards_in: ShardsIn) -> Inputs:
    tree, path = tree_of(name)
    entry = tree.entry(path)
    if entry and not entry.is_folder:
        base = posixpath.basename(path.partition("?")[0] if "://" in path else path)
        if not (file := _describe(tree.url(path), base, entry)):
            raise InputError(f"the name of {name} does not tell its kind: {_KNOWN_KINDS}")
        return Inputs([file], [])
    if entry:
        root, entries = path, _walk(tree, path, shards_in)
    elif has_magic(path):
        root = posixpath.dirname(re.split(r"[*?[]", path)[0])
        entries = _match(tree, path, shards_in)
    else:
        raise InputError(f"there is no file or folder {name}")
    found = Inputs([], [])
    for entry in entries:
        url = tree.url(entry.path)
        if ignore(url) or _NOT_DATA.fullmatch(posixpath.basename(entry.path)):
            continue
        if file := _describe(url, entry.path[len(root) :].lstrip("/"), entry):
            found.files.append(file)
        else:
            found.passed_over.append(url)
    return found


def _describe(url: str, label: str, entry: Entry) -> InputFile | None:
    _, kind, codec = split_name(label)
    if kind is None:
        return None
    if entry.size is None:
        raise InputError(f"the server does not tell the size of {url}: download it first")
    return InputFile(url, kind, codec, entry.size, entry.version, label)


def _match(tree: Tree, pattern: str, shards_in: ShardsIn) -> Iterator[Entry]:
    for entry in tree.matches(pattern):
        yield from _walk(tree, entry.path, shards_in) if entry.is_folder else [entry]


def _walk(
    tree: Tree, folder: str, shards_in: ShardsIn, above: tuple[str, ...] = ()
) -> Iterator[Entry]:
    """Yield the files below a folder, but for those that Arrow and Spark also take as hidden."""
    if (real := tree.real(folder)) in above:  # a link back up
        return
    entries = {posixpath.basename(entry.path): entry for entry in tree.entries(folder)}
    if {"state.json", "dataset_info.json"} <= entries.keys():
        # A saved dataset, which may have the caches of later maps beside its own files.
        state = json.loads(tree.read(f"{folder}/state.json"))
        entries = {file["filename"]: entries[file["filename"]] for file in state["_data_files"]}
    # A job's output among its inputs may hold their text, which would then be read twice.
    shards = shards_in(tree.url(folder), entries) if above else ()
    for name, entry in entries.items():
        if name.startswith((".", "_")) or name in shards:
            continue
        if entry.is_folder:
            yield from _walk(tree, entry.path, shards_in, (*above, real))
        else:
            yield entry
