"""Finds the cells of two columns' cross table that stand out, such as one day of one month.

No product of a parent and a column leads to such a cell, for neither of its conditions matters alone.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from feat.backends.values import ONE, Values
from feat.data.inputs import Kind
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op
from feat.scoring.problem import Problem

MOST_VALUES = 60  # so few have a bin each
SIDE = MOST_VALUES + 1
MOST_COLUMNS = 6
LEAST_ROWS = 30
NEEDS = frozenset({Op.EQ, Op.AND, Op.IF})


def strongest_cells(
    problem: Problem,
    residual: Values,
    weights: Values,
    read: Sequence[int],
    factors: Sequence[Expr],
    count: int,
) -> list[Expr]:
    """Cells of the columns `read`, alone or times one of the `factors`."""
    space, table = problem.space, problem.table
    few = [index for index in read if 2 < space.spans[index].values <= MOST_VALUES]
    whole = [index for index in few if not (space.sample[index] % 1).any()]
    pairs = list(itertools.combinations(sorted(whole[:MOST_COLUMNS]), 2))
    if not pairs or not space.functions >= NEEDS:
        return []

    def test(index: int, place: int) -> Expr:
        if space.inputs[index].kind == Kind.CATEGORY:
            return apply(Op.SPLIT_C, column(index, Kind.CATEGORY), w1=place - 1.0)
        return apply(Op.EQ, column(index), constant(float(np.unique(space.sample[index])[place])))

    bins, parents = table.bins(problem.rows), [ONE, *map(table.values, factors)]
    lines = [ONE, *(p * residual * weights for p in parents), *(np.square(p) * weights for p in parents)]
    keys = [bins[a] * SIDE + bins[b] for a, b in pairs]
    rows, *sums = problem.rows.histograms(keys, [SIDE**2] * len(pairs), lines).T
    toward, squares = np.split(np.array(sums), 2)
    gains = np.where(rows >= LEAST_ROWS, np.nan_to_num(toward**2 / (squares + 1e-300)), 0)
    found = []
    for cell in np.argsort(-gains.max(axis=0), kind="stable")[:count].tolist():
        if gains[:, cell].any():
            pair, *places = map(int, np.unravel_index(cell, (len(pairs), SIDE, SIDE)))
            both, factor = apply(Op.AND, *map(test, pairs[pair], places)), int(gains[:, cell].argmax())
            found.append(apply(Op.IF, both, factors[factor - 1]) if factor else apply(Op.B2F, both))
    return found
