"""The losses. Each gives its value on every row, and the weighted least squares that stand for it nearby.

Linear predictors here are (outputs, rows). Regression targets are standardised. An offset is the loss's
own affair: it is in no linear predictor that comes here.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit

from feat.backends.cpu.arrays import CpuArrays
from feat.backends.evaluator import ArrayKernels
from feat.data.training import Training
from feat.inference.cox import RiskSets
from feat.inference.families import MAX_LINEAR, tweedie
from feat.model.fitted import Link
from feat.settings import Settings

HUBER_WIDTH = 0.25  # of the target's robust spread
GAP = 10  # gross outliers lie this many times as far from the median as any other target, unlike a long tail
MOST_OUTLIERS = 0.2
LEAST_CURVATURE = 2e-3  # keeps the working response of a confidently wrong row bounded
MOST_SEPARATE_OUTPUTS = 12  # beyond this many classes, all share one Gram matrix


class Loss(ABC):
    link = Link.IDENTITY
    quadratic = False  # one least-squares step reaches the minimum
    known_dispersion = False
    steepness = 2  # how fast `rows` falls along the slope that `newton` gives
    power = 2  # the loss scales with this power of the target's unit

    def __init__(self, training: Training) -> None:
        self.target = training.y.T - _offset(training)
        y, weights = self._typical(self.target), training.weights
        size = np.maximum(abs(y).max(axis=1, keepdims=True), np.finfo(float).tiny)
        self.centre = np.average(y / size, axis=1, weights=weights)[:, None] * size
        spread = np.sqrt(np.average(((y - self.centre) / size) ** 2, axis=1, weights=weights))[:, None]
        varies = np.ptp(y, axis=1, keepdims=True) > 0
        self.centre, self.scale = (
            np.where(varies, self.centre, y[:, :1]),
            np.where(varies, spread * size, 1.0),
        )
        self.y = (self.target - self.centre) / self.scale

    def _typical(self, y: np.ndarray) -> np.ndarray:
        """The targets that set the centre and the scale."""
        return y

    @abstractmethod
    def rows(self, linear: np.ndarray) -> np.ndarray:
        """The loss of each output on each row."""

    def forgiven(self, linear: np.ndarray) -> np.ndarray:
        """The linear predictor that the search compares models by."""
        return linear

    @abstractmethod
    def newton(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The downhill slope, (outputs, rows), and the curvature, (outputs or 1, rows)."""

    def at_stake(self, losses: np.ndarray) -> np.ndarray:
        """The part of these mean losses that a better model could save."""
        return losses

    def in_target_units(self, means: np.ndarray) -> float:
        """The loss that users see, from each output's mean loss."""
        with np.errstate(over="ignore"):
            return float(np.mean(means * self.scale[:, 0] ** self.power))


class SquaredError(Loss):
    quadratic = True

    def rows(self, linear: np.ndarray) -> np.ndarray:
        return (self.y - linear) ** 2

    def newton(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.y - linear, np.ones((1, linear.shape[1]))


class Robust(Loss):
    """Gross outliers, such as 999999 for "unknown", add a huge constant to a robust loss, beside which no
    gain would show. So the search counts such a row's error only up to the edge of the other targets."""

    steepness = 1

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self._edge = (self._typical(self.target) - self.centre) / self.scale
        self._has_outliers = bool((self._edge != self.y).any())

    def _typical(self, y: np.ndarray) -> np.ndarray:
        median = np.median(y, axis=1, keepdims=True)
        far = np.sort(abs(y - median))[:, int((1 - MOST_OUTLIERS) * y.shape[1]) :]
        before_gap = (far[:, 1:] > GAP * far[:, :-1]) & (far[:, :-1] > 0)
        reach = far[:, :-1].min(axis=1, where=before_gap, initial=np.inf, keepdims=True)
        return np.clip(y, median - 2 * reach, median + 2 * reach)

    def forgiven(self, linear: np.ndarray) -> np.ndarray:
        if not self._has_outliers:
            return linear
        error = self.y - linear
        return linear + np.sign(error) * np.clip(abs(error) - abs(self._edge), 0, abs(self.y - self._edge))


class Huber(Robust):
    def __init__(self, training: Training) -> None:
        super().__init__(training)
        robust = 1.4826 * np.median(abs(self.y - np.median(self.y, axis=1, keepdims=True)), axis=1)
        self.width = HUBER_WIDTH * np.where(robust > 0, robust, 1.0)[:, None]

    def rows(self, linear: np.ndarray) -> np.ndarray:
        error = abs(self.y - linear)
        inside = np.minimum(error, self.width)
        return inside * (error - inside / 2)

    def newton(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        error = self.y - linear
        curvature = self.width / np.maximum(abs(error), self.width)
        return curvature * error, curvature


class Quantile(Robust):
    power = 1

    def __init__(self, training: Training, quantile: float) -> None:
        super().__init__(training)
        self.quantile = quantile

    def rows(self, linear: np.ndarray) -> np.ndarray:
        return (self.y - linear) * (self.quantile - (self.y < linear))

    def newton(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        error = self.y - linear
        rounded_corner = 0.1 * np.median(abs(error), axis=1, keepdims=True) + 1e-12
        curvature = 0.5 / np.maximum(abs(error), rounded_corner)
        return self.quantile - 0.5 + curvature * error, curvature


class Tweedie(Loss):
    """Poisson's deviance at a variance power of 1, and the gamma's at 2."""

    link = Link.LOG

    def __init__(self, training: Training, variance_power: float) -> None:
        self._power, offset = variance_power, _offset(training) + np.zeros(len(training))
        exposure = np.exp(np.maximum(offset - offset.max(), -MAX_LINEAR / 2))
        mean = np.average(training.y, axis=0, weights=training.weights)[:, None]
        self.mean = np.where(mean > 0, mean, 1.0)
        self.y, counted = training.y.T / self.mean, training.weights * exposure ** (1 - variance_power)
        rate = (self.y @ counted / (exposure @ counted))[:, None]
        level = np.log(np.where(rate > 0, rate, 1.0))  # so that 0 is the best constant
        self.centre, self.scale = np.log(self.mean) + level - offset.max(), np.ones_like(mean)
        self._offset = level + offset - offset.max()

    def rows(self, linear: np.ndarray) -> np.ndarray:
        return 2 * tweedie(self._power, self.y, linear + self._offset)[0]

    def newton(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fisher's scoring: the expected curvature does not let a few large amounts set the weights."""
        linear = np.clip(linear + self._offset, -MAX_LINEAR / 4, MAX_LINEAR / 4)
        expected = np.exp((2 - self._power) * linear)
        return self.y * np.exp((1 - self._power) * linear) - expected, np.maximum(expected, LEAST_CURVATURE)

    def in_target_units(self, means: np.ndarray) -> float:
        return float(np.mean(means * self.mean[:, 0] ** (2 - self._power)))


class LogLoss(Loss):
    known_dispersion = True

    def __init__(self, training: Training, arrays: ArrayKernels) -> None:
        classes = len(training.classes)
        self.link = Link.LOGIT if classes == 2 else Link.SOFTMAX
        self.y = arrays.one_hot(training.y, classes).T[classes == 2 :].astype(float, order="C")
        self.centre, self.scale = np.zeros((len(self.y), 1)), np.ones((len(self.y), 1))
        self._offset = _offset(training)
        if training.offset is not None:  # the intercept takes its level
            self.centre -= training.offset.mean()
            self._offset = training.offset - training.offset.mean()

    def rows(self, linear: np.ndarray) -> np.ndarray:
        if self.link is Link.LOGIT:
            linear = linear + self._offset
            return np.maximum(linear, 0) + np.log1p(np.exp(-abs(linear))) - self.y * linear
        lowered = linear - linear.max(axis=0)
        return len(self.y) * self.y * (np.log(np.exp(lowered).sum(axis=0)) - lowered)

    def newton(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.link is Link.LOGIT:
            p = expit(linear + self._offset)
            return self.y - p, np.maximum(p * (1 - p), LEAST_CURVATURE)
        p = CpuArrays().exp(linear - linear.max(axis=0)).astype(float)  # a card's trip would cost more
        p /= p.sum(axis=0)
        # Classes step at once and against each other, so each takes this share of its own Newton step.
        curvature = np.maximum(p * (1 - p), LEAST_CURVATURE) * len(p) / (len(p) - 1)
        return self.y - p, curvature if len(p) <= MOST_SEPARATE_OUTPUTS else curvature.max(axis=0)[None]


class Cox(Loss):
    """Given the baseline hazard that suits a linear predictor best, each row is a Poisson count of 0 or 1.
    The rows' losses add up to minus the log partial likelihood."""

    link = Link.HAZARD
    known_dispersion = True

    def __init__(self, training: Training) -> None:
        self._sets, self._offset = (
            RiskSets(training.y[:, 0], training.y[:, 1], training.weights),
            _offset(training),
        )
        self.y, self.centre, self.scale = self._sets.event[None], np.zeros((1, 1)), np.ones((1, 1))
        null = self._sets.hazards(np.zeros(len(training)) + self._offset).expected
        halved_squares = null - self.y * (1 + np.log(np.where(self.y, null, 1)))  # of the deviance residuals
        self._at_stake = np.average(halved_squares, axis=1, weights=training.weights)

    def rows(self, linear: np.ndarray) -> np.ndarray:
        hazards = self._sets.hazards(linear[0] + self._offset)
        return self._sets.surprise(hazards) + hazards.expected - self.y

    def at_stake(self, losses: np.ndarray) -> np.ndarray:
        """The partial likelihood is mostly the logarithms of the risk sets' sizes, which no model saves."""
        return self._at_stake

    def newton(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = self._sets.hazards(linear[0] + self._offset).expected[None]
        return self.y - expected, np.maximum(expected, LEAST_CURVATURE)


def _offset(training: Training) -> np.ndarray | float:
    return 0.0 if training.offset is None else training.offset


def make_loss(training: Training, settings: Settings, arrays: ArrayKernels) -> Loss:
    if training.classes:
        return LogLoss(training, arrays)
    if settings.loss == "cox":
        return Cox(training)
    if settings.loss in ("poisson", "gamma", "tweedie"):
        return Tweedie(training, {"poisson": 1.0, "gamma": 2.0}.get(settings.loss, settings.power))
    if settings.loss == "quantile":
        return Quantile(training, settings.quantile)
    return Huber(training) if settings.loss == "huber" else SquaredError(training)
