"""What an automaton's matches can do at a cut."""

from dataclasses import dataclass

import numpy as np

from ..automaton import Automaton
from .pairs import ANY, SPACE, TAB, Mask, Pairs, spread


@dataclass(frozen=True)
class Matches:
    independent: Pairs  # the matches of the whole are those of the left part, then of the right
    spaced: dict[int, Pairs]  # the same, by blank, for a cut between a and a blank that b follows
    may_match: Mask  # characters that some match may hold
    may_end: Mask  # characters that some match may end with
    may_miss: Mask  # characters that may lie outside every match


def can_be_empty(automaton: Automaton) -> bool:
    return bool(automaton.accept[automaton.start].any())


def matches_of(automaton: Automaton) -> Matches:
    """A cut between a and b is safe if each attempt that has just read a behaves at b as at the
    end of the text: it dies, and accepts in both cases or in neither. Attempts from b on cannot
    tell that there was a cut, provided that none looks behind or matches nothing.

    Before a blank, an attempt may also read the blank, if it then dies at b without accepting.
    """
    classes = spread(automaton.edges, automaton.classes)
    moves, accept, start = automaton.next[:, :-1], automaton.accept, automaton.start
    ends_alike = (moves == 0) & (accept[:, :-1] == accept[:, -1:])
    dies = (moves == 0) & ~accept[:, :-1]
    starts_alike = (start == start[0]).all() and not can_be_empty(automaton)
    may_match = moves.any(axis=0)
    may_end = np.isin(moves, np.flatnonzero(accept.any(axis=1))).any(axis=0)
    # A character that starts a match whatever follows is in that match or in an earlier one.
    may_miss = ~accept[moves[start[0]]].all(axis=1)

    # ANY gets a class of its own, with the worst of all.
    classes[ANY] = moves.shape[1]

    def in_every_state(holds: Mask) -> Pairs:
        allowed = np.array([holds[states].all(axis=0) for states in moves.T]) & starts_alike
        allowed = np.vstack([allowed, allowed.all(axis=0)])
        return Pairs(classes, classes, np.pad(allowed, ((0, 0), (0, 1))))

    def before_blank(blank: int) -> Pairs:
        return in_every_state(dies[moves[:, blank]] & (accept[:, blank] == accept[:, -1])[:, None])

    return Matches(
        in_every_state(ends_alike),
        {blank: before_blank(classes[blank]) for blank in (SPACE, TAB)},
        np.append(may_match, may_match.any())[classes],
        np.append(may_end, may_end.any())[classes],
        np.append(may_miss, may_miss.any())[classes],
    )
