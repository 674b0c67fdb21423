"""Rows with known answers, encoded as a model reads them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from feat.data.encode import encode_all
from feat.data.prepare import Prepared
from feat.data.table import Table
from feat.data.targets import class_target, number_target, sample_weights
from feat.errors import InputError
from feat.model.fitted import Model

SAMPLE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Rows:
    columns: np.ndarray  # (inputs, rows)
    y: np.ndarray  # (rows, targets), or (rows,) class numbers with -1 for a class that the model never saw
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.columns[:, rows], self.y[rows], self.weights[rows])

    def sample(self, limit: int) -> "Rows":
        if len(self) <= limit:
            return self
        return self.take(np.random.default_rng(0).choice(len(self), limit, replace=False))

    def predicted_by(self, model: Model) -> np.ndarray:
        """Predictions (rows, targets) or probabilities (rows, classes)."""
        return model.respond(model.linear(self.columns, len(self)))


def training_sample(prepared: Prepared) -> Rows:
    """A copy of the first training rows, which are in a shuffled order."""
    training = prepared.training
    rows = Rows(training.columns, training.y, prepared.sample_weights)
    return rows.take(np.arange(min(len(rows), SAMPLE_ROWS)))


def encode_rows(
    model: Model, table: Table, y: Any, weights: Any = None, lenient: Collection[str] = ()
) -> Rows:
    """Rows of weight 0 are left out."""
    weights = sample_weights(weights, len(table))
    if model.classes:
        target = class_target(y, weights, len(table))
        assert target.labels is not None
        numbers = {label: number for number, label in enumerate(model.classes)}
        answers = np.array([numbers.get(label, -1) for label in target.labels.tolist()])[target.values]
        if (answers < 0).all():
            raise InputError(f"y has none of the model's classes, such as {model.classes[0]!r}.")
    else:
        answers = number_target(y, weights, len(table)).values.astype(np.float64)
        if answers.shape[1] != len(model.targets):
            raise InputError(
                f"y has {answers.shape[1]} columns, but the model predicts {len(model.targets)}."
            )
    columns = encode_all(table, model.inputs, lenient)
    if weights is None:
        return Rows(columns, answers, np.ones(len(table)))
    return Rows(columns, answers, weights).take(np.flatnonzero(weights))
