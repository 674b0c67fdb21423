"""Ridge and histogram boosting on the inputs that the search saw, to put a formula's score in its place."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from feat.data.inputs import Input, Kind
from feat.model.fitted import Model
from feat.report.rows import Rows

MAX_ROWS = 200_000
MAX_CELLS = 2**25  # of the one-hot table that the linear baseline learns from
BATCH_CELLS = 2**22
THREADED_CELLS = 2**20  # on less, threads gain little, and on a busy machine they wait for each other
MAX_TREES = 2000  # boosting grows a tree for each class in each round
ROUNDS = 100  # scikit-learn's default
ALPHAS = np.logspace(-3, 4, 15)
FOLDS = 3
RARE_SHARE = 0.01

Predict = Callable[[np.ndarray], np.ndarray]  # from columns (inputs, rows) to (rows, targets or classes)


def row_limit(inputs: Sequence[Input]) -> int:
    """The most rows that the baselines learn from."""
    return min(MAX_ROWS, MAX_CELLS // _width(inputs))


def baseline_predictions(model: Model, train: Rows, test: Rows) -> dict[str, np.ndarray]:
    """For each baseline, fitted on `train`, what `Rows.predicted_by` gives for the model on `test`."""
    train = train.sample(row_limit(model.inputs))
    train = Rows(train.columns, train.y, train.weights / train.weights.mean())
    batches = np.array_split(test.columns, 1 + len(test) * _width(model.inputs) // BATCH_CELLS, axis=1)
    threads = 1 if train.columns.size < THREADED_CELLS else None
    # A baseline that has not converged is still a fair one, and the user can do nothing about it.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(threads):
        fitted = {"logistic" if model.classes else "ridge": _linear(model, train)}
        fitted["boosting"] = _boosting(model, train)
        return {name: np.vstack([predict(batch) for batch in batches]) for name, predict in fitted.items()}


def held_out_predictions(model: Model, rows: Rows) -> dict[str, np.ndarray]:
    """Each row as predicted by baselines that were fitted on other rows."""
    folds = list(KFold(min(FOLDS, len(rows)), shuffle=True, random_state=0).split(rows.weights))
    parts = [baseline_predictions(model, rows.take(train), rows.take(test)) for train, test in folds]
    order = np.argsort(np.concatenate([test for _, test in folds]))
    return {name: np.vstack([part[name] for part in parts])[order] for name in parts[0]}


def _width(inputs: Sequence[Input]) -> int:
    return sum(len(item.levels) or 1 for item in inputs)


def _linear(model: Model, train: Rows) -> Predict:
    centres, scales = train.columns.mean(axis=1), train.columns.std(axis=1)
    scales[np.ptp(train.columns, axis=1) == 0] = np.inf

    def design(columns: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [
                values[:, None] == np.arange(len(item.levels)) if item.levels else (values - centre) / scale
                for item, values, centre, scale in zip(model.inputs, columns, centres, scales, strict=True)
            ]
        ).astype(np.float64)

    if model.classes:
        return _classifier(LogisticRegression(max_iter=300), design, train, len(model.classes))
    if len(train) == 1:
        return lambda columns: np.repeat(train.y, columns.shape[1], axis=0)
    ridge = RidgeCV(ALPHAS).fit(design(train.columns), train.y, train.weights)
    return lambda columns: ridge.predict(design(columns)).reshape(-1, train.y.shape[1])


def _boosting(model: Model, train: Rows) -> Predict:
    rounds = int(np.clip(MAX_TREES // len(model.intercept), 10, ROUNDS))
    # It takes a negative level as a gap, and cannot bin a column of nothing else.
    levelled = [
        item.kind is Kind.CATEGORY and values.max() >= 0
        for item, values in zip(model.inputs, train.columns, strict=True)
    ]
    settings = {"max_iter": rounds, "categorical_features": np.array(levelled), "random_state": 0}
    if model.classes:
        # Stopping early takes a stratified split, which a class of one row makes impossible.
        rarest = np.unique(train.y, return_counts=True)[1].min()
        stopping = "auto" if rarest > 1 else False
        # With no penalty it can diverge on a rare class, and would be no fair rival.
        penalty = float(rarest < RARE_SHARE * len(train))
        classifier = HistGradientBoostingClassifier(
            **settings, early_stopping=stopping, l2_regularization=penalty
        )
        return _classifier(classifier, np.transpose, train, len(model.classes))
    # Its gradients are float32, so it is given a target of ordinary size.
    centre, scale = train.y.mean(axis=0), np.where(train.y.std(axis=0) > 0, train.y.std(axis=0), 1)
    boosters = [
        HistGradientBoostingRegressor(**settings).fit(train.columns.T, target, _uneven(train.weights))
        for target in ((train.y - centre) / scale).T
    ]
    return lambda columns: centre + scale * np.column_stack([each.predict(columns.T) for each in boosters])


def _classifier(classifier: Any, design: Predict, train: Rows, classes: int) -> Predict:
    """Its probabilities have a column for each of the model's classes, seen in `train` or not."""
    seen = np.unique(train.y)
    if len(seen) > 1:
        classifier.fit(design(train.columns), train.y, _uneven(train.weights))

    def predict(columns: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((columns.shape[1], classes))
        probabilities[:, seen] = classifier.predict_proba(design(columns)) if len(seen) > 1 else 1
        return probabilities

    return predict


def _uneven(weights: np.ndarray) -> np.ndarray | None:
    """Equal weights would only slow the fit."""
    return weights if np.ptp(weights) else None
