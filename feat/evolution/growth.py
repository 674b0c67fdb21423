"""Closes a round: the model takes in what the populations and the scan found, and all of it is retuned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.data.inputs import Kind
from feat.evolution import block
from feat.evolution.block import Task
from feat.evolution.context import Context
from feat.evolution.state import Lineage, Round, SearchState, archived
from feat.evolution.tasks import FIRST_ROUNDS, reopened
from feat.model.fit import Fit, fit_features
from feat.model.polish import polish
from feat.model.stepwise import Stepwise
from feat.program.expression import Expr, column, plain_feature
from feat.program.nodes import Op

LEADERS = 6  # individuals whose features are offered to the model
SCAN_PARENTS = 20
SCAN_COLUMNS = 6
SCANNED = 60
LARGEST_PARENT = 20
MOST_ADDED = 8
NOTICEABLE = (
    2.0,
    1e-3,
)  # an improvement counts against `max_stall` from this much deviance, and this much a row
PARENTS = 2


def first_state(context: Context) -> SearchState:
    """Starts from the linear model's best columns, so that the answer is never worse than it."""
    problem, limits = context.problem, context.rules.limits
    constant = fit_features(problem, ())
    assert constant is not None
    pool = [*context.starting_features, *(plain_feature(i, kind) for i, kind in enumerate(context.kinds))]
    linear = constant.linear(problem)
    stepwise = Stepwise(problem, problem.linearise(linear), [f for f in pool if limits.allow([f])])
    fits = [fit_features(problem, stepwise.improve(limits, added), linear) for added in (1, 2, len(pool))]
    archive = archived((constant,), *filter(None, fits))
    model = min(archive, key=lambda fit: fit.score)
    first = Round(0, 0, FIRST_ROUNDS[0], True)
    return SearchState(0, first, model, 0, archive, Lineage(np.inf, 0, 0, 0), (), (), ())


def close_round(state: SearchState, task: Task, context: Context) -> SearchState:
    problem, model = context.problem, state.model
    linear = model.linear(problem)
    leaders = [each for population in state.populations for each in block.best(population, task, LEADERS)]
    rival: Fit | None
    if state.round.whole:
        proposals = [fit_features(problem, features, linear) for features in leaders[:: LEADERS // 2]]
        rival = min(filter(None, proposals), key=lambda fit: fit.score, default=state.archive[0])
        rival = polish(problem, rival, 3 if rival.loss > 1e-8 else 12)
        state = replace(state, lineage=_lineage(state, rival, context))
    else:
        opened = reopened(state, context)
        kept = [feature for index, feature in enumerate(model.features) if index not in opened]
        rival = fit_features(problem, list(dict.fromkeys([*kept, *leaders[0]])), linear) if leaders else None
    found = [fit for fit in (model, rival) if fit and context.rules.limits.allow(fit.features)]
    if not state.round.whole or state.round.number % 3 == 0:
        base = rival if rival and rival.score < model.score else model
        offered = [*model.features, *(feature for features in leaders for feature in features)]
        found.append(_grow(base, offered, state.round.number, context) or model)
    best = min(found, key=lambda fit: fit.score)
    if not state.round.whole or best is not rival:
        best = polish(problem, best, 1 if best is model else 2, 1e-2)
    noticeable = _noticeable(model.score - best.score, context)
    return replace(
        state,
        model=best if context.rules.limits.allow(best.features) else model,
        improved_at=state.generation if noticeable else state.improved_at,
        archive=archived(state.archive, *found),
        blocks=(),
    )


def _noticeable(gain: float, context: Context) -> bool:
    return gain > max(NOTICEABLE[0], NOTICEABLE[1] * context.problem.effective_rows)


def _lineage(state: SearchState, best: Fit, context: Context) -> Lineage:
    old, generations = state.lineage, state.generation - state.round.start
    gain = min(max(old.score - best.score, 0), 1e300)
    stall = 0 if _noticeable(gain, context) else old.stall + generations
    return Lineage(min(old.score, best.score), gain, old.age + generations, stall)


def _grow(base: Fit, offered: Sequence[Expr], round_number: int, context: Context) -> Fit | None:
    """`base` with what pays among the offered features and the scan's, and without what no longer does."""
    problem, limits = context.problem, context.rules.limits
    linear = base.linear(problem)
    local, random = problem.linearise(linear), context.random(round_number, PARENTS)
    parents = _scan_parents(base, random, context)
    residual = local.residual[random.integers(problem.outputs)]
    scanned = context.scan.candidates([None, *parents], residual, local.weights, SCANNED, context.threads)
    pool = [feature for feature in (*offered, *parents, *scanned) if limits.allow([feature])]
    stepwise = Stepwise(problem, local, [*base.features, *pool])
    stepwise.start_from(base.features)
    return fit_features(problem, stepwise.improve(limits, MOST_ADDED), linear)


def _scan_parents(model: Fit, random: np.random.Generator, context: Context) -> list[Expr]:
    """Some of the model's features and their factors, and some plain columns."""
    parts = [part for feature in model.features for part in _factors(feature) if part.size <= LARGEST_PARENT]
    parts = list(dict.fromkeys(parts))
    chosen = [parts[index] for index in random.permutation(len(parts))[:SCAN_PARENTS]]
    centre = context.problem.columns[:, :256].mean(axis=1)
    for index in random.permutation(len(context.kinds))[:SCAN_COLUMNS].tolist():
        is_float = context.kinds[index] == Kind.FLOAT
        chosen.append(
            column(index, shift=-float(centre[index]))
            if is_float
            else plain_feature(index, context.kinds[index])
        )
    return chosen


def _factors(feature: Expr) -> list[Expr]:
    if feature.op == Op.MUL:
        return [feature, *(part for child in feature.children for part in _factors(child))]
    return [feature, *_factors(feature.children[1])] if feature.op == Op.IF else [feature]
