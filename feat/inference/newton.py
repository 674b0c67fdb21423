"""The coefficients that minimise an objective, and their robust covariance."""

from typing import NamedTuple

import numpy as np

from feat.inference.families import Objective

MOST_STEPS = 60
SETTLED = 1e-11  # a step's gain, as a share of the objective at the start
FLAT = 1e-13  # a curvature, as a share of the greatest


class Minimum(NamedTuple):
    coef: np.ndarray  # (outputs, terms)
    last_step: np.ndarray  # it stays large for a coefficient that is on its way to infinity
    influence: np.ndarray  # of each row on each coefficient, (outputs * terms, rows)


def minimise(
    objective: Objective,
    design: np.ndarray,
    start: np.ndarray,
    free: np.ndarray | None = None,
    ridge: float | np.ndarray = 0.0,
) -> Minimum:
    """Newton's method on the linear predictor `start + coef @ design`. Only the `free` coefficients move.

    The design should be standardised. `ridge`, for all terms or for each, penalises half their squares.
    """
    shape = len(start), len(design)
    moving = np.flatnonzero(np.ones(shape) if free is None else free)
    penalty = np.broadcast_to(ridge, shape).ravel()
    coef, step = np.zeros((2, penalty.size))

    def value(coef: np.ndarray) -> float:
        return objective.value(start + coef.reshape(shape) @ design) + penalty @ coef**2 / 2

    current = first = value(coef)
    for _ in range(MOST_STEPS):
        scores, hessian = objective.derivatives(design, start + coef.reshape(shape) @ design)
        inverse = np.linalg.pinv((hessian + np.diag(penalty))[np.ix_(moving, moving)], FLAT, hermitian=True)
        downhill = scores.sum(axis=1) - penalty * coef
        step[moving] = inverse @ downhill[moving]
        trials = (coef + step / 2**halvings for halvings in range(30))
        before = current
        coef, current = next(((at, new) for at in trials if (new := value(at)) <= before), (coef, before))
        if current == before or step @ downhill <= SETTLED * abs(first):
            break
    influence = np.zeros_like(scores)
    influence[moving] = inverse @ scores[moving]
    return Minimum(coef.reshape(shape), step.reshape(shape), influence)
