"""Harrell's C: of the pairs of rows whose order of events is known, the share that the risks put in order."""

import numpy as np

from feat.data.survival import FollowUp


def concordance(y: np.ndarray, risk: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """C, and each row's influence on it. An event is paired with the rows then at risk in its stratum.
    Equal risks count a half, and a pair weighs the product of its rows' weights. C is NaN without a pair."""
    time, event, entry, stratum = FollowUp.of(y)
    rows = np.arange(len(y))
    if y.shape[1] > 2:  # a copy of negative weight, censored at the entry, undoes the pairs up to then
        rows, time, event = np.r_[rows, rows], np.r_[time, entry], np.r_[event, 0 * event]
        weights = np.r_[weights, -weights]
    # A row censored at the time of an event outlived it. Two events at one time have no order.
    order = _ranks(2 * (_ranks(time) + len(time) * stratum[rows]) + (event == 0))
    level = _ranks(risk)[rows]
    outlived_by = _later(order, level, weights) * event
    outlives = _later(order.max() - order, level.max() - level, weights * event)
    counted = (outlived_by + outlives) * weights
    right, pairs = (np.bincount(rows, each) for each in counted)
    total = pairs.sum() if pairs.sum() > 1e-12 * abs(counted).sum() else np.nan
    share = right.sum() / total
    return float(share), 2 * (right - share * pairs) / total


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1].astype(np.int64)


def _later(order: np.ndarray, level: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weight of the later rows of a lower level (half for the same), and of all later rows.

    Two orders first differ at one bit, so a sort for each bit meets every pair once.
    """
    totals, levels = np.zeros((2, len(order))), int(level.max()) + 1
    for bit in range(int(order.max()).bit_length()):
        is_later = (order >> bit) & 1 == 1
        block = (order >> (bit + 1)) * levels
        keys = (block + level)[is_later]
        ascending = np.argsort(keys)
        keys, below = keys[ascending], np.r_[0, np.cumsum(weights[is_later][ascending])]
        start, own = block[~is_later], (block + level)[~is_later]
        first, lower, same, last = (
            below[np.searchsorted(keys, key)] for key in (start, own, own + 1, start + levels)
        )
        totals[:, ~is_later] += (lower + same) / 2 - first, last - first
    return totals
