"""Scores every threshold and level of a column from its histogram."""

from typing import Any

import numpy as np

from feat.backends.jit import entry, inner

# A bin's moments: p², p²x, p²x², pr and pxr, weighted. p is the parent, x the column, and r the residual.
PP, PPX, PPXX, PR, PXR = range(MOMENTS := 5)
KINK, RISING, FALLING, STEP, PRODUCT, LEVEL = SHAPES = range(6)


@entry
def score_columns(
    histogram: Any, least: float, starts: Any, centres: Any, cuts: Any, ordered: Any, sums: Any, best: Any
) -> None:
    """Sets `best[0]` to the gain of each column's best of each shape, and `best[1]` to where it lies.

    Each side of a threshold must hold at least `least` of p².
    """
    for index in range(len(centres)):
        count = starts[index + 1] - starts[index]
        for moment in range(MOMENTS):
            sums[count, moment] = 0
        for b in range(count - 1, -1, -1):  # row b holds the sums over bins b and above
            for moment in range(MOMENTS):
                sums[b, moment] = sums[b + 1, moment] + histogram[starts[index] + b, moment]
        if ordered[index]:
            _score_thresholds(
                sums, count, least, cuts[starts[index] :], centres[index], best[0, index], best[1, index]
            )
        else:
            _score_levels(sums, count, least, best[0, index], best[1, index])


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
def _score_levels(sums: Any, count: int, least: float, gain: Any, where: Any) -> None:
    for b in range(1, count):
        pp, pr = sums[b, PP] - sums[b + 1, PP], sums[b, PR] - sums[b + 1, PR]
        if least <= pp <= sums[0, PP] - least:
            _offer(gain, where, np.int64(LEVEL), b - 1.0, pp, pp, pr, sums[0, PP], sums[0, PR])


@inner
def _score_thresholds(
    sums: Any, count: int, least: float, cuts: Any, centre: float, gain: Any, where: Any
) -> None:
    every = sums[0]
    pp, pr, mean = every[PP], every[PR], every[PPX] / every[PP]
    _offer(gain, where, np.int64(PRODUCT), centre + mean, every[PPXX], every[PPX], every[PXR], pp, pr)
    xx, xr = every[PPXX] - mean * every[PPX], every[PXR] - mean * pr  # for p·x with p projected out
    for b in range(1, count):
        upper, at = sums[b], cuts[b - 1]
        if not least <= upper[PP] <= pp - least:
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
