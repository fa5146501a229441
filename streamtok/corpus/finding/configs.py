"""Narrows the inputs to one config of each dataset card, and notes the splits that cards state."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from ...errors import InputError, StreamtokError, warn
from ...options import listed
from ...storage.addresses import is_remote
from ...storage.failures import storage_errors
from ...storage.listing import tree_of
from ...storage.remote import concurrently
from ..names import listed_files
from .cards import CARD_NAMES, DatasetConfig, read_configs
from .globs import Exclusions, Glob, lineage
from .peeking import REMEDY
from .strays import Doubt, Found, Why
from .walking import Listed, Listing, is_web

ALL = "all"
# The splits that dataset cards state for each file, by URL. If a set is empty, the file is in a
# chosen config, but its name must tell its split.
Stated = dict[str, frozenset[str]]


class _Card(NamedTuple):
    """A dataset card, with the configs that it defines."""

    url: str
    configs: list[DatasetConfig]
    # False if the user named only a part of the card's folder, and so chose the files.
    is_input: bool


def apply_cards(
    found: list[Found], asked: str | None, exclusions: Exclusions, remote: bool
) -> Stated:
    """Drop from `found` the files outside the config `asked`, or outside the default config.

    Return the splits that the dataset cards state for the files that stay. Raises `InputError` if
    the config does not exist, or if one must be chosen.
    """
    cards = _cards([each.listing for each in found], asked, exclusions, remote)
    names = {config.name: None for card in cards.values() for config in card.configs}
    if asked and asked != ALL and asked not in names:
        there = f"only {listed(names)}" if names else "since no dataset card defines any"
        raise InputError(f"the inputs have no config {asked!r}, {there}: fix --config")
    stated: Stated = {}
    if not cards:
        return stated
    files = [(each, file) for each in found for file in (*each.data, *(f for f, _ in each.doubts))]
    urls = sorted({file.url for _, file in files})
    governed: set[str] = set()
    others: set[str] = set()  # the files of other configs
    unclaimed: dict[str, _Card] = {}
    for folder in sorted(cards, reverse=True):  # a card in a subfolder comes first
        card, own = (
            cards[folder],
            [url for url in _below(urls, f"{folder}/") if url not in governed],
        )
        present = _files_of_configs(card, folder, own)
        if not present and not any(config.name == asked for config in card.configs):
            continue
        governed.update(own)
        for name in _chosen(card, present, asked):
            for url, splits in present[name].items():
                stated[url] = stated.get(url, frozenset()) | splits
        claimed = {url for urls in present.values() for url in urls}
        others |= claimed - stated.keys()
        if card.is_input or asked:
            unclaimed |= {url: card for url in own if url not in claimed}
    _narrow(found, stated, others, unclaimed, is_asked=bool(asked))
    return stated


def _below(urls: list[str], prefix: str) -> Iterator[str]:
    """Yield those of the sorted `urls` that start with `prefix`."""
    rest = (urls[at] for at in range(bisect_left(urls, prefix), len(urls)))
    return takewhile(lambda url: url.startswith(prefix), rest)


def _files_of_configs(card: _Card, folder: str, urls: list[str]) -> dict[str, Stated]:
    """Return, by config name, the `urls` that each config of a card matches, with their splits.

    `folder` holds the card, and `urls` are sorted. Configs without files are left out.
    """
    present: dict[str, Stated] = {}
    start = len(folder) + 1
    for config in card.configs:
        for pattern, split in config.patterns:
            glob, splits = Glob(pattern), frozenset([split] if split else [])
            for url in _below(urls, f"{folder}/{glob.prefix}"):
                if glob.matches(url[start:]):
                    files = present.setdefault(config.name, {})
                    files[url] = files[url] | splits if url in files else splits
    return present


def _chosen(card: _Card, present: dict[str, Stated], asked: str | None) -> list[str]:
    """Return the names of a card's configs to read, among those with files, which are `present`.

    That is the one `asked`, if the card defines it. Otherwise it is all of them if `all` is asked
    or the card lies above the inputs, and else the only or the default one, with a warning of files
    left out. Raises `InputError` if the asked one has no files, or if there is no single default.
    """
    if asked and any(config.name == asked for config in card.configs):
        if asked not in present:
            raise InputError(f"no input is in the config {asked!r} of {card.url}: fix --config")
        return [asked]
    if asked == ALL or not card.is_input or len(present) == 1:
        return list(present)
    defaults = [each.name for each in card.configs if each.is_default and each.name in present]
    if len(defaults) != 1:
        raise InputError(
            f"the dataset card {card.url} has the configs {listed(present)}, and no default among "
            "them: choose one with --config NAME, or read every file with --split all"
        )
    chosen = present[defaults[0]].keys()
    if rest := [name for name, files in present.items() if not files.keys() <= chosen]:
        warn(
            f"reading the default config of {card.url}, {defaults[0]!r}, and not {listed(rest)}: "
            "--config NAME chooses another"
        )
    return defaults


def _narrow(
    found: list[Found],
    stated: Stated,
    others: set[str],
    unclaimed: dict[str, _Card],
    is_asked: bool,
) -> None:
    """Update each input's data and doubted files in place, by what the cards say of them.

    Files in `others` belong to other configs, and are dropped. Files in `unclaimed` belong to no
    config: they are dropped with a warning if a config `is_asked` for, and else doubted.
    """
    left_out: list[str] = []
    for each in found:
        # A file that the user named by itself is read, whatever its folder's card says.
        cards = {file.url for file in each.listing.files if file.name in CARD_NAMES}
        cards = set() if each.listing.how == "named" else cards
        outside = {url for url, card in unclaimed.items() if card.url in cards} if cards else set()
        data = [file for file in each.data if file.url not in others]
        suffixes = {file.suffix for file in data if file.url in stated}
        doubts = []
        for file, why in each.doubts:
            if file.url in stated and why is Why.NOTE and not suffixes:
                data.append(file)
            elif file.url in outside and not suffixes & {*file.name.lower().split(".")[1:]}:
                left_out.append(file.url)
            elif file.url not in others:
                doubts.append(Doubt(file, why))
        loose = [file for file in data if file.url in outside]
        if is_asked:
            left_out += [file.url for file in loose]
        else:
            doubts += [Doubt(file, Why.NO_CONFIG) for file in loose]
        each.data, each.doubts = [file for file in data if file.url not in outside], doubts
    read = {file.url for each in found for file in each.data} if left_out else set()
    if left_out := [url for url in left_out if url not in read]:
        warn(f"left out what is in no config of the dataset card: {listed_files(left_out)}")


def _cards(
    listings: list[Listing], asked: str | None, exclusions: Exclusions, remote: bool
) -> dict[str, _Card]:
    """Read the dataset cards in and above the inputs. Return those with configs, by folder.

    `asked` is the `--config` option, which widens the search above a remote input.
    """

    def read(file: Listed) -> _Card:
        """Read the configs of a dataset card that is among the inputs' files."""
        return _Card(file.url, read_configs(file.url, file.entry.size or 0), True)

    listed_cards = {
        file.url: file
        for name in CARD_NAMES
        for listing in listings
        for file in listing.files
        if file.name == name and file.entry.size
    }
    cards = concurrently(read, listed_cards.values(), remote)
    folders = {folder: None for listing in listings for folder in _folders_above(listing, asked)}
    above = [url for folder in folders if (url := f"{folder}/README.md") not in listed_cards]
    outer = concurrently(_outer_card, [url for url in above if not exclusions.has(url)], remote)
    return {card.url.rpartition("/")[0]: card for card in (*outer, *cards) if card.configs}


def _folders_above(listing: Listing, asked: str | None) -> list[str]:
    """Return the folders above an input in which to look for its dataset card, nearest first.

    There are none on the web or in an archive, and on the Hub only the repository's root. In other
    remote stores each costs a request, so unless a config is `asked` for, only a pattern's root is
    returned.
    """
    folders = lineage(listing.root)[2 if is_remote(listing.root) else 1 :][::-1]
    if is_web(listing.root) or "::" in listing.root:
        return []
    if listing.root.startswith("hf://"):  # hf://datasets/OWNER/NAME
        folders = [folder for folder in folders if folder.count("/") == 4]
    elif is_remote(listing.root) and not asked:
        folders = folders[: listing.how == "pattern"]
    return [folder for folder in folders if folder != listing.root or listing.how != "folder"]


def _outer_card(url: str) -> _Card:
    """Return the card at `url`, above the inputs. A missing or unreadable one has no configs."""
    with suppress(StreamtokError), storage_errors(f"read {url}", REMEDY):
        tree, path = tree_of(url)
        if (entry := tree.entry(path)) and entry.size and not entry.is_folder:
            return _Card(url, read_configs(url, entry.size), False)
    return _Card(url, [], False)
