"""A linear model and histogram boosting on the inputs that the search saw, to put a formula's score in its
place. Both minimise the kind of loss that the formula does, and get its offset."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from threadpoolctl import threadpool_limits

from feat.data.inputs import Input, Kind
from feat.data.splits import RowStructure, fold_numbers
from feat.inference.families import Family, Job, objective
from feat.inference.newton import minimise
from feat.model.fitted import MAX_EXPONENT, Model
from feat.report.level_means import is_one_hot, with_level_means
from feat.report.rows import Rows

BASELINE_NAMES = {
    "ridge": "ridge",
    "logistic": "logistic regression",
    "glm": "GLM",
    "linear": "linear model",
    "cox": "linear Cox model",
    "boosting": "boosting",
}
MAX_ROWS = 200_000
MAX_CELLS = 2**25  # of the one-hot table that the linear baseline learns from
BATCH_CELLS = 2**22
THREADED_CELLS = 2**20  # on less, threads gain little, and on a busy machine they wait for each other
MAX_TREES = 2000  # boosting grows a tree for each class in each round
ROUNDS = 100  # scikit-learn's default
ALPHAS = np.logspace(-3, 4, 15)
FOLDS = 3
RARE_SHARE = 0.01

Predict = Callable[[Rows], np.ndarray]  # to (rows, targets or classes)


def rivals(family: Family) -> list[str]:
    linear = {Job.MEAN: "ridge", Job.CLASSES: "logistic", Job.AMOUNT: "glm", Job.SURVIVAL: "cox"}
    name = linear.get(family.job, "linear")
    return [name] if family.job is Job.SURVIVAL else [name, "boosting"]


def row_limit(inputs: Sequence[Input]) -> int:
    """The most rows that the baselines learn from."""
    return min(MAX_ROWS, MAX_CELLS // _width(inputs))


def baseline_predictions(model: Model, family: Family, train: Rows, test: Rows) -> dict[str, np.ndarray]:
    """For each baseline, fitted on `train`, what `Rows.predicted_by` gives for the model on `test`.
    Every regression has ridge among them, whether or not that is its rival."""
    train = train.sample(row_limit(model.inputs))
    weights = train.weights if train.class_weights is None else train.weights * train.class_weights[train.y]
    train = replace(train, weights=weights / weights.mean())
    model, train, test = with_level_means(model, family, train, test)
    batches = np.array_split(np.arange(len(test)), 1 + len(test) * _width(model.inputs) // BATCH_CELLS)
    threads = 1 if train.columns.size < THREADED_CELLS else None
    # A baseline that has not converged is still a fair one, and the user can do nothing about it.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(threads):
        fitted = _fitted(model, family, train)
        return {
            name: np.vstack([predict(test.take(each)) for each in batches])
            for name, predict in fitted.items()
        }


def held_out_predictions(model: Model, family: Family, rows: Rows) -> tuple[Rows, dict[str, np.ndarray]]:
    """Rows, each as predicted by baselines that were fitted on other groups, or on earlier rows.

    Nothing comes before the earliest period, so its rows are left out.
    """
    is_forward = rows.order is not None
    numbers = fold_numbers(RowStructure(len(rows), None, rows.groups, rows.order), FOLDS + is_forward, 0)
    masks = ((numbers < k if is_forward else numbers != k, numbers == k) for k in np.unique(numbers))
    if not (folds := [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks if train.any()]):
        return rows, {}
    parts = [baseline_predictions(model, family, rows.take(train), rows.take(test)) for train, test in folds]
    tested = rows.take(np.concatenate([test for _, test in folds]))
    return tested, {name: np.vstack([part[name] for part in parts]) for name in parts[0]}


def _width(inputs: Sequence[Input]) -> int:
    return sum(len(item.levels) if is_one_hot(item) else 1 for item in inputs)


def _fitted(model: Model, family: Family, train: Rows) -> dict[str, Predict]:
    design, linear = _design(model, train), rivals(family)[0]
    if family.job is Job.SURVIVAL:
        return {linear: _generalised(family, design, train)}
    if family.job is Job.CLASSES:
        if train.offset.any():
            first = _generalised(family, design, train)
        else:
            first = _classifier(LogisticRegression(max_iter=300), design, train, len(model.classes))
        return {linear: first, "boosting": _boosted_classes(model, train)}
    fitted = {"ridge": _ridge(design, train, family.job is not Job.AMOUNT)}
    if family.job is not Job.MEAN:
        fitted[linear] = _generalised(family, design, train)
    return fitted | {"boosting": _boosted_numbers(model, family, train)}


def _design(model: Model, train: Rows) -> Predict:
    """Standardised numbers and one-hot levels. The offset's own inputs are left out, as from the search."""
    centres, scales = train.columns.mean(axis=1), train.columns.std(axis=1)
    scales[(np.ptp(train.columns, axis=1) == 0) | _only_in_offset(model)] = np.inf

    def design(rows: Rows) -> np.ndarray:
        return np.column_stack(
            [
                values[:, None] == np.arange(len(item.levels))
                if is_one_hot(item)
                else (values - centre) / scale
                for item, values, centre, scale in zip(
                    model.inputs, rows.columns, centres, scales, strict=True
                )
            ]
        ).astype(np.float64)

    return design


def _only_in_offset(model: Model) -> np.ndarray:
    given = set().union(*(each.expression.columns for each in model.features if each.is_offset))
    return np.isin(np.arange(len(model.inputs)), list(given))


def _ridge(design: Predict, train: Rows, with_offset: bool) -> Predict:
    if len(train) == 1:
        return lambda rows: np.repeat(train.y, len(rows), axis=0)
    ridge = RidgeCV(ALPHAS).fit(design(train), train.y - with_offset * train.offset[:, None], train.weights)
    return lambda rows: (
        ridge.predict(design(rows)).reshape(len(rows), -1) + with_offset * rows.offset[:, None]
    )


def _generalised(family: Family, design: Predict, train: Rows) -> Predict:
    """A GLM, a Cox model or a robust line. The penalty is worth one row, and keeps a rare level finite."""

    def terms(rows: Rows) -> np.ndarray:
        return np.vstack([design(rows).T, np.ones((int(family.job is not Job.SURVIVAL), len(rows)))])

    def fit(y: np.ndarray) -> np.ndarray:
        level = 0.0
        if family.job is Job.AMOUNT:
            level = np.log((train.weights @ y or 1) / (train.weights @ np.exp(train.offset)))
        elif family.job in (Job.ROBUST, Job.QUANTILE):
            level = np.quantile(y - train.offset, family.quantile)
        start = (level + train.offset)[None]
        goal = objective(family, y, train.weights, start)
        one_row = goal.derivatives(np.ones((1, len(y))), start)[1].item() / len(y)
        ridge = (
            np.r_[np.full(len(given) - 1, one_row), 0] if family.job is not Job.SURVIVAL else y[:, 1].mean()
        )
        coef = minimise(goal, given, start, ridge=ridge).coef[0]
        coef[-1] += level
        return coef

    given = terms(train)
    if family.job is Job.SURVIVAL and not train.y[:, 1].any():
        return lambda rows: rows.offset[:, None]
    coef = np.array([fit(y) for y in ([train.y] if family.job in (Job.CLASSES, Job.SURVIVAL) else train.y.T)])

    def predict(rows: Rows) -> np.ndarray:
        linear = (coef @ terms(rows) + rows.offset).T
        if family.job is Job.CLASSES:
            return expit(np.hstack([-linear, linear]))
        return np.exp(np.minimum(linear, MAX_EXPONENT)) if family.job is Job.AMOUNT else linear

    return predict


def _boosting_settings(model: Model, train: Rows) -> dict[str, Any]:
    rounds = int(np.clip(MAX_TREES // len(model.intercept), 10, ROUNDS))
    # It takes a negative level as a gap, and cannot bin a column of nothing else.
    levelled = [
        item.kind is Kind.CATEGORY and values.max() >= 0
        for item, values in zip(model.inputs, train.columns, strict=True)
    ]
    return {"max_iter": rounds, "categorical_features": np.array(levelled), "random_state": 0}


def _boosted_classes(model: Model, train: Rows) -> Predict:
    """It takes no offset, and reads the offset's columns instead."""
    # Stopping early takes a stratified split, which a class of one row makes impossible.
    rarest = np.unique(train.y, return_counts=True)[1].min()
    # With no penalty it can diverge on a rare class, and would be no fair rival.
    classifier = HistGradientBoostingClassifier(
        **_boosting_settings(model, train),
        early_stopping="auto" if rarest > 1 else False,
        l2_regularization=float(rarest < RARE_SHARE * len(train)),
    )
    return _classifier(classifier, lambda rows: rows.columns.T, train, len(model.classes))


def _boosted_numbers(model: Model, family: Family, train: Rows) -> Predict:
    """Its gradients are float32, so it is given a target of ordinary size. It has no Tweedie loss, for which
    Poisson's stands in."""
    settings, offered = _boosting_settings(model, train), ~_only_in_offset(model)[:, None]
    is_amount, weights = family.job is Job.AMOUNT, train.weights
    if is_amount:
        settings["loss"] = "gamma" if family.power == 2 else "poisson"
        y = train.y / np.exp(train.offset)[:, None]
        weights = weights * np.exp(train.offset * (2 - family.power))
        centre, scale = np.zeros(y.shape[1]), np.average(y, axis=0, weights=weights)
    else:
        if family.job is not Job.MEAN:
            settings |= {"loss": "quantile", "quantile": family.quantile}
        y = train.y - train.offset[:, None]
        centre, scale = y.mean(axis=0), y.std(axis=0)
    boosters = [
        HistGradientBoostingRegressor(**settings).fit(
            (train.columns * offered).T,
            (target - middle) / size if size else np.ones(len(y)),
            _uneven(weights),
        )
        for target, middle, size in zip(y.T, centre, scale, strict=True)
    ]

    def predict(rows: Rows) -> np.ndarray:
        own = centre + scale * np.column_stack(
            [each.predict((rows.columns * offered).T) for each in boosters]
        )
        return own * np.exp(rows.offset)[:, None] if is_amount else own + rows.offset[:, None]

    return predict


def _classifier(classifier: Any, design: Predict, train: Rows, classes: int) -> Predict:
    """Its probabilities have a column for each of the model's classes, seen in `train` or not."""
    seen = np.unique(train.y)
    if len(seen) > 1:
        classifier.fit(design(train), train.y, _uneven(train.weights))

    def predict(rows: Rows) -> np.ndarray:
        probabilities = np.zeros((len(rows), classes))
        probabilities[:, seen] = classifier.predict_proba(design(rows)) if len(seen) > 1 else 1
        return probabilities

    return predict


def _uneven(weights: np.ndarray) -> np.ndarray | None:
    """Equal weights would only slow the fit."""
    return weights / weights.mean() if np.ptp(weights) else None
