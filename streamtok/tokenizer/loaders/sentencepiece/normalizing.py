"""Builds the normalizer and the decoder of a SentencePiece model."""

import re
from collections.abc import Collection, Iterable

from .... import decoders
from ....normalizers import Normalizer, Precompiled, Prepend, Replace
from ....text.pattern import Regex
from .proto import Kind, Proto, unequal

# Each takes two of the kernel's steps.
_MOST_SHIELDED = 100


def literal(text: str) -> str:
    """Return a pattern that matches exactly this text."""
    return re.sub(r"\W", lambda char: rf"\x{{{ord(char[0]):X}}}", text)


def any_of(texts: Iterable[str]) -> str:
    """Return a pattern for the longest of the texts that matches."""
    return "|".join(map(literal, sorted(texts, key=len, reverse=True)))


def has_plain_words(proto: Proto) -> bool:
    """Whether the model is a BPE that sees a text only as words, each with "▁" before it.

    Splitting at spaces then does the normalizer's work on them, and much faster.
    """
    return (
        proto.algorithm == "bpe"
        and proto.add_dummy_prefix
        and proto.remove_extra_spaces
        and proto.prepend_scheme != "first"
        and not (proto.space_is_suffix or proto.spans_words)
        and bool(proto.charsmap)
        and Precompiled(proto.charsmap).normalize_str(proto.space) == " "
        and not any(proto.space in symbol for symbol in proto.texts(Kind.USER_DEFINED))
    )


def normalizer_steps(proto: Proto) -> list[Normalizer]:
    """Return the normalizers for the model's character map, dummy prefix and rules for spaces."""
    if has_plain_words(proto):
        return _character_map(proto)
    prefixes = proto.add_dummy_prefix and not proto.space_is_suffix
    steps: list[Normalizer] = [Prepend(" ")] if prefixes and not proto.prepend_scheme else []
    if proto.charsmap:
        steps += _character_map(proto)
    suffixes = proto.add_dummy_prefix and proto.space_is_suffix
    space = proto.space
    if proto.remove_extra_spaces:
        steps.append(Replace(Regex(" {2,}"), " "))
        ends = [*([] if suffixes else [rf"[ {space}]+\z"]), *([] if prefixes else [r"\A "])]
        steps.append(Replace(Regex("|".join(ends)), ""))
    if space != " " and not proto.prepend_scheme:
        steps.append(Replace(" ", space))
    if suffixes:
        end = rf"{space}+\z|(?<=[^{space}])\z" if proto.remove_extra_spaces else r"(?<=[\s\S])\z"
        steps.append(Replace(Regex(end), space))
    return steps


def _character_map(proto: Proto) -> list[Normalizer]:
    """Return the normalizers that apply the model's character map as SentencePiece does."""
    table = Precompiled(proto.charsmap)
    steps: list[Normalizer] = [table]
    # `Precompiled` takes CR LF as one cluster, and so loses the LF if it replaces the CR.
    line_end = table.normalize_str("\r") + table.normalize_str("\n")
    collapses = proto.remove_extra_spaces and line_end == "  "
    if table.normalize_str("\r\n") != line_end and not collapses:
        steps.insert(0, Replace("\r", table.normalize_str("\r")))

    # User-defined symbols are not normalized. They pass the table as a noncharacter and a number.
    symbols = [text for text in proto.texts(Kind.USER_DEFINED) if table.normalize_str(text) != text]
    if len(symbols) > _MOST_SHIELDED:
        raise unequal(f"its normalizer would change over {_MOST_SHIELDED} user-defined symbols")
    for number, symbol in enumerate(sorted(symbols, key=len)):
        shield = f"\ufdd0{chr(0x100000 + number)}"
        steps = [Replace(symbol, shield), *steps, Replace(shield, symbol)]
    return steps


def decoder_of(proto: Proto, added: Collection[str]) -> decoders.Decoder:
    """Return the decoder that gives SentencePiece's text.

    Control symbols decode to nothing, unless they are added tokens, which can be skipped.
    """
    controls = [text for text in proto.texts(Kind.CONTROL) if text not in added]
    steps: list[decoders.Decoder] = []
    if controls:
        steps.append(decoders.Replace(Regex(rf"\A(?:{any_of(controls)})\z"), ""))
    steps += [decoders.Replace(proto.space, " "), decoders.ByteFallback(), decoders.Fuse()]
    if proto.add_dummy_prefix:
        steps.append(decoders.Strip(" ", not proto.space_is_suffix, proto.space_is_suffix))
    return decoders.Sequence(steps)
