"""Closes a round: the model takes in what the populations and the scan found, and all of it is retuned."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from feat.data.inputs import Kind
from feat.evolution import cycle
from feat.evolution.cycle import Brief
from feat.program.expression import Expr, column, plain_feature
from feat.program.nodes import Op
from feat.scoring.candidate import Candidate, fit_features
from feat.scoring.tuning import polish
from feat.search.caps import capped
from feat.search.context import Context, Purpose
from feat.search.opening import reopened, round_warp
from feat.search.schedule import first_round
from feat.search.state import Lineage, SearchState, Work, archived
from feat.search.stepwise import Stepwise
from feat.search.warps import unwarped

LEADERS = 6  # individuals whose features are offered to the model
SCAN_PARENTS = 20
SCAN_COLUMNS = 6
SCANNED = 60
LARGEST_PARENT = 20
MOST_ADDED = 8
NOTICEABLE = 2.0  # the deviance from which an improvement counts against `max_stall`
NOTICEABLE_PER_ROW = 1e-3


def first_state(context: Context) -> SearchState:
    """Starts from the linear model's best columns, so that the answer is never worse than it."""
    problem, limits = context.problem, context.rules.limits
    constant = fit_features(problem, ())
    assert constant is not None
    pool = [*context.starting_features, *(plain_feature(i, kind) for i, kind in enumerate(context.kinds))]
    linear = constant.linear(problem)
    stepwise = Stepwise(problem, problem.linearise(linear), [f for f in pool if limits.allow([f])])
    fits = [
        constant,
        *_fitted((stepwise.improve(limits, added) for added in (1, 2, len(pool))), constant, context),
    ]
    return SearchState(
        0, first_round(), _best(fits), 0, archived((), *fits), Lineage(np.inf, 0, 0), (), (), ()
    )


def close_round(state: SearchState, brief: Brief, context: Context) -> SearchState:
    problem, model, work = context.problem, state.model, state.round.work
    leaders = [each for population in state.populations for each in cycle.best(population, brief, LEADERS)]
    rivals = _fitted(_proposals(state, leaders, context), model, context)
    if rivals and work is not Work.BLOCK:
        rivals.append(polish(problem, _best(rivals), 3))
    found = [model, *rivals]
    if work is Work.BLOCK or (work is Work.WHOLE and state.round.number % 3 == 0):
        offered = [*model.features, *(feature for features in leaders for feature in features)]
        found += _fitted([_grown(_best(found), offered, state.round.number, context)], model, context)
        found += _fitted(_with_caps(_best(found), context), model, context)
        found.append(polish(problem, _best(found), 1 if _best(found) is model else 2, 1e-2))
    found = [fit for fit in found if context.rules.limits.allow(fit.features)]
    best = _best(found)
    noticeable = model.score - best.score > max(NOTICEABLE, NOTICEABLE_PER_ROW * problem.effective_rows)
    return replace(
        state,
        model=best,
        improved_at=state.generation if noticeable else state.improved_at,
        archive=archived(state.archive, *found),
        lineage=state.lineage.after(work, min((fit.score for fit in rivals), default=np.inf)),
        others=(),
    )


def _best(fits: Iterable[Candidate]) -> Candidate:
    return min(fits, key=lambda fit: fit.score)


def _fitted(models: Iterable[Sequence[Expr]], near: Candidate, context: Context) -> list[Candidate]:
    linear = None if context.problem.loss.quadratic else near.linear(context.problem)
    return [fit for features in models if (fit := fit_features(context.problem, features, linear))]


def _proposals(
    state: SearchState, leaders: list[tuple[Expr, ...]], context: Context
) -> list[tuple[Expr, ...]]:
    """The whole models that the best individuals stand for."""
    if state.round.work is Work.BLOCK:
        opened = reopened(state, context)
        kept = [feature for index, feature in enumerate(state.model.features) if index not in opened]
        return [tuple(dict.fromkeys([*kept, *features])) for features in leaders[::LEADERS]]
    chosen = leaders[:: LEADERS // 2]
    if warp := round_warp(state, context):
        return [model for features in chosen for model in unwarped(warp, context.problem, features)]
    return chosen


def _with_caps(model: Candidate, context: Context) -> list[list[Expr]]:
    if not {Op.RELU, Op.ADD} <= context.rules.functions:
        return []
    features = capped(context.problem, model)
    return [] if tuple(features) == model.features else [features]


def _grown(base: Candidate, offered: Sequence[Expr], round_number: int, context: Context) -> list[Expr]:
    """`base` with what pays among the offered features and the scan's, and without what no longer does."""
    problem, limits = context.problem, context.rules.limits
    local, random = problem.linearise(base.linear(problem)), context.random(round_number, Purpose.SCAN)
    parents = _scan_parents(base, random, context)
    residual = local.residual[random.integers(problem.outputs)]
    scanned = context.scan.candidates([None, *parents], residual, local.weights, SCANNED, context.threads)
    pool = [feature for feature in (*offered, *parents, *scanned) if limits.allow([feature])]
    stepwise = Stepwise(problem, local, [*base.features, *pool])
    stepwise.start_from(base.features)
    return stepwise.improve(limits, MOST_ADDED)


def _scan_parents(model: Candidate, random: np.random.Generator, context: Context) -> list[Expr]:
    """Some of the model's features and their factors, and some centred columns."""
    parts = [part for feature in model.features for part in _factors(feature) if part.size <= LARGEST_PARENT]
    parts = list(dict.fromkeys(parts))
    chosen = [parts[index] for index in random.permutation(len(parts))[:SCAN_PARENTS]]
    for index in random.permutation(len(context.kinds))[:SCAN_COLUMNS].tolist():
        kind, mean = context.kinds[index], float(context.problem.columns[index].mean())
        chosen.append(column(index, shift=-mean) if kind == Kind.FLOAT else plain_feature(index, kind))
    return chosen


def _factors(feature: Expr) -> list[Expr]:
    if feature.op == Op.MUL:
        return [feature, *(part for child in feature.children for part in _factors(child))]
    return [feature, *_factors(feature.children[1])] if feature.op == Op.IF else [feature]
