"""Confirms a feature by fitting the base model again on each fold with one more feature."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.boosting.base_model import BaseModel, Outcome
from feat.boosting.table import FoldedTable
from feat.data.splits import Fold
from feat.model.fitted import Feature
from feat.runs import interrupts

SURE = 1.25  # standard errors of the paired difference
BEYOND_LUCK, HOLDS = 3.0, 1.0  # standard errors on the search's folds, and on rows that it did not see
LEAST_GAIN = 0.002  # a smaller share of the loss is not worth a column


class Confirmation:
    """The features that have been confirmed, and the base model's outcomes with them."""

    def __init__(self, data: FoldedTable, base: BaseModel, folds: Sequence[Fold]) -> None:
        self.data, self.base, self.folds = data, base, folds
        self.kept: list[Feature] = []
        self._is_beyond_luck = False
        self.outcomes = [self._outcome([], fold) for fold in folds]

    @property
    def loss(self) -> float:
        rows = np.concatenate([fold.test for fold in self.folds])
        losses = np.concatenate([each.losses for each in self.outcomes])
        return float(np.average(losses, weights=self.data.weights[rows]))

    def confirms(self, feature: Feature, price: float) -> bool:
        """Keeps the feature if it saves clearly more than `price`, the deviance that choosing it could."""
        outcomes: list[Outcome] = []
        for fold in self.folds:
            outcomes.append(self._outcome([*self.kept, feature], fold))
            saved, error, rows = self._saving(outcomes)
            if saved < error * (len(outcomes) - len(self.folds) / 2) * SURE / len(self.folds) - error / 4:
                return False  # too far behind to catch up
        loss = self.loss
        unit = loss if self.data.labels is None else 0.5  # the loss that is one of deviance
        if saved <= max(SURE * error, price * unit / rows, LEAST_GAIN * loss):
            return False
        self.outcomes = outcomes
        self._is_beyond_luck |= saved > BEYOND_LUCK * error
        self.kept.append(replace(feature, gain=saved / loss))
        return True

    def gain_on(self, fold: Fold) -> float:
        """The share of the loss that the features remove on a further fold. Unless the search's folds left no
        doubt, a gain that luck would often give counts as none."""
        better, alone = (self._outcome(each, fold).losses for each in (self.kept, []))
        saved, error = self._mean_fall(fold.test, alone - better)
        if saved <= (0 if self._is_beyond_luck else HOLDS * error):
            return 0.0
        return saved / float(np.average(alone, weights=self.data.weights[fold.test]))

    def _outcome(self, features: Sequence[Feature], fold: Fold) -> Outcome:
        interrupts.check()
        return self.base.outcome(self.data.values(features, fold), fold)

    def _saving(self, outcomes: Sequence[Outcome]) -> tuple[float, float, int]:
        """The mean fall in the loss on the first folds, its standard error, and the number of their rows."""
        rows = np.concatenate([fold.test for fold in self.folds[: len(outcomes)]])
        falls = np.concatenate(
            [old.losses - new.losses for old, new in zip(self.outcomes, outcomes, strict=False)]
        )
        return *self._mean_fall(rows, falls), len(np.unique(rows))

    def _mean_fall(self, rows: np.ndarray, falls: np.ndarray) -> tuple[float, float]:
        """And its standard error."""
        shares = self.data.weights[rows] / self.data.weights[rows].sum()
        saved = float(shares @ falls)
        # Rows of one group err together, and a row that several folds test is still one row.
        error = np.linalg.norm(np.bincount(self.data.groups[rows], shares * (falls - saved)))
        return saved, float(error)


def losses_with_and_without(base: BaseModel, values: np.ndarray, fold: Fold) -> tuple[float, float]:
    weights = base.data.weights[fold.test]
    first, second = (
        np.average(base.outcome(each, fold).losses, weights=weights) for each in (values, values[:0])
    )
    return float(first), float(second)
