"""What a model was fitted to do, and the objective that re-estimates its coefficients on any rows.

Linear predictors here are (outputs, rows), in the target's own units, and designs are (terms, rows).
"""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

from feat.inference.cox import RiskSets
from feat.model.fitted import Link

MAX_LINEAR = 200.0  # under a log link, so that a trial step stays finite
HUBER_WIDTH = 1.345  # standard deviations of the errors: 95% efficient where they are normal

# From targets and linear predictors to each row's loss, its downhill slope and its curvature.
RowLoss = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


class Job(Enum):
    MEAN = auto()
    ROBUST = auto()
    QUANTILE = auto()
    AMOUNT = auto()  # counts and costs, through a log link
    CLASSES = auto()
    SURVIVAL = auto()


class Family(NamedTuple):
    job: Job
    power: float = 0.0  # of the mean, that an amount's variance grows with
    quantile: float = 0.5

    @classmethod
    def of(cls, link: Link, params: Mapping[str, Any]) -> "Family":
        """From an estimator's parameters, and the link that its model ended up with."""
        loss = params.get("loss")
        if link is Link.HAZARD:
            return cls(Job.SURVIVAL)
        if link is Link.LOG:
            return cls(Job.AMOUNT, params["power"] if loss == "tweedie" else 2.0 if loss == "gamma" else 1.0)
        if link is not Link.IDENTITY:
            return cls(Job.CLASSES)
        if loss == "quantile":
            return cls(Job.QUANTILE, quantile=params["quantile"])
        return cls(Job.ROBUST if loss == "huber" else Job.MEAN)

    def objection(self, y: np.ndarray) -> str | None:
        """Why these targets can give no estimates."""
        if self.job is Job.SURVIVAL and not y[:, 1].any():
            return "There are no events in these rows"
        if self.job is Job.AMOUNT and (y <= 0 if self.power == 2 else y < 0).any():
            return f"The target goes down to {y.min():g} in these rows, which the model's loss does not allow"
        return None


class Objective(Protocol):
    def value(self, linear: np.ndarray) -> float: ...

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's downhill slope by each coefficient, (outputs * terms, rows), and the Hessian."""


def objective(family: Family, y: np.ndarray, weights: np.ndarray, start: np.ndarray) -> Objective:
    """`y` is one target, class numbers, or times and events. The errors at `start` scale a robust loss."""
    match family.job:
        case Job.SURVIVAL:
            return RiskSets(y[:, 0], y[:, 1], weights)
        case Job.CLASSES:
            return _Softmax(y, weights, len(start)) if len(start) > 1 else _RowWise(_logistic, y, weights)
        case Job.AMOUNT:
            return _RowWise(partial(tweedie, family.power), y, weights)
        case Job.MEAN:
            return _RowWise(partial(_huber, np.inf), y, weights)
    errors = y - start[0]
    spread = 1.4826 * np.median(abs(errors - np.median(errors))) or errors.std() or 1e-9 * y.std() or 1.0
    if family.job is Job.ROBUST:
        return _RowWise(partial(_huber, HUBER_WIDTH * spread), y, weights)
    return _RowWise(partial(_smooth_pinball, family.quantile, spread * len(y) ** -0.4), y, weights)


def tweedie(power: float, y: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Half the deviance under a log link, its downhill slope and its curvature, for a power from 1 to 2."""
    linear = np.clip(linear, -MAX_LINEAR, MAX_LINEAR)
    seen, expected = y * np.exp((1 - power) * linear), np.exp((2 - power) * linear)
    if power == 1:
        value = xlogy(y, y) - y * linear - y + expected
    elif power == 2:
        value = seen - np.log(seen) - 1
    else:
        value = y ** (2 - power) / ((1 - power) * (2 - power)) - seen / (1 - power) + expected / (2 - power)
    return np.maximum(value, 0), seen - expected, (power - 1) * seen + (2 - power) * expected


def _huber(width: float, y: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    error = y - linear
    slope = np.clip(error, -width, width)
    return slope * (error - slope / 2), slope, 1.0 * (abs(error) <= width)


def _smooth_pinball(
    quantile: float, width: float, y: np.ndarray, linear: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corner is rounded over a width that shrinks with the rows, which gives it a curvature."""
    error = y - linear
    below = expit(-error / width)
    return (
        quantile * error + width * np.logaddexp(0, -error / width),
        quantile - below,
        below * (1 - below) / width,
    )


def _logistic(y: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    chance = expit(linear)
    return np.logaddexp(0, linear) - y * linear, y - chance, chance * (1 - chance)


class _RowWise:
    def __init__(self, loss: RowLoss, y: np.ndarray, weights: np.ndarray) -> None:
        self._loss, self._y, self._weights = loss, y, weights

    def value(self, linear: np.ndarray) -> float:
        return float(self._weights @ self._loss(self._y, linear[0])[0])

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, slope, curvature = self._loss(self._y, linear[0])
        return design * (self._weights * slope), (design * (self._weights * curvature)) @ design.T


class _Softmax:
    def __init__(self, y: np.ndarray, weights: np.ndarray, classes: int) -> None:
        self._is_class, self._weights = y == np.arange(classes)[:, None], weights

    def value(self, linear: np.ndarray) -> float:
        return float(self._weights @ (logsumexp(linear, axis=0) - (linear * self._is_class).sum(axis=0)))

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances, (terms, rows) = softmax(linear, axis=0), design.shape
        spread = (chances[:, None] * design).reshape(-1, rows)
        hessian = -(spread * self._weights) @ spread.T
        for start in range(0, len(hessian), terms):
            own = slice(start, start + terms)
            hessian[own, own] += (spread[own] * self._weights) @ design.T
        scores = ((self._is_class - chances) * self._weights)[:, None] * design
        return scores.reshape(-1, rows), hessian
