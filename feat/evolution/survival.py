"""NSGA-II survival on loss and size, with clones removed. With two objectives, a sort finds the fronts."""

import math
from typing import Any

import numpy as np

from feat.backends.jit import entry, inner
from feat.evolution.population import Population
from feat.evolution.sorting import DIGITS, count_up_to, float_key, sort_by
from feat.threads import ALONE, Threads

EXACT = 1e-11  # float32 cannot tell losses under this apart, so size alone decides among them
SAME_SIZE_CLONE = 1e-3  # an individual is a clone if one of its size has a loss within this share of its own
LARGER_CLONE = 1e-5  # or a smaller one has, within this share
TAIL = 4  # the last quarter of the population sets the bar
ORDER, SPARE, KEYS, GROUP, RANK, LAST = SCRATCH = range(6)


def survivors(
    population: Population, count: int, young: Population | None = None, threads: Threads = ALONE
) -> Population:
    """At most `count` of them all, front by front; the most isolated come first within a front."""
    everyone = (population,) if young is None else (population, young)
    loss = np.concatenate([each.scores.loss for each in everyone]) + EXACT
    size = np.concatenate([each.size for each in everyone])
    scratch = np.empty((len(SCRATCH), len(loss)), np.int64)
    kept = _order(loss, size, scratch, np.empty((2, len(loss))), np.empty(DIGITS, np.int64))
    return population.take(scratch[ORDER, : min(kept, count)], young, threads)


def bars(population: Population, count: int, sizes: np.ndarray) -> np.ndarray:
    """The loss that an offspring of each size must beat to survive."""
    tail = max(len(population.size) // TAIL, 1) if len(population.size) > count // 2 else 0
    found, first = np.empty(len(sizes)), len(population.size) - tail
    scratch = np.empty((2, tail), np.int64), np.empty(DIGITS, np.int64)
    _least_no_larger(population.size[first:], population.scores.loss[first:], sizes, found, *scratch)
    return found


@entry
def _order(loss: Any, size: Any, scratch: Any, floats: Any, tally: Any) -> int:
    """Puts those that are valid and no clones in the order of their survival, and counts them."""
    order, spare, keys, group = scratch[ORDER], scratch[SPARE], scratch[KEYS], scratch[GROUP]
    latest, crowding = floats[0], floats[1]
    count = 0
    for i in range(len(loss)):
        order[count], keys[i], latest[i] = i, float_key(loss[i]), 0
        count += loss[i] < math.inf
    order = order[:count]
    sort_by(size, order, spare, tally)
    for at in range(count):  # the first of each size stands for it
        alike = at > 0 and size[order[at]] == size[order[at - 1]]
        group[order[at]] = group[order[at - 1]] if alike else order[at]
    sort_by(keys, order, spare, tally)
    order = order[: _drop_clones(order, loss, size, group, latest)]
    _find_fronts(order, loss, size, scratch[RANK], crowding, scratch[LAST])
    for i in order:
        keys[i] = float_key(1 / crowding[i]) >> 7  # three digits are enough
    sort_by(keys, order, spare, tally)
    sort_by(scratch[RANK], order, spare, tally)
    return len(order)


@inner
def _drop_clones(order: Any, loss: Any, size: Any, group: Any, latest: Any) -> int:
    """`order` is by rising loss, and those that are left move to its start."""
    kept = before = 0
    for i in order:
        # Of those with nearly this loss, the last one kept is the smallest.
        larger = kept > 0 and loss[before] > loss[i] * (1 - LARGER_CLONE) and size[before] < size[i]
        if not larger and latest[group[i]] <= loss[i] * (1 - SAME_SIZE_CLONE):
            order[kept], latest[group[i]], before = i, loss[i], i
            kept += 1
    return kept


@inner
def _find_fronts(order: Any, loss: Any, size: Any, rank: Any, crowding: Any, last: Any) -> None:
    """By rising loss, each joins the first front that holds none as small.

    Its crowding is the product of its ratios to both neighbours, and is infinite at the ends of a front.
    """
    fronts = 0
    for i in order:
        front, crowding[i] = count_up_to(size, last, fronts, size[i]), math.inf
        if front < fronts:
            crowding[i] = loss[i] * size[last[front]] / (loss[last[front]] * size[i])
            crowding[last[front]] *= crowding[i]
        rank[i], last[front], fronts = front, i, max(fronts, front + 1)
    for front in range(fronts):
        crowding[last[front]] = math.inf


@entry
def _least_no_larger(size: Any, loss: Any, sizes: Any, found: Any, scratch: Any, tally: Any) -> None:
    order, steps = scratch[ORDER], 0
    for i in range(len(order)):
        order[i] = i
    sort_by(size, order, scratch[SPARE], tally)
    for i in order:  # keeps those at which the least loss falls
        if steps == 0 or loss[i] < loss[order[steps - 1]]:
            order[steps] = i
            steps += 1
    for each in range(len(sizes)):
        step = count_up_to(size, order, steps, sizes[each])
        found[each] = loss[order[step - 1]] if step else math.inf
