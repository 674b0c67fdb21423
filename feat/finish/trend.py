"""Carries a model's trend past the last row, as far as forward folds support it.

The trend and the residuals together are the series' level, free of the seasons and the other columns. Its
forecast becomes further knots of the time's curve, so it is printed, stored and exported as any curve is.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from feat.data.binning import quantile_cuts
from feat.inference.forecast import FEWEST_TIMES, HORIZON, Series, forecast
from feat.model.errors import Drift
from feat.model.fitted import Feature
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, column, model_size, shape
from feat.program.nodes import Op
from feat.program.numbers import shortest_between
from feat.program.tables import curve
from feat.program.waves import is_wave
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.problem import PRECISE, Problem
from feat.scoring.table import SAMPLE
from feat.scoring.timeline import BINS
from feat.scoring.unscaled import Unscaled

AHEAD = np.array([0, 0.01, 0.03, 0.06, 0.12, 0.2, 0.3, 0.5, 1])  # where knots may go, as shares of the span
NOTICEABLE = 0.25  # of a forecast's error: a smaller change is not worth a knot
CLOSE = 0.12  # of that error: how near the knots keep to the forecast
FINEST = 2000  # steps in the span
MOST_OUTPUTS = 16
_STRAIGHT = frozenset({Op.COLUMN, Op.CURVE, Op.RELU})


class Outlook(NamedTuple):
    terms: Unscaled
    drift: Drift | None = None
    last_growth: float = np.inf  # the time from which a term that grows with it is held


def carried_forward(problem: Problem, model: Candidate, terms: Unscaled) -> Outlook:
    """`terms` are the model's, in their own units."""
    space, time = problem.space, problem.space.timeline.time
    if time is None or space.spans[time].values < FEWEST_TIMES or problem.outputs > MOST_OUTPUTS:
        return Outlook(terms)
    # The rows that were held out from the search are the latest, and the sample has none of them.
    seen = problem.table.training.columns[time][: problem.length : 1 + problem.length // SAMPLE].astype(float)
    start, end = problem.rows.ranges([problem.table.columns[time]])[:, 0].tolist()
    step = max(float(np.diff(np.unique(seen)).min(initial=end - start)), (end - start) / FINEST)
    ends = (
        shortest_between(start, start + step / 2) if start % 1 else start,
        shortest_between(end - step / 2, end) if end % 1 else end,
    )
    waved = _with_slow_wave(problem, terms, time, ends)
    times, weights, residuals = _by_period(problem, model, waved, time, quantile_cuts(seen, BINS))
    if len(times) < FEWEST_TIMES:
        return Outlook(terms)
    (trend, others), span = _split(problem, waved, time), float(np.ptp(times))
    past = _knots(trend, ends)
    future = np.unique([_short(at, end, step) for at in end + np.maximum(span * AHEAD, step)])
    since, ahead = ((each - times[-1]) / span for each in (times, future))
    levels, known, continued = (_values(trend, time, each) for each in (times, past, future))

    curves, variances, reaches, is_changed = [], [], [], waved is not terms
    intercept = terms.intercept.copy()
    for output, (level, left) in enumerate(zip(levels + residuals, residuals, strict=True)):
        mean, unit = level.mean(), float(np.ptp(level)) or 1.0
        found = forecast(Series(since, (level - mean) / unit, weights / weights.mean()))
        noise = float(np.average(np.square(left / unit), weights=weights))
        factors, path = found.variance(noise), mean + unit * found.at(ahead)
        error = unit * (np.sqrt(np.polyval(factors[::-1], ahead) + noise) + PRECISE)
        change = ((path - continued[output]) / error)[ahead <= max(HORIZON, ahead[0])]
        is_changed |= bool(np.sqrt(np.mean(np.square(change))) > NOTICEABLE)
        constant, linear, square = (factors * (unit / span ** np.array([0, 0.5, 1])) ** 2).tolist()
        variances.append((constant, linear, square))
        middle = shortest_between(mean - unit / 10, mean + unit / 10)  # it goes to the intercept
        intercept[output] = float(f"{intercept[output] + middle:.12g}")
        curves.append(_curve(time, past, known[output] - middle, future, path - middle, CLOSE * error))
        rise = np.polyfit(since, level, 1)[0]
        reaches.append((path[-1] - path[0]) / rise if abs(rise) > error[0] else 0.0)
    drift, changed = (
        Drift(time, end, tuple(variances)),
        others._replace(intercept=intercept).with_tables(curves),
    )
    is_changed = is_changed and bool(terms.features) and model.loss > PRECISE**2
    if not (is_changed and _may_change(problem, changed.features, time, bool(trend.features))):
        return Outlook(terms, drift)
    return Outlook(changed, drift, _short(end + span * float(np.clip(np.mean(reaches), 0, 1)), end, step))


def _with_slow_wave(problem: Problem, terms: Unscaled, time: int, ends: tuple[float, float]) -> Unscaled:
    """Within one year the time's curve can stand in for the year's wave, and only forward folds tell them
    apart. Where they support the wave, it takes over as much of the curve as it can."""
    space, (trend, others) = problem.space, _split(problem, terms, time)
    slow = next(filter(space.allows, space.timeline.slow_waves), None)
    if slow is None or not problem.task.is_searched or all(each.op != Op.CURVE for each in trend.features):
        return terms
    times, first = np.unique(space.sample[time], return_index=True)
    slow = next((each for each in others.features if shape(each) == shape(slow)), slow)
    own = evaluate(slow, space.sample[:, first], len(first))
    if slow not in others.features:
        others = Unscaled((*others.features, slow), np.pad(others.coef, ((0, 0), (0, 1))), others.intercept)
    coef, place = others.coef.copy(), others.features.index(slow)
    sizes = np.polyfit(own, _values(trend, time, times).T, 1)[0] + coef[:, place]
    coef[:, place] = [float(f"{each:.3g}") for each in sizes]
    knots = _knots(trend, ends)
    tables = _values(trend, time, knots) - np.outer(
        coef[:, place] - others.coef[:, place], np.interp(knots, times, own)
    )
    curves = [curve(column(time), knots.tolist(), table) for table in tables.tolist()]
    found = others._replace(coef=coef).with_tables(curves)
    return found if _may_change(problem, found.features, time, True) else terms


def held_from(feature: Feature, outlook: Outlook, problem: Problem) -> Feature:
    """A term that grows with the time stops where the trend does."""
    time, expression = problem.space.timeline.time, feature.expression
    if time is None or outlook.last_growth == np.inf or time not in expression.columns:
        return feature
    has_wave = any(is_wave(part) and time in part.columns for part in expression.walk())
    if has_wave or expression.columns == {time} or any(number == time for number, *_ in feature.held):
        return feature
    return replace(feature, held=(*feature.held, (time, problem.space.spans[time].low, outlook.last_growth)))


def _by_period(
    problem: Problem, model: Candidate, terms: Unscaled, time: int, cuts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each short period's mean time and weight, and for each output its working residual."""
    rows, table, likelihood = problem.rows, problem.table, problem.likelihood
    local = WorkingResponse.of(problem, model)
    linear = (table.total(rows, *terms) - likelihood.centre) / likelihood.scale
    residual = (local.residual + local.linear - linear) * likelihood.scale
    when, start = table.columns[time], problem.space.spans[time].low
    lines = [local.weights, (when - start) * local.weights, residual * local.weights]
    sums = rows.histograms(when.bin(cuts), [len(cuts) + 1], lines)
    weights, times, *residuals = sums[(sums[:, 0] > 0) & np.isfinite(sums).all(axis=1)].T
    return start + times / weights, weights, np.array(residuals) / weights


def _split(problem: Problem, terms: Unscaled, time: int) -> tuple[Unscaled, Unscaled]:
    """The trend's straight pieces, and the rest. A formula that the user gave is among the rest, but for a
    curve, whose knots are the fit's to find."""

    def is_trend(feature: Expr) -> bool:
        leaf = feature.children[0] if feature.children else feature
        is_given = feature.op != Op.CURVE and shape(feature) in map(shape, problem.required)
        return feature.op in _STRAIGHT and leaf.op == Op.COLUMN and leaf.column == time and not is_given

    own = np.array(list(map(is_trend, terms.features)), bool)
    trend, others = (
        Unscaled(tuple(compress(terms.features, kept)), terms.coef[:, kept], terms.intercept)
        for kept in (own, ~own)
    )
    return trend, others


def _values(trend: Unscaled, time: int, at: np.ndarray) -> np.ndarray:
    """(outputs, times), without the intercept."""
    return trend.coef @ np.reshape([evaluate(f, {time: at}, len(at)) for f in trend.features], (-1, len(at)))


def _knots(trend: Unscaled, ends: tuple[float, float]) -> np.ndarray:
    bends = [at - leaf.w1 for each in trend.features for leaf in each.children for at in each.knots or (0.0,)]
    return np.unique(np.clip([*ends, *bends], *ends))


def _may_change(problem: Problem, features: Sequence[Expr], time: int, has_trend: bool) -> bool:
    limits, own = problem.space.limits, curve(column(time))
    is_too_large = len(features) > limits.features or (limits.levels and model_size(features) > limits.size)
    is_allowed = Op.CURVE in problem.space.functions and limits.allow([own])
    is_free = (has_trend or problem.task.is_searched) and not problem.constraints.touches(own)
    return is_allowed and is_free and not is_too_large


def _short(at: float, end: float, step: float) -> float:
    slack = max(at - end - step, 0) / 8
    return shortest_between(max(at, end + step) - slack - step / 2, max(at, end + step) + slack)


def _curve(
    time: int, past: np.ndarray, known: np.ndarray, future: np.ndarray, path: np.ndarray, slack: np.ndarray
) -> Expr:
    """Through the past's knots, and as few of the future's as keep it within `slack` of the path."""
    knots, values, kept = np.r_[past, future], np.r_[known, path], list(range(len(past) + len(future)))
    allowed = np.r_[np.full(len(past), slack.min() / 4), slack]
    for place in range(len(knots) - 1, -1, -1):
        rest = [each for each in kept if each != place]
        if len(rest) > 1 and (abs(np.interp(knots, knots[rest], values[rest]) - values) <= allowed).all():
            kept = rest
    digits = -int(np.floor(np.log10(slack.min())))
    return curve(column(time), knots[kept].tolist(), (values[kept].round(digits) + 0.0).tolist())
