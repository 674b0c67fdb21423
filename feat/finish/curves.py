"""Draws each curve with the few knots that the data supports, and makes a column's own terms one curve.

The search has a curve on many bins, perhaps beside a line, a step or a logarithm of the same column. Their
sum is projected on straight pieces. Nothing is fitted to the target again, so the curve stays shrunk.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from feat.data.inputs import DATE_VIEWS, Kind
from feat.program.evaluate import evaluate
from feat.program.expression import FEWEST_KNOTS, NUMBER_SIZE, Expr, column, shape
from feat.program.nodes import Op
from feat.program.numbers import shortest_between
from feat.program.tables import curve
from feat.program.waves import cycle_of
from feat.scoring.candidate import Candidate
from feat.scoring.constraints import merges
from feat.scoring.linear_fit import Posterior
from feat.scoring.problem import Problem
from feat.scoring.smoothing import smoother
from feat.scoring.unscaled import unscaled

KNOT_PRICE = 1.0, 1e-4  # in deviance, and as a share of the loss
MOST_KNOTS, CYCLE_KNOTS = 16, 24
SURE_JUMP = 9.0  # in deviance
ROWS = 8192
OUTSIDE = 0.03  # the share of the rows that may lie beyond the ends of a straight line
PIECEWISE = frozenset({Op.SPLIT, Op.RELU, Op.STEP, Op.SIGN, Op.EQ, Op.CURVE})


def own_shapes(problem: Problem, model: Candidate) -> dict[Expr, list[Expr]]:
    """The features that make up each curve, by its operand. A law has none, and two smooth terms of one
    column are still a short formula."""
    space = problem.space
    operands = {shape(each.children[0]): each.children[0] for each in model.features if each.op == Op.CURVE}
    found = defaultdict(list)
    for feature in model.features:
        read = min(feature.columns)
        if feature.op == Op.CURVE:
            found[feature.children[0]].append(feature)
        elif (
            space.kinds[read] is Kind.FLOAT
            and not feature.is_table
            and merges(feature, read, problem.required)
        ):
            found[column(read)].append(feature)
        elif shape(feature) in operands and shape(feature) not in map(shape, problem.required):
            found[operands[shape(feature)]].append(feature)

    def is_curve(operand: Expr, features: list[Expr]) -> bool:
        if any(each.op == Op.CURVE for each in features):
            return True
        if (
            model.is_law
            or not model.intercept
            or Op.CURVE not in space.functions
            or problem.constraints.touches(operand)
        ):
            return False
        is_piecewise = any(part.op in PIECEWISE for each in features for part in each.walk())
        fits = sum(map(space.limits.size_of, features)) >= space.limits.size_of(curve(operand))
        return len(features) > 2 - is_piecewise and problem.outputs == 1 and (fits or not space.limits.levels)

    return {operand: features for operand, features in found.items() if is_curve(operand, features)}


def drawn(
    problem: Problem, model: Candidate, posterior: Posterior, shapes: dict[Expr, list[Expr]]
) -> Iterator[Expr]:
    """For each of the `shapes` that is not flat, a curve for each output, in the target's own units."""
    limits, terms = problem.space.limits, unscaled(problem, model)
    columns, weights = problem.space.sample[:, :ROWS], problem.sample_weights[:ROWS]
    weights = weights * (problem.length / weights.sum())
    # In these units, a weighted sum of squares is a deviance.
    roots = np.sqrt(posterior.curvature / posterior.dispersion * problem.counted_share(model.losses))
    roots = roots / problem.likelihood.scale[:, 0]
    price = problem.parsimony * (KNOT_PRICE[0] + KNOT_PRICE[1] * problem.per_share(model.losses))
    room = limits.size - 1 - sum(map(limits.size_of, model.features)) if limits.levels else np.inf
    for operand, features in shapes.items():
        own = [i for i, each in enumerate(terms.features) if each in features or _is_curve_of(each, operand)]
        x = evaluate(operand, columns, len(weights))
        y = terms.coef[:, own] @ [evaluate(terms.features[i], columns, len(x)) for i in own]
        room += sum(map(limits.size_of, features)) - problem.outputs * (NUMBER_SIZE + 1 + operand.size)
        sign = dict(problem.constraints.signs).get(operand.column, 0) if operand.op == Op.COLUMN else 0
        period = cycle_of(operand, problem.space.inputs)
        knots = _places(x, weights, features, period)
        most = int(min(CYCLE_KNOTS if period else MOST_KNOTS, max(room / problem.outputs / 2, FEWEST_KNOTS)))
        is_cycle = period is not None and np.ptp(x) > max(period - 2, CYCLE_KNOTS)
        least = 1 + (shape(curve(operand)) in map(shape, problem.required))
        knots, values = _fewest_knots(
            knots, x, y * roots[:, None], weights, price, range(least, most + 1), sign, is_cycle
        )
        room -= 2 * len(knots) * problem.outputs
        if len(knots) > 1 and (least > 1 or np.ptp(values, axis=1).max() > 1e-9 * abs(values).max()):
            for table, root in zip(values, roots, strict=True):
                table = (table - np.average(np.interp(x, knots, table), weights=weights)) / root
                yield curve(
                    operand, knots.tolist(), _rounded(table, (len(knots) / problem.length) ** 0.5 / root)
                )


def straight_operands(problem: Problem, curves: Sequence[Expr]) -> list[Expr]:
    """Of the drawn curves that are one line over nearly all the rows, and so read better as a coefficient."""
    space, found = problem.space, []
    for each in curves[:: problem.outputs]:
        operand = each.children[0]
        is_kept = shape(curve(operand)) in map(shape, problem.required) or problem.constraints.touches(
            operand
        )
        is_dated = any(space.inputs[number].view in DATE_VIEWS for number in operand.columns)
        if len(each.knots) == 2 and not (is_kept or is_dated) and operand == space.written(operand):
            x = evaluate(operand, space.sample, space.sample.shape[1])
            if np.mean((x < each.knots[0]) | (x > each.knots[1])) < OUTSIDE:
                found.append(operand)
    return found


def _is_curve_of(feature: Expr, operand: Expr) -> bool:
    return feature.op == Op.CURVE and feature.children[0] == operand


def _places(x: np.ndarray, weights: np.ndarray, features: Sequence[Expr], period: float | None) -> np.ndarray:
    """Where a knot may go: a short number in each bin, the ends, each hinge, and both sides of each step."""
    distinct, centres = np.unique(x), smoother(x, weights, period).centres
    ends = np.unique(np.r_[distinct[0], centres, distinct[-1]])
    reach = np.minimum(np.diff(ends, prepend=-np.inf), np.diff(ends, append=np.inf)) / 3
    is_whole = not (distinct % 1).any()
    found = [
        round(at) if is_whole and far < 1 else shortest_between(at - far, at + far)
        for at, far in zip(ends.tolist(), reach.tolist(), strict=True)
    ]
    for node in (part for feature in features for part in feature.walk() if part.op in PIECEWISE):
        if node.op == Op.EQ:
            place = int(np.searchsorted(distinct, node.children[1].w1))
            found += distinct[max(place - 1, 0) : place + 2].tolist()
        elif node.op != Op.CURVE and (leaf := node.children[0]).op == Op.COLUMN:
            at = (node.w1 / node.w0 if node.op == Op.SPLIT else 0.0) - leaf.w1
            place = int(np.clip(np.searchsorted(distinct, at), 1, len(distinct) - 1))
            below, above = distinct[place - 1 : place + 1].tolist()
            third = 0 if is_whole else (above - below) / 3
            sides = [shortest_between(below, below + third), shortest_between(above - third, above)]
            found += [at] if node.op == Op.RELU else sides
    return np.unique(np.array(found, float))


def _fewest_knots(
    knots: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    price: float,
    counts: range,
    sign: int,
    is_cycle: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Backward elimination: a knot goes by constraining the least squares to have no bend at it.

    A whole cycle ends at the value that it began with, unless the data shows a jump there.
    """
    count, gaps = len(knots), np.diff(knots)
    piece = np.clip(np.searchsorted(knots, x) - 1, 0, count - 2)
    share = np.clip((x - knots[piece]) / gaps[piece], 0, 1)

    def by_knot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.bincount(piece, weights * left, count) + np.bincount(piece + 1, weights * right, count)

    steps = np.diff(np.eye(count), axis=0)
    beside = np.diag(np.bincount(piece, weights * share * (1 - share), count - 1), 1)
    gram = np.diag(by_knot(np.square(1 - share), np.square(share))) + beside + beside.T
    covariance = np.linalg.inv(gram + 1e-4 * weights.mean() * steps.T @ steps)  # a knot may have no rows
    values = np.array([by_knot(each * (1 - share), each * share) for each in y]) @ covariance
    along, jumps = covariance[0] - covariance[-1], values[:, 0] - values[:, -1]
    if is_closed := is_cycle and np.mean(np.square(jumps)) < SURE_JUMP * (along[0] - along[-1]):
        values -= np.outer(jumps, along) / (along[0] - along[-1])
        covariance -= np.outer(along, along) / (along[0] - along[-1])
    if sign:
        values = np.array(
            [isotonic_regression(v, weights=gram.sum(1) + 1e-9, increasing=sign > 0).x for v in values]
        )
    kept = list(range(count))
    while len(kept) > max(counts.start, 2 * is_closed):
        slopes = np.diff(np.eye(len(kept)), axis=0) / np.diff(knots[kept])[:, None]
        bends = np.diff(slopes, axis=0, prepend=0, append=0)
        bends /= abs(bends).max(axis=1, keepdims=True)
        along = bends @ covariance
        variances, sizes = (along * bends).sum(axis=1), values @ bends.T
        lost = np.square(sizes).sum(axis=0) / variances
        if lost[place := int(lost.argmin())] > price * len(values) ** 0.5 and len(kept) in counts:
            break
        rest = np.arange(len(kept)) != place
        values = (values - np.outer(sizes[:, place], along[place]) / variances[place])[:, rest]
        covariance = (covariance - np.outer(along[place], along[place]) / variances[place])[rest][:, rest]
        del kept[place]
    return knots[kept], sign * np.maximum.accumulate(sign * values, axis=1) if sign else values


def _rounded(table: np.ndarray, error: float) -> list[float]:
    """All to one decimal place, which is under the standard error of a knot's value."""
    digits = -int(np.floor(np.log10(min(error / 2, np.ptp(table) / 30) or 1)))
    return [round(value, digits) + 0.0 for value in table.tolist()]
