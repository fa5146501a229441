"""Tells the kind of a tokenizer's files, and loads them."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ...errors import InputError, TokenizerError, TokenizerFileError
from ...text.stage.files import blamed_on, read_bytes
from ..tokenizer import Tokenizer
from .config import Config
from .families import PLAIN, UNNAMED, XLM_ROBERTA, Family, FileKind, unknown_rules
from .hub import ModelFolder

_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"\n]*"\s*:')
_MODEL_KEY = rb'"model"\s*:\s*\{'
_RANK_LINE = rb"(\xef\xbb\xbf)?\s*[A-Za-z0-9+/=]{4,}[ \t]+\d+\s*[\r\n]"
_TEKKEN_KEY = b'"default_num_special_tokens"'
_END_BYTES = 1 << 18
# How the main file of each kind is named in a folder. The first name that is found counts.
_FILE_NAMES: tuple[tuple[FileKind, str], ...] = (
    ("tekken", r"tekken\.json"),
    ("sentencepiece", r".*\.(model|spm)"),
    ("sentencepiece", r".*\.model\.v\d+(m\d+)?"),
    ("tekken", r".*tekken.*\.json"),
    ("tiktoken", r".*\.tiktoken"),
    ("merges", r".*(merges\.txt|vocab\.bpe)"),
    ("vocab.txt", r".*vocab\.txt"),
)
# How the names of a vocabulary and its merges end.
_PAIRS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))


class Extras(NamedTuple):
    """The pattern and special tokens that the user adds to a file which lacks them."""

    pattern: str | None
    special_tokens: Mapping[str, int] | None

    def refuse(self, *allowed: str) -> None:
        """Raise `InputError` if an option is set that is not among those `allowed`."""
        kinds = {"pattern": "a .tiktoken file or vocab.json", "special_tokens": "a .tiktoken file"}
        for name, value in self._asdict().items():
            if value is not None and name not in allowed:
                raise InputError(f"{name} applies only to {kinds[name]}: leave it out")


def main_file(folder: ModelFolder, config: Config, family: Family, extras: Extras) -> str:
    """Return the path of the file to load, for a model that has no tokenizer.json.

    Refuses a model whose rules for that file we lack, unless the user gives its `pattern`.
    """
    names = folder.files()
    is_known = not config.has_own_code or (family is PLAIN and config.model_type is not None)
    unread = []
    for kind, form in _FILE_NAMES:
        found = [name for name in names if re.fullmatch(form, name.lower())]
        is_told = extras.pattern is not None and kind in ("sentencepiece", "tiktoken", "merges")
        if not (is_told or (is_known and all(_reads(family, kind, name) for name in found))):
            unread += found
        elif len(found) > 1:
            raise TokenizerError(f"{folder.name}: it has {' and '.join(found[:5])}; name one file")
        elif found and (path := [*map(folder.find, pair_of(found[0]) or found)][-1]):
            return path
    if unread:
        raise unknown_rules(folder.name, config, unread[0])
    raise TokenizerFileError(
        f"{folder.name}: this folder has no tokenizer.json, tekken.json, .model or .tiktoken file, "
        "vocab.json with merges.txt, or vocab.txt; check that it is the model's"
    )


def _reads(family: Family, kind: FileKind, name: str) -> bool:
    """Whether the family's rules suffice to load the file `name`, of `kind`, as the model does."""
    if name == "sentencepiece.bpe.model":  # fairseq's name, whose models renumber the pieces
        return family is XLM_ROBERTA
    if family is PLAIN and kind == "sentencepiece":
        return name.startswith("tokenizer.model") or ".model.v" in name
    return kind in family.kinds


def pair_of(name: str) -> tuple[str, str] | None:
    """Return the file names of a BPE's vocabulary and merges, given either; None for any other."""
    for vocab, merges in _PAIRS:
        for ending in (vocab, merges):
            if name.lower().endswith(ending):
                stem = name[: -len(ending)]
                return (name, stem + merges) if ending == vocab else (stem + vocab, name)
    return None


def load_file(
    path: str, config: Config, extras: Extras, family: Family = UNNAMED
) -> tuple[Tokenizer, dict[str, str]]:
    """Load a tokenizer's file of any kind. Also return the tokens it names for bos, eos and pad.

    Raises `InputError` if one of the `extras` does not apply to that kind of file.
    """
    with blamed_on(path):
        data = read_bytes(path)
    kind = _kind(path, data)
    if kind == "merges" and (pair := pair_of(path)):
        from .vocab_merges import load_vocab_merges

        extras.refuse("pattern")
        return load_vocab_merges(*pair, config, family, extras.pattern), {}
    if kind == "tiktoken":
        from .tiktoken import load_tiktoken

        with blamed_on(path):
            return load_tiktoken(data, config, *extras), {}
    extras.refuse()
    if kind == "vocab.txt":
        from .vocab_txt import load_vocab_txt

        return load_vocab_txt(path, config, family), {}
    with blamed_on(path):
        if kind == "sentencepiece":
            from .sentencepiece import load_sentencepiece

            return load_sentencepiece(data, config, family)
        if kind == "tekken":
            from .tekken import load_tekken

            return load_tekken(data, config.added)
        return Tokenizer._from_bytes(data), {}


def _kind(path: str, data: bytes) -> FileKind:
    """Return the kind of a file, by its content first: any kind may come under another's name."""
    name = os.path.basename(path).lower().removesuffix(".gz")
    if _JSON_OBJECT.match(data) and (not pair_of(path) or re.search(_MODEL_KEY, data)):
        # Tekken's settings lie before its tokens or after them.
        return (
            "tekken" if _TEKKEN_KEY in data[:_END_BYTES] + data[-_END_BYTES:] else "tokenizer.json"
        )
    if pair_of(path):
        return "merges"
    if name.endswith(".tiktoken") or re.match(_RANK_LINE, data[:4096]):
        return "tiktoken"
    if name.endswith(".txt"):
        return "vocab.txt"
    is_model = name.endswith(".spm") or (".model" in name and not name.endswith(".json"))
    return "sentencepiece" if is_model else "tokenizer.json"
