"""Proves at which cuts an automaton finds the same matches in the parts as in the whole."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..automaton import Automaton
from .pairs import ANY, SPACE, TAB, Codes, Mask, Pairs, spread
from .triples import ASCII, Triples


@dataclass(frozen=True)
class Matches:
    """The cuts that leave a pattern's matches unchanged, and the characters that they may hold."""

    independent: Pairs  # the matches of the whole are those of the left part, then of the right
    spaced: dict[int, Pairs]  # the same, by blank, for a cut between a and a blank that b follows
    triples: Triples  # the same, where a is safe only because of the character before it
    may_match: Mask  # characters that some match may hold, or an empty one precede
    may_end: Mask  # characters that some match may end with
    may_miss: Mask  # characters that may lie outside every match


def can_be_empty(automaton: Automaton) -> bool:
    """Whether the pattern can match the empty string somewhere."""
    return bool(automaton.accept[automaton.start].any())


def matches_of(automaton: Automaton) -> Matches:
    """Work out the safe cuts of an automaton, and which characters its matches may hold.

    A cut between a and b is safe if:

    - Each attempt that has just read a behaves at b as at the end of the text: it dies, and accepts
      in both cases or in neither.
    - An attempt from b goes on after a as at the start of a text, and none is empty at the cut.
    - a has the symbol before b that it has at the end, so that no look-ahead can tell.

    Before a blank, an attempt may also read the blank, if it then dies at b without accepting.

    After a character z, the attempt that starts at a does not count if the search never makes it:
    an attempt from z surely matches a too, and so does every attempt that could end at z.
    """
    moves, accept, start = automaton.next[:, :-1], automaton.accept, automaton.start
    symbols = automaton.symbols
    if symbols is None:
        symbols = np.tile(np.arange(moves.shape[1], dtype=np.uint8), (len(start), 1))
    members = np.zeros((moves.shape[1], symbols.shape[1]), bool)  # [symbol, class]
    members[symbols, np.arange(symbols.shape[1])] = True

    # ANY gets a class of its own, with the worst of all.
    classes = spread(automaton.edges, automaton.classes)
    classes[ANY] = symbols.shape[1]

    def for_some_symbol(by_state: Mask) -> Mask:
        """Mark the characters that have a symbol which is marked in any state."""
        holds = np.logical_or.reduce(by_state)
        return np.append(holds @ members, holds.any())[classes]

    def pairs(after_cut: Codes, ends_alike: Mask, states: NDArray[np.uint16] = moves) -> Pairs:
        """Return the safe pairs (a, b).

        By the symbol of b, `after_cut` has the symbol after the cut, and `ends_alike` the states
        that the cut cannot harm. By the symbol of a, `states` has those that a can lead to.
        """
        rows = []
        for number, last in enumerate(symbols[-1]):
            here, anew = start[last], start[-1]
            starts_alike = (moves[here] == moves[anew]) & ~(accept[here] | accept[anew])[:-1]
            rows.append(
                ends_alike[states[:, last]].all(axis=0)
                & starts_alike[after_cut]
                & ~accept[here, -1]
                & (symbols[after_cut, number] == last)
            )
        allowed = ~(~np.array(rows) @ members)
        allowed = np.vstack([allowed, allowed.all(axis=0)])
        return Pairs(classes, classes, np.pad(allowed, ((0, 0), (0, 1))))

    dies = (moves == 0) & ~accept[:, :-1]
    every = np.arange(moves.shape[1])

    def before_blank(blank: int) -> Pairs:
        """Return the pairs (a, b) that allow a cut between a and this blank when b follows."""
        blanks = symbols[:-1, classes[blank]].astype(np.intp)
        return pairs(blanks, dies[moves[:, blanks], every] & (accept[:, blanks] == accept[:, -1:]))

    ends_alike = (moves == 0) & (accept[:, :-1] == accept[:, -1:])
    independent = pairs(every, ends_alike)

    def triples() -> Triples:
        """Return the cuts that only the character before makes safe; none with look-aheads."""
        if automaton.symbols is not None:
            return Triples.none()
        codes = classes[:ASCII]
        # By state and a: the match will hold a, whatever follows.
        holds = np.logical_and.reduce(accept, axis=1)[moves]
        goes_on = holds | ~accept[:, :-1]
        joined: Mask = goes_on[moves].all(axis=0) & holds[moves[start]].all(axis=0)
        is_reached = np.zeros(moves.shape, bool)  # [state, z]
        is_reached[moves, every] = True
        cuts = pairs(every, ends_alike, np.where(is_reached @ joined, moves, 0))
        return Triples(
            joined[np.ix_(codes, codes)], replace(cuts, allowed=cuts.allowed > independent.allowed)
        )

    return Matches(
        independent,
        {blank: before_blank(blank) for blank in (SPACE, TAB)},
        triples(),
        for_some_symbol(np.vstack([moves != 0, accept[start, :-1]])),
        for_some_symbol(np.isin(moves, np.flatnonzero(accept.any(axis=1)))),
        # A character that starts a match whatever follows is in that match or in an earlier one.
        for_some_symbol(np.isin(moves[start], np.flatnonzero(~accept.all(axis=1)))),
    )
