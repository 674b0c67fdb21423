"""Estimates, without fitting the base model again, what
a step function of one feature adds to the base model's out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from feat.boosting.base_model import Outcome
from feat.data.binning import quantile_cuts

MOST_OUTPUTS = 8  # the commonest classes
FARTHEST = 4.0  # standard deviations, at which a residual is cut so that no one row is worth a feature


def binned(values: np.ndarray) -> np.ndarray:
    """Each row's step. Steps hold about as many rows each, and equal values share one."""
    count = int(np.clip(len(values) ** (1 / 3), 4, 24))
    cuts = quantile_cuts(np.nan_to_num(values[: 128 * count]), count, spare=1)
    return (values >= cuts[:, None]).sum(axis=0, dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """The base model's predictions, linearised. All are (outputs, rows), in units of deviance."""

    margins: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, outcomes: Sequence[Outcome], picks: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> "OutOfFold":
        """`picks` finds the rows of `y` among those of the outcomes."""
        predicted = np.concatenate([each.predicted for each in outcomes])[picks]
        if predicted.ndim == 1:
            spread = np.sqrt(np.average((y - predicted) ** 2, weights=weights)) or 1.0
            residuals = np.clip((y - predicted) / spread, -FARTHEST, FARTHEST)
            return cls(((predicted - predicted.mean()) / spread)[None], residuals[None], weights[None])
        count = predicted.shape[1]
        classes = np.argsort(-np.bincount(y), kind="stable")[:MOST_OUTPUTS] if count > 2 else np.array([1])
        shares = predicted.T[classes]
        variances, worth = shares * (1 - shares), 1 if count == 2 else 1 - 1 / count
        residuals = ((y == classes[:, None]) - shares) / variances
        return cls(np.log(shares / (1 - shares)), residuals, worth * variances * weights)

    @cached_property
    def memory(self) -> dict[object, Any]:
        """For what callers work out from it."""
        return {}

    @cached_property
    def _sums(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, float, float]]:
        each = zip(self.weights, self.residuals, self.margins, strict=True)
        return [(w, w * r, w * m, w @ (m * r), w @ (m * m)) for w, r, m in each]

    @cached_property
    def _without_steps(self) -> float:
        return self._explained(np.zeros(self.weights.shape[1], np.intp))

    def gain(self, steps: np.ndarray) -> float:
        """The deviance saved beyond chance, by the steps and by drawing the predictions towards them.

        Trees follow a sum or a ratio with a staircase. That is right on average, so it leaves the residuals
        no trend in the feature; but it is noisy about the trend, and the drawing-in measures that noise.
        """
        return self._explained(steps.astype(np.intp)) - self._without_steps

    def _explained(self, steps: np.ndarray) -> float:
        total = 0.0
        for weights, residuals, margins, cross, square in self._sums:
            w, r, m = (np.bincount(steps, each) for each in (weights, residuals, margins))
            w, r, m = w[w > 0], r[w > 0], m[w > 0]
            within = max(float(square - m @ (m / w)), 1e-9 * square + 1e-300)
            total += float(r @ (r / w)) - len(w) + min(float(cross - m @ (r / w)), 0) ** 2 / within
        return total

    def less(self, known: Sequence[np.ndarray]) -> "OutOfFold":
        """Without the part of the predictions that the steps of `known` features explain."""
        margins = self.margins.copy()
        for steps in [*known] * 2:
            for values, w in zip(margins, self.weights, strict=True):
                values -= (np.bincount(steps, w * values) / np.maximum(np.bincount(steps, w), 1e-300))[steps]
        return replace(self, margins=margins)

    def whole(self) -> "OutOfFold":
        """With the predictions counted among the residuals, which makes those the target."""
        return replace(self, margins=np.zeros_like(self.margins), residuals=self.margins + self.residuals)

    def direction(self, turn: int) -> tuple[np.ndarray, np.ndarray]:
        """One output's residuals, centred, and its weights."""
        residuals, weights = self.residuals[turn % len(self.weights)], self.weights[turn % len(self.weights)]
        return residuals - np.average(residuals, weights=weights), weights
