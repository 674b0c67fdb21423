"""Searches for a law through a function of the target.

A sum under a root, in a denominator or in an exponent gives evolution no gradual path. The square, the
reciprocal or the logarithm of the target is that same sum, which the linear model finds term by term.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from feat.data.inputs import Kind
from feat.data.training import Training
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op
from feat.scoring.losses import SquaredError
from feat.scoring.problem import Problem
from feat.scoring.profiles import standardise
from feat.scoring.score import judge
from feat.scoring.tuning import polish
from feat.scoring.unscaled import Unscaled, unscaled
from feat.search.stepwise import Stepwise

MOST_FACTORS = 10
STRAY = 0.12  # of the target's spread: values of the other sign that are smaller are taken for noise
CLEAR = 10  # times the noise: a value that counts half in a warped fit
EXPLAINED = 0.6  # of the variance of the logarithm: a product that explains less is no law


class Warp(NamedTuple):
    power: int  # of the target; 0 stands for its logarithm
    needs: frozenset[Op]
    undo: Callable[[Expr, float], Expr]  # the feature for `factor * total`, up to a coefficient


def _inverse(total: Expr) -> Expr:
    return apply(Op.DIV, constant(1.0), total)


PLAIN = Warp(1, frozenset(), lambda total, factor: total)
LOGARITHM = Warp(0, frozenset({Op.ADD, Op.EXP}), lambda total, factor: apply(Op.EXP, total, w0=factor))
WARPS = (
    Warp(2, frozenset({Op.ADD, Op.SQRT}), lambda total, factor: apply(Op.SQRT, total)),
    Warp(-2, frozenset({Op.ADD, Op.SQRT, Op.DIV}), lambda total, factor: _inverse(apply(Op.SQRT, total))),
    PLAIN,
    Warp(-1, frozenset({Op.ADD, Op.DIV}), lambda total, factor: _inverse(total)),
    LOGARITHM,
    PLAIN,
)


def choose_warp(turn: int, problem: Problem, functions: frozenset[Op]) -> Warp:
    usable = usable_warps(problem, functions)
    return usable[turn % len(usable)] if usable and problem.outputs == 1 else PLAIN


def usable_warps(problem: Problem, functions: frozenset[Op]) -> list[Warp]:
    """Those that the target's signs and the allowed functions permit."""
    y = _target(problem)
    one_sign = _clear_of_zero(y).any()
    return [
        warp
        for warp in WARPS
        if warp.needs <= functions and (one_sign or warp is PLAIN or (warp.power % 2 and y.all()))
    ]


def warped(warp: Warp, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The warped target, and weights that make errors relative, so a product is found factor by factor."""
    y = _target(problem)
    clear = _clear_of_zero(y)
    weights = problem.shown_weights * (clear if clear.any() else 1)
    y = np.where(weights > 0, y / (np.median(abs(y)) or 1) ** bool(warp.power), 1)
    if warp.power == 0:
        return np.log(abs(y)), weights / weights.mean()
    z = np.clip(y ** float(warp.power), -1e15, 1e15)
    weights = weights / (z**2 + (np.quantile(abs(z[weights > 0]), 0.2) or 1) ** 2)
    return z, weights / weights.mean()


def _clear_of_zero(y: np.ndarray) -> np.ndarray:
    """How far each value's size can be trusted, from 0 to 1; all 0 unless only noise has the other sign."""
    y = y * np.sign(y.sum())
    if (y > 0).all():
        return np.ones(len(y))
    noise = np.sqrt(np.mean(y[y <= 0] ** 2))
    if not 0 < noise < STRAY * y.std():
        return np.zeros(len(y))
    return (y > 2 * noise) / (1 + (CLEAR * noise / np.maximum(y, noise)) ** 2)


def unwarped(warp: Warp, problem: Problem, features: Sequence[Expr]) -> list[tuple[Expr, ...]]:
    """Models of the target itself, from features that fit the warped one: without an intercept, and with."""
    if warp.power == 1 or not features:
        return [tuple(features)]
    z, weights = warped(warp, problem)
    values = np.array([evaluate(feature, problem.columns, problem.rows) for feature in features])
    mean, scale = standardise(values, weights)
    if not scale.all():
        return []
    coef = np.linalg.lstsq((values * weights) @ values.T, values @ (weights * z))[0] / scale
    if not coef[0]:
        return []
    total = _total(features, coef)
    intercept = np.average(z, weights=weights) - coef @ mean
    shifted = apply(Op.ADD, total, constant(1.0), w1=float(intercept / coef[0]))
    return [(warp.undo(each, float(coef[0])),) for each in ([total, shifted] if warp.power else [total])]


def _target(problem: Problem) -> np.ndarray:
    return problem.loss.target[0]


def linear_laws(problem: Problem, kinds: Sequence[Kind], functions: frozenset[Op]) -> list[Unscaled]:
    """A product of powers and exponentials is a linear model of the target's logarithm."""
    y, rows = (_target(problem) if problem.loss.quadratic else np.zeros(1)), problem.rows
    if problem.outputs > 1 or not _clear_of_zero(y).any() or not {Op.MUL, Op.DIV, Op.POW} <= functions:
        return []
    z, weights = warped(LOGARITHM, problem)
    floats = [index for index, kind in enumerate(kinds) if kind == Kind.FLOAT]
    positive = [column(index) for index in positive_columns(problem)]
    spans = problem.survey.spans  # a scale such as Celsius has its true zero below its values
    shifted = [column(i, shift=spans[i].high - 2 * spans[i].low) for i in floats if spans[i].low <= 0]
    logs, others = (
        [apply(Op.LOG, each) for each in positive],
        [*map(column, floats), *map(_inverse, [*positive, *shifted])],
    )
    table = Training(tuple(problem.survey.inputs), problem.columns, z[:, None], weights, ("",))
    logged = Problem(problem.survey, SquaredError(table), weights, 1.0)
    laws = []
    for pool in (logs, [*logs, *others] * (Op.EXP in functions)):
        model = judge(logged, ())
        path = list(Stepwise(logged, model, pool).moves(min(MOST_FACTORS, rows // 3))) if model else []
        if path and (model := judge(logged, path[-1])) and model.features and model.loss < 1 - EXPLAINED:
            features, coef, _ = unscaled(logged, polish(logged, model, 10, 1e-3))
            law = problem.written(apply(Op.EXP, _total(features, coef[0]), w0=float(coef[0, 0])))
            with np.errstate(all="ignore"):
                factor = np.median((y / evaluate(law, problem.columns, rows))[weights > 0])
            laws.append(Unscaled((law,), np.array([[factor]]), np.zeros(1)))
    return laws


def positive_columns(problem: Problem) -> list[int]:
    survey = problem.survey
    return [i for i, span in enumerate(survey.spans) if survey.inputs[i].kind == Kind.FLOAT and span.low > 0]


def _total(features: Sequence[Expr], coef: np.ndarray) -> Expr:
    """Their sum, over the first one's coefficient."""
    total = features[0]
    for feature, each in zip(features[1:], coef[1:], strict=True):
        total = apply(Op.ADD, total, feature, w1=float(each / coef[0]))
    return total
