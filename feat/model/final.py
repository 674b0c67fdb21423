"""Turns a list of formulas into a fitted `Model`: guards, the scikit-learn fit, the loss."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.data.training import Training
from feat.model.fit import JITTER, standardise
from feat.model.fitted import Feature, Link, Model
from feat.model.linear import default_ml, fit_ml, fit_quantiles, link_of
from feat.model.losses import Loss
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, model_size, plain_feature
from feat.program.nodes import Op
from feat.settings import Settings

CLIP_MARGIN = 0.25  # of the training range, on each side
GUARD_ROWS = 32_768  # the search has seen these, so a pole on a later row cannot set the range
UNCLIPPED = (Op.COLUMN, Op.B2F, Op.STEP, Op.SIGN)


def final_model(
    expressions: Sequence[Expr],
    training: Training,
    loss: Loss,
    settings: Settings,
    clip: bool,
    shrunk: np.ndarray | None = None,
) -> Model:
    """`shrunk` takes the place of the standardised target in the default linear model's fit."""
    shown = expressions or [plain_feature(0, training.inputs[0].kind)]
    features = [_guarded(expression, training, clip) for expression in shown]
    values = np.array([feature.values(training.columns, len(training)) for feature in features])
    link = link_of(settings.ml, loss.link)
    if settings.ml is not None and expressions:
        coef, intercept = fit_ml(settings.ml, values.T, training.y, training.weights)
    else:
        link = loss.link
        y = training.y if training.classes else (loss.y if shrunk is None else shrunk).T
        coef, intercept = _default_fit(values * bool(expressions), y, training, loss, settings)
    linear = intercept[:, None] + coef @ values
    standard = ((np.exp(linear) if link is not loss.link else linear) - loss.centre) / loss.scale
    effect = np.linalg.norm(coef / loss.scale, axis=0) * standardise(values, training.weights)[1]
    order = np.argsort(-effect, kind="stable")
    return Model(
        inputs=training.inputs,
        features=tuple(
            replace(features[i], importance=float(effect[i] / (effect.sum() or 1))) for i in order
        ),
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
    bounds = (low - margin, high + margin) if clip and expression.op not in UNCLIPPED else None
    return Feature(expression, fill, low, high, bounds, 0.0)


def _default_fit(
    values: np.ndarray, y: np.ndarray, training: Training, loss: Loss, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Fits on decorrelated features and a standardised target, where every solver is quick and exact."""
    mean, scale = standardise(values, training.weights)
    gram = (values * training.weights) @ values.T / len(training)
    whiten = np.linalg.inv(
        np.linalg.cholesky(gram + (JITTER * len(gram) + loss.ridge * 1e-2) * np.eye(len(gram)))
    )
    ml = default_ml(settings.loss, settings.quantile, loss.ridge, len(training))
    fit = fit_quantiles if settings.loss == "quantile" else fit_ml
    coef, intercept = fit(ml, (whiten @ values).T, y, training.weights)
    coef = coef @ whiten / np.where(scale > 0, scale, np.inf)
    intercept = (intercept - coef @ mean) * loss.scale[:, 0] + loss.centre[:, 0]
    return coef * loss.scale, np.where(
        abs(intercept) > 1e-13 * loss.scale[:, 0] * np.any(coef), intercept, 0.0
    )
