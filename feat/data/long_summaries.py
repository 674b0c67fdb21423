"""Summaries of long runs of events that overlap, in O((events + runs) * log(events)).

Running sums would be quicker, but a difference of two carries the rounding of every earlier event. Here a
run's result depends on its own events alone, to the last bit.
"""

from collections.abc import Callable

import numpy as np

from feat.data.inputs import View

_UFUNCS = {View.SUM: np.add, View.MEAN: np.add, View.MIN: np.minimum, View.MAX: np.maximum}


def long_summary(
    view: View, times: np.ndarray, values: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Of each run `values[start : start + count]`. None is empty."""
    if view is View.MEDIAN:
        middles = _ranked(values, np.tile(starts, 2), np.tile(counts, 2), np.r_[counts - 1, counts] // 2)
        return middles.reshape(2, -1).mean(axis=0)
    if view in _UFUNCS:
        result = _folded(_UFUNCS[view], values[None], starts, counts)[0]
        return result / counts if view is View.MEAN else result
    ones, zeros = np.ones(len(values)), np.zeros(len(values))
    if view is View.SLOPE:
        sums = _folded(_merged_products, np.array([ones, times, values, zeros, zeros]), starts, counts)
        return ratio(sums[4], sums[3])
    sums = _folded(_merged_moments, np.array([ones, values, zeros, zeros, zeros]), starts, counts)
    variance, third, fourth = sums[2:] / counts
    if view is View.VARIANCE:
        return variance
    return ratio(third, variance**1.5) if view is View.SKEW else ratio(fourth - 3 * variance**2, variance**2)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.where(below == 0, 0.0, above / below)


def _folded(
    merge: Callable[[np.ndarray, np.ndarray], np.ndarray],
    blocks: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """A sparse table, held one level at a time: a run takes a block for each binary digit of its length."""
    result, places, left = blocks[:, starts], starts + 1, counts - 1
    size = 1
    while size <= left.max():
        if size > 1:
            blocks = merge(blocks[:, : -size // 2], blocks[:, size // 2 :])
        taking = np.flatnonzero(left & size)
        result[:, taking] = merge(result[:, taking], blocks[:, places[taking]])
        places[taking] += size
        size *= 2
    return result


def _merged_moments(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The count, the mean, and the sums of centred squares, cubes and fourth powers (Pébay 2008)."""
    count = a[0] + b[0]
    step = (b[1] - a[1]) / count
    square = step * step
    between = square * count * a[0] * b[0]
    second = a[2] + b[2] + between
    third = a[3] + b[3] + between * step * (a[0] - b[0]) + 3 * step * (a[0] * b[2] - b[0] * a[2])
    fourth = a[4] + b[4] + between * square * (a[0] ** 2 - a[0] * b[0] + b[0] ** 2)
    fourth += 6 * square * (a[0] ** 2 * b[2] + b[0] ** 2 * a[2]) + 4 * step * (a[0] * b[3] - b[0] * a[3])
    return np.array([count, a[1] + step * b[0], second, third, fourth])


def _merged_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The count, the means of time and value, and the sums of centred time times each of them."""
    count, steps = a[0] + b[0], b[1:3] - a[1:3]
    share = b[0] / count
    return np.vstack([count, a[1:3] + steps * share, a[3:] + b[3:] + steps * steps[0] * a[0] * share])


def _ranked(values: np.ndarray, starts: np.ndarray, counts: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The value of each rank in its run, by descending a wavelet matrix as it is built."""
    distinct, codes = np.unique(values, return_inverse=True)
    ends, found = np.array([starts, starts + counts]), np.zeros(len(starts), np.intp)
    for bit in reversed(range((len(distinct) - 1).bit_length())):
        is_low = (codes >> bit) & 1 == 0
        lows = np.r_[0, np.cumsum(is_low)]
        before = lows[ends]
        inside = before[1] - before[0]
        is_high = ranks >= inside
        ranks = np.where(is_high, ranks - inside, ranks)
        ends = np.where(is_high, lows[-1] + ends - before, before)
        found = 2 * found + is_high
        codes = np.r_[codes[is_low], codes[~is_low]]
    return distinct[found]
