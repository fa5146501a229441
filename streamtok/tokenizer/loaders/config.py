"""Reads a model's tokenizer_config.json, and the older files beside it."""

from __future__ import annotations

import json
import re
import reprlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from ...errors import TokenizerError
from ...text.stage import Json
from ...text.stage.fields import MAX_ID, checked, checked_id, field, optional_field
from ...text.stage.files import blamed_on, decode_text, read_bytes
from ..added_token import AddedToken
from .hub import CONFIG_NAME, MODEL_CONFIG_NAME, ModelFolder

T = TypeVar("T")

# In the order in which `transformers` gives new ones their ids.
ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
_TEMPLATE = "chat_template.jinja"
# A tokenizer.json for `transformers` from this version on. We do as its version 5 does.
_VERSIONED_JSON = re.compile(r"tokenizer\.([0-5](?:\.[0-9]{1,9})*)\.json")
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class Config:
    """The settings of a model's tokenizer. Without a folder or these files, it states nothing."""

    def __init__(self, folder: ModelFolder | None = None) -> None:
        """Read the folder's config files, and collect their special and added tokens."""
        self._folder = folder
        self._settings = self._read(CONFIG_NAME)
        self.exists = bool(self._settings)
        # Newer configs list every added token, and then the older files are not read.
        self.lists_added = "added_tokens_decoder" in self._settings
        if not self.lists_added:
            self._settings = _merged(self._settings, self._read("special_tokens_map.json"))
        with blamed_on(self._blamed(f"{CONFIG_NAME} or special_tokens_map.json")):
            self.roles = self._roles()
            self._others = self._other_specials()
        self.added = self._listed_tokens() if self.lists_added else self._older_tokens()

    @property
    def specials(self) -> list[AddedToken]:
        """All special tokens, in the order in which new ones get their ids."""
        return [*(self.roles[role] for role in ROLES if role in self.roles), *self._others]

    def assume(self, tokens: Mapping[str, str]) -> None:
        """Give each role its token in `tokens`, unless the config states one or says null."""
        for role in ROLES:
            if role in tokens and not self.states(f"{role}_token"):
                self.roles[role] = AddedToken(tokens[role], special=True)

    def unnormalize_tokens(self) -> None:
        """Make all of the config's tokens match the text before it is normalized."""
        for token in (*self.added.values(), *self.specials):
            token.__setstate__(token.__getstate__() | {"normalized": False})

    def versioned_json(self) -> str | None:
        """Return the path of the newest usable file in "fast_tokenizer_files", or None."""
        listed = map(str, self.get("fast_tokenizer_files", list) or ())
        found = filter(None, map(_VERSIONED_JSON.fullmatch, listed))
        newest = max(found, key=lambda name: [*map(int, name[1].split("."))], default=None)
        return self._folder.find(newest[0]) if newest and self._folder else None

    def get(self, key: str, kind: type[T]) -> T | None:
        """Return a setting, or None if it is absent or null. Raises if it has another type."""
        with blamed_on(self._blamed(CONFIG_NAME)):
            return optional_field(self._settings, key, kind)

    def states(self, key: str) -> bool:
        """Whether the config has this key, even with null."""
        return key in self._settings

    def token(self, role: str) -> str | None:
        """Return the token for a role, such as "eos", or None if the role has none."""
        return self.roles[role].content if role in self.roles else None

    def side(self, key: str) -> str | None:
        """Return the setting `key`: "left", "right" or None. Others raise `TokenizerError`."""
        if (side := self.get(key, str)) not in (None, "left", "right"):
            raise TokenizerError(f'{self._blamed(CONFIG_NAME)}: "{key}" must be "left" or "right"')
        return side

    def named_tokens(self) -> dict[str, str]:
        """Return the special tokens by the names that a chat template knows, like "eos_token"."""
        extra = self._settings.get("extra_special_tokens")
        named = {key: value for key, value in self._settings.items() if key.endswith("_token")}
        named |= extra if isinstance(extra, dict) else {}
        return {f"{role}_token": token.content for role, token in self.roles.items()} | {
            key: _special(value, f'"{key}"').content
            for key, value in named.items()
            if _is_token(value)
        }

    def chat_template(self, name: str) -> str | None:
        """Return the chat template of this name, or None.

        As in `transformers`, a template's own file hides those in the config.
        """
        if self._folder is None:
            return None
        file = _TEMPLATE if name == "default" else f"additional_chat_templates/{name}.jinja"
        if path := self._folder.find(file):
            with blamed_on(self._blamed(file)):
                return decode_text(read_bytes(path))
        if self._folder.find(_TEMPLATE):
            return None
        with blamed_on(self._blamed(CONFIG_NAME)):
            return template_named(self._settings.get("chat_template"), name)

    @property
    def max_length(self) -> float | None:
        """The stated "model_max_length", or else the older "max_len", or None."""
        key = "model_max_length" if self.states("model_max_length") else "max_len"
        # "No limit" is written as a whole number of 100 bits.
        length = self._settings.get(key)
        return length if type(length) is int else self.get(key, float)

    def unnamed(self, tokens: Iterable[str]) -> list[str]:
        """Return those of the tokens that are not among the config's added or special tokens."""
        named = {token.content for token in (*self.added.values(), *self.specials)}
        return [token for token in tokens if token not in named]

    def model_token_id(self, role: str) -> int | None:
        """Return a role's token id from config.json, or None if that has no single valid one.

        Older models name no token, and leave it to their class in `transformers`.
        """
        id = self._model.get(f"{role}_token_id")
        id = id[0] if isinstance(id, list) and len(id) == 1 else id
        return id if type(id) is int and 0 <= id <= MAX_ID else None

    @property
    def stated_class(self) -> str | None:
        """The tokenizer's class or else the model's type, as the files spell it, or None."""
        name = self.get("tokenizer_class", str) or self._model.get("tokenizer_class")
        return str(name or self._model.get("model_type") or "") or None

    @property
    def family(self) -> str | None:
        """`stated_class` in lower case and without its suffix, such as "gpt2" or "xlmroberta"."""
        return _short(self.stated_class)

    @property
    def model_type(self) -> str | None:
        """The type in config.json, spelled as `family` is."""
        return _short(self._model.get("model_type"))

    @property
    def has_own_code(self) -> bool:
        """Whether the tokenizer's class is in a Python file that comes with the model."""
        classes = self._settings.get("auto_map")
        return bool(classes.get("AutoTokenizer") if isinstance(classes, dict) else classes)

    def check_model_is_known(self) -> None:
        """Raise `TokenizerFileError` if the Hub is offline and may have an uncached config.json."""
        if self._folder:
            self._folder.find(MODEL_CONFIG_NAME, needed=True)

    @cached_property
    def _model(self) -> Json:
        """The content of the model's config.json, or {} if it has none."""
        return self._read(MODEL_CONFIG_NAME)

    def _blamed(self, file: str) -> str:
        """Return the name by which an error refers to one of the model's files."""
        return f"{self._folder.name.rstrip('/')}/{file}" if self._folder else file

    def _read(self, file: str) -> Json:
        """Return the content of one of the model's JSON files, or {} if it has no such file."""
        path = self._folder.find(file, needed=file == CONFIG_NAME) if self._folder else None
        if path is None:
            return {}
        with blamed_on(self._blamed(file)):
            text = decode_text(read_bytes(path))
            try:
                # Python wrote these, so they may hold Infinity.
                document = json.loads(text)
                json.dumps(document, ensure_ascii=False).encode()
            except (ValueError, RecursionError) as error:
                raise TokenizerError(
                    f"this is not valid JSON ({error}); download it again, or name the "
                    "tokenizer's own file to do without it"
                ) from None
            return checked(document, dict, "it")

    def _roles(self) -> dict[str, AddedToken]:
        """Return the special token of each role, such as "eos", for which the settings have one."""
        stated = ((role, self._settings.get(f"{role}_token")) for role in ROLES)
        return {role: _special(value, f'"{role}_token"') for role, value in stated if value}

    def _other_specials(self) -> list[AddedToken]:
        """Return the special tokens that have none of the usual roles."""
        settings = self._settings
        values = [
            value
            for key, value in settings.items()
            if key.endswith("_token") and key[:-6] not in ROLES and _is_token(value)
        ]
        extra = settings.get("extra_special_tokens") or {}
        if isinstance(extra, dict):
            values += extra.values()
            extra = settings.get("additional_special_tokens") or []
        values += checked(extra, list, "the list of special tokens")
        return [_special(value, "a special token") for value in values]

    def _listed_tokens(self) -> dict[int, AddedToken]:
        """Return the tokens of "added_tokens_decoder", by id."""
        tokens = {}
        for id, entry in (self.get("added_tokens_decoder", dict) or {}).items():
            with blamed_on(f"{self._blamed(CONFIG_NAME)}: added token {reprlib.repr(id)}"):
                number = checked_id(int(id) if id.isdecimal() and len(id) < 20 else id, "its id")
                tokens[number] = _token(checked(entry, dict, "it"))
        return dict(sorted(tokens.items()))

    def _older_tokens(self) -> dict[int, AddedToken]:
        """Return the tokens of added_tokens.json, by id."""
        specials = {token.content for token in self.specials}
        tokens = {}
        for content, id in self._read("added_tokens.json").items():
            with blamed_on(self._blamed("added_tokens.json")):
                checked_id(id, f"the id of {reprlib.repr(content)}")
            tokens[id] = AddedToken(content, special=content in specials)
        return dict(sorted(tokens.items()))


def _short(name: Any) -> str | None:
    """Return a class's or model type's name in lower case, or None if nothing is left of it.

    It loses a final "Fast" and "Tokenizer", and all hyphens and underscores.
    """
    name = str(name or "").lower().removesuffix("fast").removesuffix("tokenizer")
    return name.replace("-", "").replace("_", "") or None


def _merged(settings: Json, older: Json) -> Json:
    """Return `settings` overridden by `older`, the content of special_tokens_map.json.

    Their collections of additional and extra special tokens are joined instead.
    """
    merged = settings | older
    for key in ("additional_special_tokens", "extra_special_tokens"):
        ours, theirs = settings.get(key), older.get(key)
        if isinstance(ours, list) and isinstance(theirs, list):
            merged[key] = ours + theirs
        elif isinstance(ours, dict) and isinstance(theirs, dict):
            merged[key] = ours | theirs
    return merged


def _is_token(value: Any) -> bool:
    """Whether a setting's value is a token: a non-empty string, or an object with "content"."""
    return bool(
        value.get("content") if isinstance(value, dict) else isinstance(value, str) and value
    )


def template_named(stated: Any, name: str) -> str | None:
    """Return the chat template of this name, or None.

    `stated` is one template, a dict of them by name, or a list of names and templates.
    """
    if isinstance(stated, list):
        entries = [checked(entry, dict, "a chat template") for entry in stated]
        stated = {field(entry, "name", str): field(entry, "template", str) for entry in entries}
    found = (stated if isinstance(stated, dict) else {"default": stated}).get(name)
    return None if found is None else checked(found, str, '"chat_template"')


def _token(fields: Json) -> AddedToken:
    """Return the added token that a config's entry describes."""
    flags: dict[str, Any] = {flag: optional_field(fields, flag, bool) for flag in _FLAGS}
    return AddedToken(field(fields, "content", str), **flags)


def _special(value: Any, what: str) -> AddedToken:
    """Return the special token that a config gives as a string or an object; errors name `what`."""
    with blamed_on(what):
        fields = value if isinstance(value, dict) else {"content": checked(value, str, "it")}
        return _token(fields | {"special": True})
