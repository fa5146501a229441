"""A vocab.json with its merges.txt: a byte-level BPE, as GPT-2 has."""

import os

from ... import processors
from ...errors import TokenizerError
from ...models import BPE
from ...stage.files import blamed_on
from ...text.byte_alphabet import BYTE_CHARS
from ..tokenizer import Tokenizer
from .byte_level import byte_level_tokenizer
from .config import Config

# How the names of the two files end.
_ENDINGS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
_PLAIN = ("gpt2", "gptneo", "gptj", "codegen")
_ENCLOSING = ("roberta", "bart", "longformer", "led")


def pair_of(name: str) -> tuple[str, str] | None:
    """Return the names of the vocabulary and the merges, given either."""
    for vocab, merges in _ENDINGS:
        for ending in (vocab, merges):
            if name.lower().endswith(ending):
                stem = name[: -len(ending)]
                return (name, stem + merges) if ending == vocab else (stem + vocab, name)
    return None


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
