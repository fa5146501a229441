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
from .sentencepiece import load_sentencepiece
from .sentencepiece.proto import read_proto
from .tiktoken import is_tiktoken, load_tiktoken
from .vocab_merges import load_vocab_merges, pair_of
from .vocab_txt import load_vocab_txt

_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"\n]*"\s*:')
_SENTENCEPIECE_FAMILIES = ("llama", "mistral", "gemma", "t5", "mt5")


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


def load_file(path: str, config: Config, extras: Extras) -> tuple[Tokenizer, dict[str, str]]:
    """Also return the tokens that the file names for bos, eos and pad."""
    with blamed_on(path):
        data = read_bytes(path)
    name = os.path.basename(path).lower().removesuffix(".gz")
    pair = pair_of(path)
    if _JSON_OBJECT.match(data) and not (pair and _is_flat(data)):
        extras.refuse()
        with blamed_on(path):
            return Tokenizer._from_bytes(data), {}
    if pair:
        extras.refuse("pattern")
        return load_vocab_merges(*pair, config, extras.pattern), {}
    if name.endswith(".tiktoken") or is_tiktoken(data):
        with blamed_on(path):
            tokenizer = load_tiktoken(data, config, *extras)
        return tokenizer, {}
    extras.refuse()
    if name.endswith(".txt"):
        return load_vocab_txt(path, config), {}
    with blamed_on(path):
        if ".model" not in name and not name.endswith(".spm") and not data.startswith(b"\n"):
            return Tokenizer._from_bytes(data), {}
        proto = read_proto(data)
        tokenizer = load_sentencepiece(proto, config)
    config.warn_unless_family(_SENTENCEPIECE_FAMILIES, name, "SentencePiece's own")
    sentinels = range(min(config.get("extra_ids", int) or 0, 2**16))
    tokenizer.add_special_tokens([f"<extra_id_{number}>" for number in reversed(sentinels)])
    return tokenizer, proto.roles


def _is_flat(data: bytes) -> bool:
    return not re.search(rb'"model"\s*:\s*\{', data)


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
