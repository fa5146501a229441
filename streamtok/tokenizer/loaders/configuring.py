"""Edits a tokenizer as its config says. One that agrees with it is left untouched."""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING

from ... import decoders, normalizers, pre_tokenizers, processors
from ...engine.trace import steps_of
from ...errors import TokenizerError
from . import families

if TYPE_CHECKING:
    from ..added_token import AddedToken
    from ..tokenizer import Tokenizer
    from .config import Config
    from .families import Family


def configure(tokenizer: Tokenizer, config: Config, family: Family) -> list[str]:
    """Apply the config's options and added tokens, and return a short phrase for each change."""
    changes = []
    if family not in (families.PLAIN, families.DPR):
        changes += _set_bert_options(tokenizer, config)
        wanted = config.get("add_prefix_space", bool)
        if wanted is not None and _set_prefix_space(tokenizer, wanted, config):
            changes.append("add_prefix_space")
    if _add_tokens(tokenizer, config):
        changes.append("added tokens")
    if config.get("split_special_tokens", bool):
        tokenizer.encode_special_tokens = True
        changes.append("split_special_tokens")
    return changes


def _set_bert_options(tokenizer: Tokenizer, config: Config) -> list[str]:
    """Apply the config's options to each `BertNormalizer`, and return the keys that changed it."""
    changes = []
    for step in steps_of(tokenizer.normalizer):
        if not isinstance(step, normalizers.BertNormalizer):
            continue
        for key, name in (
            ("do_lower_case", "lowercase"),
            ("tokenize_chinese_chars", "handle_chinese_chars"),
        ):
            if (wanted := config.get(key, bool)) not in (None, getattr(step, name)):
                setattr(step, name, wanted)
                changes.append(key)
        # None means "if lowercasing".
        wanted = config.get("strip_accents", bool)
        effects = {
            step.lowercase if each is None else each for each in (wanted, step.strip_accents)
        }
        if config.states("strip_accents") and len(effects) > 1:
            step.strip_accents = wanted
            changes.append("strip_accents")
    return changes


def _set_prefix_space(tokenizer: Tokenizer, wanted: bool, config: Config) -> bool:
    """Turn the space before a text on or off, and return whether that changed anything.

    It edits a leading `ByteLevel` or a `Metaspace`. With neither, it can only turn the space off,
    by removing a `Prepend` normalizer.
    """
    steps = steps_of(tokenizer.pre_tokenizer)
    # After a split, ByteLevel would put a space before every word.
    if steps and isinstance(steps[0], pre_tokenizers.ByteLevel):
        if steps[0].add_prefix_space == wanted:
            return False
        steps[0].add_prefix_space = wanted
        for step in steps_of(tokenizer.post_processor):
            if isinstance(step, processors.RobertaProcessing):
                step.add_prefix_space = wanted
        return True

    for step in steps:
        if isinstance(step, pre_tokenizers.Metaspace):
            if (step.prepend_scheme != "never") == wanted:
                return False
            is_once = not step.split and not config.get("legacy", bool)
            step.prepend_scheme = "never" if not wanted else "first" if is_once else "always"
            _follow_in_decoder(tokenizer, step.prepend_scheme)
            return True

    normalizing = steps_of(tokenizer.normalizer)
    kept = [
        step
        for step in normalizing
        if not (isinstance(step, normalizers.Prepend) and step.prepend in ("▁", " "))
    ]
    if wanted or len(kept) == len(normalizing):
        return False
    tokenizer.normalizer = normalizers.Sequence(kept)
    _follow_in_decoder(tokenizer, "never")
    return True


def _follow_in_decoder(tokenizer: Tokenizer, scheme: str) -> None:
    """Make the decoder remove the prefix space only if this prepend scheme adds one."""
    for step in steps_of(tokenizer.decoder):
        if isinstance(step, decoders.Metaspace):
            step.prepend_scheme = scheme
        elif isinstance(step, decoders.Strip) and step.content == " ":
            step.start = int(scheme != "never")


def _add_tokens(tokenizer: Tokenizer, config: Config) -> bool:
    """Add the config's added and special tokens, and return whether any was new or changed.

    Raises `TokenizerError` if a new one gets another id than the config gives it.
    """
    present = {token.content: token for token in tokenizer._spec.added.tokens.values()}
    new: dict[str, AddedToken] = {}
    roles = {token.content for token in config.roles.values()}
    # As in `transformers`, the file's own token hides one of added_tokens.json with its id.
    hidden = () if config.lists_added else tokenizer._spec.added.tokens
    stated = {id: token for id, token in config.added.items() if id not in hidden}
    for token in stated.values():
        old = present.get(token.content)
        if old is None or (config.lists_added and _is_found_otherwise(tokenizer, old, token)):
            token.special |= token.content in roles
            new[token.content] = token
    known = {*present, *new}
    # A token with several roles has the flags of the last, as in `transformers`.
    new |= {token.content: token for token in config.specials if token.content not in known}
    if not tokenizer.add_tokens(new.values()):
        return False
    for id, token in stated.items():
        if token.content not in present and (given := tokenizer.token_to_id(token.content)) != id:
            raise TokenizerError(
                f"its config gives {reprlib.repr(token.content)} the id {id}, but with this "
                f"vocabulary it gets {given}. Check that the files belong together. To do without "
                f"the config, name the tokenizer's own file; for {given}, pass the model's "
                "transformers object"
            )
    return True


def _is_found_otherwise(tokenizer: Tokenizer, old: AddedToken, new: AddedToken) -> bool:
    """Whether two forms of an added token differ in a flag that changes where it matches."""
    flags = ["single_word", "lstrip", "rstrip", *(["normalized"] if tokenizer.normalizer else [])]
    return any(getattr(old, flag) != getattr(new, flag) for flag in flags)
