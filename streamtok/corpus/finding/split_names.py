"""Infers each file's split from its path, by the words and layouts that `datasets` knows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from .globs import lineage, shared_folder

TRAIN = "train"

_WORDS = {
    TRAIN: ("train", "training"),
    "validation": ("validation", "valid", "dev", "val"),
    "test": ("test", "testing", "eval", "evaluation", "devtest", "heldout", "holdout"),
}
_SPLIT_OF = {word: split for split, words in _WORDS.items() for word in words}
_EDGE = r"[-._ 0-9/]"
_STEMS = ("train", "val", "dev", "test", "eval", "heldout", "holdout")  # each word starts with one
_WORD = re.compile(rf"(?:^|(?<={_EDGE}))({'|'.join(_SPLIT_OF)})(?:set|data)?(?={_EDGE}|$)")
# Before another word these are mostly ordinary English, as in `dev-docs`.
_EVERYDAY = ("dev", "testing", "evaluation", "training")
# What may stand beside a split's word and say nothing else, as in `test_set-00001.jsonl`.
_FILLER = re.compile(
    r"[a-z]{0,2}|(data)?set|data|split|part|shard|chunk|raw|txt|text|jsonl?|ndjson|[ct]sv|parquet"
    r"|arrow|zstd?"
)
_SHARDED = re.compile(r"(\w+(?:\.\w+)*)-00000-of-00000[^/]*\.[^/]*", re.DOTALL)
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


def usual_name(split: str) -> str:
    """Return the standard name of a split, such as `validation` for `dev`. Others are kept."""
    return _SPLIT_OF.get(split.lower(), split)


@lru_cache(1024)
def is_held_out(split: str) -> bool:
    """Tell whether a split's name, such as `test_sft`, is that of validation or test data."""
    return any(_SPLIT_OF[word] != TRAIN for word in _WORD.findall(split.lower()))


def with_word(word: str, paths: Iterable[str]) -> list[bool]:
    """Return for each path whether it has this word between separators, in any letter case."""
    pattern = re.compile(rf"(?:^|{_EDGE}){re.escape(word)}(?:{_EDGE}|$)", re.IGNORECASE)
    return [bool(pattern.search(path)) for path in paths]


def memberships(inputs: Sequence[Paths]) -> list[list[Membership]]:
    """Infer the splits of every file from its path. Return a list for each input."""
    # With every digit replaced by 0, the many shards of a corpus have few distinct paths (shapes),
    # and each is judged once.
    shapes = ["\0".join(each.labels).lower().translate(_ZEROS) for each in inputs]
    roots = [f"{each.root}/".lower().translate(_ZEROS) for each in inputs]
    shared = len(shared_folder(root[:-1] for root in roots))  # each root keeps its own name
    text = "\0".join([*shapes, *(root[shared:] for root in roots)])
    if "-of-0" not in text and not _has_word(text):
        return [[_NO_SPLIT] * len(each.labels) for each in inputs]
    labels = [shape.split("\0") for shape in shapes]
    layout = _SplitInference([root[shared:] for root in roots], labels)
    return [
        _with_shard_names(each, own, layout.of_input(root[shared:], own))
        for each, root, own in zip(inputs, roots, labels, strict=True)
    ]


class _SplitInference:
    """Infers splits from the split words in all the inputs' paths.

    A name is judged with its neighbours: `a-test.txt` surely names a split beside `a-train.txt`.
    Paths are in lower case, with every digit replaced by 0.
    """

    def __init__(self, roots: list[str], labels: list[list[str]]) -> None:
        self._paths = {root + each for root, own in zip(roots, labels, strict=True) for each in own}
        self._shared = len(shared_folder(self._paths))
        folders = {path.rpartition("/")[0] for path in self._paths}
        self._names = self._paths | {above for each in folders for above in lineage(each)}
        self._words = {
            path: words
            for path in self._names
            if any(map(path.__contains__, _STEMS))
            and (words := [*_WORD.finditer(path.rpartition("/")[2])])
        }
        self._splits_by_pattern: dict[tuple[str, str], set[str]] = {}
        for path, words in self._words.items():
            splits = self._splits_by_pattern.setdefault(self._around(path), set())
            splits.add(_SPLIT_OF[words[0][1]])
        self._with_train = {
            path.rpartition("/")[0]
            for path, words in self._words.items()
            if _SPLIT_OF[words[0][1]] == TRAIN and self._is_plain(path)
        }
        self._of_folder = cache(self._of_path)

    def of_input(self, root: str, labels: list[str]) -> list[Membership]:
        """Return the membership of each file of one input, given by its path below `root`."""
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
            is_named = len(path) + 1 == len(root) and name in _SPLIT_OF
            if is_named or (
                len(path) >= len(root) and path in self._words and self._is_plain(path)
            ):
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
        return frozenset(_SPLIT_OF[word[1]] for word in self._words[path])

    def _around(self, path: str) -> tuple[str, str]:
        """Return the text before and after the first split's word in a path's last name."""
        word = self._words[path][0]
        start = len(path) - len(word.string)
        return path[: start + word.start()], re.sub("0+", "0", path[start + word.end() :])

    def _is_plain(self, path: str) -> bool:
        """Whether a path's last name has one split's word and only filler, as in `test_0.jsonl`."""
        rest = _WORD.sub("", path.rpartition("/")[2])
        return len(self._splits(path)) == 1 and _is_filler(rest)

    def _has_twin(self, path: str) -> bool:
        """Whether another path is the same but for its split word, or without that word."""
        before, after = self._around(path)
        if len(self._splits_by_pattern[before, after]) > 1:
            return True
        after = self._words[path][0].string[self._words[path][0].end() :]
        return bool(after) and not {before + after[1:], before[:-1] + after}.isdisjoint(self._names)

    def _is_ordinary(self, path: str, root_length: int) -> bool:
        """Whether the split words in a name are just ordinary English, as in `dev-docs`.

        Only asked of a name that is not plain and has no twin.
        """
        if len(path) < root_length:
            return True
        return path.rpartition("/")[0] not in self._with_train and all(
            word[1] in _EVERYDAY and not _is_filler(word.string[word.end() :])
            for word in self._words[path]
        )


def _has_word(text: str) -> bool:
    """Whether a text may hold a split's word. Searching by stems is quicker than `_WORD`."""
    found = {word for stem in _STEMS for word in re.findall(f"{stem}(?<![a-z]{stem})[a-z]*", text)}
    return any(map(_WORD.fullmatch, found))


def _either(one: Membership, other: Membership) -> Membership:
    """Return the unsure membership of a file whose path points to both of these."""
    return Membership(one.splits | other.splits, False)


def _is_filler(text: str) -> bool:
    """Whether a text has only digits, separators and words such as `data` or `jsonl`."""
    return all(map(_FILLER.fullmatch, re.split(f"{_EDGE}+", text)))


def _with_shard_names(paths: Paths, shapes: list[str], found: list[Membership]) -> list[Membership]:
    """Return the memberships `found`, taking NAME as the split of a file NAME-00000-of-00004.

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
        counts = not names.isdisjoint(_SPLIT_OF) or (home == "data" and len(names) > 1)
        by_folder_name = by_words.splits and not _WORD.search(name.lower())
        is_own = by_words.splits <= {TRAIN} or is_held_out(name)
        return (
            Membership(frozenset([name])) if counts and is_own and not by_folder_name else by_words
        )

    return list(map(named, heads, found))
