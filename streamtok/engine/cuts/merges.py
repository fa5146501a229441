"""Proves where a BPE model allows a cut inside a word."""

import numpy as np

from ...models import BPE
from ...models.base import BYTE_TOKENS
from ..models import can_replay, outlines
from .pairs import ANY, SIZE, Pairs, known


def merge_cuts(model: BPE, knows_every_char: bool) -> Pairs:
    """Return the pairs of characters between which BPE allows a cut, since no merge joins them.

    There are none if the model reads whole words, is random, or may drop a character.

    `knows_every_char` says that each character of any input has a token, as with byte-level BPE.
    """
    vocabulary, merges = model._vocabulary, model.merge_ids()
    reads_whole_words = (
        model.continuing_subword_prefix or model.end_of_word_suffix or model.ignore_merges
    )
    if reads_whole_words or model.dropout or can_replay(model):
        return Pairs.none()

    byte_ids = list(model._ids_of(set(BYTE_TOKENS)).values())
    falls_back = model.byte_fallback and len(byte_ids) == len(BYTE_TOKENS)
    if not (knows_every_char or falls_back or model.unk_token is not None):
        return Pairs.none()  # a dropped character shifts the offsets of the rest of its word

    first_codes, last_codes, lengths = outlines(vocabulary)
    firsts, lasts = np.zeros((2, vocabulary.largest_id + 1), np.intp)
    firsts[vocabulary.ids], lasts[vocabulary.ids] = first_codes, last_codes
    pairs = Pairs.without(lasts[merges[:, 0]], firsts[merges[:, 1]])
    if knows_every_char or (falls_back and not np.isin(merges[:, :2], byte_ids).any()):
        return pairs

    # The symbols of unknown characters do not hold them, and may fuse or merge.
    is_known = np.zeros(SIZE, bool)
    is_known[known(first_codes[lengths == 1])] = True
    is_known[ANY] = False
    return pairs & Pairs.of(is_known, is_known)
