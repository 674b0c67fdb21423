"""How a model's errors differ between subgroups. docs/fairness.md defines the measures.

Errors are compared among rows of the same class: for two classes, false positive and false negative rates.
Regression has one "class", and its error is the loss.
"""

import math

import numpy as np

from feat.data.subgroups import Subgroups
from feat.model.fairness import Audit

LEAST_GAP_ROWS = 20  # the error rate of fewer rows is mostly chance, and would set the gap


class Auditor:
    """Sorts rows by subgroup and class once, to measure many models on them."""

    def __init__(
        self, subgroups: Subgroups, columns: np.ndarray, y: np.ndarray, weights: np.ndarray, classes: int
    ) -> None:
        """`classes` is 0 for regression."""
        self.weights = weights
        self.class_of_row = y if classes else np.zeros(len(y), np.intp)
        self._shape = len(subgroups) + 1, max(classes, 1)  # the last subgroup is for rows that are in none
        of_rows = subgroups.of_rows(columns)
        self._places = of_rows * self._shape[1] + self.class_of_row
        self._by_column = [
            np.setdiff1d(each, len(subgroups)) for each in of_rows[: len(subgroups.attributes)]
        ]
        self.rows = self._sums(np.ones(len(y))).astype(int)
        self._weight = self._sums(weights)

    def audit(self, errors: np.ndarray) -> Audit:
        """From each row's error."""
        with np.errstate(all="ignore"):
            means, overall = self.means(errors)
            shares = self._weight / self._weight.sum(axis=0)
            variances = np.nansum(shares * (means - overall) ** 2, axis=0)[self._weight.any(axis=0)]
            return Audit(means, overall, math.sqrt(variances.mean()), self._gap(means))

    def means(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted mean of each class in each subgroup, and over all rows."""
        with np.errstate(all="ignore"):
            weighted = self.weights * values
            return self._sums(weighted) / self._weight, self.by_class(weighted) / self.by_class(self.weights)

    def by_class(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.class_of_row, values, self._shape[1])

    def to_rows(self, table: np.ndarray) -> np.ndarray:
        """For each row, the mean of a (subgroups, classes) table over the subgroups that it is in."""
        return np.pad(table, ((0, 1), (0, 0))).ravel()[self._places].mean(axis=0)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        sums = [np.bincount(places, values, math.prod(self._shape)) for places in self._places]
        return np.sum(sums, axis=0).reshape(self._shape)[:-1]

    def _gap(self, means: np.ndarray) -> float:
        compared = (
            rates[rows >= LEAST_GAP_ROWS]
            for groups in self._by_column
            for rates, rows in zip(means[groups].T, self.rows[groups].T, strict=True)
        )
        return max((float(np.ptp(rates)) for rates in compared if len(rates) > 1), default=math.nan)


def misclassified(linear: np.ndarray, y: np.ndarray) -> np.ndarray:
    """1 for each row whose class is not the one that the linear predictor, (outputs, rows), favours."""
    return (y != (linear[0] > 0 if len(linear) == 1 else linear.argmax(axis=0))).astype(float)
