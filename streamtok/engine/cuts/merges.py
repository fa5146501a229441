"""Where a BPE model allows a cut inside a word: wherever no merge can join the neighbours."""

import numpy as np

from ...models import BPE
from ...models.base import BYTE_TOKENS
from ..models import can_replay
from ..tables import char_boundaries, code_points
from .pairs import ANY, SIZE, Pairs, known


def merge_cuts(model: BPE, knows_every_char: bool) -> Pairs:
    vocab, merges = model.vocab, model.merge_ids()
    reads_whole_words = (
        model.continuing_subword_prefix or model.end_of_word_suffix or model.ignore_merges
    )
    if reads_whole_words or model.dropout or can_replay(model):
        return Pairs.none()

    byte_ids = [vocab.get(token, -1) for token in BYTE_TOKENS]
    falls_back = model.byte_fallback and -1 not in byte_ids
    if not (knows_every_char or falls_back or model.unk_token is not None):
        return Pairs.none()  # a dropped character shifts the offsets of the rest of its word

    codes, starts = code_points("".join(vocab) + "\0"), char_boundaries(vocab.keys())
    ids = np.fromiter(vocab.values(), np.intp, len(vocab))
    firsts, lasts = np.zeros((2, ids.max(initial=0) + 1), np.intp)
    firsts[ids], lasts[ids] = codes[starts[:-1]], codes[starts[1:] - 1]
    pairs = Pairs.without(lasts[merges[:, 0]], firsts[merges[:, 1]])
    if knows_every_char or (falls_back and not np.isin(merges[:, :2], byte_ids).any()):
        return pairs

    # The symbols of unknown characters do not spell them, and may fuse or merge.
    is_known = np.zeros(SIZE, bool)
    is_known[known(codes[starts[:-1][np.diff(starts) == 1]])] = True
    is_known[ANY] = False
    return pairs & Pairs.of(is_known, is_known)
