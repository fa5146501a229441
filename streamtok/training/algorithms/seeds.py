"""The substrings from which Unigram training starts: the branching nodes of a suffix tree."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..counting.words import Words
from .base import Ban
from .candidates import Candidates
from .lattice import Ids

_CHARACTER_BITS = 21
_BUCKETS = 64  # of places; each is sorted on its own, which takes less memory and stays in cache


def seed_pieces(
    words: Words, characters: dict[str, int], longest: int, most: int, banned: Ban, pool: Executor
) -> Candidates:
    """Return the initial Unigram pieces: all characters, then the best substrings up to `most`.

    `characters` has each one's count in the text. A substring has 2 to `longest` characters, and
    counts if different characters follow it, the end of a word being one. It is weighed by its
    length times its number of places in the distinct words.
    Of the chosen substrings, the `banned` ones are then dropped.
    """
    alphabet = sorted(characters, key=lambda character: -characters[character])
    deepest, (places, lengths, prefixes, sizes) = _suffix_tree(words, alphabet, longest, pool)
    weights = sizes.astype(np.float64) * lengths
    weights[: len(alphabet)] = [characters[character] for character in alphabet]

    first = len(alphabet)
    best = first + np.lexsort((lengths[first:], -weights[first:]))[: max(0, most - first)]
    # A character is in no word if the memory budget left out the words that have it.
    seen, unseen = np.flatnonzero(sizes[:first]), weights[:first][sizes[:first] == 0].sum()
    pieces = Candidates(words, deepest, places, lengths, prefixes, weights, pool)
    pieces.keep(np.concatenate([seen, best]))
    refused = np.fromiter(map(banned, pieces.strings()), bool, len(pieces))
    refused[: len(seen)] = False
    pieces.keep(np.flatnonzero(~refused))
    pieces.scores = np.log(pieces.scores / (pieces.scores.sum() + unseen))
    return pieces


def _suffix_tree(
    words: Words, alphabet: list[str], longest: int, pool: Executor
) -> tuple[Ids, NDArray[np.uint32]]:
    """Build the words' suffix tree. Return the deepest node at each place, and the nodes.

    Each node is a column of an array: one of its places, its length, its parent and its number of
    places. The first nodes are the characters of `alphabet`, whose parent is one past the last
    node.
    """
    codes = Words.of_strings(alphabet).symbols
    ids = np.zeros(int(codes.max(initial=0)) + 1, np.uint32)
    ids[codes] = np.arange(len(codes))
    deepest = ids[words.symbols]
    roots = np.zeros((4, len(codes)), np.uint32)
    roots[0, deepest] = np.arange(len(deepest), dtype=np.uint32)
    roots[1], roots[3] = 1, np.bincount(deepest, minlength=len(codes))

    following = np.append(words.symbols[1:], np.uint32(0))
    following[words.starts[1:] - 1] = 0
    buckets = _buckets(words.symbols, following, np.bincount(codes, roots[3], 1))

    def grow(bucket: int) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
        """Return the places in one bucket, and the tree's nodes that start at them."""
        places = np.flatnonzero(buckets == bucket).astype(np.int32)
        return places, _branches(places, words.symbols, following, deepest, len(codes), longest)

    columns, offset = [roots], 0
    for places, nodes in pool.map(grow, range(1, _BUCKETS + 1)):
        # Each bucket has numbered its own nodes from the end of the alphabet.
        deepest[places[deepest[places] >= len(codes)]] += offset
        nodes[2, nodes[2] >= len(codes)] += offset
        columns.append(nodes)
        offset += nodes.shape[1]
    roots[2] = len(codes) + offset
    return deepest, np.concatenate(columns, axis=1)


def _buckets(text: Ids, following: Ids, counts: NDArray[Any]) -> NDArray[np.uint8]:
    """Assign each place of the text to a bucket from 1 on, by its first two characters.

    `counts` is by code point. NUL stands for the end of a word, so a place that has it among those
    two starts no substring, and gets 0.
    """
    shares = (counts / max(1, len(text))).astype(np.float32)
    below = np.cumsum(shares) - shares
    fractions = below[text] + shares[text] * below[following]
    buckets: NDArray[np.uint8] = (fractions * (_BUCKETS - 1)).astype(np.uint8) + 1
    buckets[(text == 0) | (following == 0)] = 0
    return buckets


def _branches(
    places: NDArray[np.int32], text: Ids, following: Ids, deepest: Ids, next_id: int, longest: int
) -> NDArray[np.uint32]:
    """Return the suffix tree's nodes that start at `places`, and write their ids into `deepest`.

    The tree is walked a level at a time, by sorting. Places of one group start with the same
    `length` characters, and lie side by side. `following` has the character after each place of
    `text`, or 0 at the end of a word.
    """
    columns = [np.empty((4, 0), np.uint32)]
    groups = text[places].astype(np.int64) << _CHARACTER_BITS | following[places]
    for length in range(2, longest + 1):
        if not len(places):
            break
        groups <<= _CHARACTER_BITS
        groups |= following[places + (length - 1)]
        order = np.argsort(groups)
        places, groups = places[order], groups[order]
        del order
        firsts = np.flatnonzero(np.concatenate([[True], groups[1:] != groups[:-1]]))
        sizes, groups = np.diff(firsts, append=len(places)), groups[firsts]
        parents = np.flatnonzero(np.diff(groups >> _CHARACTER_BITS, prepend=-1))
        branching = np.diff(parents, append=len(firsts)) > 1
        parent_sizes = np.add.reduceat(sizes, parents)
        counts, at = parent_sizes[branching], places[firsts[parents[branching]]]
        level = [at, np.full_like(at, length), deepest[at], counts]
        columns.append(np.array(level, np.uint32))
        ids = np.arange(next_id, next_id + len(at), dtype=np.uint32)
        next_id += len(at)
        deepest[places[np.repeat(branching, parent_sizes)]] = np.repeat(ids, counts)
        goes_on = (sizes > 1) & (groups & ((1 << _CHARACTER_BITS) - 1) != 0)
        places = places[np.repeat(goes_on, sizes)]
        groups = np.repeat(np.arange(np.count_nonzero(goes_on)), sizes[goes_on])
    return np.concatenate(columns, axis=1)
