"""Finds the cells of two columns' cross table that stand out, such as one day of one month.

No product of a parent and a column leads to such a cell, for neither of its conditions matters alone.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op
from feat.scoring.problem import Problem

MOST_VALUES = 60
MOST_COLUMNS = 6
LEAST_ROWS = 30
NEEDS = frozenset({Op.EQ, Op.AND, Op.IF})


def strongest_cells(
    problem: Problem,
    residual: np.ndarray,
    weights: np.ndarray,
    read: Sequence[int],
    factors: Sequence[Expr],
    count: int,
) -> list[Expr]:
    """Cells of the columns `read`, alone or times one of the `factors`."""
    survey, codes = problem.survey, dict[int, np.ndarray]()
    for index in read if survey.functions >= NEEDS else ():
        values, span = problem.columns[index], survey.spans[index]
        if (
            span.values > 2
            and span.high - span.low < MOST_VALUES
            and len(codes) < MOST_COLUMNS
            and not (values % 1).any()
        ):
            codes[index] = (values - span.low).astype(np.int32)

    def test(index: int, code: int) -> Expr:
        kind, value = survey.inputs[index].kind, survey.spans[index].low + code
        if kind == Kind.CATEGORY:
            return apply(Op.SPLIT_C, column(index, kind), w1=value)
        return apply(Op.EQ, column(index), constant(value))

    found: dict[Expr, tuple[float, Expr]] = {}
    for factor in (None, *factors) if len(codes) > 1 else ():
        p = 1.0 if factor is None else evaluate(factor, problem.columns, problem.rows)
        toward, squares = weights * p * residual, weights * p * p
        for a, b in itertools.combinations(sorted(codes), 2):
            cell = codes[a] * MOST_VALUES + codes[b]
            gains = np.bincount(cell, toward) ** 2 / (np.bincount(cell, squares) + 1e-300)
            gains *= np.bincount(cell) >= LEAST_ROWS
            for at in np.argsort(-gains, kind="stable")[:count].tolist():
                both = apply(Op.AND, test(a, at // MOST_VALUES), test(b, at % MOST_VALUES))
                if gains[at] > found.get(both, (0,))[0]:
                    found[both] = gains[at], apply(Op.IF, both, factor) if factor else apply(Op.B2F, both)
    return [feature for _, feature in sorted(found.values(), key=lambda pair: -pair[0])[:count]]
