"""The words that name a split in a path, and the partition keys that introduce one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

TRAIN = "train"

_HELD_OUT = tuple(f"{verb}{gap}out" for verb in ("held", "hold") for gap in ("", "_", "-", " "))
# The words that count wherever they stand between separators, by the split that they name.
_WORDS = {
    TRAIN: ("train", "training"),
    "validation": ("validation", "valid", "dev", "val", "newsdev"),
    "test": ("test", "testing", "eval", "evaluation", "devtest", "newstest"),
    "heldout": _HELD_OUT,
}
# The words that have so many other uses that they count only beside a training file.
_WEAK_WORDS = {
    TRAIN: ("trn",),
    "validation": ("development", "validate", "validating", "validations"),
    "test": ("tst", "tests", "evals", "evaluate"),
    "testa": ("testa",),
    "testb": ("testb",),
}
SPLIT_OF = {
    word: split
    for table in (_WORDS, _WEAK_WORDS)
    for split, words in table.items()
    for word in words
}
TRAIN_WORDS = tuple(word for word, split in SPLIT_OF.items() if split == TRAIN)
# Each word starts with one of these, which are quicker to look for.
STEMS = ("train", "trn", "val", "dev", "test", "tst", "eval", "held", "hold", "newsdev", "newstest")
# Before another word these are mostly ordinary English, as in `dev-docs`.
EVERYDAY = ("dev", "testing", "evaluation", "training", "hold-out", "hold out")

# Anything but a letter parts words, except for the `=` of a partition: see `without_keys`.
_EDGE = r"(?:[^\w=]|[\d_])"
_AFTER_WORD = rf"(?:sets?|data(?:set)?|split)?(?={_EDGE}|$)"
_STRONG = "|".join(word for words in _WORDS.values() for word in words)
WORD = re.compile(rf"(?:^|(?<={_EDGE}))({_STRONG}){_AFTER_WORD}")
ANY_WORD = re.compile(rf"(?:^|(?<={_EDGE}))({'|'.join(SPLIT_OF)}){_AFTER_WORD}")
# What may stand beside a split's word and say nothing else, as in `test_set-00001.jsonl`.
_FILLER = re.compile(
    r"[a-z]{0,2}|(data)?set|data|split|part|shard|chunk|raw|txt|text|jsonl?|ndjson|[ct]sv|parquet"
    r"|arrow|zstd?"
)

_KEYED_WORD = re.compile(rf"(?<![^=])(?=([^=]*)=({_STRONG}){_AFTER_WORD})")
_SPLIT_KEY = re.compile(r"split|subset|fold|partition|(?<![a-z])(data)?set(?![a-z])")
# `valid` and `dev` are missing, since `is_valid` and `is_dev` mostly mean something else.
_FLAG = re.compile(
    rf"(is_?)?(train|training|test|val|validation|eval|{'|'.join(_HELD_OUT)})(?:_?set)?"
    r"=(true|false|0|1)"
)


def usual_name(split: str) -> str:
    """Return the standard name of a split, such as `validation` for `dev`. Others are kept."""
    return SPLIT_OF.get(split.lower(), split)


@lru_cache(1024)
def is_held_out(split: str) -> bool:
    """Tell whether a split's name, such as `test_sft`, is that of validation or test data."""
    words = [split.lower(), *WORD.findall(split.lower())]
    return any(SPLIT_OF.get(word, TRAIN) != TRAIN for word in words)


def with_word(word: str, paths: Iterable[str]) -> list[bool]:
    """Return for each path whether it has this word between separators, in any letter case."""
    pattern = re.compile(rf"(?:^|{_EDGE}|=){re.escape(word)}(?:{_EDGE}|$)", re.IGNORECASE)
    return [bool(pattern.search(path)) for path in paths]


def may_name_splits(text: str) -> bool:
    """Tell quickly whether some paths, joined and in lower case, may hold a split's word."""
    stems = [stem for stem in STEMS if stem in text]
    if len(stems) > 1 and stems[0] in TRAIN_WORDS:
        return True
    starts = (rf"{stem}(?<![a-z]{stem})(?:[-_ ]out)?[a-z]*" for stem in stems)
    return any(map(WORD.match, {word for start in starts for word in re.findall(start, text)}))


def is_filler(text: str) -> bool:
    """Whether a text has only digits, separators and words such as `data`, or of 1 or 2 letters."""
    return all(map(_FILLER.fullmatch, re.split(f"{_EDGE}+", text)))


def without_keys(paths: str) -> str:
    """Replace each Hive partition that names a split, such as `split=test`, by the split's word.

    `paths` are in lower case, and joined by NUL. A partition such as `env=test` stays as it is.
    """
    if "=" not in paths or not any(stem in paths for stem in STEMS):
        return paths
    return re.sub(r"(?<![^/\0])[^/\0=]*=[^/\0]*", lambda name: _without_key(name[0]), paths)


@lru_cache(1024)
def _without_key(name: str) -> str:
    """Return the split word in a partition name such as `split=test`, or else the name itself.

    Text after the word stays. A flag that is off gives `test` for `is_train=false`, and `other` for
    a held-out split.
    """
    flag = _FLAG.fullmatch(name)
    if flag and (flag[1] or not flag[3].isdigit()):
        if flag[3] in ("true", "1"):
            return flag[2]
        return "test" if flag[2] in TRAIN_WORDS else "other"
    for pair in _KEYED_WORD.finditer(name):
        if _SPLIT_KEY.search(pair[1]) or pair[2] in _HELD_OUT:
            return name[pair.start(2) :]
    return name
