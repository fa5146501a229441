"""Loads a .tiktoken file, whose lines have a token's bytes in base64 and its rank, or id."""

import base64
import re
import reprlib
from collections.abc import Mapping

from ...errors import InputError, TokenizerError
from ...models import BPE
from ...text.byte_alphabet import BYTE_CHARS
from ...text.stage.fields import MAX_ID
from ...text.stage.files import decode_text
from ..added_token import AddedToken
from ..tokenizer import Tokenizer
from .byte_level import PATTERN_HELP, byte_level_tokenizer
from .config import Config
from .ranks import MAX_TOKEN_BYTES, MAX_TOKENS, merges_of

_LINE = re.compile(r"([A-Za-z0-9+/=]+)[ \t]+([0-9]{1,10})")


def load_tiktoken(
    data: bytes, config: Config, pattern: str | None, special_tokens: Mapping[str, int] | None
) -> Tokenizer:
    """Build a tokenizer from a .tiktoken file's bytes; `TokenizerError` if `pattern` is None."""
    vocab = _read_ranks(decode_text(data))
    if pattern is None:
        raise TokenizerError(
            f"a tiktoken file does not say how to split text: pass --pattern (pattern= in Python) "
            f"with {PATTERN_HELP}"
        )
    return ranked_tokenizer(vocab, pattern, _added_tokens(config, special_tokens or {}))


def ranked_tokenizer(
    vocab: dict[str, int], pattern: str, added: list[tuple[int, AddedToken]]
) -> Tokenizer:
    """Return the byte-level BPE that merges tokens in the order of their ids.

    The `added` tokens are put into `vocab`. Raises `TokenizerError` if one clashes with another
    token, or if a byte has no token.
    """
    # UTF-8 never has the other bytes.
    needed = (*range(0xC0), *range(0xC2, 0xF5))
    if lacking := [byte for byte in needed if BYTE_CHARS[byte] not in vocab]:
        raise TokenizerError(
            f"it has no token for the byte 0x{lacking[0]:02X}, so it would lose text; "
            "check that the file is whole"
        )
    merges = merges_of(sorted(vocab, key=vocab.__getitem__))
    # An added token has an id of its own choice only if the model's vocabulary lists it.
    taken = set(vocab.values())
    for id, token in added:
        if vocab.get(token.content) != id and (id in taken or token.content in vocab):
            raise TokenizerError(
                f"the special token {reprlib.repr(token.content)} cannot have the id {id}: "
                "another token has that id or that text"
            )
        vocab[token.content] = id
        taken.add(id)
    tokenizer = byte_level_tokenizer(BPE(vocab, merges, ignore_merges=True), pattern)
    tokenizer.add_tokens([token for _, token in added])
    return tokenizer


def _added_tokens(config: Config, given: Mapping[str, int]) -> list[tuple[int, AddedToken]]:
    """Return the config's added tokens and the user's special ones, each with its id."""
    if not isinstance(given, Mapping) or not all(
        isinstance(text, str) and text and type(id) is int and 0 <= id <= MAX_ID
        for text, id in given.items()
    ):
        raise InputError(f"special_tokens must map each token to its id, not {reprlib.repr(given)}")
    stated = [(id, token) for id, token in config.added.items() if token.content not in given]
    return stated + [(id, AddedToken(text, special=True)) for text, id in given.items()]


def _read_ranks(text: str) -> dict[str, int]:
    """Return the rank of each token of the file, in byte-level characters."""
    if max(text.count("\n"), text.count("\r")) > 2 * MAX_TOKENS:
        raise TokenizerError(f"it has more than {2 * MAX_TOKENS:,} lines, the limit")
    vocab: dict[str, int] = {}
    ranks = set()
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not (line := line.strip()):
            continue
        token, rank = _read_line(line, number)
        if token in vocab or rank in ranks:
            raise TokenizerError(f"line {number} repeats an earlier token or rank; remove one")
        vocab[token] = rank
        ranks.add(rank)
    return vocab


def _read_line(line: str, number: int) -> tuple[str, int]:
    """Return a line's token, in byte-level characters, and its rank, or raise `TokenizerError`."""
    try:
        if not (match := _LINE.fullmatch(line)) or int(match[2]) > MAX_ID:
            raise ValueError
        # Some published files end with an empty token, written as padding alone.
        token = base64.b64decode(match[1], validate=True) if match[1].strip("=") else b""
    except ValueError:
        raise TokenizerError(
            f"line {number} must be a token in base64, a space and its rank, not "
            f"{reprlib.repr(line)}; check that this is the right file, and whole"
        ) from None
    if len(token) > MAX_TOKEN_BYTES:
        raise TokenizerError(f"the token on line {number} has over {MAX_TOKEN_BYTES:,} bytes")
    return token.decode("latin-1").translate(BYTE_CHARS), int(match[2])
