"""Picking the final model on rows that the search has not seen."""

import inspect
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import get_scorer, get_scorer_names

from feat.data.encode import NewLevelsWarning
from feat.data.prepare import Prepared, first_positions, subset
from feat.data.table import Table
from feat.data.training import Training
from feat.errors import InputError, did_you_mean
from feat.finish.pick import near_tie, pick
from feat.model.fitted import Feature, Link, Model, Result
from feat.program.expression import column
from feat.settings import Settings

MIN_HELD_ROWS, MOST_HELD_ROWS = 2, 200_000
SEARCH_SHARE = 0.9  # of max_time; the rest is for scoring and refitting the front

Judge = Callable[[Result, np.ndarray], float]  # the chosen model's score on some training rows


def check_scorer(scorer: Any) -> Callable[..., float] | None:
    if isinstance(scorer, str) and scorer in get_scorer_names():
        return get_scorer(scorer)
    if scorer is not None and not callable(scorer):
        hint = did_you_mean(scorer, get_scorer_names()) or " See sklearn.metrics.get_scorer_names()."
        raise InputError(f"scorer {scorer!r} is not a scikit-learn scorer or the name of one.{hint}")
    return scorer


def fit_with_holdout(
    prepared: Prepared, settings: Settings, judge: Judge | None, started: float, order: pd.Series | None
) -> tuple[Result, tuple[str, ...]]:
    """Search on most rows, pick on the rest, and refit on all. The notes say what was done."""
    from feat.runs.stages import fit_front, losses_on

    training, held = prepared.training, prepared.held
    assert held is not None
    if min(held.sum(), (~held).sum()) < MIN_HELD_ROWS:
        found = fit_front(training, settings, spent=time.perf_counter() - started)
        note = "There were too few rows or groups to hold any out, so the pick used no held-out rows."
        return found.result, (*found.notes, note)
    if judge is not None:
        _try_scorer(judge, training)

    search = replace(settings, max_time=settings.max_time and SEARCH_SHARE * settings.max_time)
    searched = int((~held).sum())
    found = fit_front(subset(training, slice(searched)), search, spent=time.perf_counter() - started)
    result, rows = found.result, np.flatnonzero(held)[:MOST_HELD_ROWS]
    scores, measure = None if judge is None else _scores(judge, result, rows), "the scorer"
    if scores is None or np.isnan(scores).all():
        measure = "its loss" if judge is None else "its loss, as the scorer was undefined,"
        scores = -losses_on(subset(training, rows), result.front, settings)
    tolerance = near_tie(scores, settings.parsimony)
    front, chosen = pick(result.front, scores, tolerance)
    models, notes = found.refitted(training, result.front.index(front[chosen]))
    front, chosen = pick(models, scores, tolerance)
    which = "" if order is None else f", the latest by {order.name!r}"
    note = (
        f"The model was picked by {measure} on {len(rows):,} held-out rows{which}, then refitted on all rows."
    )
    return replace(result, front=front, chosen=chosen), (*found.notes, note, *notes)


def score_rows(
    scorer: Callable[..., float], estimator: Any, table: Table, prepared: Prepared, rows: np.ndarray
) -> float:
    y, weights = prepared.training.y[rows], prepared.sample_weights[rows]
    if prepared.labels is not None:
        y = prepared.labels[y]
    elif y.shape[1] == 1:
        y = y[:, 0]
    weighted = np.ptp(weights) > 0 and "sample_weight" in inspect.signature(scorer).parameters
    X = table.take(prepared.rows[rows]).data
    with warnings.catch_warnings(action="ignore", category=NewLevelsWarning):
        return float(scorer(estimator, X, y, **({"sample_weight": weights} if weighted else {})))


def _try_scorer(judge: Judge, training: Training) -> None:
    """Score a constant model, so that a scorer that does not suit the task fails before the search."""
    classes = len(training.classes)
    link = Link.IDENTITY if classes == 0 else Link.LOGIT if classes == 2 else Link.SOFTMAX
    intercept = np.zeros(1 if classes == 2 else classes) if classes else training.y.mean(axis=0)
    feature = Feature(column(0, training.inputs[0].kind), 0.0, 0.0, 0.0, None, 0.0)
    coef = np.zeros((len(intercept), 1))
    model = Model(
        training.inputs, (feature,), coef, intercept, link, training.targets, training.classes, 1, 0, 1
    )
    try:
        judge(Result((model,), 0, (), "gens", "cpu"), first_positions(training, MOST_HELD_ROWS))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The scorer cannot score this task: {error} Choose one that suits it.") from error


def _scores(judge: Judge, result: Result, rows: np.ndarray) -> np.ndarray:
    scores = np.full(len(result.front), np.nan)
    for position in range(len(scores)):
        try:
            scores[position] = judge(replace(result, chosen=position), rows)
        except ValueError:  # such as a log error of a negative prediction: no reason to lose the search
            continue
    return scores
