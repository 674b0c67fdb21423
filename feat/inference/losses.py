"""The table of losses. The search runs them on a device's `Values`, and everything else on NumPy's arrays.

Each gives a row's loss, and its derivatives by the row's linear predictor. `weight` is the curvature that
iteratively reweighted least squares takes: it is positive, and bounds the working response.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

MAX_LINEAR = 100.0  # under a log link, so that a trial step stays finite
LEAST_WEIGHT = 2e-3
HUBER_WIDTH = 1.345  # standard deviations of the errors: 95% efficient where they are normal
TINY = 1e-300


class SquaredError(NamedTuple):
    def value(self, y: Any, linear: Any) -> Any:
        return np.square(linear - y) / 2

    def gradient(self, y: Any, linear: Any) -> Any:
        return linear - y

    def curvature(self, y: Any, linear: Any) -> Any:
        return 1.0

    def weight(self, y: Any, linear: Any) -> Any:
        return 1.0


class Huber(NamedTuple):
    width: Any

    def value(self, y: Any, linear: Any) -> Any:
        error = abs(linear - y)
        inside = np.minimum(error, self.width)
        return inside * (error - inside / 2)

    def gradient(self, y: Any, linear: Any) -> Any:
        return np.clip(linear - y, -self.width, self.width)

    def curvature(self, y: Any, linear: Any) -> Any:
        return 1.0 * (abs(linear - y) <= self.width)

    def weight(self, y: Any, linear: Any) -> Any:
        return self.width / np.maximum(abs(linear - y), self.width)


class Pinball(NamedTuple):
    """The derivatives are those of the loss with its corner rounded over `width`."""

    quantile: float
    width: Any = 0.0

    def value(self, y: Any, linear: Any) -> Any:
        return (y - linear) * (self.quantile - (y < linear))

    def gradient(self, y: Any, linear: Any) -> Any:
        return expit((linear - y) / self.width) - self.quantile

    def curvature(self, y: Any, linear: Any) -> Any:
        return _spread(expit((linear - y) / self.width)) / self.width

    def weight(self, y: Any, linear: Any) -> Any:
        return 0.5 / np.maximum(abs(linear - y), 2 * self.width)


class Tweedie(NamedTuple):
    """Half the deviance under a log link. The variance's power runs from Poisson's 1 to the gamma's 2."""

    power: float

    def value(self, y: Any, linear: Any) -> Any:
        seen, expected, power = *self._parts(y, linear), self.power
        if power == 1:
            value = y * (np.log(y + TINY) - linear - 1) + expected
        elif power == 2:
            value = seen - np.log(seen) - 1
        else:
            value = (
                y ** (2 - power) / ((1 - power) * (2 - power)) - seen / (1 - power) + expected / (2 - power)
            )
        return np.maximum(value, 0.0)

    def gradient(self, y: Any, linear: Any) -> Any:
        seen, expected = self._parts(y, linear)
        return expected - seen

    def curvature(self, y: Any, linear: Any) -> Any:
        seen, expected = self._parts(y, linear)
        return (self.power - 1) * seen + (2 - self.power) * expected

    def weight(self, y: Any, linear: Any) -> Any:
        """Fisher's scoring: the expected curvature does not let a few large amounts set the weights."""
        return 1.0 if self.power == 2 else np.maximum(self._parts(y, linear)[1], LEAST_WEIGHT)

    def _parts(self, y: Any, linear: Any) -> tuple[Any, Any]:
        """The amount and its mean, each over the mean to the power less one."""
        linear = np.clip(linear, -MAX_LINEAR, MAX_LINEAR)
        seen = y if self.power == 1 else y * np.exp((1 - self.power) * linear)
        return seen, 1.0 if self.power == 2 else np.exp((2 - self.power) * linear)


class Logistic(NamedTuple):
    def value(self, y: Any, linear: Any) -> Any:
        return np.maximum(linear, 0.0) + np.log1p(np.exp(-abs(linear))) - y * linear

    def gradient(self, y: Any, linear: Any) -> Any:
        return expit(linear) - y

    def curvature(self, y: Any, linear: Any) -> Any:
        return _spread(expit(linear))

    def weight(self, y: Any, linear: Any) -> Any:
        return np.maximum(self.curvature(y, linear), LEAST_WEIGHT)


class Multinomial(NamedTuple):
    """One class's part of the log loss. It takes the class's chance in place of its linear predictor."""

    classes: int

    def value(self, y: Any, chance: Any) -> Any:
        return -y * np.log(chance + TINY)

    def gradient(self, y: Any, chance: Any) -> Any:
        return chance - y

    def curvature(self, y: Any, chance: Any) -> Any:
        return _spread(chance)

    def weight(self, y: Any, chance: Any) -> Any:
        """Classes step at once and against each other, so each takes only a share of its own Newton step."""
        return np.maximum(_spread(chance), LEAST_WEIGHT) * (self.classes / (self.classes - 1))


Loss = SquaredError | Huber | Pinball | Tweedie | Logistic | Multinomial


def robust_spread(errors: np.ndarray) -> np.ndarray:
    """Along the last axis, the standard deviation of normal errors with this median deviation."""
    deviations = abs(errors - np.median(errors, axis=-1, keepdims=True))
    spread = 1.4826 * np.median(deviations, axis=-1)
    return np.where(spread > 0, spread, deviations.mean(axis=-1))


def _spread(chance: Any) -> Any:
    """p * (1 - p), written so that a device computes p once."""
    return 0.25 - np.square(chance - 0.5)
