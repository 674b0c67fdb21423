"""The one score: a whole model's description length, in deviance. Lower is better.

It is the misfit, plus `parsimony` times the price of the coefficients' digits, of the choice of terms, of the
numbers inside them, of leaning on few or noisy rows, and of the reader's effort.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from feat.program.expression import Expr, shape
from feat.scoring import robust
from feat.scoring.candidate import Candidate
from feat.scoring.design import Design
from feat.scoring.linear_fit import LinearFit, Posterior
from feat.scoring.problem import PRECISE, Problem
from feat.scoring.structure import structure_nats
from feat.scoring.terms import Term

BATCH = 100  # terms. Among more, most pairs are in no model
BEYOND_DOUBT = 4  # times what chance could give


def judge(
    problem: Problem, features: Iterable[Expr], near: Candidate | None = None, intercept: bool = True
) -> Candidate | None:
    """The model of these features in their written form, with any required ones that they lack.

    None if one is constant or invalid, or if they break a limit. `near` is a model to start from. Terms that
    break a monotone constraint are left out.
    """
    model = _judged(problem, as_terms(problem, features), near, intercept)
    while model and (wrong := _against_constraints(problem, model)) is not None:
        rest = tuple(feature for feature in model.features if feature != wrong)
        is_required = len(as_terms(problem, rest)) > len(rest)
        model = None if is_required else _judged(problem, rest, near, intercept)
    return model


def judge_in_time(problem: Problem, models: Iterable[Sequence[Expr]], near: Candidate) -> list[Candidate]:
    """As many of the models as there is time for. Under squared error, one pass sums what they all need."""
    written = list(dict.fromkeys(as_terms(problem, features) for features in models))
    terms = problem.terms(dict.fromkeys(feature for features in written for feature in features))
    if problem.likelihood.is_quadratic and len(terms) <= BATCH and problem.in_time():
        problem.sums.of(Design.of(terms).narrow)
    return [model for features in written if problem.in_time() and (model := judge(problem, features, near))]


def judge_as_written(
    problem: Problem, features: tuple[Expr, ...], near: Candidate | None, intercept: bool
) -> Candidate | None:
    """For a candidate's own features with other numbers, which need no simplifying."""
    model = _judged(problem, features, near, intercept)
    return None if model and _against_constraints(problem, model) is not None else model


def _against_constraints(problem: Problem, model: Candidate) -> Expr | None:
    if not problem.constraints:
        return None
    return problem.constraints.wrong_way(problem.design(model.features), model.coef, problem.required)


def fit_linear(
    problem: Problem,
    design: Design,
    near: Candidate | None = None,
    intercept: bool = True,
) -> LinearFit | None:
    """None if a term is constant, or invalid on some row."""
    if not all(term.scale for term in design.terms):
        return None
    with np.errstate(all="ignore"):
        fit = LinearFit(problem, design, near, intercept)
    return fit if fit.is_valid else None


def _judged(
    problem: Problem, features: tuple[Expr, ...], near: Candidate | None, intercept: bool
) -> Candidate | None:
    limits, likelihood = problem.space.limits, problem.likelihood
    intercept = intercept or any(each.is_table for each in features)
    tables = [shape(each) for each in features if each.is_table]  # one table never comes in two sets of bands
    if (
        len(set(tables)) < len(tables)
        or not limits.allow(features)
        or not (fit := fit_linear(problem, design := problem.design(features), near, intercept))
    ):
        return None
    posterior, losses = fit.posterior, fit.losses
    with np.errstate(all="ignore"):
        problem.known_terms.find_sharpness(design.terms)
        inflation = _inflation(problem, design, fit)
        numbers = sum(len(term.reaches) for term in design.terms)
        fitted = 1 + posterior.fitted.sum(axis=1) + numbers / problem.outputs
        price = _price(problem, design, posterior, losses, inflation)
        price += intercept_price(problem, losses) if intercept else 0
        score = problem.deviance(losses, fitted) + fit.penalty(posterior.coef) + problem.parsimony * price
    if not math.isfinite(score):
        return None
    is_shown = problem.weights is problem.shown_weights and not likelihood.forgives
    return Candidate(
        features=features,
        coef=fit.coef,
        variances=posterior.prior.variances,
        scale=posterior.prior.scale,
        inflation=inflation,
        fitted=float(fitted.mean()),
        losses=losses,
        loss=float(problem.relative(losses).mean()),
        shown_loss=likelihood.in_target_units(losses) if is_shown else problem.shown_loss(fit.linear),
        score=score,
        size=1 + sum(map(limits.size_of, features)),
        intercept=intercept,
    )


def as_terms(problem: Problem, features: Iterable[Expr]) -> tuple[Expr, ...]:
    """A required feature keeps the form that it was given in, whatever its numbers have become."""
    lacking, terms = Counter(map(shape, problem.required)), []
    for feature in dict.fromkeys(features):
        if is_required := bool(lacking) and lacking[shape(feature)] > 0:
            lacking[shape(feature)] -= 1
        terms.append(feature if is_required else problem.space.written(feature))
    for feature in problem.required:
        if lacking[shape(feature)] > 0 and feature not in terms:
            lacking[shape(feature)] -= 1
            terms.append(feature)
    return tuple(sorted(dict.fromkeys(terms), key=lambda each: each.is_table and problem.term(each).rank))


def chance_gain(term: Term) -> float:
    """About the most deviance that a term of this kind saves by chance, where the noise is even."""
    return (
        robust.CHANCE
        + term.width * bool(term.levels)
        + (0 if term.is_plain else 2 * (term.cost.nats + len(term.cost.leaves)))
    )


def _price(
    problem: Problem, design: Design, posterior: Posterior, losses: np.ndarray, inflation: np.ndarray
) -> float:
    terms, coarseness = design.terms, problem.coarseness(losses)
    digits = posterior.volume - posterior.fitted.sum(axis=1) @ np.log(coarseness)
    digits += posterior.prior.price(posterior.fitted).sum()
    precision = posterior.curvature / (posterior.dispersion * coarseness)
    strengths = (precision @ design.by_term(posterior.coef**2) * problem.length).tolist()
    numbers = sum(term.number_price(strength) for term, strength in zip(terms, strengths, strict=True))
    rows = problem.length * float(problem.counted_share(losses).mean())
    return float(
        digits
        + numbers
        + 2 * structure_nats(terms, len(problem.space.inputs))
        + rows * np.log1p(_chance(design, posterior, inflation) / rows)
        + problem.per_share(losses) * sum(term.cost.effort for term in terms)
        + problem.per_formula(losses) * sum(not term.is_plain for term in terms)
    )


def _chance(design: Design, posterior: Posterior, inflation: np.ndarray) -> float:
    """The further deviance that the terms could have saved by chance, on the rows that they lean on.

    A term that is beyond doubt pays little of it, or idle terms would come in just to take those rows over.
    """
    doubts = np.maximum(inflation - 1, 0) * [chance_gain(term) for term in design.terms]
    variances = posterior.diagonal * posterior.dispersion[:, None]
    evidence = design.by_term(posterior.coef**2 / variances).sum(axis=0)
    return float(doubts @ (1 / (1 + (evidence / (BEYOND_DOUBT * doubts + 1e-300)) ** 2)))


def intercept_price(problem: Problem, losses: np.ndarray) -> float:
    """The nearer a model is to a law, the likelier it is to have none."""
    return 4 - float(np.log(min(problem.relative(losses).mean() + PRECISE, 1)))


def _inflation(problem: Problem, design: Design, fit: LinearFit) -> np.ndarray:
    """A formula counts by what the other terms leave of it, and a table by its fitted values."""
    rows, dense, terms = problem.rows, design.dense_count, design.terms
    if not (robust.is_needed(problem) and terms):
        return np.ones(len(terms))
    gradient, curvature = problem.likelihood.derivatives(fit.linear)
    errors = gradient * problem.weights / np.sqrt(fit.posterior.dispersion)[:, None]
    weights = rows.store(rows.mean_line(curvature * problem.weights))
    influence = design.narrow.combine(rows, fit.covariance[:dense])  # how far each row moves each coefficient
    leverage = rows.mean_line(influence * rows.store(design.lines)) * weights * dense
    tables = [term.looked_up(table[-1]) for term, table in design.tables(fit.coef)]
    lines = (rows.store([influence, *tables]) if tables else influence)[1:]
    found = robust.inflation(problem, lines, errors, weights, leverage)
    for index, term in enumerate(terms):
        if term.has_small_cells:
            found[index] += (
                robust.swallowed(problem, term, lines[index], weights) / fit.posterior.dispersion[-1]
            )
    spent = fit.posterior.fitted.mean(axis=0) + [not term.is_plain for term in terms]
    found += robust.clustering(problem, lines, errors, weights, spent)
    return np.maximum(found, [robust.without_two_rows(problem, term) for term in terms])
