"""Cuts that divide a column's values into bins of about equal counts."""

import numpy as np


def quantile_cuts(values: np.ndarray, bins: int) -> np.ndarray:
    """Ascending, and each midway between two values that occur. Up to twice `bins` values get a bin each."""
    distinct, counts = np.unique(values, return_counts=True)
    midpoints = (distinct[:-1] + distinct[1:]) / 2
    if len(distinct) <= 2 * bins:
        return midpoints
    below = np.searchsorted(np.cumsum(counts), np.arange(1, bins) * len(values) / bins)
    return midpoints[np.unique(below.clip(max=len(midpoints) - 1))]
