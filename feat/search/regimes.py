"""Laws with two regimes, divided by a condition on two columns, such as `4*c if a > b else -c`.

A threshold has no gradient, so evolution finds only steep smooth steps in its place. Segmented regression
finds the boundary: a linear model on each side, along each pair's difference, sum, ratio and product.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np

from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.program.numbers import shortest_between
from feat.scoring.candidate import Candidate, best
from feat.scoring.problem import Problem
from feat.scoring.score import judge, judge_in_time
from feat.scoring.tuning import retuned
from feat.search.stepwise import Stepwise
from feat.search.warps import target_of

MOST_COLUMNS, MOST_ROWS, MOST_TERMS = 6, 1000, 6
BLOCKS, FINALISTS = 25, 4  # every operand is cut between blocks of rows, and the best few between any rows
ROWS_A_NUMBER = 3  # on each side
JUMP = 3.0  # at the boundary, in standard deviations of the residuals
NEAR = 10  # the rows on each side of the boundary that the jump is measured on


def with_two_regimes(problem: Problem, model: Candidate) -> list[Candidate]:
    """Models grown afresh around a jump in the columns that `model` reads, if there is one."""
    space = problem.space
    read = sorted({i for each in model.features for i in each.columns if space.kinds[i] is Kind.FLOAT})
    if not 2 <= len(read) <= MOST_COLUMNS or not {Op.SPLIT, Op.IF} <= space.functions:
        return []
    if (test := _boundary(problem, read)) is None or (flat := judge(problem, ())) is None:
        return []
    plain = list(map(column, read))
    parts = [
        *plain,
        *(apply(Op.SQUARE, each) for each in plain),
        *(apply(Op.MUL, *pair) for pair in combinations(plain, 2)),
        *(apply(Op.DIV, *pair) for pair in permutations(plain, 2)),
    ]
    found = []
    for side in (test, test._replace(w0=-1.0, w1=-test.w1)):
        offered = [apply(Op.B2F, side), *parts, *(apply(Op.IF, side, part) for part in parts)]
        path = list(Stepwise(problem, flat, list(filter(space.allows, offered))).moves(MOST_TERMS))
        if path and (grown := judge(problem, path[-1])):
            # Near an exact fit, only the score can tell that a term is idle.
            shorter = judge_in_time(problem, filter(None, Stepwise(problem, grown).shrinking()), grown)
            found.append(retuned(problem, best([grown, *shorter]), 3))
    return found


def _boundary(problem: Problem, read: Sequence[int]) -> Expr | None:
    columns = problem.space.sample[:, :MOST_ROWS]
    count = columns.shape[1]
    least = ROWS_A_NUMBER * (len(read) + 1)
    lines = np.vstack([columns[read], target_of(problem)[:count]])
    if count < 4 * least or not (spreads := lines.std(axis=1, keepdims=True)).all():
        return None
    lines = np.vstack([np.ones(count), (lines - lines.mean(axis=1, keepdims=True)) / spreads])
    lines *= np.sqrt(problem.sample_weights[:count])
    values = {each: evaluate(each, columns, count) for each in _operands(problem, read)}
    orders = {each: np.argsort(own, kind="stable") for each, own in values.items()}

    def cut(operand: Expr, step: int) -> tuple[float, int]:
        """The least sum of squares, and the rows below that cut. It is rounded so that ties go by order."""
        ranked = lines[:, orders[operand]].T
        own = values[operand][orders[operand]]
        places = np.arange(least, count - least, step)
        if not len(places := places[own[places] > own[places - 1]]):
            return np.inf, 0
        below = np.cumsum(ranked[:, :, None] * ranked[:, None, :], axis=0)
        errors = _unexplained(below[places - 1]) + _unexplained(below[-1] - below[places - 1])
        return round(float(errors.min()) / count, 6), int(places[errors.argmin()])

    promising = sorted(values, key=lambda each: cut(each, max(count // BLOCKS, 1)))[:FINALISTS]
    cuts = {each: cut(each, 1) for each in values if each in promising}
    operand = min(cuts, key=lambda each: cuts[each][0])
    variance, place = cuts[operand]
    order = orders[operand]
    if variance == np.inf:
        return None
    first, second = (
        np.linalg.lstsq(lines[:-1, side].T, lines[-1, side])[0] for side in np.split(order, [place])
    )
    jumps = (first - second) @ lines[:-1, order[max(place - NEAR, 0) : place + NEAR]]
    if not np.median(np.square(jumps)) > JUMP**2 * variance + 1e-6:
        return None
    below, above = values[operand][order[place - 1 : place + 1]]
    return apply(Op.SPLIT, operand, w1=shortest_between(np.nextafter(below, above), above))


def _operands(problem: Problem, read: Sequence[int]) -> Iterator[Expr]:
    spans = problem.space.spans
    for i, j in combinations(read, 2):
        a = column(i)
        b = column(j)
        yield from (apply(Op.ADD, a, b, w1=-1.0), apply(Op.ADD, a, b), apply(Op.MUL, a, b))
        if spans[j].low > 0:
            yield apply(Op.DIV, a, b)
        elif spans[i].low > 0:
            yield apply(Op.DIV, b, a)


def _unexplained(grams: np.ndarray) -> np.ndarray:
    """For each Gram matrix, the sum of squares that the other lines leave of the last."""
    inner = grams[:, :-1, :-1]
    pull = grams[:, :-1, -1:]
    ridge = 1e-10 * np.eye(inner.shape[1]) * (1 + inner.max())
    return grams[:, -1, -1] - (pull * np.linalg.solve(inner + ridge, pull)).sum(axis=(1, 2))
