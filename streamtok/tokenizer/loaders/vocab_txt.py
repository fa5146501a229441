"""Loads a vocab.txt, with a token on each line, as a WordPiece tokenizer like BERT's."""

from ... import decoders, normalizers, pre_tokenizers, processors
from ...errors import TokenizerError
from ...models import WordPiece
from ..tokenizer import Tokenizer
from .config import Config
from .families import BERT, Family


def load_vocab_txt(path: str, config: Config, family: Family) -> Tokenizer:
    """Load a vocab.txt as a BERT tokenizer, which lowercases unless the file has capitals.

    Raises `TokenizerError` if it lacks the unknown token, or if it has capitals, the family is BERT
    and the config does not state "do_lower_case".
    """
    vocab = WordPiece.read_file(path)
    named = {role: config.token(role) or token for role, token in BERT.tokens.items()}
    if named["unk"] not in vocab:
        raise TokenizerError(
            f"{path}: no line is {named['unk']}, so this is not a WordPiece vocabulary like "
            "BERT's. If its unknown token is another, pass a folder that also has a "
            'tokenizer_config.json with "unk_token"'
        )
    tokenizer = Tokenizer(WordPiece(vocab, named["unk"]))
    # The config has the last word. A vocabulary without capitals cannot spell text that has them.
    words = (token.removeprefix("##") for token in vocab)
    is_cased = any(word.isalpha() and word != word.lower() for word in words)
    if is_cased and family is BERT and config.get("do_lower_case", bool) is None:
        raise TokenizerError(
            f"{path}: it has words with capitals, but transformers lowercases all text for a model "
            'that does not say otherwise. Set "do_lower_case" in tokenizer_config.json; or name '
            "this file to keep the case, or pass the model's transformers object to lowercase"
        )
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=not is_cased)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    sep, cls = named["sep"], named["cls"]
    if sep in vocab and cls in vocab:
        tokenizer.post_processor = processors.BertProcessing((sep, vocab[sep]), (cls, vocab[cls]))
    tokenizer.add_special_tokens(config.unnamed(each for each in named.values() if each in vocab))
    return tokenizer
