"""Scores every threshold and level of a column from its histogram."""

from typing import Any

import numpy as np

from feat.backends.jit import entry, inner
from feat.backends.sums import MOMENTS, PP, PPX, PPXX, PR, PXR, ROWS

LEAST_ROWS = 8  # on each side of a threshold
KINK, RISING, FALLING, STEP, PRODUCT, LEVEL = SHAPES = range(6)


@entry
def place_in_bins(values: Any, cuts: Any, bins: Any) -> None:
    """Counts the cuts that each value reaches, which for so few is quicker than a bisection."""
    for row in range(len(values)):
        count = 0
        for index in range(len(cuts)):
            count += cuts[index] <= values[row]
        bins[row] = count


@entry
def score_columns(
    histogram: Any, starts: Any, centres: Any, cuts: Any, ordered: Any, sums: Any, best: Any
) -> None:
    """Sets `best[0]` to the gain of each column's best of each shape, and `best[1]` to where it lies."""
    for index in range(len(centres)):
        count = starts[index + 1] - starts[index]
        for moment in range(MOMENTS):
            sums[count, moment] = 0
        for b in range(count - 1, -1, -1):  # row b holds the sums over bins b and above
            for moment in range(MOMENTS):
                sums[b, moment] = sums[b + 1, moment] + histogram[starts[index] + b, moment]
        if ordered[index]:
            _score_thresholds(sums, count, cuts[index], centres[index], best[0, index], best[1, index])
        else:
            _score_levels(sums, count, best[0, index], best[1, index])


@inner
def _offer(
    gain: Any, where: Any, shape: int, at: float, cc: float, cp: float, cr: float, pp: float, pr: float
) -> None:
    """Notes the gain of candidate c beside the parent p, from their products with each other and with r."""
    left = cc - cp * cp / pp
    value = (cr - cp * pr / pp) ** 2 / left
    if left > 1e-6 * cc and value > gain[shape]:
        gain[shape], where[shape] = value, at


@inner
def _score_levels(sums: Any, count: int, gain: Any, where: Any) -> None:
    for b in range(1, count):
        if LEAST_ROWS <= sums[b, ROWS] - sums[b + 1, ROWS] <= sums[0, ROWS] - LEAST_ROWS:
            pp, pr = sums[b, PP] - sums[b + 1, PP], sums[b, PR] - sums[b + 1, PR]
            _offer(gain, where, np.int64(LEVEL), b - 1.0, pp, pp, pr, sums[0, PP], sums[0, PR])


@inner
def _score_thresholds(sums: Any, count: int, cuts: Any, centre: float, gain: Any, where: Any) -> None:
    every = sums[0]
    pp, pr, mean = every[PP], every[PR], every[PPX] / every[PP]
    _offer(gain, where, np.int64(PRODUCT), centre + mean, every[PPXX], every[PPX], every[PXR], pp, pr)
    xx, xr = every[PPXX] - mean * every[PPX], every[PXR] - mean * pr  # for p·x with p projected out
    for b in range(1, count):
        upper, at = sums[b], cuts[b - 1]
        if not LEAST_ROWS <= upper[ROWS] <= every[ROWS] - LEAST_ROWS:
            continue
        t = at - centre
        _offer(gain, where, np.int64(STEP), at, upper[PP], upper[PP], upper[PR], pp, pr)
        cp, cx, cr = upper[PPX] - t * upper[PP], upper[PPXX] - t * upper[PPX], upper[PXR] - t * upper[PR]
        cc = cx - t * cp
        _offer(gain, where, np.int64(RISING), at, cc, cp, cr, pp, pr)
        line_p, line_r = every[PPX] - t * pp, every[PXR] - t * pr
        line_line = every[PPXX] - t * every[PPX] - t * line_p
        _offer(gain, where, np.int64(FALLING), at, line_line - cc, cp - line_p, cr - line_r, pp, pr)
        if xx > 1e-9 * every[PPXX]:
            _offer(
                gain, where, np.int64(KINK), at, cc - cp * cp / pp, cx - mean * cp, cr - cp * pr / pp, xx, xr
            )
