"""Turns a list of formulas into a fitted `Model`: guards, the scikit-learn fit, the loss."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from feat.data.inputs import Kind
from feat.data.training import Training
from feat.finish.ml import default_ml, fit_ml, fit_quantiles, link_of
from feat.model.fitted import Feature, Link, Model
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, model_size, plain_feature
from feat.program.nodes import Op
from feat.scoring.candidate import standardise
from feat.scoring.losses import Loss
from feat.scoring.newton import JITTER
from feat.settings import Settings

CLIP_MARGIN = 0.25  # of the training range, on each side
GUARD_ROWS = 32_768  # the search has seen these, so a pole on a later row cannot set the range
SWITCHES = (Op.B2F, Op.STEP, Op.SIGN)
MOST_CLASS_ROWS = 200_000  # rows times classes in the logistic regression, which is slow
ROUNDING = 1e-13  # an intercept this small against the target's spread is 0


def final_model(
    expressions: Sequence[Expr],
    training: Training,
    loss: Loss,
    settings: Settings,
    clip: bool,
    shrunk: np.ndarray | None = None,
) -> Model:
    """The default linear model is fitted to the linear predictor `shrunk`, if given, not to the target."""
    shown = expressions or [plain_feature(0, training.inputs[0].kind)]
    features = [_guarded(expression, training, clip) for expression in shown]
    values = np.array([feature.values(training.columns, len(training)) for feature in features])
    if settings.ml is not None and expressions:
        link = link_of(settings.ml, loss.link)
        coef, intercept = fit_ml(settings.ml, values.T, training.y, training.weights)
    else:
        link = loss.link
        coef, intercept = _default_fit(values * bool(expressions), training, loss, settings, shrunk)
    linear = intercept[:, None] + coef @ values
    standard = ((np.exp(linear) if link is not loss.link else linear) - loss.centre) / loss.scale
    effect = np.linalg.norm(coef / loss.scale, axis=0) * standardise(values, training.weights)[1]
    order, shares = np.argsort(-effect, kind="stable"), effect / (effect.sum() or 1)
    return Model(
        inputs=training.inputs,
        features=tuple(replace(features[i], importance=float(shares[i])) for i in order),
        coef=coef[:, order],
        intercept=intercept,
        link=link,
        targets=training.targets,
        classes=training.classes,
        nodes=model_size(expressions),
        loss=loss.in_target_units(loss.rows(standard) @ training.weights / len(training)),
        spread=float(loss.scale.min()) if link is Link.IDENTITY else 1.0,
    )


def _guarded(expression: Expr, training: Training, clip: bool) -> Feature:
    columns = training.columns[:, :GUARD_ROWS]
    values = evaluate(expression, columns, columns.shape[1])
    values = values[np.isfinite(values)]
    low, high, fill = (float(f(values)) if len(values) else 0.0 for f in (np.min, np.max, np.median))
    margin = CLIP_MARGIN * (high - low)
    clipped = clip and expression.op != Op.COLUMN and not _is_switch(expression)
    return Feature(expression, fill, low, high, (low - margin, high + margin) if clipped else None, 0.0)


def _is_switch(expression: Expr) -> bool:
    """Whether it takes a few fixed values only, and so cannot run away."""
    if expression.op in (Op.MUL, Op.IF):
        return all(map(_is_switch, expression.children))
    return expression.kind is Kind.BOOL or expression.op in SWITCHES


def _enough_rows(classes: np.ndarray, count: int) -> np.ndarray:
    """The first `count` rows, and one of each class."""
    return np.union1d(np.arange(min(count, len(classes))), np.unique(classes, return_index=True)[1])


def _default_fit(
    values: np.ndarray, training: Training, loss: Loss, settings: Settings, shrunk: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Fits on decorrelated features and a standardised target, where every solver is quick and exact."""
    weights = training.weights
    mean, scale = standardise(values, weights)
    gram = (values * weights) @ values.T / len(training)
    floor = JITTER * len(gram) + min(loss.ridge, 1e-3)
    whiten = np.linalg.inv(np.linalg.cholesky(gram + floor * np.eye(len(gram))))
    X = (whiten @ values).T
    if not training.classes:
        y = (loss.y if shrunk is None else shrunk).T
    elif shrunk is None:
        rows = _enough_rows(training.y, max(MOST_CLASS_ROWS // len(training.classes), GUARD_ROWS))
        X, y, weights = X[rows], training.y[rows], weights[rows]
    else:  # every row once for each class, weighted by that class's probability
        p = softmax(np.vstack([0 * shrunk, shrunk]) if loss.link is Link.LOGIT else shrunk, axis=0)
        X, y, weights = np.tile(X, (len(p), 1)), np.repeat(np.arange(len(p)), len(X)), (p * weights).ravel()
    ml = default_ml(settings.loss, settings.quantile, loss.ridge, len(training), len(gram) * len(loss.y))
    coef, intercept = (fit_quantiles if settings.loss == "quantile" else fit_ml)(ml, X, y, weights)
    coef = coef @ whiten / np.where(scale > 0, scale, np.inf)
    intercept = (intercept - coef @ mean) * loss.scale[:, 0] + loss.centre[:, 0]
    is_rounding = abs(intercept) <= ROUNDING * loss.scale[:, 0] * np.any(coef)
    return coef * loss.scale, np.where(is_rounding, 0.0, intercept)
