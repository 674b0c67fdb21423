"""Scores of predictions, and what they say in plain words."""

from collections.abc import Mapping

import numpy as np
from sklearn import metrics

from feat.report.rows import Rows

Scores = dict[str, float | None]  # None where these rows cannot give the score; the first is the headline

SCORE_NAMES = {
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "log_loss": "log loss",
}
BASELINE_NAMES = {"ridge": "ridge", "logistic": "logistic (ridge penalty)", "boosting": "boosting"}
LEAST_PROBABILITY = 1e-15


def score(rows: Rows, predicted: np.ndarray) -> Scores:
    with np.errstate(all="ignore"):
        scores = _class_scores(rows, predicted) if rows.y.ndim == 1 else _number_scores(rows, predicted)
    return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}


def _number_scores(rows: Rows, predicted: np.ndarray) -> dict[str, float]:
    """Several targets count equally."""
    y, weights = rows.y, rows.weights
    can_score = len(rows) > 1 and np.isfinite(predicted).all()
    return {
        "r2": metrics.r2_score(y, predicted, sample_weight=weights) if can_score else np.nan,
        "rmse": np.sqrt(np.average((predicted - y) ** 2, axis=0, weights=weights)).mean(),
        "mae": np.average(abs(predicted - y), axis=0, weights=weights).mean(),
    }


def _class_scores(rows: Rows, probabilities: np.ndarray) -> dict[str, float]:
    """Balanced accuracy and AUC are means over the classes present, each against the rest."""
    y, weights = rows.y, rows.weights
    right = probabilities.argmax(axis=1) == y
    given = np.where(y >= 0, probabilities[np.arange(len(y)), y], 0)
    present = np.unique(y)
    areas = [
        metrics.roc_auc_score(y == number, probabilities[:, number], sample_weight=weights)
        for number in present
        if number >= 0 and len(present) > 1
    ]
    return {
        "accuracy": np.average(right, weights=weights),
        "balanced_accuracy": np.mean([np.average(right[y == k], weights=weights[y == k]) for k in present]),
        "auc": np.mean(areas) if areas else np.nan,
        "log_loss": -np.average(np.log(np.maximum(given, LEAST_PROBABILITY)), weights=weights),
    }


def show_score(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    if name in ("rmse", "mae"):
        return f"{value:,.0f}" if 1e3 <= value < 1e9 else f"{value:.4g}"
    return f"{round(value, 3) + 0.0:.3f}" if abs(value) < 1e3 else f"{value:.3g}"


def verdict(ours: Scores, baselines: Mapping[str, Scores]) -> str:
    """Who wins on the headline score, as it is shown."""
    name, own = next(iter(ours.items()))
    if own is None:
        return "There are too few rows to compare the models."
    sentences = []
    for baseline, scores in baselines.items():
        if (theirs := scores[name]) is None:
            continue
        rival = BASELINE_NAMES[baseline]
        mine, other = show_score(name, own), show_score(name, theirs)
        if mine == other:
            sentences.append(f"The formula ties with {rival}.")
        elif theirs > own:
            sentences.append(
                f"{rival.capitalize()} beats the formula: {SCORE_NAMES[name]} {other} against {mine}."
            )
        else:
            sentences.append(f"The formula beats {rival}: {SCORE_NAMES[name]} {mine} against {other}.")
    if name == "r2" and own <= 0:
        sentences.append("The formula does no better than a constant.")
    return " ".join(sentences)
