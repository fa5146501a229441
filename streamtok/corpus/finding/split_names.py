"""Infers each file's split from its path, by the words and layouts that `datasets` knows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from .globs import lineage, shared_folder
from .split_words import (
    ANY_WORD,
    EVERYDAY,
    SPLIT_OF,
    STEMS,
    TRAIN,
    TRAIN_WORDS,
    WORD,
    is_filler,
    is_held_out,
    may_name_splits,
    without_keys,
)

_SHARDED = re.compile(r"(\w+(?:\.\w+)*)-00000-of-00000[^/]*\.[^/]*", re.DOTALL)
_PARTITION = re.compile(r"(?:^|/)split=([^/]+)/", re.IGNORECASE)
_ZEROS = str.maketrans("123456789", "0" * 9)


class Membership(NamedTuple):
    """The splits that a file is in: none if nothing tells, several if its path says both."""

    splits: frozenset[str] = frozenset()
    is_sure: bool = True  # False if the word may mean something else, as in `turing-test.txt`


class Paths(NamedTuple):
    """The paths of one input's files: its folder's URL, and each file's path below that."""

    root: str
    labels: list[str]


_NO_SPLIT = Membership()


def memberships(inputs: Sequence[Paths]) -> list[list[Membership]]:
    """Return, for each input, the splits that each of its files is in, judging by their paths."""
    shapes = [_shape("\0".join(each.labels)) for each in inputs]
    roots = [_shape(f"{each.root}/") for each in inputs]
    shared = len(shared_folder(root[:-1] for root in roots))  # each root keeps its own name
    text = "\0".join([*shapes, *(root[shared:] for root in roots)])
    if "-of-0" not in text and not may_name_splits(text):
        return [[_NO_SPLIT] * len(each.labels) for each in inputs]
    labels = [shape.split("\0") for shape in shapes]
    layout = _SplitInference([root[shared:] for root in roots], labels)
    found = [
        _with_shard_names(each, own, layout.of_input(root[shared:], own))
        for each, root, own in zip(inputs, roots, labels, strict=True)
    ]
    return _with_partition_names(inputs, found) if "split=" in text else found


def _shape(paths: str) -> str:
    """Return NUL-joined paths in lower case, with `test` for `split=test` and 0 for every digit.

    The many shards of a corpus have few distinct shapes, and each is judged once.
    """
    return without_keys(paths.lower()).translate(_ZEROS)


class _SplitInference:
    """Infers splits from the split words in all the inputs' paths.

    A name is judged with its neighbours: `a-test.txt` surely names a split beside `a-train.txt`.
    Paths are in lower case, with every digit replaced by 0.
    """

    def __init__(self, roots: list[str], labels: list[list[str]]) -> None:
        """Index the split words in the names of all files and folders.

        `roots` has each input's folder, and `labels` the paths of its files below that.
        """
        self._paths = {root + each for root, own in zip(roots, labels, strict=True) for each in own}
        self._shared = len(shared_folder(self._paths))
        folders = {path.rpartition("/")[0] for path in self._paths}
        self._names = self._paths | {above for each in folders for above in lineage(each)}
        last_names = {path: path.rpartition("/")[2] for path in self._names}
        found = {
            path: [*WORD.finditer(name)]
            for path, name in last_names.items()
            if any(map(name.__contains__, STEMS))
        }
        self._words = {path: words for path, words in found.items() if words}
        self._with_train = {
            path.rpartition("/")[0]
            for path, words in self._words.items()
            if SPLIT_OF[words[0][1]] == TRAIN and self._is_plain(path)
        }
        for path in found.keys() - self._words.keys():
            self._add_if_beside_training(path)
        self._splits_by_pattern: dict[tuple[str, str], set[str]] = {}
        for path, words in self._words.items():
            splits = self._splits_by_pattern.setdefault(self._around(path), set())
            splits.add(SPLIT_OF[words[0][1]])
        self._of_folder = cache(self._of_path)

    def _add_if_beside_training(self, path: str) -> None:
        """Record a split word in a path's last name if a training file beside it confirms it.

        That is `development` beside `train`, `myTest` beside `myTrain`, or `kind=val` beside
        `kind=train`. The training file's word is noted too.
        """
        folder, slash, name = path.rpartition("/")
        held_out = (word for word in SPLIT_OF if word in name and word not in TRAIN_WORDS)
        for word in sorted(held_out, key=len, reverse=True):
            before, _, after = name.rpartition(word)
            for train in TRAIN_WORDS:
                if (twin := folder + slash + before + train + after) in self._names:
                    self._words[path] = _word_at(name, word, len(before))
                    twin_word = _word_at(before + train + after, train, len(before))
                    self._words.setdefault(twin, twin_word)
                    return
        words = [*ANY_WORD.finditer(name)] if folder in self._with_train else []
        if words and is_filler(ANY_WORD.sub("", name)):
            self._words[path] = words

    def of_input(self, root: str, labels: list[str]) -> list[Membership]:
        """Return the splits of each file of one input, given by its path below `root`."""
        of_label = {label: self._of_path(root + label, len(root)) for label in set(labels)}
        if shared := self._split_of_shared_folders(root, labels[0]):
            # All files lie in a held-out split's folder. That is their split, unless some name
            # inside plainly shows splits of its own: then the unnamed files may also be training
            # data.
            named = [each for each in of_label.values() if each.splits]
            is_lone = all(each.splits == shared and not each.is_sure for each in named)
            rest = Membership(shared if is_lone else shared | {TRAIN})
            of_label = {
                label: each if each.splits and not is_lone else rest
                for label, each in of_label.items()
            }
        return [of_label[label] for label in labels]

    def _split_of_shared_folders(self, root: str, label: str) -> frozenset[str]:
        """Return the held-out splits that a folder above all the files names, or an empty set.

        Only `root` and the folders below it count. `label` is any file's path below `root`.
        """
        for path in reversed(lineage((root + label)[: self._shared].rstrip("/"))):
            name = path.rpartition("/")[2]
            is_named = len(path) + 1 == len(root) and name in SPLIT_OF
            is_inside = len(path) >= len(root)
            if path in self._words and (is_named or (is_inside and self._is_plain(path))):
                return self._splits(path) - {TRAIN}
        return frozenset()

    def _of_path(self, path: str, root_length: int) -> Membership:
        """Return the splits of a file or folder, from its name and the folders above it.

        `root_length` is the length of the part of the path that the user named.
        """
        if len(path) < self._shared or not path:
            return _NO_SPLIT
        folder = path.rpartition("/")[0]
        outer = self._of_folder(folder, root_length)
        if path not in self._words:
            return outer
        own = Membership(self._splits(path), self._is_plain(path) or self._has_twin(path))
        if not own.is_sure and self._is_ordinary(path, root_length):
            return outer
        if len(path) + 1 < root_length and not self._has_twin(path):  # far above what was named
            return outer if path.rpartition("/")[2] == "dev" else own._replace(is_sure=False)
        if len(outer.splits) != 1 or not outer.is_sure:
            return own if own.is_sure or not outer.splits else _either(outer, own)
        if outer.splits == own.splits or (TRAIN not in outer.splits and not own.is_sure):
            return outer
        if TRAIN not in own.splits and self._has_twin(path):
            return own
        return _either(outer, own) if TRAIN in outer.splits | own.splits else own

    def _splits(self, path: str) -> frozenset[str]:
        """Return the splits whose words occur in a path's last name."""
        return frozenset(SPLIT_OF[word[1]] for word in self._words[path])

    def _around(self, path: str) -> tuple[str, str]:
        """Return the parts of a path before and after the first split word in its last name.

        In the part after it, each run of digits becomes a single 0.
        """
        word = self._words[path][0]
        start = len(path) - len(word.string)
        return path[: start + word.start()], re.sub("0+", "0", path[start + word.end() :])

    def _is_plain(self, path: str) -> bool:
        """Whether a path's last name has one split's word and only filler, as in `test_0.jsonl`."""
        rest = ANY_WORD.sub("", path.rpartition("/")[2])
        return len(self._splits(path)) == 1 and is_filler(rest)

    def _has_twin(self, path: str) -> bool:
        """Whether another path differs from this one only in having another split word, or none."""
        before, after = self._around(path)
        if len(self._splits_by_pattern[before, after]) > 1:
            return True
        after = self._words[path][0].string[self._words[path][0].end() :]
        return bool(after) and not {before + after[1:], before[:-1] + after}.isdisjoint(self._names)

    def _is_ordinary(self, path: str, root_length: int) -> bool:
        """Whether the split words in a path's last name are ordinary English, as in `dev-docs`.

        Only asked of a name that fails both `_is_plain` and `_has_twin`.
        """
        if len(path) < root_length:
            return True
        return path.rpartition("/")[0] not in self._with_train and all(
            word[1] in EVERYDAY and not is_filler(word.string[word.end() :])
            for word in self._words[path]
        )


def _word_at(name: str, word: str, start: int) -> list[re.Match[str]]:
    """Return, in a list, the regex match of `word` at offset `start` of `name`, as its group 1.

    It stands in for a match of `WORD`, which does not take this word for a split's.
    """
    return [*re.finditer(f"(?s)(?<=^.{{{start}}})({word})", name)]


def _either(one: Membership, other: Membership) -> Membership:
    """Return the union of two sets of splits that a file may be in, marked as unsure."""
    return Membership(one.splits | other.splits, False)


def _with_shard_names(paths: Paths, shapes: list[str], found: list[Membership]) -> list[Membership]:
    """Return the splits `found` for each file, changed to NAME for a file NAME-00000-of-00004.

    Names such as `part-00000-of-00009` are common, so NAME counts only beside one that is a split's
    word, or where a folder `data` has several. `shapes` are the paths with digits replaced by 0.
    """
    matches = {shape: _SHARDED.fullmatch(shape.rpartition("/")[2]) for shape in set(shapes)}
    if not any(matches.values()):
        return found
    tails = {shape: len(m.string) - m.end(1) for shape, m in matches.items() if m}
    heads = [
        label[: -tails[shape]] if shape in tails else ""
        for label, shape in zip(paths.labels, shapes, strict=True)
    ]
    by_folder: dict[str, set[str]] = {}
    for head in set(heads) - {""}:
        folder, _, name = head.rpartition("/")
        by_folder.setdefault(folder, set()).add(name)

    @cache
    def named(head: str, by_words: Membership) -> Membership:
        """Return the split that a shard's path up to its number names, or else `by_words`."""
        folder, _, name = head.rpartition("/")
        if not head or len(by_words.splits) > 1:
            return by_words
        names, home = by_folder[folder], (folder or paths.root).rpartition("/")[2]
        counts = not names.isdisjoint(SPLIT_OF) or (home == "data" and len(names) > 1)
        by_folder_name = by_words.splits and not WORD.search(name.lower())
        is_own = by_words.splits <= {TRAIN} or is_held_out(name)
        return (
            Membership(frozenset([name])) if counts and is_own and not by_folder_name else by_words
        )

    return list(map(named, heads, found))


def _with_partition_names(
    inputs: Sequence[Paths], found: list[list[Membership]]
) -> list[list[Membership]]:
    """Return the splits `found` for each input's files, with NAME for one below `split=NAME`.

    It does so for files that are in no split yet, and only if some other file is in one.
    """
    if not any(place.splits for own in found for place in own):
        return found

    def named(path: str, place: Membership) -> Membership:
        """Return `place` if it has a split, or else the NAME of any `split=NAME` in the path."""
        partition = None if place.splits else _PARTITION.search(path)
        return Membership(frozenset([partition[1]])) if partition else place

    return [
        [
            named(f"{each.root.rpartition('/')[2]}/{label}", place)
            for label, place in zip(each.labels, own, strict=True)
        ]
        for each, own in zip(inputs, found, strict=True)
    ]
