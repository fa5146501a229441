"""Finds the rank from which a byte-level model's merges join words, to run it in two rounds."""

from string import ascii_letters

import numpy as np

from ..kernel._native import encode as native
from ..models import BPE
from ..text.byte_alphabet import BYTE_CHARS
from .models import can_replay, compile_bpe, outlines
from .tables import code_points

_LEAST_EARLY_MERGES = 64  # with fewer, remembering them saves nothing


def compile_superwords(model: BPE) -> native.Model | None:
    """Build a byte-level model that merges within words first, and then across them.

    Returns None unless that surely gives the same tokens, and saves work.
    """
    if model.ignore_merges or model.dropout or can_replay(model) or model._tied_merges:
        return None
    vocabulary, merges = model._vocabulary, model.merge_ids()
    firsts, lasts = np.zeros((2, vocabulary.largest_id + 1), np.uint32)
    firsts[vocabulary.ids], lasts[vocabulary.ids], _ = outlines(vocabulary)
    ends, takes_space = lasts[merges[:, 0]], firsts[merges[:, 1]] == ord(BYTE_CHARS[ord(" ")])
    across = np.flatnonzero(takes_space & np.isin(ends, code_points(ascii_letters)))
    if not len(across) or (rank := across[0]) < _LEAST_EARLY_MERGES:
        return None

    pairs = merges[:, 0].astype(np.int64) << 32 | merges[:, 1]
    if np.isin(pairs[:rank], pairs[rank:]).any():
        return None  # a pair that is listed twice has its later rank
    # An early merge can fire again only if a late one makes one of its parts.
    late = merges if np.isin(merges[:rank, :2], merges[rank:, 2]).any() else merges[rank:]
    ends_word = ~np.isin(code_points(BYTE_CHARS), ends[:rank][takes_space[:rank]])
    compiled = native.superwords(compile_bpe(model, True, merges[:rank]), late.ravel(), ends_word)
    compiled.largest_id = vocabulary.largest_id
    return compiled
