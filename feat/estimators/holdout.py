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
from feat.data.prepare import Examples, Prepared, first_positions, subset
from feat.data.table import Table
from feat.data.training import Training
from feat.errors import InputError, did_you_mean
from feat.inference.families import Family, Job, objectives
from feat.model.fitted import Feature, Link, Model, Result
from feat.program.expression import column
from feat.settings import Settings

MIN_HELD_ROWS, MOST_HELD_ROWS = 2, 200_000

Judge = Callable[[Result, np.ndarray], float]  # the chosen model's score on some training rows


def check_scorer(scorer: Any) -> Callable[..., float] | None:
    if isinstance(scorer, str) and scorer in get_scorer_names():
        return get_scorer(scorer)
    if scorer is not None and not callable(scorer):
        hint = did_you_mean(scorer, get_scorer_names()) or " See sklearn.metrics.get_scorer_names()."
        raise InputError(f"scorer {scorer!r} is not a scikit-learn scorer or the name of one.{hint}")
    return scorer


def fit_with_holdout(
    prepared: Prepared, settings: Settings, judge: Judge, started: float, order: pd.Series | None
) -> tuple[Result, tuple[str, ...]]:
    """Search on most rows, pick on the rest, and refit on all. The notes say what was done."""
    from feat.runs.stages import fit_front

    training, held = prepared.training, prepared.held
    assert held is not None
    if min(held.sum(), (~held).sum()) < MIN_HELD_ROWS:
        result, notes = fit_front(prepared, settings, time.perf_counter() - started)
        note = "There were too few rows or groups to hold any out, so the pick used no held-out rows."
        return result, (*notes, note)
    _try_scorer(judge, training)
    rows, measure = np.flatnonzero(held)[:MOST_HELD_ROWS], "the scorer"

    def scores(result: Result) -> np.ndarray:
        nonlocal measure
        if not np.isnan(found := _scores(judge, result, rows)).all():
            return found
        measure = "its loss, as the scorer was undefined,"
        return -_losses(result, subset(training, rows), settings)

    result, notes = fit_front(prepared, settings, time.perf_counter() - started, scores)
    which = f"{len(rows):,} held-out rows" + ("" if order is None else f", the latest by {order.name!r}")
    note = f"The model was picked by {measure} on {which}, then refitted on all rows."
    return result, (*notes, note)


def fold_notes(examples: Examples) -> tuple[str, ...]:
    """What the user should know of a fit that holds no rows out."""
    if examples.groups is not None and examples.groups.nunique() < 2:
        return ("There were too few rows or groups to leave any out, so the fit made no use of groups.",)
    if examples.order is not None:
        return (f"The rows go in time by {examples.order.name!r}, so the fit was checked on whole periods.",)
    return ()


def _losses(result: Result, rows: Training, settings: Settings) -> np.ndarray:
    """Of each model of the front. The chosen one's errors scale a robust loss."""
    family = Family.named(settings.loss, settings.power, settings.quantile)

    def linear(model: Model) -> np.ndarray:
        own = model.linear(rows.columns, len(rows))
        is_link_of_ml = model.link is Link.LOG and family.job is not Job.AMOUNT
        return sum(rows.offsets, (model.respond(own) if is_link_of_ml else own).T)

    goals = objectives(family, rows.y, rows.weights, linear(result.model))
    return np.array([sum(goal.value(each[own]) for own, goal in goals) for each in map(linear, result.front)])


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
