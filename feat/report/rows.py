"""Rows with known answers, encoded as a model reads them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from feat.data.encode import encode
from feat.data.prepare import Prepared
from feat.data.strata import strata_of
from feat.data.survival import stratified, survival_target
from feat.data.table import Table
from feat.data.targets import class_target, number_target, sample_weights
from feat.errors import InputError
from feat.inference.offsets import check_offset
from feat.model.fitted import Link, Model

SAMPLE_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Rows:
    columns: np.ndarray  # (inputs, rows)
    y: np.ndarray  # (rows, targets); times and events; or (rows,) class numbers, -1 for one never seen
    weights: np.ndarray
    offset: np.ndarray = None  # type: ignore[assignment]  # each row's; zeros by default
    groups: np.ndarray | None = None  # rows with one number may be alike, so intervals count them together
    order: np.ndarray | None = None  # when each row happened
    class_weights: np.ndarray | None = None  # a factor for each class, which fits heed and scores do not

    def __post_init__(self) -> None:
        if self.offset is None:
            object.__setattr__(self, "offset", np.zeros(len(self.weights)))

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: np.ndarray) -> "Rows":
        groups, order = (None if each is None else each[rows] for each in (self.groups, self.order))
        own = self.columns[:, rows], self.y[rows], self.weights[rows], self.offset[rows]
        return Rows(*own, groups, order, self.class_weights)

    def known(self) -> "Rows":
        """Without the rows of a class that the model never saw."""
        return self if self.y.ndim == 2 else self.take(np.flatnonzero(self.y >= 0))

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
    offset = sum(training.offsets, np.zeros(len(training)))
    rows = Rows(
        training.columns, training.y, prepared.sample_weights, offset, training.groups, training.times
    )
    rows = rows.take(np.arange(min(len(rows), SAMPLE_ROWS)))
    factors = None
    if training.classes:
        factors = np.bincount(training.y, training.weights) / np.bincount(training.y, prepared.sample_weights)
    return replace(rows, columns=np.asarray(rows.columns, float), class_weights=factors)


def encode_rows(
    model: Model,
    table: Table,
    y: Any,
    weights: Any = None,
    lenient: Collection[str] = (),
    only: list[int] | None = None,
    groups: Any = None,
    order: Any = None,
) -> Rows:
    """Rows of weight 0 are left out. With `only`, the other inputs are not read, and are 0."""
    weights = sample_weights(weights, len(table))
    if model.classes:
        target = class_target(y, weights, len(table))
        assert target.labels is not None
        numbers = {label: number for number, label in enumerate(model.classes)}
        answers = np.array([numbers.get(label, -1) for label in target.labels.tolist()])[target.values]
        if (answers < 0).all():
            raise InputError(f"y has none of the model's classes, such as {model.classes[0]!r}.")
    elif model.link is Link.HAZARD:
        target = survival_target(y, weights, len(table), needs_events=False)
        if model.strata is not None:  # new strata too, since rows are compared only within theirs
            target = stratified(target, strata_of(table, model.inputs[model.strata].column, weights)[1])
        answers = target.values.astype(np.float64)
    else:
        answers = number_target(y, weights, len(table)).values.astype(np.float64)
        if answers.shape[1] != len(model.targets):
            raise InputError(
                f"y has {answers.shape[1]} columns, but the model predicts {len(model.targets)}."
            )
    check_offset(model, table, lenient, weights)
    columns = np.zeros((len(model.inputs), len(table)))
    for number in range(len(columns)) if only is None else only:
        columns[number] = encode(table, model.inputs[number], lenient)
    numbered = None if groups is None else pd.factorize(groups)[0]
    rows = Rows(columns, answers, np.ones(len(table)), model.offset(columns, len(table)), numbered)
    rows = rows if order is None else replace(rows, order=np.asarray(order))
    return rows if weights is None else replace(rows, weights=weights).take(np.flatnonzero(weights))
