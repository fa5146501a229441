"""Loads Mistral's tekken.json: tiktoken's ranks and pattern, after a block of special tokens."""

import base64
from typing import Any

from ...errors import InputError, TokenizerError
from ...text.byte_alphabet import BYTE_CHARS
from ...text.stage import Json
from ...text.stage.fields import checked, field, optional_field
from ...text.stage.files import blamed_on, collector_paused, decode_text, parse_json
from ..added_token import AddedToken
from ..tokenizer import Tokenizer
from .ranks import MAX_TOKEN_BYTES
from .tiktoken import ranked_tokenizer

_MOST_SPECIALS = 100_000
# Files up to version 7 may leave their special tokens unlisted. They then have these.
_EARLY_VERSIONS = ("v1", "v2", "v3", "v7")
_EARLY_SPECIALS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] "
    "[/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] "
    "[SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_ROLES = {"bos": "<s>", "eos": "</s>", "pad": "<pad>"}


def load_tekken(data: bytes, renamed: dict[int, AddedToken]) -> tuple[Tokenizer, dict[str, str]]:
    """Build a tokenizer from a tekken.json's bytes. Also return its tokens for bos, eos and pad.

    `renamed` are a config's added tokens, which may give a special token's id another text.
    """
    with collector_paused():
        document = checked(parse_json(decode_text(data)), dict, "it")
        settings = field(document, "config", dict)
        specials = _special_tokens(document, settings)
        size = field(settings, "default_vocab_size", int)
        vocab = _vocabulary(field(document, "vocab", list), range(len(specials), size))
        del document
    added = [
        (id, renamed.get(id) or AddedToken(text, special=True)) for id, text in enumerate(specials)
    ]
    try:
        tokenizer = ranked_tokenizer(vocab, field(settings, "pattern", str), added)
    except InputError as error:  # the pattern is the file's, and not the user's
        raise TokenizerError(str(error)) from None
    return tokenizer, {role: token for role, token in _ROLES.items() if token in vocab}


def _special_tokens(document: Json, settings: Json) -> list[str]:
    """Return the special tokens, whose ids start at 0, with `<SPECIAL_N>` for an unnamed id."""
    listed = optional_field(document, "special_tokens", list)
    if listed is None and settings.get("version") not in _EARLY_VERSIONS:
        raise TokenizerError('it lacks its "special_tokens"; download it again')
    named = dict(enumerate(_EARLY_SPECIALS.split())) if listed is None else {}
    for number, entry in enumerate(listed or ()):
        with blamed_on(f"special token {number}"):
            entry = checked(entry, dict, "it")
            named[field(entry, "rank", int)] = field(entry, "token_str", str)
    count = field(settings, "default_num_special_tokens", int)
    if not max(named, default=-1) < count <= _MOST_SPECIALS:
        raise TokenizerError(
            f'"default_num_special_tokens" must be above the rank of each special token, and at '
            f"most {_MOST_SPECIALS:,}; download the file again"
        )
    return [named.get(id) or f"<SPECIAL_{id}>" for id in range(count)]


def _vocabulary(entries: list[Any], ids: range) -> dict[str, int]:
    """Return the first `entries` as byte-level tokens with these `ids`, or raise `TokenizerError`.

    A file lists more tokens than its model has.
    """
    if not 0 < ids.stop - ids.start <= len(entries):
        raise TokenizerError(
            f'"default_vocab_size" does not fit its {len(entries):,} tokens; download it again'
        )
    vocab: dict[str, int] = {}
    for rank, (id, entry) in enumerate(zip(ids, entries, strict=False)):
        try:
            token = base64.b64decode(entry["token_bytes"], validate=True)
            is_sound = entry["rank"] == rank and len(token) <= MAX_TOKEN_BYTES
        except (KeyError, TypeError, ValueError):
            is_sound = False
        if (
            not is_sound
            or vocab.setdefault(token.decode("latin-1").translate(BYTE_CHARS), id) != id
        ):
            raise TokenizerError(
                f'entry {rank} of "vocab" must have that "rank", and "token_bytes" of its own: at '
                f"most {MAX_TOKEN_BYTES:,}, in base64. Download the file again"
            )
    return vocab
