"""Turns the files, folders, patterns and URLs that a user names into a sorted list of files."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from ...errors import InputError
from ...options import option
from ...storage.access import current_access
from ...storage.addresses import is_remote
from ...storage.download import seen
from ...storage.failures import storage_errors
from ...storage.redacting import clean
from ...storage.remote import concurrently
from ...text.stage.files import collector_paused
from ..file_kinds import KNOWN_KINDS, TABLES, parse_format
from ..interface import InputFile
from .configs import ALL, apply_cards
from .earlier_rules import keep_earlier_split, read_earlier, was_hidden
from .globs import Exclusions, lineage, shared_folder
from .peeking import REMEDY, check_contents, refuse_index_page
from .refusals import refuse_doubts
from .repeats import refuse_copies, without_links
from .source_trees import source_trees, text_files
from .splits import check_no_held_out, keep_split
from .strays import Found, sort_out
from .walking import (
    Listed,
    Listing,
    Search,
    ShardsIn,
    is_tool_folder,
    list_input,
    without_by_products,
)


@dataclass(frozen=True)
class FindOptions:
    """The options that choose which of the named files are read, and in which format."""

    input_format: str | None = option(
        None,
        "The inputs' kind and codec, such as jsonl.zst, where their names do not tell. "
        "txt reads any file.",
        "KIND",
    )
    split: str | None = option(
        None,
        "Read one split, such as train, or every file with all. Needed where the inputs hold "
        "validation or test files beside others.",
        "NAME",
    )
    # Like the inputs' names, these two decide which files get shards, and not what a shard holds.
    config: str | None = option(
        None, "Read this config of a dataset card, or all.", "NAME", shapes_output=False
    )
    exclude: str | Iterable[str] | None = option(
        None,
        "Leave out the files and folders whose name or path ends like this, as in '*.log' or "
        "'old/*.txt'. Can be repeated.",
        "PATTERN",
        parse=tuple,
        repeats=True,
        shapes_output=False,
    )
    # Not a user's option. Resuming a job from before 0.2 sets it, to find the same files as then.
    earlier_rules: bool = False
    # Not a user's option. A job that reads few of the files calls `peeked` on just those.
    defers_peeking: bool = False

    def __post_init__(self) -> None:
        """Raise `InputError` for a bad option, and make `exclude` a sorted tuple or None."""
        if self.input_format is not None:
            parse_format(self.input_format)
        for name, example in (("split", "train"), ("config", "en")):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, str) and value):
                raise InputError(f"{name} must be a name such as {example!r}, not {value!r}")
        vars(self).update(exclude=_patterns(self.exclude) or None)


class Inputs(NamedTuple):
    """The result of `find_files`: the files to read, sorted by URL."""

    files: list[InputFile]


def is_dataset(source: Any) -> bool:
    """Whether `source` is a `datasets.Dataset`. This does not import `datasets`."""
    datasets = sys.modules.get("datasets")
    return datasets is not None and isinstance(source, datasets.Dataset)


def find_files(
    inputs: Any,
    options: FindOptions,
    ignore: Callable[[str], bool],
    shards_in: ShardsIn,
    whole_files: bool = False,
) -> Inputs:
    """Return the data files that `inputs` stands for: paths, patterns, URLs or a `Dataset`.

    Folders and patterns leave out the URLs for which `ignore` is true, and the shards of earlier
    jobs, which `shards_in` names. With `whole_files`, an input may be a source tree. Raises
    `InputError` if there is no file, or if it is unclear which ones are data.
    """
    if is_dataset(inputs):
        return Inputs([_dataset_file(inputs, options)])
    names = _names(inputs)
    seen.clear()  # a file may have changed within the second that its version shows
    with current_access().knowing(names).applied(), collector_paused():
        return Inputs(_find(names, options, ignore, shards_in, whole_files))


def _find(
    names: list[str],
    options: FindOptions,
    ignore: Callable[[str], bool],
    shards_in: ShardsIn,
    whole_files: bool,
) -> list[InputFile]:
    """Return the data files of the named inputs, sorted by URL. Repeats are dropped or refused."""
    remote, earlier = any(map(is_remote, names)), options.earlier_rules
    given, given_codec = parse_format(options.input_format) if options.input_format else (None,) * 2
    exclusions = Exclusions(options.exclude or ())
    skips = partial(was_hidden, as_txt=given == "text") if earlier else is_tool_folder
    search = Search(shards_in, exclusions, skips)
    listings = concurrently(partial(_list, search, ignore, earlier), names, remote)
    listings = _joined(_without_excluded(listings, exclusions))

    trees: list[Found] = []
    if earlier:
        found = [read_earlier(each, bool(given), given == "text") for each in listings]
    else:
        found, trees = _sort_out(listings, given, whole_files, remote)
    found += trees
    _check_not_empty(found, bool(given), bool(exclusions))
    _choose(found, options, exclusions, whole_files, remote)

    chosen = found[0].data
    if len(listings) > 1 or listings[0].how == "named":  # only then can a URL occur twice
        chosen = [*{file.url: file for each in reversed(found) for file in each.data}.values()]
    chosen.sort(key=attrgetter("url"))
    as_text = set() if given else {file.url for each in trees for file in each.data}
    files = [
        _input_file(file, "text" if file.url in as_text else given, given_codec)
        for file in (chosen if earlier else without_links(chosen))
    ]
    files = files if options.defers_peeking else peeked(files, options)
    if not earlier:
        refuse_copies(files, found)
    return files


def peeked(files: list[InputFile], options: FindOptions) -> list[InputFile]:
    """Return the files with codecs corrected by their first bytes, and refuse Git LFS pointers.

    Only a file whose name or size leaves a doubt is read.
    """
    if files[:1] and files[0].dataset is not None:
        return files
    unsure = bool(options.input_format and not parse_format(options.input_format)[1])
    return check_contents(files, unsure, any(is_remote(file.url) for file in files))


def _dataset_file(dataset: Any, options: FindOptions) -> InputFile:
    """Describe a `datasets.Dataset` as an input file, with its fingerprint as the version.

    Raises `InputError` if an option that chooses files is set.
    """
    if (
        options.input_format
        or options.split not in (None, ALL)
        or options.config
        or options.exclude
    ):
        raise InputError(
            "input_format, split, config and exclude choose files: leave them out for a Dataset"
        )
    version = dataset._fingerprint
    return InputFile("dataset", "dataset", None, len(dataset), version, "dataset", dataset)


def _patterns(exclude: Any) -> tuple[str, ...]:
    """Return the `exclude` option as sorted, distinct patterns, or raise `InputError`."""
    several = isinstance(exclude, Iterable) and not isinstance(exclude, str)
    patterns = list(exclude) if several else [] if exclude is None else [exclude]
    if not all(isinstance(each, str | os.PathLike) and os.fspath(each) for each in patterns):
        raise InputError(f"exclude must be a pattern such as '*.log' or a list, not {exclude!r}")
    return tuple(sorted(set(map(os.fspath, patterns))))


def _names(inputs: Any) -> list[str]:
    """Return the user's `inputs` as a list of paths, patterns and URLs, or raise `InputError`."""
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


def _list(search: Search, ignore: Callable[[str], bool], earlier: bool, name: str) -> Listing:
    """List the files of one input, without ignored files and the by-products of tools and jobs.

    With `earlier`, follow the rules of releases before 0.2.
    """
    with storage_errors(f"list {clean(name)}", REMEDY):
        listing = list_input(name, search)
        if listing.how == "named":
            if not earlier:
                refuse_index_page(listing.files[0])
            return listing
        listing = listing._replace(files=[file for file in listing.files if not ignore(file.url)])
        return listing if earlier else without_by_products(listing, search.shards_in)


def _without_excluded(listings: list[Listing], exclusions: Exclusions) -> list[Listing]:
    """Return the listings without what `--exclude` covers, or raise `InputError` if none is left.

    The files within a folder were filtered already. A pattern can also exclude any folder below the
    one that all inputs share, which matters when a shell has expanded `*/*`.
    """
    if not exclusions:
        return listings
    top = shared_folder(f"{each.root}/" for each in listings)[:-1]
    kept = []
    for each in listings:
        if each.how != "folder":
            files = [file for file in each.files if not exclusions.covers(file.url, top)]
            kept += [each._replace(files=files)] if files or not each.files else []
        elif each.root == top or not exclusions.covers(each.root, top):
            kept.append(each)
    if not kept:
        raise InputError("--exclude leaves no input to read")
    return kept


def _joined(listings: list[Listing]) -> list[Listing]:
    """Return the listings, with those of singly named files merged into one for each folder."""
    joined, by_root = [], dict[str, Listing]()
    for each in listings:
        if each.how != "named" or by_root.setdefault(each.root, each) is each:
            joined.append(each)
        else:
            by_root[each.root].files.extend(each.files)
    return joined


def _sort_out(
    listings: list[Listing], given: str | None, whole_files: bool, remote: bool
) -> tuple[list[Found], list[Found]]:
    """Classify the listed files. Return the ordinary inputs, and then the source trees.

    `given` is the kind of file that `input_format` names, if any.
    """
    may_be_text = given in (None, "text")
    is_tree = source_trees(listings, whole_files and may_be_text, given == "text")
    parents = {above for each in listings for above in lineage(each.root)[:-1]}
    pairs = list(zip(listings, is_tree, strict=True))
    found = [
        sort_out(each, bool(given), len(each.files) > 1 or each.root in parents)
        for each, tree in pairs
        if not tree
    ]
    return found, text_files([each for each, tree in pairs if tree], bool(given), remote)


def _check_not_empty(found: list[Found], has_format: bool, excludes: bool) -> None:
    """Raise `InputError` if an input has neither data nor doubted files.

    If other inputs have some, a file such as a README is let through, since a shell's `*` may have
    named it. So is a folder that has other files, or any folder if `excludes` says that `--exclude`
    was given. `has_format` only chooses the hint.
    """
    has_data = any(each.data or each.doubts for each in found)
    for each in found:
        is_aside = has_data and (excludes or each.listing.files) and each.listing.how != "pattern"
        if not (each.data or each.doubts or is_aside):
            hint = "" if has_format else f": {KNOWN_KINDS}, and with --whole-files any text file"
            raise InputError(f"there is no file to read in {each.listing.name}{hint}")


def _choose(
    found: list[Found],
    options: FindOptions,
    exclusions: Exclusions,
    whole_files: bool,
    remote: bool,
) -> None:
    """Keep in `found` only the files of the config and split that `options` choose.

    Raises `InputError` if one must be chosen or does not exist, if a doubted file remains, or if an
    `--exclude` name has matched nothing.
    """
    split, strict = options.split, not options.earlier_rules
    uses_cards = options.config or (strict and split != ALL and (split or not whole_files))
    stated = apply_cards(found, options.config, exclusions, remote) if uses_cards else {}
    exclusions.check_used()
    if split and split != ALL:
        if strict:
            keep_split(found, stated, split)
        else:
            keep_earlier_split(found, split)
    refuse_doubts(found)
    if strict and not split:
        check_no_held_out(found, stated, whole_files)


def _input_file(file: Listed, given: str | None, given_codec: str | None) -> InputFile:
    """Convert a listed file to an `InputFile`, or raise `InputError` if its size is unknown.

    The kind `given` and `given_codec`, as from `input_format`, override those of its name.
    """
    url, label, _, _, kind, codec, entry, _, _ = file
    if entry.size is None:
        raise InputError(f"the server does not tell the size of {url}: download it first")
    if given:
        kind, codec = given, None if given in TABLES else given_codec or codec
    if kind not in TABLES:
        codec = codec or entry.codec  # the store's own gzip encoding, as after `gsutil cp -z`
    assert kind is not None
    return InputFile(url, kind, codec, entry.size, entry.version, label)
