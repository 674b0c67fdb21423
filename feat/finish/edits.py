"""Makes a model plainer, one edit at a time: a node or the intercept goes, or a number becomes a simple one.

Each edit is tried with the other numbers retuned, the most promising first, and stays if the score gains.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from feat.program.derive import free_weights
from feat.program.expression import Expr, model_size, shape
from feat.program.nodes import Op
from feat.program.numbers import SIMPLE, nearest_simple
from feat.program.variants import rearranged, shortened
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.problem import PRECISE, Problem
from feat.scoring.score import chance_gain, intercept_price, judge
from feat.scoring.table import SAMPLE
from feat.scoring.tuning import may_lack_intercept, polish, quadratic_model, renumbered, retuned

MOST_TRIALS = 24
EFFORT = 1000  # trials times nodes: a large model's trials are slow, and gain little
PROMISING = 20  # a cut is tried if it would lose at most this many times its saving before any retuning


class Edit(NamedTuple):
    risk: float  # the deviance that it should lose, over the price that it saves
    name: Hashable
    features: Sequence[Expr]
    intercept: bool


def tidied(problem: Problem, model: Candidate) -> Candidate:
    trials = min(
        MOST_TRIALS, int(EFFORT / model_size(model.features) * min(SAMPLE / problem.length, 1) ** 0.5)
    )
    if not (trials and problem.in_time()):
        return model
    model, refused, cuts = polish(problem, model, 4, 1e-4), set[Hashable](), cache(partial(_cuts, problem))
    edits: list[Edit] | None = None
    for _ in range(trials):
        if not problem.in_time():
            break
        if edits is None:
            every = [*_cutting(problem, model, cuts), *_snapping(problem, model)]
            edits = sorted((edit for edit in every if edit.name not in refused), key=lambda edit: -edit.risk)
        if not edits:
            break
        edit = edits.pop()
        trial = judge(problem, edit.features, model, edit.intercept)
        trial = trial and polish(problem, trial, 4, 1e-6, keep_simple=True)
        if trial and trial.score >= model.score and trial.is_law and edit.risk < 1e-6:
            trial = retuned(problem, trial, 3)  # the same function in other words may need no intercept
        if trial and trial.score < model.score:
            model, edits = trial, None
        else:
            refused.add(edit.name)
    return model


def _cuts(problem: Problem, feature: Expr) -> list[tuple[float, Expr | None]]:
    """What can be left of a feature, and the share of it that is then lost."""
    if feature.is_table:
        return [(1.0, None)]
    whole = problem.term(feature)
    shorter = [
        problem.space.written(each)
        for each in (*shortened(feature, problem.space.sample), *rearranged(feature))
    ]
    usable = [each for each in shorter if problem.space.allows(each) or not problem.space.allows(feature)]
    rows, lines = problem.rows.first(SAMPLE), [whole.values, *(term.values for term in problem.terms(usable))]
    kept = np.square(rows.products(lines, problem.roots, 1)[0, 1:] / rows.length)
    return [(1.0, None), *((max(1 - share, 0), each) for share, each in zip(kept, usable, strict=True))]


def _cutting(
    problem: Problem,
    model: Candidate,
    cuts: Callable[[Expr], list[tuple[float, Expr | None]]],
) -> Iterator[Edit]:
    local, losses = WorkingResponse.of(problem, model), model.losses
    stakes = local.precision @ problem.design(model.features).by_term(model.coef**2) * problem.length

    def price(feature: Expr | None, stake: float) -> float:
        if feature is None:
            return 0.0
        term = problem.term(feature)
        return (
            chance_gain(term)
            + problem.per_share(losses) * term.cost.effort
            + len(free_weights(feature)) * np.log1p(min(stake, 1e6))
        )

    for index, (feature, stake) in enumerate(zip(model.features, stakes, strict=True)):
        if shape(feature) in map(shape, problem.required):  # it would come back, beside what was left of it
            continue
        for lost, rest in cuts(feature):
            saved = price(feature, stake) - price(rest, stake)
            if stake * lost < (PROMISING if rest else 1) * saved:
                features = [*model.features[:index], *filter(None, [rest]), *model.features[index + 1 :]]
                yield Edit(stake * lost / saved / PROMISING, (feature, rest), features, model.intercept)
        if feature.op == Op.ADD:  # each part of a sum can have a coefficient
            features = [*model.features[:index], *feature.children, *model.features[index + 1 :]]
            yield Edit(1 / PROMISING, feature, features, model.intercept)
    if model.intercept and model.features and model.is_lawlike and may_lack_intercept(problem):
        yield Edit(1 / intercept_price(problem, losses), len(model.features), model.features, False)


def _snapping(problem: Problem, model: Candidate) -> Iterator[Edit]:
    """The other numbers follow a snapped one as their covariance says."""
    weights = [weight for feature in model.features for weight in free_weights(feature)]
    if not weights:
        return
    near = quadratic_model(problem, model, keep_simple=True)
    covariance = near.covariance()
    for index, (value, unwritten, shifts) in enumerate(weights):
        variance = (
            covariance[index, index] + (1e-7 * value) ** 2 if np.isfinite(near.scale[index]) else np.inf
        )
        reach = abs(value) if shifts is None else problem.space.spreads[shifts]
        saved = 2 * SIMPLE[abs(value)].nats if abs(value) in SIMPLE else np.log1p(reach**2 / variance)
        is_constant = model.is_law or variance < (PRECISE * value) ** 2  # of nature, and so perhaps simple
        options = [nearest_simple(value, variance)] if is_constant and abs(value) not in SIMPLE else []
        options += [] if unwritten is None else [(unwritten, (value - unwritten) ** 2 / variance)]
        for target, lost in options:
            if lost <= saved + 1:
                numbers = near.present + covariance[index] * (target - value) / variance
                numbers[index] = target
                yield Edit(
                    lost / (saved + 1), (value, target), renumbered(model.features, numbers), model.intercept
                )
