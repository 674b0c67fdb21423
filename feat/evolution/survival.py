"""NSGA-II survival on loss and size, with clones removed. With two objectives, one sort finds the fronts."""

import math
from typing import Any

import numpy as np

from feat.backends.jit import entry, inlined
from feat.evolution.population import Population

EXACT = 1e-11  # float32 cannot tell losses under this apart, so size alone decides among them
SAME_SIZE_CLONE = 1e-3  # an individual is a clone if one of its size has a loss within this share of its own
LARGER_CLONE = 1e-5  # or a smaller one has, within this share
TAIL = 4  # the last quarter of the population sets the bar
FLOAT_BITS = 31  # of a float32 that is not negative; as an integer, they sort as it does
GOLDEN = 0x9E3779B1  # spreads sizes over a hash table


def survivors(population: Population, count: int, young: Population | None = None) -> Population:
    """At most `count` of them all, front by front; the most isolated come first within a front."""
    everyone = (population,) if young is None else (population, young)
    loss = np.concatenate([each.scores.loss for each in everyone]) + EXACT
    size = np.concatenate([each.size for each in everyone])
    by_loss = _order(_bits(loss), size)
    rank, closeness = np.empty(len(loss), np.int64), np.empty(len(loss), np.float32)
    table = np.full((2, 2 << len(loss).bit_length()), -1, np.int32)
    kept = _rank(by_loss, loss, size, rank, closeness, np.empty((2, len(loss)), np.int64), table)
    return population.take(by_loss[_order(rank[:kept], _bits(closeness[:kept]))[:count]], young)


def bars(population: Population, count: int, sizes: np.ndarray) -> np.ndarray:
    """The loss that an offspring of each size must beat to survive."""
    found = np.full(len(sizes), np.inf)
    if len(population.size) > count // 2:
        tail = slice(-max(len(population.size) // TAIL, 1), None)
        size, loss = population.size[tail], population.scores.loss[tail]
        _least_no_larger(_order(size, _bits(loss)), size, loss, sizes, found)
    return found


def _bits(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return (values.astype(np.float32).view(np.int32) & (2**FLOAT_BITS - 1)).astype(np.int64)


def _order(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A stable order by two keys, neither negative. Packed into one integer, they sort ten times as fast."""
    low, middle = len(first).bit_length(), int(second.max(initial=0)).bit_length()
    if int(first.max(initial=0)).bit_length() + middle + low > 63:
        return np.lexsort((second, first))
    packed = (first << middle | second) << low | np.arange(len(first))
    packed.sort()
    return packed & (2**low - 1)


@entry
def _rank(order: Any, loss: Any, size: Any, rank: Any, closeness: Any, fronts: Any, table: Any) -> int:
    """One pass by rising loss, in which each joins the first front that holds none as small.

    Moves those that are valid and no clones to the start of `order`, and counts them. `rank` and
    `closeness` are by that position; the second is 0 at the ends of a front.
    """
    smallest, last = fronts[0], fronts[1]  # each front's latest member, and that one's position
    sizes, latest = table[0], table[1]  # a hash table of the latest individual of each size
    kept = count = 0
    for i in order:
        if not loss[i] < math.inf:
            continue
        # Of those with nearly this loss, the last one kept is the smallest.
        if kept and size[order[kept - 1]] < size[i] and loss[order[kept - 1]] > loss[i] * (1 - LARGER_CLONE):
            continue
        slot = size[i] * GOLDEN >> 8 & len(sizes) - 1
        while sizes[slot] >= 0 and sizes[slot] != size[i]:
            slot = slot + 1 & len(sizes) - 1
        if sizes[slot] >= 0 and loss[latest[slot]] > loss[i] * (1 - SAME_SIZE_CLONE):
            continue
        sizes[slot], latest[slot] = size[i], i
        front = _count_up_to(size, smallest, count, size[i])
        closeness[kept] = math.inf  # until the end, it holds the gaps to both neighbours
        if front < count:
            before = smallest[front]
            closeness[kept] = max(math.log(loss[i] * size[before] / (loss[before] * size[i])), 0)
            closeness[last[front]] += closeness[kept]
        order[kept], rank[kept], smallest[front], last[front] = i, front, i, kept
        kept, count = kept + 1, max(count, front + 1)
    for front in range(count):
        closeness[last[front]] = math.inf
    for position in range(kept):
        closeness[position] = 1 / closeness[position]
    return kept


@entry
def _least_no_larger(order: Any, size: Any, loss: Any, sizes: Any, found: Any) -> None:
    """`order` is by rising size. Those at which the least loss falls are moved to its start."""
    steps = 0
    for i in order:
        if steps == 0 or loss[i] < loss[order[steps - 1]]:
            order[steps] = i
            steps += 1
    for each in range(len(sizes)):
        step = _count_up_to(size, order, steps, sizes[each])
        if step:
            found[each] = loss[order[step - 1]]


@inlined
def _count_up_to(size: Any, members: Any, count: int, limit: int) -> int:
    """How many of the first `count` members, whose sizes rise, are no larger than `limit`."""
    found = 0
    while count:  # a bisection with no branch to mispredict
        half = count >> 1
        found += (count - half) * (size[members[found + half]] <= limit)
        count = half
    return found
