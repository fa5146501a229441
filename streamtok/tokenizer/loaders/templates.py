"""Sets the special tokens that a model's class or config puts around each text."""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from ... import processors
from ...errors import TokenizerError
from . import families
from .config import Config
from .families import Family

if TYPE_CHECKING:
    from ..tokenizer import Tokenizer


def set_class_template(tokenizer: Tokenizer, config: Config, family: Family) -> bool:
    """Give the tokenizer its class's template if it lacks one, and return whether it did.

    A template with a language's token is always set, since a file may hold another language's.

    It does nothing if the family has no template.
    """
    template, language = family.template, family.tokens.get("lang")
    if template is None or (tokenizer.num_special_tokens_to_add(False) and not language):
        return False
    if family is families.NLLB and config.get("legacy_behaviour", bool):
        template = families.MBART.template or template
    language = language and (config.get("src_lang", str) or language)
    if family is families.SEAMLESS and language:
        language = f"__{language.strip('_')}__"
    wanted = _template(
        tokenizer, template, lambda role: language if role == "lang" else config.token(role)
    )
    if family is families.ROBERTA:  # its own processor also trims offsets
        sep, cls = (_with_id(tokenizer, role, config.token(role)) for role in ("sep", "cls"))
        trims = config.get("trim_offsets", bool) is not False
        wanted = processors.RobertaProcessing(
            sep, cls, trims, bool(config.get("add_prefix_space", bool))
        )
    tokenizer.post_processor = wanted
    return True


def set_bos_and_eos(
    tokenizer: Tokenizer, roles: tuple[str, ...], token_of: Callable[[str], str | None]
) -> None:
    """Add a template with the tokens of these roles, "bos" or "eos", if there is no processor.

    `token_of` gives a role's token. A role that has none is left out.
    """
    roles = tuple(filter(token_of, roles))
    if roles and tokenizer.post_processor is None:
        items = [item for item in ("bos", "$A", "eos") if item in (*roles, "$A")]
        second = [f"{item.replace('$A', '$B')}:1" for item in items]
        template = " ".join(items), " ".join(items + second)
        tokenizer.post_processor = _template(tokenizer, template, token_of)


def _template(
    tokenizer: Tokenizer, template: tuple[str, str], token_of: Callable[[str], str | None]
) -> processors.PostProcessor:
    """Return the processor for a template that names its tokens by role.

    `template` has the forms for one text and a pair, and `token_of` gives a role's token.
    """
    roles = dict.fromkeys(item for item in template[0].split() if item != "$A")
    tokens = {role: _with_id(tokenizer, role, token_of(role)) for role in roles}
    return processors.TemplateProcessing(
        *template,
        [{"id": role, "ids": [id], "tokens": [token]} for role, (token, id) in tokens.items()],
    )


def _with_id(tokenizer: Tokenizer, role: str, token: str | None) -> tuple[str, int]:
    """Return a role's token with its id, or raise `TokenizerError` if the vocabulary lacks it."""
    if token is None or (id := tokenizer.token_to_id(token)) is None:
        key = "src_lang" if role == "lang" else f"{role}_token"
        raise TokenizerError(
            f'the model\'s class puts its "{key}" into each text, but {reprlib.repr(token)} is not '
            "in the vocabulary. Correct tokenizer_config.json, or name the tokenizer's own file"
        )
    return token, id
