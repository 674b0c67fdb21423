"""Searches for a law through a function of the target, on the table's own columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from feat.data.inputs import Kind
from feat.laws.smaller import weighted_sum
from feat.laws.warps import LOGARITHM, PLAIN, RECIPROCAL, WARPS, Warp
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op
from feat.scoring.candidate import best
from feat.scoring.problem import Noise, Problem, Task
from feat.scoring.score import judge, judge_in_time
from feat.scoring.tuning import may_lack_intercept, polish
from feat.scoring.unscaled import Unscaled, unscaled
from feat.search.stepwise import Stepwise

MOST_FACTORS = 10
STRAY = 0.12  # of the target's spread: values of the other sign that are smaller are taken for noise
CLEAR = 10  # times the noise: a value that counts half in a warped fit
EXPLAINED = 0.6  # of the variance of the logarithm: a product that explains less is no law


def choose_warp(turn: int, problem: Problem) -> Warp:
    usable = usable_warps(problem)
    return usable[turn % len(usable)] if usable and problem.outputs == 1 else PLAIN


def usable_warps(problem: Problem) -> list[Warp]:
    """Those that the target's signs and the allowed functions permit."""
    y, functions = target_of(problem), problem.space.functions
    one_sign = _noise_near_zero(y) is not None
    return [
        warp
        for warp in WARPS
        if warp.needs <= functions and (one_sign or warp is PLAIN or (warp.power % 2 and y.all()))
    ]


def warped(warp: Warp, problem: Problem, on_device: bool = False) -> tuple[Any, Any]:
    """The warped target, and weights that make errors relative, so a product is found factor by factor.

    They are for the sample's rows, as NumPy arrays or on the device.
    """
    table, y = problem.table, target_of(problem)
    noise, sign = _noise_near_zero(y), float(np.sign(y.sum()))
    unit = float(np.median(abs(y)) or 1) if warp.power else 1.0

    def transformed(y: Any, weights: Any) -> tuple[Any, Any]:
        if noise:  # a value's size is trusted as far as it is clear of the noise
            weights = (
                weights
                * (sign * y > 2 * noise)
                / (1 + np.square(CLEAR * noise / np.maximum(sign * y, noise)))
            )
        return np.clip(warp.of(np.where(weights > 0, y / unit, 1.0)), -1e15, 1e15), weights

    z, weights = transformed(y, table.sample.weights)
    floor = float(np.quantile(abs(z[weights > 0]), 0.2) or 1)

    def relative(z: Any, weights: Any) -> Any:
        return weights / (np.square(z) + floor**2) if warp.power else weights

    mean = float(relative(z, weights).mean())
    if on_device:
        z, weights = transformed(table.y - table.offset, table.weights)
    return z, relative(z, weights) / mean


def _noise_near_zero(y: np.ndarray) -> float | None:
    """The size of the values of the other sign, or 0 if there are none. None if they are more than noise."""
    y = y * np.sign(y.sum())
    if (y > 0).all():
        return 0.0
    noise = float(np.sqrt(np.mean(y[y <= 0] ** 2)))
    return noise if 0 < noise < STRAY * y.std() else None


def unwarped(warp: Warp, problem: Problem, features: Sequence[Expr]) -> list[tuple[Expr, ...]]:
    """Models of the target itself, from features that fit the warped one: without an intercept, and with."""
    if warp.power == 1 or not features:
        return [tuple(features)]
    z, weights = warped(warp, problem)
    if not all(term.scale for term in problem.terms(features)):
        return []
    values = np.array([evaluate(feature, problem.space.sample, len(z)) for feature in features])
    mean = values @ weights / len(z)
    scale = abs(values - mean[:, None]).max(axis=1)
    values = (values - mean[:, None]) / scale[:, None]
    norms = np.sqrt(np.square(values) @ weights)
    values, scale = values / norms[:, None], scale * norms
    coef = np.linalg.lstsq((values * weights) @ values.T, values @ (weights * z))[0] / scale
    if not coef[0]:
        return []
    total = weighted_sum(features, coef)
    intercept = np.average(z, weights=weights) - coef @ mean
    shifted = apply(Op.ADD, total, constant(1.0), w1=float(intercept / coef[0]))
    return [(warp.undo(each, float(coef[0])),) for each in ([total, shifted] if warp.power else [total])]


def target_of(problem: Problem) -> np.ndarray:
    """The first target on the sample's rows, less any offset."""
    sample = problem.table.sample
    return sum((-each for each in sample.offsets), sample.y[:, 0])


def linear_laws(problem: Problem) -> list[Unscaled]:
    """A product of powers and exponentials is a linear model of the target's logarithm."""
    space, table, functions = problem.space, problem.table, problem.space.functions
    if not may_lack_intercept(problem) or not {Op.MUL, Op.DIV, Op.POW} <= functions:
        return []
    if _noise_near_zero(y := target_of(problem)) is None:
        return []
    z, weights = warped(LOGARITHM, problem)
    floats = [index for index, kind in enumerate(space.kinds) if kind == Kind.FLOAT]
    positive = [column(index) for index in positive_columns(problem)]
    spans = space.spans  # a scale such as Celsius has its true zero below its values
    shifted = [column(i, shift=spans[i].high - 2 * spans[i].low) for i in floats if spans[i].low <= 0]
    logs = [apply(Op.LOG, each) for each in positive]
    others = [*map(column, floats), *(RECIPROCAL.undo(each, 1.0) for each in (*positive, *shifted))]
    sample = replace(table.sample, y=z[:, None], weights=weights, offset=None)
    table = table.with_target(*warped(LOGARITHM, problem, on_device=True), sample)
    logged = Problem(Task(table, space, problem.task.family, in_time=problem.in_time), len(y), Noise())
    laws = []
    for pool in [logs, [*logs, *others]] if Op.EXP in functions else [logs]:
        model = judge(logged, ())
        path = list(Stepwise(logged, model, pool).moves(min(MOST_FACTORS, len(y) // 3))) if model else []
        if path and (model := judge(logged, path[-1])) and model.features and model.loss < 1 - EXPLAINED:
            model = polish(logged, model, 10, 1e-3)
            # Near an exact fit, only the score can tell that a factor is idle.
            shorter = judge_in_time(logged, filter(None, Stepwise(logged, model).shrinking()), model)
            features, coef, _ = unscaled(logged, best([model, *shorter]))
            law = problem.space.written(apply(Op.EXP, weighted_sum(features, coef[0]), w0=float(coef[0, 0])))
            with np.errstate(all="ignore"):
                factor = np.median((y / evaluate(law, space.sample, len(y)))[weights > 0])
            laws.append(Unscaled((law,), np.array([[factor]]), np.zeros(1)))
    return laws


def positive_columns(problem: Problem) -> list[int]:
    space = problem.space
    return [i for i, span in enumerate(space.spans) if space.inputs[i].kind == Kind.FLOAT and span.low > 0]
