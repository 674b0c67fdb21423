"""Finds hinges, steps and products that mutation would miss, as MARS does.

One histogram pass for each pair of a parent feature and a column scores every threshold against the residual.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feat.backends.evaluator import ArrayKernels
from feat.backends.jit import entry, inner
from feat.backends.threads import Threads
from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.scoring.problem import Problem

QUANTILES = 31
LEAST_ROWS = 8  # on each side of a threshold
KINK, RISING, FALLING, STEP, PRODUCT, LEVEL = SHAPES = range(6)
SHAPE_SIZE = np.array([7, 7, 7, 6, 4, 6])
# The histogram's moments: rows, then p², p²x, p²x², pr and pxr, weighted; p is the parent, r the residual.
ROWS, PP, PPX, PPXX, PR, PXR = range(6)
MOMENTS = 6


class Scan:
    def __init__(
        self, problem: Problem, kinds: Sequence[Kind], allowed: frozenset[Op], arrays: ArrayKernels
    ) -> None:
        self._problem, self._kinds, self._allowed = problem, kinds, allowed
        self._ordered = np.array([kind == Kind.FLOAT for kind in kinds])
        self._bins = np.empty(problem.columns.shape, np.uint8)
        self._cuts = np.zeros((len(kinds), QUANTILES))
        self._centre = problem.columns.mean(axis=1)
        ranks = (arrays.arange(1, 1, QUANTILES) / (QUANTILES + 1) * (problem.rows - 1)).astype(int)
        for index, values in enumerate(problem.columns):
            if self._ordered[index]:
                self._cuts[index] = _cuts(np.sort(values), ranks)
                self._bins[index] = np.searchsorted(self._cuts[index], values, "right")
            else:
                self._bins[index] = values + 1
        self._bin_count = self._bins.max(axis=1).astype(np.int64) + 1

    def candidates(
        self,
        parents: Sequence[Expr | None],
        residual: np.ndarray,
        weights: np.ndarray,
        count: int,
        threads: Threads,
    ) -> list[Expr]:
        """The `count` most promising features for their size. A parent of None stands for 1."""

        def scan(parent: Expr | None) -> np.ndarray:
            p = np.ones(len(weights)) if parent is None else self._problem.feature(parent)
            rows = np.flatnonzero(p)
            p = p[rows] / abs(p).max(initial=1e-300)
            best = np.zeros((2, len(self._kinds), len(SHAPES)))
            columns = (
                self._problem.columns,
                self._centre,
                self._bins,
                self._bin_count,
                self._cuts,
                self._ordered,
            )
            _scan(
                *columns,
                rows,
                weights[rows] * p * p,
                weights[rows] * p * residual[rows],
                np.empty((257, MOMENTS)),
                best,
            )
            return best

        gain, where = np.stack(threads.map(scan, parents), axis=1)
        gain[..., [KINK, RISING, FALLING]] *= Op.RELU in self._allowed
        gain[..., STEP] *= Op.SPLIT in self._allowed
        sizes = np.array([0 if parent is None else parent.size + 1 for parent in parents])
        worth = gain / (sizes[:, None, None] + SHAPE_SIZE)
        found: list[Expr] = []
        for flat in np.argsort(-worth, axis=None, kind="stable")[:count]:
            parent, index, shape = (int(each) for each in np.unravel_index(flat, worth.shape))
            if worth[parent, index, shape] > 0:
                found += self._build(parents[parent], index, shape, float(where[parent, index, shape]))
        return found

    def _build(self, parent: Expr | None, index: int, shape: int, at: float) -> list[Expr]:
        if shape in (STEP, LEVEL):
            leaf = column(index, self._kinds[index])
            if shape == STEP:
                test = apply(Op.SPLIT, leaf, w0=1.0, w1=at), apply(Op.SPLIT, leaf, w0=-1.0, w1=-at)
            else:
                test = (leaf if self._kinds[index] == Kind.BOOL else apply(Op.SPLIT_C, leaf, w1=at),) * 2
            if parent is not None and Op.IF in self._allowed:
                return [apply(Op.IF, side, parent) for side in test]
            factors = [apply(Op.B2F, side) for side in (test[:1] if parent is None else test)]
        elif shape == PRODUCT:
            factors = [column(index)] if parent is None else [column(index), column(index, shift=-at)]
        else:
            signs = {KINK: (1.0, -1.0), RISING: (1.0,), FALLING: (-1.0,)}[shape]
            factors = [apply(Op.RELU, column(index, shift=-at), w0=sign) for sign in signs]
        if parent is None:
            return factors
        return [apply(Op.MUL, parent, factor) for factor in factors if Op.MUL in self._allowed]


def _cuts(ordered: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Thresholds near the quantiles, each midway between two values that occur."""
    above = np.searchsorted(ordered, ordered[ranks], "right")
    above = np.where(above < len(ordered), above, np.searchsorted(ordered, ordered[-1]))
    return (ordered[above] + ordered[np.maximum(above - 1, 0)]) / 2


@entry
def _scan(
    columns: Any,
    centre: Any,
    bins: Any,
    bin_count: Any,
    cuts: Any,
    ordered: Any,
    rows: Any,
    pp: Any,
    pr: Any,
    histogram: Any,
    best: Any,
) -> None:
    """Sets `best[0]` to the gain of each column's best of each shape, and `best[1]` to where it lies."""
    for index in range(len(columns)):
        count = bin_count[index]
        for b in range(count + 1):
            for moment in range(MOMENTS):
                histogram[b, moment] = 0
        for i in range(len(rows)):
            b, x = bins[index, rows[i]], columns[index, rows[i]] - centre[index]
            histogram[b, ROWS] += 1
            histogram[b, PP] += pp[i]
            histogram[b, PPX] += pp[i] * x
            histogram[b, PPXX] += pp[i] * x * x
            histogram[b, PR] += pr[i]
            histogram[b, PXR] += pr[i] * x
        for b in range(count - 1, -1, -1):  # from here on, row b holds the sums over bins b and above
            for moment in range(MOMENTS):
                histogram[b, moment] += histogram[b + 1, moment]
        if ordered[index]:
            _score_thresholds(histogram, count, cuts[index], centre[index], best[0, index], best[1, index])
        else:
            _score_levels(histogram, count, best[0, index], best[1, index])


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
