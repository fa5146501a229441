"""A vocab.json with its merges.txt: a byte-level BPE, as GPT-2 has."""

import os

from ... import processors
from ...errors import TokenizerError
from ...errors.warning import warn
from ...models import BPE
from ...stage.files import blamed_on
from ...text.byte_alphabet import BYTE_CHARS
from ..tokenizer import Tokenizer
from .byte_level import byte_level_tokenizer
from .config import Config

_PLAIN = ("gpt2", "gptneo", "gptj", "codegen")
_ENCLOSING = ("roberta", "bart", "longformer", "led")


def load_vocab_merges(vocab: str, merges: str, config: Config, pattern: str | None) -> Tokenizer:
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
    _warn_if_cut_off(merges, tokens, pairs, config)
    tokenizer = byte_level_tokenizer(model, pattern)
    usual = ["<|endoftext|>"]
    if config.family in _ENCLOSING:
        usual = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        sep, cls = config.token("sep") or "</s>", config.token("cls") or "<s>"
        if sep not in tokens or cls not in tokens:
            raise TokenizerError(f"{vocab}: it lacks {cls} or {sep}, which enclose each text")
        tokenizer.post_processor = processors.RobertaProcessing(
            (sep, tokens[sep]), (cls, tokens[cls]), add_prefix_space=False
        )
    elif pattern is None:
        config.warn_unless_family(_PLAIN, os.path.basename(vocab), "GPT-2's")
    tokenizer.add_special_tokens(config.unnamed(token for token in usual if token in tokens))
    return tokenizer


def _warn_if_cut_off(
    path: str, tokens: dict[str, int], pairs: list[tuple[str, str]], config: Config
) -> None:
    unmade = tokens.keys() - set(map("".join, pairs))
    for token in config.unnamed(token for token in tokens if token in unmade and len(token) < 100):
        if any(token[:at] in tokens and token[at:] in tokens for at in range(1, len(token))):
            warn(
                f"{path}: no merge makes the token {token!r}, so it will never be used. "
                "Check that the file is whole, and belongs to this vocabulary"
            )
            return
