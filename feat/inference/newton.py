"""Newton's method with a line search, for the search's shrunk fits and for a reviewer's estimates alike."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from feat.inference.families import Objective

MOST_STEPS = 60
SHARES = (1, 0.5, 0.2, 0.05, 1e-2, 1e-4)  # of a step, in the order that they are tried
SUFFICIENT = 0.2  # of the gain that a step predicts (Armijo's rule)
SETTLED = 1e-11  # a step's gain, as a share of the objective at the start
POLISH = 1e-3  # the longest step that is taken unchecked
FLAT = 1e-13  # a curvature, as a share of the greatest


class Point(NamedTuple):
    """Coefficients, with their linear predictor; or a change in both."""

    coef: np.ndarray
    linear: Any


def descend(
    point: Point,
    step: Callable[[Point, float], tuple[Point, float] | None],
    gain: Callable[[Point, Point], float],
    steps: int,
    keep: Callable[[Any], Any] = np.asarray,
) -> Point:
    """Takes steps for as long as there is one to take.

    `step` is told what the last step gained, and gives the next with the gain that it predicts. `gain` is the
    fall in the objective from one point to another. `keep` stores a linear predictor that is read again.
    """
    gained = np.inf
    for _ in range(steps):
        if (proposal := step(point, gained)) is None:
            break
        change, predicted = proposal
        for share in SHARES:
            reached = Point(point.coef + share * change.coef, keep(point.linear + share * change.linear))
            if (gained := gain(point, reached)) > SUFFICIENT * share * predicted:
                break
        else:
            break
        point = reached
    return point


def quasi_newton(
    gradient: np.ndarray,
    secants: Sequence[tuple[np.ndarray, np.ndarray]],
    solve: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Newton's step by an approximate Hessian that `solve` divides by, and that L-BFGS corrects with the
    `secants`: earlier steps, each with the change in the gradient that it made."""
    usable = [(step, change, bend) for step, change in secants if (bend := np.vdot(step, change)) > 0]
    left, alongs = gradient.copy(), []
    for step, change, bend in reversed(usable):
        alongs.append(np.vdot(step, left) / bend)
        left -= alongs[-1] * change
    found = solve(left)
    for step, change, bend in usable:
        found += (alongs.pop() - np.vdot(change, found) / bend) * step
    return -found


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
    """On the host, for the linear predictor `start + coef @ design`. Only the `free` coefficients move.

    The design should be standardised. `ridge`, for all terms or for each, penalises half their squares.
    """
    shape = len(start), len(design)
    moving = np.flatnonzero(np.ones(shape) if free is None else free)
    penalty = np.broadcast_to(ridge, shape).ravel()
    change, influence = np.zeros(penalty.size), np.zeros((penalty.size, design.shape[1]))

    def value(point: Point) -> float:
        return objective.value(point.linear) + penalty @ point.coef**2 / 2

    def step(point: Point, gained: float) -> tuple[Point, float] | None:
        gradients, hessian = objective.derivatives(design, point.linear)
        inverse = np.linalg.pinv((hessian + np.diag(penalty))[np.ix_(moving, moving)], FLAT, hermitian=True)
        influence[moving] = -inverse @ gradients[moving]
        gradient = gradients.sum(axis=1) + penalty * point.coef
        change[moving] = -inverse @ gradient[moving]
        predicted = -change @ gradient / 2
        return (Point(change, change.reshape(shape) @ design), predicted) if predicted > settled else None

    first = Point(np.zeros(penalty.size), start)
    settled = SETTLED * abs(value(first)) + 1e-300
    found = descend(first, step, lambda old, new: value(old) - value(new), MOST_STEPS)
    # The last step is too small for the objective to show its gain, and still doubles the right digits.
    last = change if abs(change).max(initial=0) < POLISH else 0
    return Minimum((found.coef + last).reshape(shape), change.reshape(shape), influence)
