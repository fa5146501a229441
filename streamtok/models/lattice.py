"""Samples random splits of a word from Unigram's lattice, for subword regularization."""

import heapq
import math
import random
from collections.abc import Iterable

# A piece's start and end in the word, its id and its score.
Edge = tuple[int, int, int, float]


def _weights(logs: list[float]) -> list[float]:
    """Return weights in proportion to the exponentials of `logs`, without overflow."""
    top = max(logs)
    return [math.exp(log - top) for log in logs]


def _by_end(edges: Iterable[Edge], length: int) -> list[list[Edge]]:
    """Group edges by the position at which they end."""
    ending: list[list[Edge]] = [[] for _ in range(length + 1)]
    for edge in edges:
        ending[edge[1]].append(edge)
    return ending


def sample_path(edges: Iterable[Edge], length: int, alpha: float) -> list[Edge]:
    """Draw a path of edges from 0 to `length`, with a weight of exp(alpha * its score)."""
    ending = _by_end(edges, length)
    totals = [0.0]  # the log of the summed weight of all paths to each position

    def logs(end: int) -> list[float]:
        """Return for each edge that ends at `end` the log weight of all paths ending with it."""
        return [totals[start] + alpha * score for start, _, _, score in ending[end]]

    for end in range(1, length + 1):
        terms = logs(end)
        totals.append(max(terms) + math.log(sum(_weights(terms))))
    path = []
    while length:
        path += random.choices(ending[length], _weights(logs(length)))
        length = path[-1][0]
    return path[::-1]


def sample_best_path(edges: Iterable[Edge], length: int, alpha: float, count: int) -> list[Edge]:
    """Draw as `sample_path` does, from the `count` best paths only."""
    ending = _by_end(edges, length)
    # The best paths to each position: a score, the last edge, and the rank of the path before it.
    best: list[list[tuple[float, Edge, int]]] = [[(0.0, (0, 0, 0, 0.0), 0)]]
    for end in range(1, length + 1):
        paths = (
            (earlier[0] + edge[3], edge, rank)
            for edge in ending[end]
            for rank, earlier in enumerate(best[edge[0]])
        )
        best.append(heapq.nlargest(count, paths))
    weights = _weights([alpha * score for score, _, _ in best[length]])
    [rank] = random.choices(range(len(weights)), weights)
    path = []
    while length:
        _, edge, rank = best[length][rank]
        path.append(edge)
        length = edge[0]
    return path[::-1]
