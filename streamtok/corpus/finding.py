"""Turns the files, folders, patterns and URLs that a user names into a sorted list of files."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..errors import InputError
from ..errors.warning import warn
from ..options.declaring import option
from ..options.sizes import counted
from ..stage.files import collector_paused
from ..storage.access import current_access
from ..storage.addresses import is_remote
from ..storage.download import seen
from ..storage.failures import storage_errors
from ..storage.listing import tree_of
from ..storage.redacting import clean
from ..storage.remote import concurrently
from . import strays
from .file_kinds import HEAD_BYTES, KNOWN_KINDS, TABLES, is_binary, parse_format
from .file_kinds import split_name as split_name
from .interface import InputFile
from .names import listed
from .splits import splits_of, usual_name
from .walking import Listed, ShardsIn, list_input

_REMEDY = "Check the address and your access to it"
_NAME_IT = "To read others, name their kind with --input-format, where txt takes any file as text"
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class FindOptions:
    """Which of the named files are inputs, and of what kind."""

    input_format: str | None = option(
        None,
        "The inputs' kind and codec, such as jsonl.zst, where their names do not tell. "
        "txt reads any file.",
        "KIND",
    )
    split: str | None = option(
        None, "Read one split of a folder that is laid out as datasets expects.", "NAME"
    )

    def __post_init__(self) -> None:
        if self.input_format is not None:
            parse_format(self.input_format)
        if self.split is not None and not (isinstance(self.split, str) and self.split):
            raise InputError(f"split must be a name such as 'train', not {self.split!r}")


class Inputs(NamedTuple):
    files: list[InputFile]
    passed_over: list[str]  # files in the named folders that are of no known kind, or no data


class _Found(NamedTuple):
    root: str | None  # the folder that was searched; None if a file was named
    files: list[InputFile]
    passed_over: list[str]
    real: dict[str, str]  # where the URLs with links in them lead


def is_dataset(source: Any) -> bool:
    datasets = sys.modules.get("datasets")
    return datasets is not None and isinstance(source, datasets.Dataset)


def find_files(
    inputs: Any, options: FindOptions, ignore: Callable[[str], bool], shards_in: ShardsIn
) -> Inputs:
    """Find the files of one input or several. In folders and patterns, pass over `ignore`d URLs."""
    if is_dataset(inputs):
        if options != FindOptions():
            raise InputError("input_format and split choose files: leave them out for a Dataset")
        version, size = inputs._fingerprint, len(inputs)
        return Inputs([InputFile("dataset", "dataset", None, size, version, "dataset", inputs)], [])
    names = _names(inputs)
    remote = any(map(is_remote, names))
    seen.clear()  # a version may be as coarse as a second
    with current_access().knowing(names).applied(), collector_paused():
        found = concurrently(lambda name: _find(name, options, ignore, shards_in), names, remote)
        chosen = _choose_split(found, options.split)
        once = {file.url: file for file in reversed(chosen)}
        files = _check_contents([once[url] for url in sorted(once)], options, remote)
    if others := sorted({url for each in found for url in each.passed_over} - once.keys()):
        warn(
            f"passed over {counted(len(others), 'file')} of no kind that streamtok reads, or that "
            f"only describe the data: {_shown(others)}. To read one, name it as an input, with "
            "--input-format if its name does not tell its kind"
        )
    if not options.input_format:
        _warn_of_notes(found, once)
    real = {url: real for each in found for url, real in each.real.items()}
    if real or len(once) < len(chosen):
        _warn_of_repeats(chosen, real)
    return Inputs(files, others)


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
    first: dict[str, str] = {}
    for name in filter(is_remote, names):
        if first.setdefault(clean(name), name) != name:
            raise InputError(
                f"two inputs are {clean(name)} but for a password, key or signature, which is "
                "never stored: name that file once, or if they are two files, download them"
            )
    return names


def _find(
    name: str, options: FindOptions, ignore: Callable[[str], bool], shards_in: ShardsIn
) -> _Found:
    given, given_codec = parse_format(options.input_format) if options.input_format else (None,) * 2
    with storage_errors(f"list {clean(name)}", _REMEDY):
        root, entries = list_input(name, shards_in, any_file=given == "text")
        if root is not None:
            entries = [each for each in entries if not ignore(each.url)]
    if root is not None and given != "text":
        entries = [each for each in entries if not strays.is_description(each.name)]
    unwanted = set() if root is None else _strays(entries)
    found = _Found(root, [], [], {})
    for url, label, _, entry, real in entries:
        _, kind, codec = split_name(label)
        if given:
            kind, codec = given, None if given in TABLES else given_codec or codec
        if kind not in TABLES:
            codec = codec or entry.codec  # as after `gsutil cp -z`
        if kind is None or url in unwanted:
            found.passed_over.append(url)
            continue
        if entry.size is None:
            raise InputError(f"the server does not tell the size of {url}: download it first")
        found.files.append(InputFile(url, kind, codec, entry.size, entry.version, label))
        if real != url:
            found.real[url] = real
    if not found.files:
        problem = (
            "there is no file to read in {}" if root else "the name of {} does not tell its kind"
        )
        hint = "" if given else f": {KNOWN_KINDS}. {_NAME_IT}"
        raise InputError(problem.format(clean(name)) + hint)
    return found


def _strays(entries: list[Listed]) -> set[str]:
    """A pattern that matches nothing else asks for just these."""
    urls = {each.url for each in entries if strays.is_by_product(each.name)}
    return urls if any(each.url not in urls for each in entries) else set()


def _choose_split(found: list[_Found], asked: str | None) -> list[InputFile]:
    """Return the files of the `asked` split, or all, in the order in which they were named."""
    asked = asked and usual_name(asked)
    files: list[tuple[InputFile, set[str]]] = []
    for each in found:
        # The folder of a named file may tell its split, as when a shell expands data/*/*.
        root = each.root or posixpath.dirname(each.files[0].url)
        splits = splits_of([file.label for file in each.files], posixpath.basename(root), asked)
        if asked and not any(splits):
            splits = [{"train"}] * len(splits)  # as `datasets` takes them
        files += zip(each.files, splits, strict=True)
    present = sorted({split for _, splits in files for split in splits})
    if not asked:
        if len(present) > 1:
            warn(
                f"the inputs hold the splits {listed(present)}, which are read as one: "
                "to take one alone, use --split"
            )
        return [file for file, _ in files]
    if asked not in present:
        raise InputError(f"the inputs have no split {asked!r}, only {listed(present)}: fix --split")
    if loose := [file.url for file, splits in files if not splits]:
        warn(f"--split leaves out the files that are in no split: {_shown(loose)}")
    return [file for file, splits in files if asked in splits]


def _check_contents(files: list[InputFile], options: FindOptions, remote: bool) -> list[InputFile]:
    """Refuse Git LFS pointers. Where a format names no codec, see whether a name's is true."""
    unsure = bool(options.input_format and not parse_format(options.input_format)[1])

    def check(file: InputFile) -> InputFile:
        with storage_errors(f"read {file.url}", _REMEDY):
            tree, path = tree_of(file.url)
            head = tree.read(path, 0, min(file.size, 4 * HEAD_BYTES))
        if strays.LFS_POINTER.match(head):
            raise InputError(
                f"{file.url} is a Git LFS pointer, not the file itself: run `git lfs pull`"
            )
        return replace(file, codec=None) if unsure and not is_binary(head) else file

    doubtful = [
        file
        for file in files
        if file.size in strays.LFS_POINTER_BYTES or (unsure and file.codec and file.size)
    ]
    checked = {file.url: file for file in concurrently(check, doubtful, remote)}
    return [checked.get(file.url, file) for file in files]


def _warn_of_notes(found: list[_Found], chosen: dict[str, InputFile]) -> None:
    groups = ([file for file in each.files if file.url in chosen] for each in found)
    if odd := [file.url for group in groups for file in strays.odd_ones(group)]:
        warn(
            f"these are of another kind than the files beside them, and are read as data too: "
            f"{_shown(odd)}. If they are notes, name the data by a pattern"
        )


def _warn_of_repeats(files: list[InputFile], real: dict[str, str]) -> None:
    named: set[str] = set()
    first: dict[str, str] = {}
    repeated, linked = {}, []
    for file in files:
        if file.url in named:
            repeated[file.url] = True
        elif (earlier := first.setdefault(real.get(file.url, file.url), file.url)) != file.url:
            linked.append(f"{earlier} and {file.url}")
        named.add(file.url)
    if repeated:
        warn(f"these inputs are named twice or more, and are read once: {_shown(list(repeated))}")
    if linked:
        warn(
            f"links lead twice to the same file, which is read under each name: {_shown(linked)}. "
            "Unless its rows are meant to repeat, leave one name out"
        )


def _shown(urls: list[str]) -> str:
    more = len(urls) - _NAMES_SHOWN
    return ", ".join(map(repr, urls[:_NAMES_SHOWN])) + (f" and {more:,} more" if more > 0 else "")
