"""Loads a SentencePiece .model, Unigram or BPE, as a pipeline that gives its ids."""

import reprlib
from dataclasses import replace

from .... import normalizers, pre_tokenizers
from ....models import BPE, Unigram
from ....text.pattern import Regex
from ...added_token import AddedToken
from ...tokenizer import Tokenizer
from ..config import Config
from ..families import Family
from . import classes
from .merging import ranked_merges
from .normalizing import any_of, decoder_of, has_plain_words, normalizer_steps
from .proto import Kind, Proto, read_proto, unequal
from .splitting import split_inside, word_split

_RESERVED = (Kind.UNKNOWN, Kind.CONTROL, Kind.UNUSED, Kind.BYTE)


def load_sentencepiece(
    data: bytes, config: Config, family: Family
) -> tuple[Tokenizer, dict[str, str]]:
    """Build a tokenizer from a .model file's bytes. Also return its pieces for bos, eos and pad.

    Raises `TokenizerError` if the file is damaged, or no tokenizer.json can give its ids.
    """
    proto = read_proto(data)
    if proto.algorithm not in ("unigram", "bpe"):
        raise unequal(f"its model_type is {proto.algorithm}, and not unigram or bpe")
    proto = classes.renumbered(proto, config, family)
    # As in `transformers`, a model with a config finds its control symbols in text.
    kinds = (Kind.UNKNOWN, Kind.CONTROL) if config.exists or config.family else ()
    controls = config.unnamed(proto.texts(*kinds))
    tokenizer = classes.by_words(proto, config, family)
    if tokenizer is None:
        added = {*controls, *(each.content for each in (*config.added.values(), *config.specials))}
        scheme = classes.prepend_scheme(proto, config, family)
        if proto.add_dummy_prefix and scheme is None:
            config.unnormalize_tokens()  # or each would be sought with the prefix before it
        tokenizer = _as_sentencepiece(replace(proto, prepend_scheme=scheme), added)
    tokenizer.add_special_tokens([*controls, *classes.sentinels(config, family)])
    return tokenizer, proto.roles


def _as_sentencepiece(proto: Proto, added: set[str]) -> Tokenizer:
    """Return a tokenizer that gives the ids of `sentencepiece`, or raise `TokenizerError`.

    `added` has the texts that will become added tokens. Other control, unknown, unused and byte
    pieces are kept from matching any text.
    """
    reserved = [text for text in proto.texts(*_RESERVED) if text not in added]
    if short := [text for text in reserved if len(text) == 1]:
        raise unequal(f"its control symbol or unused piece {short[0]!r} is a single character")
    normalizer = normalizers.Sequence(normalizer_steps(proto))
    if proto.algorithm == "unigram":
        tokenizer, splits = _unigram(proto, reserved)
    else:
        tokenizer, splits = _bpe(proto, reserved, normalizer)
    if proto.prepend_scheme and not has_plain_words(proto):
        splits.insert(0, pre_tokenizers.Metaspace(proto.space, proto.prepend_scheme, split=False))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splits) if splits else None
    tokenizer.decoder = decoder_of(proto, added)
    return tokenizer


def _unigram(
    proto: Proto, reserved: list[str]
) -> tuple[Tokenizer, list[pre_tokenizers.PreTokenizer]]:
    """Return the Unigram tokenizer, and the splits that keep `reserved` pieces from matching."""
    # A user-defined symbol outscores any other way to spell it.
    scores = {
        text: 0.1 * (len(text.encode()) - 1) if kind == Kind.USER_DEFINED else score
        for text, score, kind in proto.pieces
    }
    scores |= dict.fromkeys(proto.texts(*_RESERVED), 0.0)
    cuts, whole = split_inside(proto, reserved)
    normal = set(proto.texts(Kind.NORMAL))
    for text in whole:
        if not normal.issuperset(text):
            raise _found_in_text(text)
        scores[text] = sum(scores[char] for char in text) - 1
    # Byte fallback goes by way of the unknown piece.
    unknown = proto.texts(Kind.UNKNOWN) or proto.texts(Kind.BYTE)
    model = Unigram(scores.items(), proto.ids[unknown[0]], proto.byte_fallback)
    # The sum runs along the whole text, so that is not split into words.
    model._float32_sums = True
    return Tokenizer(model), cuts


def _bpe(
    proto: Proto, reserved: list[str], normalizer: normalizers.Normalizer
) -> tuple[Tokenizer, list[pre_tokenizers.PreTokenizer]]:
    """Return the BPE tokenizer, and the pre-tokenizers that it needs, which are not yet set.

    `reserved` lists the pieces that must never match text, and may be extended. `normalizer` only
    tests whether user-defined symbols would change.
    """
    merges, ties = ranked_merges(proto)
    model = BPE(
        proto.ids,
        merges,
        unk_token=next(iter(proto.texts(Kind.UNKNOWN)), None),
        fuse_unk=True,
        byte_fallback=proto.byte_fallback,
    )
    model._tied_merges = ties
    tokenizer = Tokenizer(model)
    # User-defined symbols are found before any merge. One of a single character needs no search.
    symbols = proto.texts(Kind.USER_DEFINED)
    # The kernel finds the ends of words from the merges, unless spaces may be removed.
    words = word_split(proto) if proto.remove_extra_spaces else []
    if all(len(symbol) == 1 for symbol in symbols):
        return tokenizer, words
    if not proto.add_dummy_prefix and all(
        normalizer.normalize_str(symbol) == symbol for symbol in symbols
    ):
        tokenizer.add_tokens([AddedToken(symbol, normalized=True) for symbol in symbols])
        return tokenizer, words

    # As added tokens they would be sought with the dummy prefix. So each is made a word, and any
    # word of the vocabulary is one token, which is right only for those that merges can make.
    for text in proto.texts(Kind.NORMAL):
        if len(model._split(text)) > 1 and not any(symbol in text for symbol in symbols):
            reserved.append(text)
    cuts, whole = split_inside(proto, reserved)
    if whole:
        raise _found_in_text(whole[0])
    model.ignore_merges = True
    isolating = pre_tokenizers.Split(Regex(any_of(symbols)), "isolated")
    return tokenizer, [*word_split(proto), isolating, *cuts]


def _found_in_text(text: str) -> Exception:
    """Return the error for a reserved piece that cannot be kept from matching text."""
    return unequal(f"its piece {reprlib.repr(text)} must never be found in a text")
