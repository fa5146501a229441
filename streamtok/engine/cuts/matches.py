"""What an automaton's matches can do at a cut."""

from dataclasses import dataclass

import numpy as np

from ..automaton import Automaton
from .pairs import ANY, Mask, Pairs, spread


@dataclass(frozen=True)
class Matches:
    independent: Pairs  # the matches of the whole are those of the left part, then of the right
    may_match: Mask  # characters that some match may hold
    may_miss: Mask  # characters that may lie outside every match


def can_be_empty(automaton: Automaton) -> bool:
    return bool(automaton.accept[automaton.start].any())


def matches_of(automaton: Automaton) -> Matches:
    """A cut between a and b is safe if each attempt that has just read a behaves at b as at the
    end of the text: it dies, and accepts in both cases or in neither. Attempts from b on cannot
    tell that there was a cut, provided that none looks behind or matches nothing.
    """
    moves, accept, start = automaton.next[:, :-1], automaton.accept, automaton.start
    ends_alike = (moves == 0) & (accept[:, :-1] == accept[:, -1:])
    independent = np.array([ends_alike[states].all(axis=0) for states in moves.T])
    if (start != start[0]).any() or can_be_empty(automaton):
        independent[:] = False
    may_match = moves.any(axis=0)
    # A character that starts a match whatever follows is in that match or in an earlier one.
    may_miss = ~accept[moves[start[0]]].all(axis=1)

    # ANY gets a class of its own, with the worst of all.
    classes = spread(automaton.edges, automaton.classes)
    classes[ANY] = len(may_match)
    independent = np.vstack([independent, independent.all(axis=0)])
    independent = np.pad(independent, ((0, 0), (0, 1)))
    return Matches(
        Pairs(classes, classes, independent),
        np.append(may_match, may_match.any())[classes],
        np.append(may_miss, may_miss.any())[classes],
    )
