"""Applies the changes that the classes of `transformers` make to a SentencePiece model."""

from dataclasses import replace

from .... import decoders, normalizers, pre_tokenizers
from ....errors import TokenizerError
from ....models import Unigram
from ....text.pattern import Regex
from ...tokenizer import Tokenizer
from ..config import Config
from ..families import DEBERTA_V2, LLAMA, T5, XLM_ROBERTA, Family
from .proto import Kind, Piece, Proto

_MOST_SENTINELS = 2**16


def renumbered(proto: Proto, config: Config, family: Family) -> Proto:
    """Return the model with XLM-R's order of pieces if it is of that family, or else as it is.

    Raises `TokenizerError` if its pieces do not suit that family.
    """
    if family is not XLM_ROBERTA:
        return proto
    # fairseq puts four tokens of its own in the place of the first three pieces, and one last.
    roles = ("bos", "pad", "eos", "unk", "mask")
    names = [config.token(role) or family.tokens[role] for role in roles]
    *first, mask = (
        Piece(name, 0.0, Kind.UNKNOWN if role == "unk" else Kind.CONTROL)
        for role, name in zip(roles, names, strict=True)
    )
    result = replace(proto, pieces=[*first, *proto.pieces[3:], mask])
    is_usual = len(result.ids) == len(result.pieces) and len(result.texts(Kind.UNKNOWN)) == 1
    if not is_usual or proto.algorithm != "unigram":
        raise _unlike(family)
    return result


def sentinels(config: Config, family: Family) -> list[str]:
    """Return the `<extra_id_N>` tokens for masked spans, highest N first, as their ids run.

    The config's "extra_ids" says how many. Without it T5 has 100, and other families none.
    """
    count = config.get("extra_ids", int)
    count = 100 if count is None and family is T5 else min(count or 0, _MOST_SENTINELS)
    return [f"<extra_id_{number}>" for number in reversed(range(count))]


def prepend_scheme(proto: Proto, config: Config, family: Family) -> str | None:
    """Return which segments the model's class gives a dummy prefix: "first", "always" or None.

    `Proto.prepend_scheme` says what these mean.
    """
    if not proto.add_dummy_prefix or proto.space_is_suffix or proto.space == " ":
        return None
    legacy = config.get("legacy", bool)
    if family is LLAMA:
        return "always" if legacy else "first"
    if family in (T5, XLM_ROBERTA):
        return "always"
    return "first" if legacy is False else None


def by_words(proto: Proto, config: Config, family: Family) -> Tokenizer | None:
    """Return the word-by-word Unigram tokenizer of T5, XLM-R or DeBERTa-v2, or else None.

    A model that does not suit its class gives None too, or for DeBERTa-v2 `TokenizerError`.
    """
    if family not in (T5, XLM_ROBERTA, DEBERTA_V2):
        return None
    unknown = proto.texts(Kind.UNKNOWN)
    if not (
        proto.algorithm == "unigram"
        and unknown
        and proto.charsmap
        and proto.add_dummy_prefix
        and proto.remove_extra_spaces
        and proto.space == "▁"
        and not (proto.space_is_suffix or proto.spans_words)
    ):
        if family is DEBERTA_V2:
            raise _unlike(family)
        return None
    pieces = ((text, score) for text, score, _ in proto.pieces)
    tokenizer = Tokenizer(Unigram(pieces, proto.ids[unknown[0]], proto.byte_fallback))
    steps: list[normalizers.Normalizer] = [normalizers.Precompiled(proto.charsmap)]
    splits: list[pre_tokenizers.PreTokenizer] = [pre_tokenizers.WhitespaceSplit()]
    if family is DEBERTA_V2:
        if config.get("add_prefix_space", bool) is False:
            raise _unlike(family)
        lowering = [normalizers.Lowercase()] if config.get("do_lower_case", bool) else []
        spacing = [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), " ")]
        steps = [*lowering, *steps, *spacing]
        splits = [pre_tokenizers.Punctuation()] if config.get("split_by_punct", bool) else []
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, pre_tokenizers.Metaspace()])
    fallback = [decoders.ByteFallback()] if proto.byte_fallback else []
    tokenizer.decoder = decoders.Sequence([*fallback, decoders.Metaspace()])
    return tokenizer


def _unlike(family: Family) -> TokenizerError:
    """Return the error for a model that does not fit its class."""
    return TokenizerError(
        f"its pieces or settings are not those that the class of {family.name} is made for. Pass "
        "the model's tokenizer.json or transformers object, or name this file for the ids of "
        "sentencepiece"
    )
