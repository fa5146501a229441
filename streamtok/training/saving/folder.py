"""Writes a folder that `AutoTokenizer` loads, with the starting point's config and templates."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...errors.warning import warn
from ...pre_tokenizers import ByteLevel
from ...stage import Json
from ...stage.files import blamed_on, decode_text, read_bytes, write_text
from ...tokenizer import Tokenizer
from ...tokenizer.loaders.config import ROLES, Config
from ...tokenizer.loaders.hub import CONFIG_NAME, JSON_NAMES, Folder, Repository
from ...tokenizer.sources import _may_be_hub_id
from ..renumbering import unk_token_of

_TEMPLATE, _MORE_TEMPLATES = "chat_template.jinja", "additional_chat_templates"
# These point at the old vocabulary, or make `transformers` change what tokenizer.json says.
_LEFT_OUT = ("auto_map", "fast_tokenizer_files", "name_or_path", "add_bos_token", "add_eos_token")
_OLD_FILES = (
    *("vocab.json", "merges.txt", "vocab.txt", "tokenizer.model", "spiece.model"),
    *("sentencepiece.bpe.model", "added_tokens.json", "special_tokens_map.json", _TEMPLATE),
)
# What a model's class in `transformers` supplies where its config is silent.
_USUAL_TOKENS = {
    "bos": ("<s>", "<bos>", "<|startoftext|>", "<|begin_of_text|>"),
    "eos": ("</s>", "<eos>", "<|endoftext|>", "<|end_of_text|>"),
    "unk": ("<unk>", "[UNK]"),
    "sep": ("[SEP]", "<sep>"),
    "pad": ("<pad>", "[PAD]"),
    "cls": ("[CLS]", "<cls>"),
    "mask": ("<mask>", "[MASK]"),
}
_PLAIN_CLASS = "PreTrainedTokenizerFast"


class Settings(NamedTuple):
    """What a starting point has beside its tokenizer.json."""

    config: Json
    templates: Mapping[str, str]  # by the name of the file
    model_ids: Mapping[str, int | None]  # of each role, from the model's own config
    family: str | None = None

    @classmethod
    def of(cls, start: Any) -> Settings:
        if isinstance(start, str) and _may_be_hub_id(start):
            return cls._in(Repository(start, None))
        if isinstance(start, str | os.PathLike):
            if os.path.isdir(start):
                return cls._in(Folder(os.fspath(start)))
            if Path(start).with_name(CONFIG_NAME).exists():
                warn(f"to keep the config and chat template beside {start}, name its folder")
        elif hasattr(start, "save_pretrained"):
            with tempfile.TemporaryDirectory() as saved:
                start.save_pretrained(saved)
                return cls._in(Folder(saved))
        return cls({}, {}, {})

    @classmethod
    def _in(cls, folder: Folder) -> Settings:
        config, templates = Config(folder), {}
        more = sorted(Path(folder.name, _MORE_TEMPLATES).glob("*.jinja"))
        for name in (_TEMPLATE, *(f"{_MORE_TEMPLATES}/{path.name}" for path in more)):
            if path := folder.find(name):
                with blamed_on(path):
                    templates[name] = decode_text(read_bytes(path))
        ids = {role: config.model_token_id(role) for role in ("bos", "eos")}
        return cls(config._settings, templates, ids, config.family)

    def write(self, folder: Path, new: Tokenizer, old: Tokenizer, pretty: bool) -> None:
        config = json.dumps(self._config(new, old), indent=2, ensure_ascii=False)
        for name, text in {CONFIG_NAME: config + "\n", **self.templates}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            write_text(folder / name, text)
        new.save(folder / JSON_NAMES[0], pretty)
        if left := [n for n in _OLD_FILES if n not in self.templates and (folder / n).exists()]:
            warn(f"{folder} still has {', '.join(left)} of another tokenizer: remove what is old")

    def _config(self, new: Tokenizer, old: Tokenizer) -> Json:
        config = {
            key: _new_id(value, new, old) if key.endswith("_token_id") else value
            for key, value in self.config.items()
            if key not in _LEFT_OUT and not key.endswith("_file")
        }
        # A model's own class would build its own pipeline, and may assume the old ids.
        config["tokenizer_class"] = _PLAIN_CLASS
        added = new.get_added_tokens_decoder()
        config["added_tokens_decoder"] = {str(id): added[id].__getstate__() for id in sorted(added)}
        if isinstance(new.pre_tokenizer, ByteLevel):
            config["add_prefix_space"] = new.pre_tokenizer.add_prefix_space
        if self.family not in ("pretrained", "tokenizersbackend"):
            for role, token in self._roles(new, old).items():
                config.setdefault(f"{role}_token", token)
            if self.family != "distilbert" and _has_type_ids(new):
                names = ["input_ids", "token_type_ids", "attention_mask"]
                config.setdefault("model_input_names", names)
        return config

    def _roles(self, new: Tokenizer, old: Tokenizer) -> dict[str, str]:
        """Only special tokens get one, since `transformers` would make any other special."""
        spec, roles = new._spec, dict[str, str]()
        stated = {
            role: old.id_to_token(id) for role, id in self.model_ids.items() if id is not None
        }
        stated |= {"unk": unk_token_of(spec.model), "pad": (new.padding or {}).get("pad_token")}
        processor = spec.post_processor.to_json() if spec.post_processor else {}
        stated |= {role: processor[role][0] for role in ("cls", "sep") if role in processor}
        for role in ROLES:
            for token in (stated.get(role), *_USUAL_TOKENS[role]):
                if token is not None and token in spec.added.specials:
                    roles.setdefault(role, token)
        return roles


def _new_id(id: Any, new: Tokenizer, old: Tokenizer) -> Any:
    if isinstance(id, list):
        return [_new_id(each, new, old) for each in id]
    token = old.id_to_token(id) if type(id) is int and id >= 0 else None
    return id if token is None else new.token_to_id(token)


def _has_type_ids(tokenizer: Tokenizer) -> bool:
    """Tell whether the separators of a pair have types of their own, as BERT's do."""
    pair = tokenizer.encode("", "")
    return any(pair.type_ids) and "[SEP]" in pair.tokens
