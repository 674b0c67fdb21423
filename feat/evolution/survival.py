"""NSGA-II survival on loss and size, with clones removed."""

import math
from typing import Any

import numpy as np

from feat.backends.jit import entry
from feat.evolution.population import Population

EXACT = 1e-11  # float32 cannot tell losses under this apart, so size alone decides among them
SAME_SIZE_CLONE = 1e-3  # an individual is a clone if one of its size has a loss within this share of its own
LARGER_CLONE = 1e-5  # or a smaller one has, within this share
DISCARDED = 1 << 30
TAIL = 4  # the last quarter of the population sets the bar


def survivors(population: Population, count: int) -> Population:
    """At most `count` individuals, front by front; the most isolated come first within a front."""
    loss, size = population.scores.loss + EXACT, population.size
    rank, crowding = np.full(len(loss), DISCARDED), np.full(len(loss), np.inf)
    scratch = np.full((2, len(loss)), DISCARDED)
    _rank(
        np.lexsort((size, loss.astype(np.float32))),
        loss,
        size,
        rank,
        crowding,
        scratch,
        np.zeros(size.max(initial=0) + 1),
    )
    order = np.lexsort((-crowding, rank))[:count]
    return population.take(order[rank[order] < DISCARDED])


def bars(population: Population, count: int, sizes: np.ndarray) -> np.ndarray:
    """The loss that an offspring of each size must beat to survive."""
    if len(population.size) <= count // 2:
        return np.full(len(sizes), np.inf)
    tail = slice(-max(len(population.size) // TAIL, 1), None)
    lowest = np.full(max(sizes.max(), population.size.max()) + 1, np.inf)
    np.minimum.at(lowest, population.size[tail], population.scores.loss[tail])
    return np.minimum.accumulate(lowest)[sizes]


@entry
def _rank(order: Any, loss: Any, size: Any, rank: Any, crowding: Any, scratch: Any, latest: Any) -> None:
    """Sorts into fronts in one pass by rising loss: each joins the first front that holds none as small."""
    smallest, last = scratch[0], scratch[1]  # each front's least size, and its latest member
    for i in order:
        if not loss[i] < math.inf or latest[size[i]] > loss[i] * (1 - SAME_SIZE_CLONE):
            continue
        clone = False
        for smaller in range(size[i]):
            clone |= latest[smaller] > loss[i] * (1 - LARGER_CLONE)
        if clone:
            continue
        latest[size[i]] = loss[i]
        front = 0
        while smallest[front] <= size[i]:
            front += 1
        if last[front] != DISCARDED:
            before = last[front]
            crowding[i] = math.log(loss[i] / loss[before]) + math.log(size[before] / size[i])
            crowding[before] += crowding[i]
        rank[i], smallest[front], last[front] = front, size[i], i
    for i in last:
        if i != DISCARDED:
            crowding[i] = math.inf  # both ends of a front are kept first
