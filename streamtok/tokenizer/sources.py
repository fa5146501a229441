"""Turns whatever a user calls a tokenizer into one of ours."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import InputError
from ..options import option
from ..text.stage.files import blamed_on
from .loaders import families, kinds, templates
from .loaders.config import Config
from .loaders.configuring import configure
from .loaders.corrections import correct
from .loaders.defaults import Defaults
from .loaders.hub import ModelFolder, Repository
from .loaders.objects import copy_of
from .tokenizer import Tokenizer

_FILE_ENDINGS = (".json", ".gz", ".model", ".spm", ".tiktoken", ".txt", ".bpe")
_MISTRAL_FILE = re.compile(r"(tekken.*\.json|\.model\.v\d+(m\d+)?)$")


def _ids_by_token(texts: list[str]) -> dict[str, int]:
    """Return the id of each token from TOKEN=ID arguments, or raise `InputError`."""
    pairs = [text.rpartition("=") for text in texts]
    if not all(token and id.isdecimal() for token, _, id in pairs):
        raise InputError("--special-token takes TOKEN=ID, such as '<|endoftext|>=100257'")
    return {token: int(id) for token, _, id in pairs}


@dataclass(frozen=True)
class LoadOptions:
    """The options for loading a tokenizer.

    None shapes a job's output by itself: the digest of the loaded tokenizer covers them.
    """

    revision: str | None = option(
        None, "The branch, tag or commit of a tokenizer on the Hub.", "REV", shapes_output=False
    )
    pattern: str | None = option(
        None,
        "For a .tiktoken file or vocab.json: the regex that splits text, or the name of "
        "tiktoken's, such as cl100k_base.",
        "REGEX",
        shapes_output=False,
    )
    special_tokens: Mapping[str, int] | None = option(
        None,
        "For a .tiktoken file: each special token with its id.",
        "TOKEN=ID",
        parse=_ids_by_token,
        repeats=True,
        flag="--special-token",
        shapes_output=False,
    )


class Loaded(NamedTuple):
    """A loaded tokenizer, with the defaults and changes that came from its config."""

    tokenizer: Tokenizer
    defaults: Defaults
    revision: str | None = None  # the commit on the Hub
    config_changes: tuple[str, ...] = ()  # what the config changed in the tokenizer


def as_tokenizer(source: Any, **options: Any) -> Tokenizer:
    """Return the `Tokenizer` for a file, folder, Hub id or object, without its config's defaults.

    `options` are the fields of `LoadOptions`.
    """
    return load(source, LoadOptions(**options)).tokenizer


def load(source: Any, options: LoadOptions) -> Loaded:
    """Load a tokenizer from a file of any kind, a folder, a Hub id, or a tokenizer object.

    One of ours is returned as it is. One of `tokenizers` or `transformers` is copied. Only a
    folder or a Hub id has a config.
    """
    extras = kinds.Extras(options.pattern, options.special_tokens)
    if isinstance(source, str) and _may_be_hub_id(source):
        return _load_folder(Repository(source, options.revision), extras)
    if options.revision is not None:
        raise InputError("revision applies only to a tokenizer on the Hub: leave it out")
    if isinstance(source, str | os.PathLike):
        if os.path.isdir(path := os.fspath(source)):
            return _load_folder(ModelFolder(path), extras)
        config = Config()
        tokenizer, roles = kinds.load_file(path, config, extras)
        return Loaded(tokenizer, Defaults.of_config(config, tokenizer, roles))
    extras.refuse()
    if isinstance(source, Tokenizer):
        return Loaded(source, Defaults())
    tokenizer, changes = copy_of(source)
    return Loaded(tokenizer, Defaults.of_object(source), None, changes)


def _load_folder(folder: ModelFolder, extras: kinds.Extras) -> Loaded:
    """Load a model's tokenizer from its files, and apply its config and class's rules."""
    whole = folder.tokenizer_json()
    config = Config(folder)
    family = families.family_of(config)
    if whole := config.versioned_json() or whole:
        tokenizer, roles = kinds.load_file(whole, config, extras)
        changes = correct(tokenizer, folder, config, family)
        # A token that the file lacks would get an id that the model may not have.
        tokens = family.tokens.items()
        config.assume({role: t for role, t in tokens if tokenizer.token_to_id(t) is not None})
    else:
        path = kinds.main_file(folder, config, family, extras)
        config.assume(family.tokens)
        tokenizer, roles = kinds.load_file(path, config, extras, family)
        changes = []
    defaults = Defaults.of_config(config, tokenizer, roles)
    with blamed_on(folder.name):
        changes += configure(tokenizer, config, family)
        if templates.set_class_template(tokenizer, config, family) and whole:
            changes.append("template")
        if not whole:
            added = defaults.added_roles
            is_mistrals = families.is_mistral(config) and _MISTRAL_FILE.search(path)
            if is_mistrals and not config.states("add_bos_token"):
                added = ("bos", *added)
            templates.set_bos_and_eos(tokenizer, added, defaults.token)
    return Loaded(tokenizer, defaults, folder.commit, tuple(changes))


def _may_be_hub_id(name: str) -> bool:
    """Whether a name could be a Hub id: it is no existing path, and does not look like a path.

    A mistyped path should fail without going to the Hub.
    """
    return not (
        os.path.exists(name)
        or name.lower().endswith(_FILE_ENDINGS)
        or _MISTRAL_FILE.search(name)
        or name.startswith((".", "/", "~"))
        or name.count("/") > 1
    )
