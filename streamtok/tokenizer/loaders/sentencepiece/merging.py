"""Derives the merges of a SentencePiece BPE, which makes the piece of highest score first."""

import reprlib
from itertools import groupby

from ..ranks import merges_of
from .proto import Kind, Proto, unequal


def ranked_merges(proto: Proto) -> tuple[list[tuple[str, str]], tuple[tuple[int, int], ...]]:
    """Return the merges in order, and the start and end of each run of them that shares a rank.

    Of pieces with equal scores, such as appended ones, the leftmost in the text is made first.

    Raises `TokenizerError` if no list of merges can give the model's ids.
    """
    normal = [piece for piece in proto.pieces if piece.kind == Kind.NORMAL]
    texts = {piece.text for piece in normal}
    for text in proto.texts(Kind.UNUSED):
        if any(text[:at] in texts and text[at:] in texts for at in range(len(text))):
            raise unequal(f"its merges pass through the unused piece {reprlib.repr(text)}")
    if lacking := set("".join(texts)).difference(proto.ids):
        raise unequal(f"it merges the character {min(lacking)!r}, which is no piece by itself")

    normal.sort(key=lambda piece: (-piece.score, -len(piece.text)))
    merges = merges_of([piece.text for piece in normal])
    scores = {piece.text: piece.score for piece in normal}
    ties, start = [], 0
    earlier: set[str] = set()  # the characters of the pieces of higher score
    for _, group in groupby(map("".join, merges), scores.__getitem__):
        products = list(group)
        if len(pieces := set(products)) > 1 and _order_matters(pieces, earlier):
            ties.append((start, start + len(products)))
        earlier.update(*pieces)
        start += len(products)
    return merges, tuple(ties)


def _order_matters(pieces: set[str], earlier: set[str]) -> bool:
    """Whether making these pieces longest first may differ from making them leftmost first.

    `pieces` share one score, and `earlier` has the characters of all pieces of higher score.
    """
    alphabets = list(map(set, pieces))
    if all(len(chars) == 1 for chars in alphabets):
        return False  # in a run of one character, the leftmost piece is the longest
    chars = set().union(*alphabets)
    return len(chars) < sum(map(len, alphabets)) or not chars.isdisjoint(earlier)
