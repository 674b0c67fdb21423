"""Scores of predictions, by the measures that suit the job."""

import numpy as np
from sklearn import metrics

from feat.inference.concordance import concordance
from feat.inference.families import Family, Job
from feat.report.numbers import readable
from feat.report.rows import Rows

Scores = dict[str, float | None]  # None where these rows cannot give the score; the first is the headline

SCORE_NAMES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "deviance": "deviance",
    "d2": "D²",
    "pinball": "pinball loss",
    "share_below": "share below",
    "log_loss": "log loss",
    "auc": "AUC",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "concordance": "C",
}
SCORE_MEANINGS = {
    "r2": "R² is 1 for perfect predictions and 0 for always giving the mean.",
    "rmse": "RMSE and MAE are typical errors, in the target's units.",
    "deviance": "Deviance is the mean loss that a GLM minimises; lower is better.",
    "d2": "D² is the share of a constant's deviance that a model removes, beyond any offset.",
    "pinball": "Pinball loss is the mean loss of a quantile; lower is better.",
    "share_below": "The share of rows at or below the prediction should be the quantile.",
    "log_loss": "Lower log loss means better probabilities.",
    "auc": "AUC is 0.5 for guessing and 1 for a perfect ranking.",
    "accuracy": "Accuracy is the share of rows classed rightly; balanced, every class counts equally.",
    "concordance": "C is the share of pairs of rows whose events came in the order of their risks.",
}
IN_UNITS = ("rmse", "mae", "deviance", "pinball")
LEAST_PROBABILITY = 1e-15


def score(family: Family, rows: Rows, predicted: np.ndarray) -> Scores:
    with np.errstate(all="ignore"):
        if family.job is Job.SURVIVAL:
            scores = {"concordance": concordance(rows.y, predicted[:, 0], rows.weights)[0]}
        elif family.job is Job.CLASSES:
            scores = _class_scores(family, rows, predicted)
        else:
            scores = _own_scores(family, rows, predicted) | _number_scores(rows, predicted)
    return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}


def row_losses(family: Family, rows: Rows, predicted: np.ndarray) -> np.ndarray:
    """Each row's part in the headline score; lower is better. Several targets count equally."""
    y = rows.y
    if family.job is Job.CLASSES:
        given = np.where(y >= 0, predicted[np.arange(len(y)), y], 0)
        return -np.log(np.maximum(given, LEAST_PROBABILITY))
    if family.job is Job.AMOUNT:
        return 2 * family.loss().value(y, np.log(predicted)).mean(axis=1)
    if family.job is Job.QUANTILE:
        return family.loss().value(y, predicted).mean(axis=1)
    if family.job is Job.ROBUST:
        return abs(y - predicted).mean(axis=1)
    variance = np.average(
        (y - np.average(y, axis=0, weights=rows.weights)) ** 2, axis=0, weights=rows.weights
    )
    return ((y - predicted) ** 2 / np.where(variance > 0, variance, np.inf)).mean(axis=1)


def _own_scores(family: Family, rows: Rows, predicted: np.ndarray) -> dict[str, float]:
    """Those that come before R²."""
    loss = np.average(row_losses(family, rows, predicted), weights=rows.weights)
    if family.job is Job.AMOUNT:
        exposure = np.exp(rows.offset)[:, None]
        counted = rows.weights[:, None] * exposure ** (1 - family.power)
        constant = exposure * (counted * rows.y).sum(axis=0) / (counted * exposure).sum(axis=0)
        return {
            "deviance": loss,
            "d2": 1 - loss / np.average(row_losses(family, rows, constant), weights=rows.weights),
        }
    if family.job is Job.QUANTILE:
        return {
            "pinball": loss,
            "share_below": np.average((rows.y <= predicted).mean(axis=1), weights=rows.weights),
        }
    return {"mae": loss} if family.job is Job.ROBUST else {}


def _number_scores(rows: Rows, predicted: np.ndarray) -> dict[str, float]:
    """Several targets count equally."""
    y, weights = rows.y, rows.weights
    can_score = len(rows) > 1 and np.isfinite(predicted).all()
    return {
        "r2": metrics.r2_score(y, predicted, sample_weight=weights) if can_score else np.nan,
        "rmse": np.sqrt(np.average((predicted - y) ** 2, axis=0, weights=weights)).mean(),
        "mae": np.average(abs(predicted - y), axis=0, weights=weights).mean(),
    }


def _class_scores(family: Family, rows: Rows, probabilities: np.ndarray) -> dict[str, float]:
    """Balanced accuracy and AUC are means over the classes present, each against the rest."""
    y, weights = rows.y, rows.weights
    right = probabilities.argmax(axis=1) == y
    present = np.unique(y)
    areas = [
        metrics.roc_auc_score(y == number, probabilities[:, number], sample_weight=weights)
        for number in present
        if number >= 0 and len(present) > 1
    ]
    return {
        "log_loss": np.average(row_losses(family, rows, probabilities), weights=weights),
        "auc": np.mean(areas) if areas else np.nan,
        "accuracy": np.average(right, weights=weights),
        "balanced_accuracy": np.mean([np.average(right[y == k], weights=weights[y == k]) for k in present]),
    }


def show_score(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    if name in IN_UNITS or abs(value) >= 1e3:
        return readable(value, 4)
    return f"{round(value, 3) + 0.0:.3f}"
