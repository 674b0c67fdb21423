"""The one score: a whole model's description length, in deviance. Lower is better.

It is the misfit, plus `parsimony` times the price of the coefficients' digits, of the choice of terms, of the
numbers inside them, of leaning on few or noisy rows, and of the reader's effort.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from feat.program.expression import Expr, model_size, shape
from feat.program.nodes import Op
from feat.scoring.design import Design
from feat.scoring.linear_fit import Posterior, origin, solve
from feat.scoring.problem import PRECISE, SAMPLE, Problem
from feat.scoring.profiles import Profile
from feat.scoring.structure import structure_nats

CHANCE = 4.0  # the deviance that chance gives a term that was picked for its gain, its own nats aside
MOST_LEVERAGE = 0.98
UNEVEN = 1.2  # even noise looks this uneven by chance
BEYOND_DOUBT = 4  # times what chance could give
LAW = 0.1
BORROWED_ROWS = 4  # what the other rows say of the noise on those that a term leans on


@dataclass(frozen=True, eq=False)
class Candidate:
    """A whole model during the search: no guards yet, and the target and the features standardised."""

    features: tuple[Expr, ...]  # the effects last, with no tables
    coef: np.ndarray  # (outputs, the design's columns)
    variances: np.ndarray  # the prior's: (targets or 1, terms)
    scale: np.ndarray  # and (targets or 1, 1)
    noisiness: np.ndarray  # (terms,): how much noisier than most those rows are that each term leans on
    fitted: float  # the numbers that the data determines
    loss: float  # a squared error, over that of a constant
    reported_loss: float  # in the target's units
    score: float
    size: int
    intercept: bool = True

    @property
    def is_law(self) -> bool:
        """Whether a few terms leave so little unexplained that they are probably the truth."""
        return bool(self.features) and self.loss * len(self.features) ** 2 < LAW

    def linear(self, problem: Problem) -> np.ndarray:
        return origin(problem, self.intercept) + problem.design(self.features, self.intercept).combine(
            self.coef
        )


def best(candidates: Iterable[Candidate | None]) -> Candidate:
    return min(filter(None, candidates), key=lambda candidate: candidate.score)


def judge(
    problem: Problem, features: Iterable[Expr], near: np.ndarray | None = None, intercept: bool = True
) -> Candidate | None:
    """The model of these features in their written form, with any required ones that they lack.

    None if one is constant or invalid, or if they break a limit. `near` is a linear predictor to start from.
    Terms that break a monotone constraint are left out.
    """
    model = _judged(problem, as_terms(problem, features), near, intercept)
    while model and (wrong := _against_constraints(problem, model)) is not None:
        rest = tuple(feature for feature in model.features if feature != wrong)
        is_required = len(as_terms(problem, rest)) > len(rest)
        model = None if is_required else _judged(problem, rest, near, intercept)
    return model


def judge_as_written(
    problem: Problem, terms: tuple[Expr, ...], near: np.ndarray | None, intercept: bool
) -> Candidate | None:
    """For a candidate's own features with other numbers, which need no simplifying."""
    model = _judged(problem, terms, near, intercept)
    return None if model and _against_constraints(problem, model) is not None else model


def _against_constraints(problem: Problem, model: Candidate) -> Expr | None:
    profiles = map(problem.profile, model.features)
    return problem.constraints.wrong_way(profiles, model.coef[:, 1:], problem.required)


def _judged(
    problem: Problem, terms: tuple[Expr, ...], near: np.ndarray | None, intercept: bool
) -> Candidate | None:
    profiles, limits = [problem.profile(feature) for feature in terms], problem.survey.limits
    if not all(each.scale for each in profiles) or not limits.allow(terms):
        return None
    design = problem.design(terms, intercept)
    with np.errstate(all="ignore"):
        posterior, linear = solve(problem, design, near)
        losses, noisiness = problem.mean_losses(linear), _noisiness(problem, design, posterior, linear)
        fitted = (
            1
            + posterior.fitted.sum(axis=1)
            + sum(len(each.numbers[1]) for each in profiles) / problem.outputs
        )
        misfit = problem.deviance(losses, fitted) + posterior.penalty(design, posterior.coef)
        score = misfit + problem.parsimony * _price(problem, design, profiles, posterior, losses, noisiness)
    if not math.isfinite(score):
        return None
    return Candidate(
        features=terms,
        coef=posterior.coef,
        variances=posterior.prior.variances,
        scale=posterior.prior.scale,
        noisiness=noisiness,
        fitted=float(fitted.mean()),
        loss=float(problem.relative(losses).mean()),
        reported_loss=problem.loss.in_target_units(
            problem.loss.rows(linear) @ problem.shown_weights / problem.rows
        ),
        score=score,
        size=model_size(feature for feature in terms for _ in range(limits.copies(feature))),
        intercept=intercept,
    )


def as_terms(problem: Problem, features: Iterable[Expr]) -> tuple[Expr, ...]:
    """A required feature keeps the form that it was given in, whatever its numbers have become."""
    lacking, terms = Counter(map(shape, problem.required)), []
    for feature in dict.fromkeys(features):
        if is_required := bool(lacking) and lacking[shape(feature)] > 0:
            lacking[shape(feature)] -= 1
        terms.append(feature if is_required else problem.written(feature))
    for feature in problem.required:
        if lacking[shape(feature)] > 0 and feature not in terms:
            lacking[shape(feature)] -= 1
            terms.append(feature)
    return tuple(sorted(dict.fromkeys(terms), key=lambda feature: feature.op == Op.EFFECT))


def chance_gain(profile: Profile) -> float:
    """About the most deviance that a term of this kind saves by chance, where the noise is even."""
    return CHANCE + (0 if profile.is_plain else 2 * (profile.cost.nats + len(profile.cost.leaves)))


def _price(
    problem: Problem,
    design: Design,
    profiles: Sequence[Profile],
    posterior: Posterior,
    losses: np.ndarray,
    noisiness: np.ndarray,
) -> float:
    coarseness, per_share = problem.coarseness(losses), problem.per_share(losses)
    digits = posterior.volume - posterior.fitted.sum(axis=1) @ np.log(coarseness)
    digits += posterior.prior.price(posterior.fitted).sum()
    stiffness = posterior.stiffness / (posterior.dispersion * coarseness)
    strengths = stiffness @ design.by_term(posterior.coef**2) * problem.rows
    numbers = sum(each.number_price(strength) for each, strength in zip(profiles, strengths, strict=True))
    chance = _chance(design, profiles, posterior, noisiness)
    rows = problem.rows * float(problem.counted_share(losses).mean())
    return float(
        digits
        + numbers
        + 2 * structure_nats(profiles, len(problem.columns))
        + rows * np.log1p(chance / rows)
        + per_share * sum(each.cost.effort for each in profiles)
        + design.centred * intercept_price(problem, losses)
    )


def _chance(
    design: Design, profiles: Sequence[Profile], posterior: Posterior, noisiness: np.ndarray
) -> float:
    """The further deviance that the terms could have saved by chance, on the rows that they lean on.

    A term that is beyond doubt pays little of it, or idle terms would come in just to take those rows over.
    """
    doubts = np.maximum(noisiness - 1, 0) * [chance_gain(each) for each in profiles]
    variances = posterior.inverse.diagonal(axis1=1, axis2=2) * posterior.dispersion[:, None]
    evidence = design.by_term(posterior.coef**2 / variances).sum(axis=0)
    return float(doubts @ (1 / (1 + (evidence / (BEYOND_DOUBT * doubts + 1e-300)) ** 2)))


def intercept_price(problem: Problem, losses: np.ndarray) -> float:
    """The nearer a model is to a law, the likelier it is to have none."""
    return 4 - float(np.log(min(problem.relative(losses).mean() + PRECISE, 1)))


def widened(ratio: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Noise that only a few rows vouch for may be far larger: Student's t against the normal."""
    spread = 3 * CHANCE / (rows + BORROWED_ROWS)
    return np.maximum(ratio / UNEVEN, 1) * np.expm1(spread) / spread


def _noisiness(problem: Problem, design: Design, posterior: Posterior, linear: np.ndarray) -> np.ndarray:
    """A feature that fits one wild row, or the noisiest ones, gains that much more by chance."""
    if problem.rows >= SAMPLE:  # no few rows can sway so many
        return np.ones(len(design.widths))
    slope, curvature = problem.loss.newton(linear)
    curvature = problem.weights * curvature.mean(axis=0)
    squares = problem.weights**2 * (slope**2 / posterior.dispersion[:, None]).mean(axis=0)
    found = np.ones(len(design.widths))
    ratios, rows = design.noisiness(posterior.inverse.mean(axis=0), curvature, squares, MOST_LEVERAGE)
    found[: len(ratios)] = widened(ratios, rows)
    return found
