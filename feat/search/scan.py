"""Finds hinges, steps and products that mutation would miss, as MARS does.

One histogram pass for each pair of a parent feature and a column scores every threshold against the residual.
"""

from collections.abc import Sequence

import numpy as np

from feat.backends.evaluator import ArrayKernels
from feat.backends.lines import ONES, ZEROS, Line
from feat.backends.sums import MOMENTS, Binned
from feat.backends.threads import Threads
from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.scoring.profiles import Survey
from feat.search.histograms import (
    FALLING,
    KINK,
    LEVEL,
    PRODUCT,
    RISING,
    SHAPES,
    STEP,
    place_in_bins,
    score_columns,
)

QUANTILES = 31
TOGETHER = 4  # parents in one pass over the rows
SHAPE_SIZE = np.array([7, 7, 7, 6, 4, 6])


class Scan:
    def __init__(self, survey: Survey, arrays: ArrayKernels) -> None:
        self._survey, self._allowed = survey, survey.functions
        self._kinds = kinds = [item.kind for item in survey.inputs]
        self._ordered = np.array([kind == Kind.FLOAT for kind in kinds])
        bins = np.empty(survey.columns.shape, np.uint8)
        self._cuts = np.zeros((len(kinds), QUANTILES))
        ranks = (arrays.arange(1, 1, QUANTILES) / (QUANTILES + 1) * (survey.sample.shape[1] - 1)).astype(int)
        for index, values in enumerate(survey.columns):
            if self._ordered[index]:
                self._cuts[index] = _cuts(np.sort(survey.sample[index]), ranks)
                place_in_bins(np.ascontiguousarray(values, float), self._cuts[index], bins[index])
            else:
                bins[index] = values + 1
        starts = np.r_[0, np.cumsum(bins.max(axis=1).astype(np.int64) + 1)]
        self._binned = Binned(survey.columns, survey.sample.mean(axis=1), bins, starts)

    def candidates(
        self,
        parents: Sequence[Expr | None],
        residual: np.ndarray,
        weights: np.ndarray,
        count: int,
        threads: Threads,
    ) -> list[Expr]:
        """The `count` most promising features for their size. A parent of None stands for 1."""
        groups = (parents[first : first + TOGETHER] for first in range(0, len(parents), TOGETHER))
        gains = threads.map(lambda group: self._gains(group, residual, weights), groups)
        gain, where = np.concatenate(gains).swapaxes(0, 1)
        sizes = np.array([0 if parent is None else parent.size + 1 for parent in parents])
        worth = gain / (sizes[:, None, None] + SHAPE_SIZE)
        found: list[Expr] = []
        for flat in np.argsort(-worth, axis=None, kind="stable")[:count]:
            parent, index, shape = (int(each) for each in np.unravel_index(flat, worth.shape))
            if worth[parent, index, shape] > 0:
                found += self._build(parents[parent], index, shape, float(where[parent, index, shape]))
        return found

    def by_column(self, residual: np.ndarray, weights: np.ndarray, count: int) -> dict[int, list[Expr]]:
        """The best of every shape, for the `count` columns that leave most to gain on their own."""
        gain, where = self._gains([None], residual, weights)[0]
        return {
            index: [
                feature
                for shape in np.flatnonzero(gain[index]).tolist()
                for feature in self._build(None, index, shape, float(where[index, shape]))
            ]
            for index in np.argsort(-gain.max(axis=1), kind="stable")[:count].tolist()
        }

    def _gains(self, parents: Sequence[Expr | None], residual: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(parents, 2, columns, shapes): the gain of the best of each, and where it lies."""
        binned, sums = self._binned, np.empty((257, MOMENTS))
        histograms = self._survey.sums.histograms(binned, list(map(self._line, parents)), residual, weights)
        best = np.zeros((len(parents), 2, len(self._kinds), len(SHAPES)))
        for histogram, each in zip(histograms, best, strict=True):
            score_columns(histogram, binned.starts, binned.centres, self._cuts, self._ordered, sums, each)
        best[:, 0][..., [KINK, RISING, FALLING]] *= Op.RELU in self._allowed
        best[:, 0][..., STEP] *= Op.SPLIT in self._allowed
        return best

    def _line(self, parent: Expr | None) -> Line:
        if parent is None:
            return ONES
        sample = self._survey.sample
        size = float(abs(evaluate(parent, sample, sample.shape[1])).max())
        return ZEROS if parent.op == Op.EFFECT else Line.of(parent, factor=1 / (size or 1))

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
            if parent is None:
                return [column(index)]
            if parent.op == Op.COLUMN and Op.MUL in self._allowed:  # both centred, or neither
                centred = column(index, shift=-self._survey.centres[index])
                return [apply(Op.MUL, parent, centred), apply(Op.MUL, column(parent.column), column(index))]
            factors = [column(index), column(index, shift=-self._survey.centres[index])]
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
