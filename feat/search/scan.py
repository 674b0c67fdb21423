"""Finds hinges, steps and products that mutation would miss, as MARS does.

One pass sums each parent feature and the residual in every column's bins, which scores every threshold.
A value counts as the mean of its bin.
"""

from collections.abc import Sequence

import numpy as np

from feat.backends.values import ONE, Values
from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.scoring.problem import Problem
from feat.search.histograms import FALLING, KINK, LEVEL, MOMENTS, PRODUCT, RISING, SHAPES, STEP, score_columns

LEAST_ROWS = 8  # on each side of a threshold
SHAPE_SIZE = np.array([7, 7, 7, 6, 4, 6])


class Scan:
    """The gain of the best term of each shape, for each parent and each column. The first parent is 1."""

    def __init__(self, problem: Problem, parents: Sequence[Expr], residual: Values, weights: Values) -> None:
        self._space = space = problem.space
        self._allowed, self._kinds = space.functions, [item.kind for item in space.inputs]
        terms = [term for term in problem.terms(parents) if term.scale and not term.levels]
        self._parents = [None, *(term.feature for term in terms)]
        table, rows, sample = problem.table, problem.rows, problem.rows.first(len(problem.table.sample))
        values = [
            ONE,
            *(table.values(term.feature) / float(np.hypot(term.mean, term.scale)) for term in terms),
        ]
        used_rows = rows.length * (1 - sample.sums([each == 0 for each in values]) / sample.length)
        pull = rows.store(residual * weights)
        lines = [line for each in values for line in (np.square(each) * weights, each * pull)]
        sizes = [len(cuts) + 1 for cuts in table.cuts]
        squares, toward = rows.histograms(table.bins(rows), sizes, lines).reshape(-1, len(values), 2).T

        starts, centres = np.cumsum([0, *sizes]), np.array(space.centres)
        x, cuts = (
            table.bin_means - np.repeat(centres, sizes),
            np.concatenate([np.r_[each, 0] for each in table.cuts]),
        )
        moments = np.stack([squares, squares * x, squares * x * x, toward, toward * x], axis=2)
        least = (LEAST_ROWS - 0.5) * squares[:, : sizes[0]].sum(axis=1) / np.maximum(used_rows, 1)
        ordered, scratch = np.array(self._kinds) == Kind.FLOAT, np.empty((max(sizes) + 1, MOMENTS))
        best = np.zeros((len(values), 2, len(sizes), len(SHAPES)))
        for histogram, own_least, own in zip(
            np.ascontiguousarray(moments), least.tolist(), best, strict=True
        ):
            score_columns(histogram, own_least, starts, centres, cuts, ordered, scratch, own)
        self._gain, self._where = best.swapaxes(0, 1)
        if (time := space.timeline.time) is not None:  # products with a hinge or a step of it seldom carry on
            self._gain[1:, time, [KINK, RISING, FALLING, STEP]] = 0
        self._gain[:, sorted(space.timeline.young)] = 0
        if Op.RELU not in self._allowed:
            self._gain[..., [KINK, RISING, FALLING]] = 0
        if Op.SPLIT not in self._allowed:
            self._gain[..., STEP] = 0

    def candidates(self, count: int) -> list[Expr]:
        """The `count` most promising features for their size."""
        sizes = np.array([0 if parent is None else parent.size + 1 for parent in self._parents])
        worth = self._gain / (sizes[:, None, None] + SHAPE_SIZE)
        places = np.unravel_index(np.argsort(-worth, axis=None, kind="stable")[:count], worth.shape)
        return [
            each
            for place in np.transpose(places).tolist()
            if worth[*place] > 0
            for each in self._build(*place)
        ]

    def by_column(self, count: int) -> dict[int, list[Expr]]:
        """The best of every shape, for the `count` columns that leave most to gain on their own."""
        gain = self._gain[0]
        return {
            index: [
                each
                for shape in np.flatnonzero(gain[index]).tolist()
                for each in self._build(0, index, shape)
            ]
            for index in np.argsort(-gain.max(axis=1), kind="stable")[:count].tolist()
        }

    def _build(self, number: int, index: int, shape: int) -> list[Expr]:
        parent, at = self._parents[number], float(self._where[number, index, shape])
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
                centred = column(index, shift=-self._space.centres[index])
                return [apply(Op.MUL, parent, centred), apply(Op.MUL, column(parent.column), column(index))]
            factors = [column(index), column(index, shift=-self._space.centres[index])]
        else:
            signs = {KINK: (1.0, -1.0), RISING: (1.0,), FALLING: (-1.0,)}[shape]
            factors = [apply(Op.RELU, column(index, shift=-at), w0=sign) for sign in signs]
        if parent is None:
            return factors
        return [apply(Op.MUL, parent, factor) for factor in factors if Op.MUL in self._allowed]
