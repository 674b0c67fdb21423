"""The model that the features are for, fitted on a fold with some of them added."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from feat.boosting.table import FoldedTable
from feat.data.appending import appended, first_free_number, without_series
from feat.data.inputs import SERIES_VIEWS, Kind
from feat.data.splits import Fold
from feat.errors import InputError

DOUBT = 1e-3  # of a probability is spread over all classes, so that one sure mistake cannot decide a trial
BOOSTING = {"learning_rate": 0.15, "max_leaf_nodes": 31, "l2_regularization": 1.0, "early_stopping": False}
ROUNDS = (20, 40, 80, 120)


class Outcome(NamedTuple):
    """On a fold's test rows."""

    predicted: np.ndarray  # (rows,) numbers, or (rows, classes) probabilities
    losses: np.ndarray  # squared errors, or log losses


class BaseModel:
    """The user's estimator, which is given the table as it came."""

    def __init__(self, data: FoldedTable, estimator: Any, seed: int) -> None:
        self.data, self.estimator = data, clone(estimator)
        self._given = without_series(data.table, ())
        # Confirmation are paired, so each must meet the same chances.
        unseeded = {
            name: seed
            for name, value in self.estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        self.estimator.set_params(**unseeded)
        self._weighting = _weight_parameter(self.estimator) if np.ptp(data.weights) else None

    def outcome(self, values: np.ndarray, fold: Fold) -> Outcome:
        """With these features, which are (features, rows)."""
        if self._has_one_class(fold):
            return self._scored(np.ones((len(fold.test), 1)), fold)
        try:
            predicted = self._predict(
                self._fit(clone(self.estimator), values, fold), self._table(values, fold.test)
            )
        except (TypeError, ValueError) as error:
            raise InputError(
                f"estimator {type(self.estimator).__name__} failed on a fold of X. It gets the table as it "
                f"came, so put it in a pipeline that prepares that, or leave it out. It said: {error}"
            ) from error
        return self._scored(predicted, fold)

    def _has_one_class(self, fold: Fold) -> bool:
        return self.data.labels is not None and not np.ptp(self.data.y[fold.train])

    def _table(self, values: np.ndarray, rows: np.ndarray) -> Any:
        table, first = self._given, first_free_number(self.data.table.names)
        names = [f"feat{first + place}" for place in range(len(values))]
        return appended(table.take(self.data.rows[rows]), values[:, rows].T, names)

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        y, labels = self.data.y[rows], self.data.labels
        return y if labels is None else labels[y]

    def _fit(self, model: Any, values: np.ndarray, fold: Fold) -> Any:
        weights = {self._weighting: self.data.weights[fold.train]} if self._weighting else {}
        return model.fit(self._table(values, fold.train), self._targets(fold.train), **weights)

    def _predict(self, model: Any, X: Any) -> np.ndarray:
        if self.data.labels is None:
            return np.ravel(model.predict(X))
        if hasattr(model, "predict_proba"):
            return model.predict_proba(X)
        if not hasattr(model, "decision_function"):
            return 1.0 * (np.asarray(model.predict(X))[:, None] == model.classes_)
        scores = model.decision_function(X)
        return softmax(np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores, axis=1)

    def _scored(self, predicted: np.ndarray, fold: Fold) -> Outcome:
        y, labels = self.data.y, self.data.labels
        if not np.isfinite(predicted).all():
            raise InputError(
                f"estimator {type(self.estimator).__name__} predicted values that are not finite."
            )
        if labels is None:
            return Outcome(predicted, (y[fold.test] - predicted) ** 2)
        shares = np.full((len(predicted), len(labels)), DOUBT / len(labels))
        shares[:, np.unique(y[fold.train])] += (1 - DOUBT) * predicted
        return Outcome(shares, -np.log(shares[np.arange(len(shares)), y[fold.test]]))


class Boosting(BaseModel):
    """Histogram boosting on the encoded inputs, so that it takes any table.

    Its own early stopping splits rows at random, across groups and time. So the folds choose its rounds.
    """

    def __init__(self, data: FoldedTable, seed: int) -> None:
        kind = HistGradientBoostingRegressor if data.labels is None else HistGradientBoostingClassifier
        super().__init__(data, kind(**BOOSTING), seed)
        own = data.inputs[: len(data.unfilled)]
        self._is_series = np.array([item.view in SERIES_VIEWS for item in own])
        self._categories = np.array([item.kind is Kind.CATEGORY and len(item.levels) < 255 for item in own])
        self._centre, self._scale = data.y.mean(), data.y.std() or 1.0  # its gradients are float32

    def choose_rounds(self, folds: Sequence[Fold]) -> None:
        folds = [fold for fold in folds[-2:] if not self._has_one_class(fold)]
        models, none = (
            [clone(self.estimator).set_params(warm_start=True) for _ in folds],
            self.data.unfilled[:0],
        )
        for rounds in ROUNDS:
            losses = np.zeros(rounds)
            for model, fold in zip(models, folds, strict=True):
                self._fit(model.set_params(max_iter=rounds), none, fold)
                stages = model.staged_predict if self.data.labels is None else model.staged_predict_proba
                weights = self.data.weights[fold.test]
                losses += [
                    self._scored(each, fold).losses @ weights for each in stages(self._table(none, fold.test))
                ]
            if losses.argmin() < 0.8 * rounds:
                break
        self.estimator.set_params(max_iter=max(int(losses.argmin()) + 1, ROUNDS[0] // 2))

    def _table(self, values: np.ndarray, rows: np.ndarray) -> Any:
        own = self.data.unfilled[:, rows]
        own[self._is_series] = 0
        return np.vstack([own, values[:, rows]]).T

    def _targets(self, rows: np.ndarray) -> np.ndarray:
        y = self.data.y[rows]
        return (y - self._centre) / self._scale if self.data.labels is None else y

    def _fit(self, model: Any, values: np.ndarray, fold: Fold) -> Any:
        X = self._table(values, fold.train)
        X[:, np.isnan(X).all(axis=0)] = 0  # it cannot bin a column of nothing but gaps
        model.set_params(categorical_features=np.r_[self._categories, np.zeros(len(values), bool)])
        weights = self.data.weights[fold.train] if self._weighting else None
        return model.fit(X, self._targets(fold.train), sample_weight=weights)

    def _scored(self, predicted: np.ndarray, fold: Fold) -> Outcome:
        is_number = self.data.labels is None
        return super()._scored(self._centre + self._scale * predicted if is_number else predicted, fold)


def open_base(data: FoldedTable, estimator: Any, folds: Sequence[Fold], seed: int) -> BaseModel:
    if estimator is not None:
        return BaseModel(data, estimator, seed)
    boosting = Boosting(data, seed)
    boosting.choose_rounds(folds)
    return boosting


def _weight_parameter(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"estimator {type(estimator).__name__} takes no sample_weight. Leave the weights out."
        )
    return "sample_weight"
