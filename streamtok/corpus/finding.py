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
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InputError
from ..storage.folder import is_local, locate, storage_errors, url_of
from .interface import InputFile

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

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
# What each file system calls the fact that changes with a file's content.
_VERSION_KEYS = (
    "ETag",
    "etag",
    "blob_id",
    "mtime",
    "LastModified",
    "last_modified",
    "Last-Modified",
)

_Info = dict[str, Any]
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
    fs, path = locate(name)
    fs.invalidate_cache()
    # An archive's members are opened through the whole chain, as in zip://a.txt::all.zip.
    chain = name[name.index("::") :] if "::" in name and "://" in name else ""
    if fs.isfile(path):
        base = posixpath.basename(path.partition("?")[0] if "://" in path else path)
        if not (file := _describe(url_of(fs, path) + chain, base, _info(fs, path))):
            raise InputError(f"the name of {name} does not tell its kind: {_KNOWN_KINDS}")
        return Inputs([file], [])
    if fs.isdir(path):
        root, entries = path, _walk(fs, path, shards_in)
    elif has_magic(path):
        root, entries = posixpath.dirname(re.split(r"[*?[]", path)[0]), _match(fs, path, shards_in)
    else:
        raise InputError(f"there is no file or folder {name}")
    found = Inputs([], [])
    for path, info in entries:
        url = url_of(fs, path) + chain
        if ignore(url) or _NOT_DATA.fullmatch(posixpath.basename(path)):
            continue
        if file := _describe(url, path[len(root) :].lstrip("/"), info):
            found.files.append(file)
        else:
            found.passed_over.append(url)
    return found


def _describe(url: str, label: str, info: _Info) -> InputFile | None:
    _, kind, codec = split_name(label)
    if kind is None:
        return None
    if info["size"] is None:
        raise InputError(f"the server does not tell the size of {url}: download it first")
    version = next((str(info[key]) for key in (*_VERSION_KEYS, "created") if info.get(key)), "")
    return InputFile(url, kind, codec, info["size"], version, label)


def _info(fs: AbstractFileSystem, path: str) -> _Info:
    if not is_local(fs):
        return dict(fs.info(path))
    # A broken link is listed, to be refused or skipped as a bad file.
    exists = os.path.exists(path)
    return dict(fs.info(os.path.realpath(path))) if exists else {"type": "other", "size": 0}


def _match(
    fs: AbstractFileSystem, pattern: str, shards_in: ShardsIn
) -> Iterator[tuple[str, _Info]]:
    """As in a shell, a wildcard does not match a hidden name."""
    for path, info in fs.glob(pattern, detail=True).items():
        if path.count("/.") > pattern.count("/."):
            continue
        info = _info(fs, path) if info.get("islink") else info
        yield from _walk(fs, path, shards_in) if info["type"] == "directory" else [(path, info)]


def _walk(
    fs: AbstractFileSystem,
    folder: str,
    shards_in: ShardsIn,
    above: tuple[int, ...] = (),
    named: bool = True,
) -> Iterator[tuple[str, _Info]]:
    """Yield the files below a folder, but for those that Arrow and Spark also take as hidden."""
    if is_local(fs):
        if (inode := hash(os.stat(folder)[1:3])) in above:  # a link back up
            return
        above += (inode,)
    entries = {info["name"].rstrip("/"): info for info in fs.ls(folder, detail=True)}
    entries.pop(folder, None)
    if {f"{folder}/state.json", f"{folder}/dataset_info.json"} <= entries.keys():
        # A saved dataset, which may have the caches of later maps beside its own files.
        state = json.loads(fs.cat_file(f"{folder}/state.json"))
        paths = [f"{folder}/{file['filename']}" for file in state["_data_files"]]
        entries = {path: fs.info(path) for path in paths}
    # A job's output among its inputs may hold their text, which would then be read twice.
    shards = () if named else shards_in(url_of(fs, folder), [*map(posixpath.basename, entries)])
    for path, info in entries.items():
        if (name := posixpath.basename(path)).startswith((".", "_")) or name in shards:
            continue
        info = _info(fs, path) if info.get("islink") else info
        if info["type"] == "directory":
            yield from _walk(fs, path, shards_in, above, named=False)
        else:
            yield path, info
