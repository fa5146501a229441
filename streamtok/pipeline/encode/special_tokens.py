"""Chooses the BOS, EOS and padding token from an encoder's options and its tokenizer."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from ...errors import InputError
from ...options import check_number
from ...processors.base import layout_of
from ...processors.layout import Special

if TYPE_CHECKING:
    from ...tokenizer import Tokenizer
    from ...tokenizer.loaders.defaults import Defaults
    from .options import EncodeOptions

# Why rows need an EOS, if they do: they lie end to end in a stream, or teach a model to stop.
Purpose: TypeAlias = Literal["stream", "completion"] | None

NONE, AUTO = "none", "auto"
_LIKELY_EOS = re.compile(r"end|eos|eot|/s|sep", re.IGNORECASE)
_TOKENS_SHOWN = 8


class Ends(NamedTuple):
    """The ids of the tokens that begin and end each document, where there are any."""

    bos: int | None = None
    eos: int | None = None


def template_ends(tokenizer: Tokenizer, add_special_tokens: bool = True) -> Ends:
    """Return the ids that the post-processor puts first and last around a single text.

    Each is None if it puts no token there.
    """
    items = layout_of(tokenizer.post_processor, False, add_special_tokens).items
    return Ends(
        *(item.id if isinstance(item, Special) else None for item in items[:1] + items[-1:])
    )


def choose_ends(
    tokenizer: Tokenizer, defaults: Defaults, asked: EncodeOptions, purpose: Purpose
) -> Ends:
    """Return the BOS and EOS that mark each document, or neither if documents are not marked.

    They are marked if `asked` names a token, or if `purpose` calls for an EOS. The template's own
    first and last token then count as marks too. Raises `InputError` if an EOS is needed and
    nothing names one.
    """
    bos = token_id(tokenizer, defaults, "bos", asked.bos)
    eos = token_id(tokenizer, defaults, "eos", asked.eos)
    template = template_ends(tokenizer, asked.add_special_tokens)
    if purpose and asked.eos is None and asked.add_special_tokens:
        eos = token_id(tokenizer, defaults, "eos", defaults.token("eos"))
        begins = purpose == "stream" and (bos is not None or template.bos is not None)
        if eos is None and template.eos is None and not begins:
            raise no_eos(tokenizer, purpose)
    elif bos is None and eos is None:
        return Ends()
    return Ends(
        template.bos if asked.bos is None else bos,
        template.eos if asked.eos is None and eos is None else eos,
    )


def no_eos(tokenizer: Tokenizer, purpose: Purpose) -> InputError:
    """Return the refusal for rows that need an EOS, when nothing names one."""
    fault = (
        "documents would run together"
        if purpose == "stream"
        else "the model would not learn to end a completion"
    )
    return InputError(
        f"{fault}, since nothing names the EOS token: give --eos TOKEN (eos= in Python), or the "
        f"model's folder or Hub id as the tokenizer, or --eos none to add no token. "
        f"{_specials(tokenizer, 'eos')}"
    )


def token_id(
    tokenizer: Tokenizer, defaults: Defaults, role: str, token: str | int | None
) -> int | None:
    """Return the id for a `bos`, `eos` or `pad` option, as `role` says, or None for no token.

    Raises `InputError` if the tokenizer has no such token.

    `token` is a token's text, its id, "none", or "auto" for the one that the config names.
    """
    if token is None or token == NONE:
        return None
    option = "pad_token" if role == "pad" else role
    if token == AUTO and (token := defaults.token(role)) is None:
        raise InputError(
            f"{option}='auto' needs a config that names the {role.upper()} token: pass the "
            f"model's folder or Hub id, or the token itself. {_specials(tokenizer, role)}"
        )
    if isinstance(token, bool):
        raise InputError(
            f"{option} takes a token or its id, not {token}. {_specials(tokenizer, role)}"
        )
    if isinstance(token, str):
        found = tokenizer.token_to_id(token)
    else:
        token = token.__index__() if hasattr(token, "__index__") else token
        check_number(option, token, "a token, or its id as a whole number", high=2**31)
        found = None if tokenizer.id_to_token(token) is None else token
    if found is None:
        raise InputError(
            f"{option}={token!r} is not in the vocabulary. {_specials(tokenizer, role)}"
        )
    return found


def no_pad_token(tokenizer: Tokenizer) -> InputError:
    """Return the refusal for padding, when nothing names a token to pad with."""
    return InputError(
        "the tokenizer has no padding token, and nothing names its EOS: give --pad-token TOKEN "
        "(pad_token= in Python), or the model's folder or Hub id as the tokenizer. "
        f"{_specials(tokenizer, 'eos')}"
    )


def _specials(tokenizer: Tokenizer, role: str) -> str:
    """Return a sentence that lists special tokens, for an EOS the likely ones first."""
    added = tokenizer.get_added_tokens_decoder().values()
    tokens = [token.content for token in added if token.special]
    if role == "eos":
        tokens.sort(key=lambda token: not _LIKELY_EOS.search(token))
    shown = ", ".join(map(repr, tokens[:_TOKENS_SHOWN]))
    return f"Special tokens include {shown}" if shown else "It has no special tokens"
