"""A vocab.txt: a WordPiece vocabulary, a token a line, as BERT has."""

import os

from ... import decoders, normalizers, pre_tokenizers, processors
from ...errors import TokenizerError
from ...models import WordPiece
from ..tokenizer import Tokenizer
from .config import Config

_USUAL = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_FAMILIES = ("bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert", "layoutlm")


def load_vocab_txt(path: str, config: Config) -> Tokenizer:
    vocab = WordPiece.read_file(path)
    named = {role: config.token(role) or token for role, token in _USUAL.items()}
    if named["unk"] not in vocab:
        raise TokenizerError(
            f"{path}: no line is {named['unk']}, so this is not a WordPiece vocabulary like "
            "BERT's. If its unknown token is another, pass a folder that also has a "
            'tokenizer_config.json with "unk_token"'
        )
    config.warn_unless_family(_FAMILIES, os.path.basename(path), "BERT's")
    tokenizer = Tokenizer(WordPiece(vocab, named["unk"]))
    # The config has the last word. A vocabulary without capitals cannot spell text that has them.
    words = (token.removeprefix("##") for token in vocab)
    is_cased = any(word.isalpha() and word != word.lower() for word in words)
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=not is_cased)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    sep, cls = named["sep"], named["cls"]
    if sep in vocab and cls in vocab:
        tokenizer.post_processor = processors.BertProcessing((sep, vocab[sep]), (cls, vocab[cls]))
    tokenizer.add_special_tokens(config.unnamed(each for each in named.values() if each in vocab))
    return tokenizer
