"""Tells the kind of a tokenizer's files, and loads them."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ... import processors
from ...errors import InputError, TokenizerError, TokenizerFileError
from ...stage.files import blamed_on, read_bytes
from ..tokenizer import Tokenizer
from .config import Config
from .defaults import Defaults
from .hub import Folder

_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"\n]*"\s*:')
_MODEL_KEY = rb'"model"\s*:\s*\{'
_RANK_LINE = rb"(\xef\xbb\xbf)?\s*[A-Za-z0-9+/=]{4,}[ \t]+\d+\s*[\r\n]"
# How the names of a vocabulary and its merges end.
_PAIRS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))


class Extras(NamedTuple):
    """What the user adds to files that do not hold a whole tokenizer."""

    pattern: str | None
    special_tokens: Mapping[str, int] | None

    def refuse(self, *allowed: str) -> None:
        kinds = {"pattern": "a .tiktoken file or vocab.json", "special_tokens": "a .tiktoken file"}
        for name, value in self._asdict().items():
            if value is not None and name not in allowed:
                raise InputError(f"{name} applies only to {kinds[name]}: leave it out")


def main_file(folder: Folder) -> str:
    """Return the path of the file to load, of a model that has no tokenizer.json."""
    names = folder.files()
    for endings in (
        (".model", ".spm"),
        (".tiktoken",),
        ("merges.txt", "vocab.bpe"),
        ("vocab.txt",),
    ):
        found = [name for name in names if name.lower().endswith(endings)]
        if len(found) > 1:
            raise TokenizerError(f"{folder.name}: it has {' and '.join(found[:5])}; name one file")
        if found:
            paths = [folder.find(name) for name in pair_of(found[0]) or found]
            if paths[-1]:
                return paths[-1]
    raise TokenizerFileError(
        f"{folder.name}: this folder has no tokenizer.json, .model or .tiktoken file, vocab.json "
        "with merges.txt, or vocab.txt; check that it is the model's"
    )


def pair_of(name: str) -> tuple[str, str] | None:
    """Return the names of a BPE's vocabulary and merges, given either."""
    for vocab, merges in _PAIRS:
        for ending in (vocab, merges):
            if name.lower().endswith(ending):
                stem = name[: -len(ending)]
                return (name, stem + merges) if ending == vocab else (stem + vocab, name)
    return None


def load_file(path: str, config: Config, extras: Extras) -> tuple[Tokenizer, dict[str, str]]:
    """Also return the tokens that the file names for bos, eos and pad."""
    with blamed_on(path):
        data = read_bytes(path)
    kind = _kind(path, data)
    if kind == "vocab and merges" and (pair := pair_of(path)):
        from .vocab_merges import load_vocab_merges

        extras.refuse("pattern")
        return load_vocab_merges(*pair, config, extras.pattern), {}
    if kind == "tiktoken":
        from .tiktoken import load_tiktoken

        with blamed_on(path):
            return load_tiktoken(data, config, *extras), {}
    extras.refuse()
    if kind == "vocab.txt":
        from .vocab_txt import load_vocab_txt

        return load_vocab_txt(path, config), {}
    with blamed_on(path):
        if kind == "sentencepiece":
            from .sentencepiece import load_sentencepiece

            return load_sentencepiece(data, config)
        return Tokenizer._from_bytes(data), {}


def _kind(path: str, data: bytes) -> str:
    """Content comes first: a tokenizer.json may have any name, and a .model may be tiktoken's."""
    name = os.path.basename(path).lower().removesuffix(".gz")
    if _JSON_OBJECT.match(data) and (not pair_of(path) or re.search(_MODEL_KEY, data)):
        return "tokenizer.json"
    if pair_of(path):
        return "vocab and merges"
    if name.endswith(".tiktoken") or re.match(_RANK_LINE, data[:4096]):
        return "tiktoken"
    if name.endswith(".txt"):
        return "vocab.txt"
    is_model = name.endswith(".spm") or (".model" in name and not name.endswith(".json"))
    return "sentencepiece" if is_model else "tokenizer.json"


def add_template(tokenizer: Tokenizer, config: Config, defaults: Defaults) -> None:
    """Put the BOS and EOS that the config asks for around each text."""
    roles = ("eos",) if config.family in ("t5", "mt5") else defaults.added_roles
    tokens = {role: token for role in roles if (token := defaults.token(role))}
    ids = {role: tokenizer.token_to_id(token) for role, token in tokens.items()}
    if not tokens or tokenizer.post_processor is not None:
        return

    def around(sequence: str, type_id: int) -> list[str]:
        items = [*(["bos"] * ("bos" in tokens)), sequence, *(["eos"] * ("eos" in tokens))]
        return [f"{item}:{type_id}" for item in items]

    tokenizer.post_processor = processors.TemplateProcessing(
        around("$A", 0),
        around("$A", 0) + around("$B", 1),
        [{"id": role, "ids": [ids[role]], "tokens": [token]} for role, token in tokens.items()],
    )
