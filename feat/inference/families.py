"""What a model was fitted to do, and the objective that re-estimates its coefficients on any rows.

Linear predictors here are (outputs, rows), in the target's own units, and designs are (terms, rows).
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from feat.inference import losses
from feat.inference.cox import PartialLikelihood
from feat.model.fitted import Link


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
        loss = params.get("loss", "squared_error")
        if link is Link.LOG and loss not in ("gamma", "tweedie"):
            loss = "poisson"
        elif link not in (Link.IDENTITY, Link.LOG):
            loss = "cox" if link is Link.HAZARD else "log_loss"
        return cls.named(loss, params.get("power", 1.5), params.get("quantile", 0.5))

    @classmethod
    def named(cls, loss: str, power: float, quantile: float) -> "Family":
        return {
            "squared_error": cls(Job.MEAN),
            "huber": cls(Job.ROBUST),
            "quantile": cls(Job.QUANTILE, quantile=quantile),
            "poisson": cls(Job.AMOUNT, 1.0),
            "gamma": cls(Job.AMOUNT, 2.0),
            "tweedie": cls(Job.AMOUNT, power),
            "log_loss": cls(Job.CLASSES),
            "cox": cls(Job.SURVIVAL),
        }[loss]

    def loss(self, spread: Any = 0.0, rows: int = 1) -> losses.Loss:
        """A row's loss for one output. A robust loss is scaled by the errors' `spread`, on so many rows."""
        match self.job:
            case Job.MEAN:
                return losses.SquaredError()
            case Job.ROBUST:
                return losses.Huber(losses.HUBER_WIDTH * spread)
            case Job.QUANTILE:
                return losses.Pinball(self.quantile, spread * rows**-0.4)
            case Job.CLASSES:
                return losses.Logistic()
        # Given its baseline hazard, each row of Cox's model is a Poisson count of 0 or 1.
        return losses.Tweedie(self.power or 1.0)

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
        """Each row's gradient by the coefficients, (outputs * terms, rows), and the Hessian."""


def objectives(
    family: Family, y: np.ndarray, weights: np.ndarray, start: np.ndarray
) -> list[tuple[slice, Objective]]:
    """One for each target, or one for all the classes, with the outputs that it takes."""
    if family.job in (Job.CLASSES, Job.SURVIVAL):
        return [(slice(None), objective(family, y, weights, start))]
    return [
        (slice(i, i + 1), objective(family, y[:, i], weights, start[i : i + 1])) for i in range(len(start))
    ]


def objective(family: Family, y: np.ndarray, weights: np.ndarray, start: np.ndarray) -> Objective:
    """`y` is one target, class numbers, or times and events. The errors at `start` scale a robust loss."""
    if family.job is Job.SURVIVAL:
        return PartialLikelihood(y, weights)
    if len(start) > 1:
        return _Softmax(y, weights, len(start))
    spread = losses.robust_spread(y - start[0]) or 1e-9 * y.std() or 1.0
    return _RowWise(family.loss(spread, len(y)), y, weights)


class _RowWise:
    def __init__(self, loss: losses.Loss, y: np.ndarray, weights: np.ndarray) -> None:
        self._loss, self._y, self._weights = loss, y, weights

    def value(self, linear: np.ndarray) -> float:
        return float(self._weights @ self._loss.value(self._y, linear[0]))

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient = self._weights * self._loss.gradient(self._y, linear[0])
        curvature = self._weights * self._loss.curvature(self._y, linear[0])
        return design * gradient, (design * curvature) @ design.T


class _Softmax:
    def __init__(self, y: np.ndarray, weights: np.ndarray, classes: int) -> None:
        self._loss = losses.Multinomial(classes)
        self._is_class, self._weights = 1.0 * (y == np.arange(classes)[:, None]), weights

    def value(self, linear: np.ndarray) -> float:
        return float(self._loss.value(self._is_class, softmax(linear, axis=0)).sum(axis=0) @ self._weights)

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances, (terms, rows) = softmax(linear, axis=0), design.shape
        spread = (chances[:, None] * design).reshape(-1, rows)
        hessian = -(spread * self._weights) @ spread.T
        for start in range(0, len(hessian), terms):
            own = slice(start, start + terms)
            hessian[own, own] += (spread[own] * self._weights) @ design.T
        gradients = (self._loss.gradient(self._is_class, chances) * self._weights)[:, None] * design
        return gradients.reshape(-1, rows), hessian
