"""The rows that whole models are judged on, in float64, and the description length that judges them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from feat.program.evaluate import evaluate
from feat.program.expression import NUMBER_SIZE, Expr
from feat.scoring.losses import Loss

CACHED_BYTES = 100_000_000
MOST_CACHED = 400
NOISE_FLOOR = 1e-22
NOISELESS = 3e-3  # at a relative loss this low the table is probably a law, which one short formula fits
# The deviance that a node must save. The more inputs there are, the more formulas can fit by chance.
BASE_PRICE = 1.4
PRICE_PER_LOG_INPUT = 0.4
LEAST_PARSIMONY = 1e-6  # features are ranked by their gain over their price, so that is never 0
EXTRA_OUTPUT = 0.8  # in nodes, for each further coefficient of a feature
CROWDING = 0.5  # the rows that a node uses up
# A long search can memorise as many rows as it has nodes, so the last nodes before that use up more.
LATE_CROWDING = 1.5
# A row is extreme from this many times the mean leverage, and from this leverage at least.
EXTREME_ROW, LEAST_EXTREME = 5, 0.06
FRAGILE, MOST_FRAGILE = 4.0, 8000  # the deviance, for each row of the table and in all, that such rows weigh


class Linearised(NamedTuple):
    """Weighted least squares that stand for the loss near one model. All outputs share the row weights."""

    predicted: np.ndarray  # (outputs, rows), each output times its stretch
    residual: np.ndarray  # likewise
    weights: np.ndarray  # (rows,), with mean 1
    stretch: np.ndarray  # (outputs, 1)
    noise: float  # the fall in the weighted sum of squares that is worth one unit of deviance


class Problem:
    def __init__(self, columns: np.ndarray, weights: np.ndarray, loss: Loss, parsimony: float) -> None:
        self.columns, self.weights, self.loss = columns, weights / weights.mean(), loss
        self.rows, self.outputs = len(weights), len(loss.y)
        self.effective_rows = self.rows / np.mean(self.weights**2)
        self.parsimony = parsimony = max(parsimony, LEAST_PARSIMONY)
        self.price = (
            parsimony * loss.node_price * (BASE_PRICE + PRICE_PER_LOG_INPUT * np.log(len(columns) + 1))
        )
        entries = min(MOST_CACHED, CACHED_BYTES // (8 * self.rows))
        self.feature = lru_cache(entries)(partial(evaluate, columns=columns, rows=self.rows))

    def values(self, features: Sequence[Expr]) -> np.ndarray:
        """(features, rows)"""
        return np.array([self.feature(feature) for feature in features]).reshape(-1, self.rows)

    def mean_losses(self, linear: np.ndarray) -> np.ndarray:
        """The weighted mean loss of each output."""
        return self.loss.judged(linear) @ self.weights / self.rows

    def deviance(self, mean_loss: float) -> float:
        return self.loss.deviance(mean_loss, self.effective_rows)

    def cost(self, features: Iterable[Expr]) -> float:
        """What features add to the description length, in nodes. Further outputs each add a coefficient."""
        return sum(feature.size + NUMBER_SIZE + (self.outputs - 1) * EXTRA_OUTPUT for feature in features)

    def penalty(self, cost: Any) -> Any:
        """The price of `cost` nodes, which rises as they come near the number of rows."""
        rows = self.effective_rows * self.outputs
        free = np.minimum(rows - CROWDING * cost, LATE_CROWDING * (rows - cost))
        return self.price * cost * rows / np.maximum(free, 0.05 * rows)

    def fragility(self, leverage: np.ndarray, loss: float) -> float:
        """The price of leaning on a few extreme rows: new rows out there will be predicted wildly."""
        if loss < NOISELESS or self.loss.known_dispersion:
            return 0.0
        excess = np.maximum(leverage - max(EXTREME_ROW * leverage.mean(), LEAST_EXTREME), 0)
        return min(FRAGILE * self.effective_rows, MOST_FRAGILE) * np.log1p(excess @ excess)

    def linearise(self, linear: np.ndarray) -> Linearised:
        """Takes the curvature as a factor for each row times a factor for each output."""
        slope, curvature = self.loss.newton(linear)
        by_output = (curvature @ self.weights / self.rows)[:, None]
        by_row = (curvature / by_output).mean(axis=0)
        stretch = np.broadcast_to(np.sqrt(by_output / by_output.mean()), (self.outputs, 1))
        residual, weights = slope / (by_output * by_row) * stretch, self.weights * by_row
        if self.loss.known_dispersion:
            noise = self.rows / self.effective_rows / by_output.mean()
        else:
            counted = self.loss.counted_rows(self.mean_losses(linear).mean(), self.effective_rows)
            noise = (np.mean(residual**2 @ weights) + NOISE_FLOOR * self.rows) / counted
        return Linearised(linear * stretch, residual, weights, stretch, noise)
