"""Writes a folder that `AutoTokenizer` loads, with the starting point's config and templates."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...pre_tokenizers import ByteLevel
from ...text.encoding import Encoding
from ...text.stage import Json
from ...text.stage.files import blamed_on, decode_text, read_bytes, write_text
from ...tokenizer import Tokenizer
from ...tokenizer.loaders.config import ROLES, Config
from ...tokenizer.loaders.defaults import Defaults
from ...tokenizer.loaders.hub import CONFIG_NAME, JSON_NAMES, ModelFolder, Repository
from ...tokenizer.sources import _may_be_hub_id
from ..renumbering import unk_token_of

_TEMPLATE, _MORE_TEMPLATES = "chat_template.jinja", "additional_chat_templates"
_NAMED_TEMPLATE = re.compile(rf"{_MORE_TEMPLATES}/[^/\\]+\.jinja")
# These point at the old vocabulary, or make `transformers` change what tokenizer.json says.
_LEFT_OUT = ("auto_map", "fast_tokenizer_files", "name_or_path", "add_bos_token", "add_eos_token")
_VOCABULARY_FILES = (
    *("vocab.json", "merges.txt", "vocab.txt", "tekken.json"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model"),
)
# Some loader would prefer each of these to a file that is written here.
_RIVAL_FILES = (*_VOCABULARY_FILES, "added_tokens.json", "special_tokens_map.json")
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
_PADDED_ON_THE_LEFT = ("llama", "codellama", "gemma", "cohere", "xlnet")
_PLAIN_CLASS = "PreTrainedTokenizerFast"


class StartSettings(NamedTuple):
    """The config, chat templates and special token roles of the starting tokenizer."""

    config: Json
    templates: Mapping[str, str]  # by the name of the file
    roles: Mapping[str, str | None]  # the token for "bos", "eos" and so on, as loading found it
    family: str | None = None

    @classmethod
    def of(cls, start: Any, defaults: Defaults) -> StartSettings:
        """Read the config and templates beside `start`: a path, a Hub id or a tokenizer object.

        `defaults` gives its token for each role, such as "eos". If it has no config beside it,
        the result has only those.
        """
        roles = {role: defaults.token(role) for role in ROLES}
        if isinstance(start, str) and _may_be_hub_id(start):
            return cls._in(Repository(start, None), roles)
        if isinstance(start, str | os.PathLike):
            path = Path(start)
            if path.is_dir():
                return cls._in(ModelFolder(os.fspath(start)), roles)
            is_the_models = path.name in (*JSON_NAMES, *_VOCABULARY_FILES)
            if is_the_models and path.with_name(CONFIG_NAME).exists():
                return cls._in(ModelFolder(os.fspath(path.parent)), roles)
        elif hasattr(start, "save_pretrained"):
            with tempfile.TemporaryDirectory() as saved:
                start.save_pretrained(saved)
                return cls._in(ModelFolder(saved), roles)
        return cls({}, {}, roles)

    @classmethod
    def _in(cls, folder: ModelFolder, roles: Mapping[str, str | None]) -> StartSettings:
        """Read the config and chat templates in a local folder or Hub repository."""
        config, templates = Config(folder), {}
        for name in _template_names(folder):
            if path := folder.find(name):
                with blamed_on(path):
                    templates[name] = decode_text(read_bytes(path))
        return cls(config._settings, templates, roles, config.family)

    def check(self, folder: Path) -> None:
        """Raise `InputError` if another tokenizer's files would stay in the output folder."""
        rivals = {*_RIVAL_FILES, *_template_names(ModelFolder(os.fspath(folder)))}
        if left := sorted(n for n in rivals - self.templates.keys() if (folder / n).exists()):
            raise InputError(
                f"{folder} has {', '.join(left)} of another tokenizer, which some programs would "
                "load with the new one: remove what is old, or choose another output"
            )

    def write(self, folder: Path, new: Tokenizer, old: Tokenizer, pretty: bool) -> None:
        """Write the `new` tokenizer into a folder, with the updated config and the templates."""
        config = json.dumps(self._config(new, old), indent=2, ensure_ascii=False)
        for name, text in {CONFIG_NAME: config + "\n", **self.templates}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            write_text(folder / name, text)
        new.save(folder / JSON_NAMES[0], pretty)

    def _config(self, new: Tokenizer, old: Tokenizer) -> Json:
        """Return tokenizer_config.json for the `new` tokenizer, adapted from that of the `old`."""
        config = {
            key: _updated(key, value, new, old)
            for key, value in self.config.items()
            if key not in _LEFT_OUT and not key.endswith("_file")
        }
        # A model's own class would build its own pipeline, and may assume the old ids.
        config["tokenizer_class"] = _PLAIN_CLASS
        added = new.get_added_tokens_decoder()
        config["added_tokens_decoder"] = {str(id): added[id].__getstate__() for id in sorted(added)}
        if isinstance(new.pre_tokenizer, ByteLevel):
            config["add_prefix_space"] = new.pre_tokenizer.add_prefix_space
        if new.encode_special_tokens or "split_special_tokens" in config:
            config["split_special_tokens"] = new.encode_special_tokens
        if self.family not in ("pretrained", "tokenizersbackend"):
            for role, token in self._roles(new).items():
                config.setdefault(f"{role}_token", token)
            if self.family != "distilbert" and _has_type_ids(new):
                names = ["input_ids", "token_type_ids", "attention_mask"]
                config.setdefault("model_input_names", names)
            if self.family in _PADDED_ON_THE_LEFT:
                config.setdefault("padding_side", "left")
        return config

    def _roles(self, new: Tokenizer) -> dict[str, str]:
        """Return, by role such as "eos", the token of `new` that fills it, if any does.

        Only special tokens count, since `transformers` would make any other special.
        """
        spec, roles = new._spec, dict[str, str]()
        stated = {"unk": unk_token_of(spec.model), "pad": (new.padding or {}).get("pad_token")}
        processor = spec.post_processor.to_json() if spec.post_processor else {}
        stated |= {role: processor[role][0] for role in ("cls", "sep") if role in processor}
        for role in ROLES:
            for token in (self.roles[role], stated.get(role), *_USUAL_TOKENS[role]):
                if token is not None and token in spec.added.specials:
                    roles.setdefault(role, token)
        return roles


def _template_names(folder: ModelFolder) -> list[str]:
    """Return the relative paths at which a folder or repository may have chat templates."""
    more = Path(folder.name, _MORE_TEMPLATES).glob("*.jinja")
    names = [f"{_MORE_TEMPLATES}/{path.name}" for path in more]
    # `transformers` writes named templates only beside the default one.
    if isinstance(folder, Repository) and (default := folder.find(_TEMPLATE)):
        from huggingface_hub import list_repo_files

        try:
            names = list_repo_files(folder.name, revision=folder.commit)
        except Exception:  # of the Hub or its HTTP library; offline, the cache is all there is
            return _template_names(ModelFolder(os.path.dirname(default)))
    return [_TEMPLATE, *sorted(filter(_NAMED_TEMPLATE.fullmatch, names))]


def _updated(key: str, value: Any, new: Tokenizer, old: Tokenizer) -> Any:
    """Return a config value adapted to the new tokenizer: new ids, and only tokens that it has."""
    if key.endswith("_token_id"):
        return _new_id(value, new, old)
    if key.endswith("_token") and isinstance(value, str | dict):
        return _added_text(value, new)
    if key.endswith("_special_tokens") and isinstance(value, dict):
        return {name: text for name in value if (text := _added_text(value[name], new))}
    if key.endswith("_special_tokens") and isinstance(value, list):
        return [text for token in value if (text := _added_text(token, new))]
    return value


def _added_text(token: Any, new: Tokenizer) -> str | None:
    """Return the text of a config's token if it is an added token of `new`, or else None.

    `transformers` would add any other to the vocabulary.

    special_tokens_map.json has tokens as dicts of a form that tokenizer_config.json does not take.
    Their flags are in "added_tokens_decoder".
    """
    text = token.get("content") if isinstance(token, dict) else token
    return text if isinstance(text, str) and text in new._spec.added.ids else None


def _new_id(id: Any, new: Tokenizer, old: Tokenizer) -> Any:
    """Return the new id of an old id, or of each in a list. A token that is gone gives None.

    A value that is no id of the old tokenizer is returned as it is.
    """
    if isinstance(id, list):
        return [_new_id(each, new, old) for each in id]
    token = old.id_to_token(id) if type(id) is int and id >= 0 else None
    return id if token is None else new.token_to_id(token)


def _has_type_ids(tokenizer: Tokenizer) -> bool:
    """Whether the post-processor gives a pair "[SEP]" and a nonzero type id, as BERT's does."""
    if tokenizer.post_processor is None:
        return False
    pair = tokenizer.post_processor.process(Encoding(), Encoding())
    return any(pair.type_ids) and "[SEP]" in pair.tokens
