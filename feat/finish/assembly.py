"""Turns a candidate into the `Model` that ships: rounded coefficients, and the guards."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from feat.data.inputs import Kind
from feat.data.prepare import first_rows
from feat.finish.balance import with_balanced_effects
from feat.finish.curves import drawn, own_shapes, straight_operands
from feat.finish.ml import fit_ml, link_of
from feat.finish.monotone import monotone
from feat.finish.projection import rewritten
from feat.finish.rounding import balanced, rounded_coefficients
from feat.finish.trend import Outlook, carried_forward, held_from
from feat.inference.selection import sweep
from feat.model.fitted import Feature, Link, Model
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, model_size, plain_feature, shape
from feat.program.guards import edges_of, held_where_steep
from feat.program.nodes import Op
from feat.program.ranges import spans_of, without_idle_abs
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.linear_fit import Posterior
from feat.scoring.problem import PRECISE, Problem
from feat.scoring.score import fit_linear
from feat.scoring.table import SAMPLE
from feat.scoring.unscaled import Unscaled, unscaled
from feat.settings import Settings

CLIP_MARGIN = 0.25  # of the training range, on each side
ML_ROWS = 200_000
IDLE = 0.5  # in deviance
SWITCHES = (Op.B2F, Op.STEP, Op.SIGN, Op.EFFECT, Op.CURVE)


def assemble(candidate: Candidate, problem: Problem, settings: Settings) -> Model | None:
    """With its coefficients from the problem's rows. None if a feature is not finite on one of them."""
    if not (fit := fit_linear(problem, problem.design(candidate.features), candidate, candidate.intercept)):
        return None
    model = candidate if candidate.steadied_on == problem.length else replace(candidate, coef=fit.coef)
    posterior = fit.posterior
    with np.errstate(all="ignore"):
        shapes = own_shapes(problem, model)
        curves = list(drawn(problem, model, posterior, shapes))
        if lines := straight_operands(problem, curves):
            simpler = rewritten(problem, model, [each for line in lines for each in shapes[line]], lines)
            if set(simpler.features) != set(model.features):
                return assemble(simpler, problem, settings)
        gone = {*_idle(problem, model, posterior), *(each for own in shapes.values() for each in own)}
        if gone and model.intercept:
            model, posterior = _beside(problem, model, posterior, gone, curves)
        terms = unscaled(problem, model, rounded_coefficients(problem, model, posterior)).with_tables(curves)
        terms = _without_zeros(problem, terms)
        if problem.likelihood.link is Link.LOG and candidate.intercept and candidate.loss > PRECISE:
            terms = terms._replace(intercept=balanced(problem, terms, posterior))
        outlook = carried_forward(problem, replace(candidate, coef=fit.coef), terms)
        if problem.task.balanced:
            outlook = outlook._replace(terms=with_balanced_effects(problem, outlook.terms))
    clip = not candidate.is_law if settings.clip == "auto" else bool(settings.clip)
    return guarded_model(outlook, problem, settings, clip)


def _beside(
    problem: Problem, model: Candidate, posterior: Posterior, gone: set[Expr], curves: list[Expr]
) -> tuple[Candidate, Posterior]:
    """The rest of the terms, which make up as far as they can for those that are gone or drawn anew."""
    rows, design, local = problem.rows, problem.design(model.features), WorkingResponse.of(problem, model)
    rest = problem.design(each for each in model.features if each not in gone)
    stays = np.r_[True, np.repeat([each not in gone for each in model.features], design.widths)]
    lines = Unscaled((), np.empty((problem.outputs, 0)), np.zeros(problem.outputs)).with_tables(curves)
    lost = (
        design.combine(rows, model.coef * ~stays)
        - problem.table.total(rows, *lines) / problem.likelihood.scale
    )
    # Given the coefficients that are gone, the inverse Hessian of the rest is a Schur complement.
    inverse, narrow = posterior.inverse.copy(), stays[: design.narrow.count]
    for each in inverse:
        sweep(each, np.flatnonzero(~narrow))
    inverse, coef = inverse[:, narrow][:, :, narrow], model.coef[:, stays]
    pull = rest.narrow.products(rows, local.roots, lost) * local.curvature[:, None]
    coef[:, : narrow.sum()] += (inverse @ pull[..., None])[..., 0]
    features = tuple(term.feature for term in rest.terms)
    posterior = posterior._replace(inverse=inverse, diagonal=posterior.diagonal[:, stays])
    return replace(model, features=features, coef=coef), posterior


def _without_zeros(problem: Problem, terms: Unscaled) -> Unscaled:
    """Rounding can take a weak term from each of several outputs."""
    required = set(map(shape, problem.required))
    stays = terms.coef.any(axis=0) | np.array([shape(each) in required for each in terms.features], bool)
    return Unscaled(tuple(compress(terms.features, stays)), terms.coef[:, stays], terms.intercept)


def _idle(problem: Problem, model: Candidate, posterior: Posterior) -> list[Expr]:
    """The terms that are shrunk so far that they change nothing."""
    design, required = problem.design(model.features), set(map(shape, problem.required))
    weights = np.r_[design.narrow.gram(problem.rows.first(SAMPLE), problem.roots).diagonal()]
    weights = np.r_[
        weights * max(problem.length / SAMPLE, 1), design.wide_diagonal(problem.rows, problem.weights)[0]
    ]
    strengths = (posterior.curvature / posterior.dispersion) @ design.by_term(model.coef**2 * weights)
    least = problem.parsimony * min(IDLE, IDLE * problem.length / 250)
    pairs = zip(model.features, strengths, strict=True)
    return [each for each, strength in pairs if strength < least and shape(each) not in required]


def guarded_model(outlook: Outlook, problem: Problem, settings: Settings, clip: bool) -> Model:
    """The ranges and the loss are those of the problem's rows. The other guards come from the sample."""
    terms = outlook.terms
    table, likelihood, training = problem.table, problem.likelihood, problem.table.training
    sample = table.sample if settings.ml is None else first_rows(training, min(ML_ROWS, problem.length))
    shown = terms.features or (plain_feature(0, training.inputs[0].kind),)
    values = np.array([evaluate(expression, sample.columns, len(sample)) for expression in shown], float)
    ranges = problem.rows.ranges(list(map(table.values, shown))).T.tolist()

    def ends(operand: Expr) -> list[float]:
        return problem.rows.ranges([table.values(operand)])[:, 0].tolist()

    written = [without_idle_abs(each, spans_of(training.inputs), ends) for each in shown]
    features = [_guarded(*each, clip) for each in zip(written, values, ranges, strict=True)]
    link, coef, intercept = likelihood.link, terms.coef, terms.intercept
    weights = sample.weights
    if not terms.features:
        coef = np.zeros((len(intercept), 1))
    elif settings.ml is not None:
        link = link_of(settings.ml, link)
        coef, intercept = fit_ml(settings.ml, values.T, sample.y, weights)
    means = np.average(values, axis=1, weights=weights)
    if clip:
        features = [
            replace(each, held=held_where_steep(each.expression, training.inputs)) for each in features
        ]
    if settings.clip:
        features = [held_from(each, outlook, problem) for each in features]
    if settings.monotone:
        features, eased = monotone(problem.constraints, features, coef)
        coef, intercept = eased, intercept + (coef - eased) @ means
    features = [
        replace(each, edges=edges_of(each.expression, training.inputs, sample.columns, each.held))
        for each in features
    ]
    linear = table.total(problem.rows, shown, coef, intercept)
    standard = (
        (linear if link is likelihood.link else np.exp(linear)) - likelihood.centre
    ) / likelihood.scale
    spreads = np.sqrt(np.average(np.square(values - means[:, None]), axis=1, weights=weights))
    effect = np.linalg.norm(coef / likelihood.scale, axis=0) * spreads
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
        loss=problem.shown_loss(standard),
        spread=float(likelihood.scale.min()) if link is Link.IDENTITY else 1.0,
        monotone=settings.monotone,
        drift=outlook.drift if link is likelihood.link else None,
    )


def _guarded(expression: Expr, values: np.ndarray, ends: Sequence[float], clip: bool) -> Feature:
    """Also puts the fill into `values`, where they are not finite. `ends` is its range on all the rows."""
    is_valid, (low, high) = np.isfinite(values), ends
    values[~is_valid] = fill = float(np.median(values[is_valid]))
    margin = CLIP_MARGIN * (high - low)
    clipped = clip and expression.op != Op.COLUMN and not _is_switch(expression)
    return Feature(expression, fill, low, high, (low - margin, high + margin) if clipped else None, 0.0)


def _is_switch(expression: Expr) -> bool:
    """Whether it is between fixed values, and so cannot run away."""
    if expression.op in (Op.MUL, Op.IF):
        return all(map(_is_switch, expression.children))
    return expression.kind is Kind.BOOL or expression.op in SWITCHES
