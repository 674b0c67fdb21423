"""Cuts that divide a column's values into bins of about equal counts."""

import numpy as np


def quantile_cuts(values: np.ndarray, bins: int, finer_tails: bool = False, spare: float = 2) -> np.ndarray:
    """Ascending, and each midway between two values that occur. Up to `spare` times as many values as `bins`
    get a bin each."""
    distinct, counts = np.unique(values, return_counts=True)
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    midpoints = np.where(midpoints > distinct[:-1], midpoints, distinct[1:])
    if len(distinct) <= spare * bins:
        return midpoints
    shares = np.arange(1, bins) / bins
    if finer_tails:
        shares = 0.4 * shares + 0.6 * np.square(np.sin(np.pi / 2 * shares))
    below = np.searchsorted(np.cumsum(counts), shares * len(values))
    return midpoints[np.unique(below.clip(max=len(midpoints) - 1))]
