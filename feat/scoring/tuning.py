"""Levenberg-Marquardt on all the weights of a whole model at once, in float64."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from feat.program.derive import derivatives, free_weights, with_weights
from feat.program.expression import Expr
from feat.scoring.candidate import Candidate, fit_features, standardise
from feat.scoring.newton import JITTER
from feat.scoring.problem import Problem

NEARLY_EXACT = 1e-9
STEPS_TO_EXACT = 8
SETTLED = 0.3  # polishing ends when a step could save less deviance than this


class Bowl(NamedTuple):
    """The deviance near the present weights, with the coefficients refitted: a quadratic in
    `(weights - present) * scale`, whose Hessian has a diagonal of 2, or 0 for a weight with no effect."""

    present: np.ndarray
    scale: np.ndarray
    gram: np.ndarray
    downhill: np.ndarray


def reweighted(features: Iterable[Expr], weights: np.ndarray) -> list[Expr]:
    values = iter(weights.tolist())
    return [with_weights(feature, values) for feature in features]


def bowl(problem: Problem, fit: Candidate, linear: np.ndarray) -> Bowl:
    local = problem.linearise(linear)
    slopes = [derivatives(feature, problem.columns) for feature in fit.features]
    count, owner = len(slopes), np.repeat(np.arange(len(slopes)), [len(each) for each in slopes])
    design = np.empty((count + len(owner), problem.rows))
    columns: Sequence[np.ndarray] = [
        *map(problem.feature, fit.features),
        *(s for each in slopes for s in each),
    ]
    for row, values in zip(design, columns, strict=True):
        row[:] = values
    size = standardise(design, local.weights)[1][count:]
    design *= np.sqrt(local.weights)
    gram, toward = design @ design.T, design @ (local.residual * np.sqrt(local.weights)).T
    explained = np.linalg.solve(
        gram[:count, :count] + JITTER * problem.rows * np.eye(count), gram[:count, count:]
    )
    coef = (fit.coef[:, 1:] * local.stretch)[:, owner] * size / np.sqrt(local.noise)
    hessian = (gram[count:, count:] - gram[count:, :count] @ explained) * (coef.T @ coef)
    downhill = ((toward[count:] - explained.T @ toward[:count]) * coef.T).sum(axis=1) / np.sqrt(local.noise)
    matters = hessian.diagonal() > 1e-11 * gram.diagonal()[count:] * (coef**2).sum(axis=0)
    scale = np.sqrt(np.where(matters, hessian.diagonal(), np.inf))
    present = np.array([weight.value for feature in fit.features for weight in free_weights(feature)])
    return Bowl(present, scale, hessian / scale / scale[:, None], downhill / scale)


def polish(problem: Problem, fit: Candidate, steps: int, damping: float = 1e-3) -> Candidate:
    """The model after up to `steps` trial steps; each is kept only if it improves the score.

    A model that is nearly exact gets more steps, to take it the rest of the way.
    """
    if not any(map(free_weights, fit.features)):
        return fit
    near = None
    for step_number in range(steps + STEPS_TO_EXACT):
        if step_number >= steps and fit.loss > NEARLY_EXACT:
            break
        if near is None:
            linear = fit.linear(problem)
            near = bowl(problem, fit, linear)
        step = np.linalg.solve(near.gram + damping * np.eye(len(near.gram)), near.downhill)
        if not step @ near.downhill > SETTLED:
            break
        trial = fit_features(problem, reweighted(fit.features, near.present + step / near.scale), linear)
        if trial and trial.score < fit.score:
            fit, near, damping = trial, None, max(damping * 0.1, 1e-11)
        else:
            damping = damping * 20 + 1e-3
    return fit
