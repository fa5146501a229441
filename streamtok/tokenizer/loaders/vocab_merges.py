"""Loads a vocab.json with its merges.txt as a byte-level BPE, like GPT-2's."""

import re

from ... import normalizers
from ...errors import TokenizerError
from ...models import BPE
from ...text.byte_alphabet import BYTE_CHARS
from ...text.stage.files import blamed_on
from ..tokenizer import Tokenizer
from .byte_level import byte_level_tokenizer
from .config import Config
from .families import UNNAMED, Family

# No merge makes a special token, such as <s> or [PAD].
_LOOKS_SPECIAL = re.compile(r"<.*>|\[.*\]")


def load_vocab_merges(
    vocab: str, merges: str, config: Config, family: Family, pattern: str | None
) -> Tokenizer:
    """Load a byte-level BPE from the paths of its two files, or raise `TokenizerError`.

    `pattern`, a regex or its name, splits text in place of the family's own.
    """
    tokens, pairs = BPE.read_file(vocab, merges)
    with blamed_on(merges):
        model = BPE(tokens, pairs)
    merged = "".join(map("".join, pairs))
    if "Ġ" not in tokens or not set(merged) <= set(BYTE_CHARS) or "Ġ</w>" in tokens:
        raise TokenizerError(
            f"{vocab}: this is not a byte-level vocabulary like GPT-2's, and the files do not say "
            "how to prepare text for it; use the model's tokenizer.json, or pass its "
            "transformers object"
        )
    _check_is_whole(merges, tokens, pairs, config)
    tokenizer = byte_level_tokenizer(model, family.pattern if pattern is None else pattern)
    if family.nfc:
        tokenizer.normalizer = normalizers.NFC()
    if family is UNNAMED and "<|endoftext|>" in tokens:
        tokenizer.add_special_tokens(config.unnamed(["<|endoftext|>"]))
    return tokenizer


def _check_is_whole(
    path: str, tokens: dict[str, int], pairs: list[tuple[str, str]], config: Config
) -> None:
    """Raise `TokenizerError` if the merges file at `path` seems to be cut off.

    The sign is a token that is two other tokens joined, but that none of the `pairs` makes. Tokens
    that the config names, look special or have 100 characters or more do not count.
    """
    unmade = tokens.keys() - set(map("".join, pairs))
    for token in config.unnamed(token for token in tokens if token in unmade and len(token) < 100):
        if not _LOOKS_SPECIAL.fullmatch(token) and any(
            token[:at] in tokens and token[at:] in tokens for at in range(1, len(token))
        ):
            raise TokenizerError(
                f"{path}: no merge makes the token {token!r}, so the file is cut off or belongs to "
                "another vocabulary; download both again. If the token was added by hand, list it "
                "in added_tokens.json and name the folder"
            )
