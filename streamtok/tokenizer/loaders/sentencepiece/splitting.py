"""Builds the splits that make a tokenizer.json's model behave as SentencePiece's, or run faster."""

from functools import cache

from ....pre_tokenizers import Metaspace, PreTokenizer, Split
from ....text.pattern import Regex
from .normalizing import has_plain_words, literal
from .proto import Kind, Proto, unequal

# Each takes a search of the vocabulary.
_MOST_SEARCHES = 5000


def word_split(proto: Proto) -> list[PreTokenizer]:
    """Return the pre-tokenizers that split at spaces, or [] if a piece may span a space.

    The split lets each word's ids be cached.
    """
    space, pieces = proto.space, proto.texts(Kind.NORMAL, Kind.USER_DEFINED)
    if has_plain_words(proto):
        return [Split(" ", "removed"), Metaspace(space, "always", split=False)]
    if proto.spans_words:
        return []
    run = Regex(f"{space}+") if any(space * 2 in piece for piece in pieces) else space
    return [Split(run, "merged_with_previous" if proto.space_is_suffix else "merged_with_next")]


def split_inside(proto: Proto, reserved: list[str]) -> tuple[list[PreTokenizer], list[str]]:
    """Return a split that cuts each `reserved` text where no piece lies across, to hide it.

    SentencePiece never finds `<s>` or `<0x41>` in a text, and a model of tokenizer.json finds all
    of its vocabulary. Also return the texts that have no such place.
    """
    pieces = set(proto.texts(Kind.NORMAL, Kind.USER_DEFINED)).difference(reserved)
    joined = "\0" + "\0".join(pieces)
    chars = {piece for piece in pieces if len(piece) == 1}

    @cache
    def is_spanned(start: str) -> bool:
        """Whether a piece can hold the last two characters of `start`, where a text has it."""
        if is_spanned.cache_info().currsize > _MOST_SEARCHES:
            raise unequal("it has too many control symbols and unused pieces")
        if start[-2:] not in joined:
            return False
        return start in joined or any(
            f"\0{start[at:]}" in joined for at in range(1, len(start) - 1)
        )

    starts: dict[str, None] = {}
    whole = []
    for text in reserved:
        options = [text[:end] for end in range(2, min(len(text), 32) + 1)]
        # A cut starts Unigram's sum anew. The later it is, the fewer other texts have it.
        if proto.algorithm == "unigram" and len(reserved) < 600:
            options.reverse()
        # A cut between two unknown characters would make two unknown tokens of one.
        if not proto.byte_fallback:
            options.sort(key=lambda start: chars.isdisjoint(start[-2:]))
        if start := next((start for start in options if not is_spanned(start)), None):
            starts[start] = None
        else:
            whole.append(text)
    pattern = "|".join(f"{literal(start[:-1])}(?={literal(start[-1])})" for start in starts)
    return [Split(Regex(pattern), "merged_with_previous")] if starts else [], whole
