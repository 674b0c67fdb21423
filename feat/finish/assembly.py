"""Turns a candidate into the `Model` that ships: rounded coefficients, and the guards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.data.inputs import Kind
from feat.data.prepare import first_rows
from feat.data.training import Training
from feat.finish.ml import fit_ml, link_of
from feat.finish.monotone import monotone
from feat.finish.rounding import rounded_coefficients
from feat.model.fitted import Feature, Link, Model
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, model_size, plain_feature
from feat.program.nodes import Op
from feat.scoring.constraints import Constraints
from feat.scoring.design import raw_ranges, raw_sum
from feat.scoring.linear_fit import solve
from feat.scoring.losses import Loss
from feat.scoring.problem import Problem
from feat.scoring.profiles import SAMPLE_ROWS, standardise
from feat.scoring.score import Candidate
from feat.scoring.unscaled import Unscaled, unscaled
from feat.settings import Settings

CLIP_MARGIN = 0.25  # of the training range, on each side
ML_ROWS = 200_000
SWITCHES = (Op.B2F, Op.STEP, Op.SIGN, Op.EFFECT)


def assemble(
    candidate: Candidate,
    problem: Problem,
    training: Training,
    loss: Loss,
    settings: Settings,
    near: np.ndarray | None,
) -> Model:
    """`problem` has the rows that the coefficients are fitted to, and `loss` is the one on `training`."""
    with np.errstate(all="ignore"):
        posterior, _ = solve(problem, problem.design(candidate.features, candidate.intercept), near)
        refitted = replace(candidate, coef=posterior.coef)
        terms = unscaled(problem, refitted, rounded_coefficients(problem, refitted, posterior))
    clip, sums = clips(candidate, settings), problem.survey.sums
    if len(training) <= _sample_rows(settings):
        return guarded_model(terms, training, loss, settings, clip)
    model = guarded_model(
        terms, training, loss, settings, clip, raw_ranges(terms.features, training.columns, sums)
    )
    features = [each.expression for each in model.features]
    linear = model.intercept[:, None] + raw_sum(features, model.coef, training.columns, sums)
    if not np.isfinite(linear).all():  # some rows need a feature's fill
        linear = model.linear(training.columns, len(training)).T
    return replace(model, loss=_mean_loss(linear, model.link, training, loss))


def clips(candidate: Candidate, settings: Settings) -> bool:
    return not candidate.is_law if settings.clip == "auto" else bool(settings.clip)


def guarded_model(
    terms: Unscaled,
    training: Training,
    loss: Loss,
    settings: Settings,
    clip: bool,
    ranges: np.ndarray | None = None,
) -> Model:
    """For many rows, give the features' `ranges`. The fills, the importances and `ml` then come from the
    first rows, and the model's loss is left to the caller."""
    sample = training if ranges is None else first_rows(training, _sample_rows(settings))
    shown = terms.features or [plain_feature(0, training.inputs[0].kind)]
    values = np.empty((len(shown), len(sample)))
    for row, expression in zip(values, shown, strict=True):
        row[:] = evaluate(expression, sample.columns, len(sample))
    ends = [()] * len(shown) if ranges is None or not terms.features else ranges.tolist()
    features = [_guarded(*each, clip) for each in zip(shown, values, ends, strict=True)]
    link, coef, intercept = loss.link, terms.coef, terms.intercept
    if not terms.features:
        coef = np.zeros((len(intercept), 1))
    elif settings.ml is not None:
        link = link_of(settings.ml, loss.link)
        coef, intercept = fit_ml(settings.ml, values.T, sample.y, sample.weights)
    if settings.monotone:
        features, eased = monotone(Constraints(training.inputs, settings.monotone), features, coef)
        coef, intercept = eased, intercept + (coef - eased) @ values @ sample.weights / len(sample)
    mean_loss = (
        _mean_loss(intercept[:, None] + coef @ values, link, sample, loss) if ranges is None else np.nan
    )
    effect = np.linalg.norm(coef / loss.scale, axis=0) * standardise(values, sample.weights)[1]
    order, shares = np.argsort(-effect, kind="stable"), effect / (effect.sum() or 1)
    return Model(
        inputs=training.inputs,
        features=tuple(replace(features[i], importance=float(shares[i])) for i in order),
        coef=coef[:, order],
        intercept=intercept,
        link=link,
        targets=training.targets,
        classes=training.classes,
        nodes=model_size(terms.features),
        loss=mean_loss,
        spread=float(loss.scale.min()) if link is Link.IDENTITY else 1.0,
        monotone=settings.monotone,
    )


def _sample_rows(settings: Settings) -> int:
    return SAMPLE_ROWS if settings.ml is None else ML_ROWS


def _mean_loss(linear: np.ndarray, link: Link, training: Training, loss: Loss) -> float:
    standard = ((np.exp(linear) if link is not loss.link else linear) - loss.centre) / loss.scale
    return loss.in_target_units(loss.rows(standard) @ training.weights / training.weights.sum())


def _guarded(expression: Expr, values: np.ndarray, ends: Sequence[float], clip: bool) -> Feature:
    """Also puts the fill into `values`, where they are not finite. `ends` is its range on more rows."""
    valid = values[np.isfinite(values)]
    low, high, fill = (float(f(valid)) if len(valid) else 0.0 for f in (np.min, np.max, np.median))
    low, high = min([low, *ends[:1]]), max([high, *ends[1:]])
    values[~np.isfinite(values)], margin = fill, CLIP_MARGIN * (high - low)
    clipped = clip and expression.op != Op.COLUMN and not _is_switch(expression)
    return Feature(expression, fill, low, high, (low - margin, high + margin) if clipped else None, 0.0)


def _is_switch(expression: Expr) -> bool:
    """Whether it takes a few fixed values only, and so cannot run away."""
    if expression.op in (Op.MUL, Op.IF):
        return all(map(_is_switch, expression.children))
    return expression.kind is Kind.BOOL or expression.op in SWITCHES
