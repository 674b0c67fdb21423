"""Opens a round: the brief that its populations get."""

from collections.abc import Iterable

import numpy as np

from feat.backends.evaluator import ROW_MULTIPLE, Batch, padded_length
from feat.backends.rows import DeviceRows
from feat.backends.values import Values
from feat.evolution import cycle
from feat.evolution.cycle import Brief, make_goals
from feat.evolution.tariff import Tariff, tariff
from feat.laws.warps import Warp
from feat.program.expression import Expr, Limits, apply, column, plain_feature
from feat.program.genome import MAX_OUTPUTS, fits
from feat.program.nodes import Op
from feat.scoring.candidate import WorkingResponse
from feat.scoring.problem import FEW_ROWS, Problem
from feat.search.context import Context, Purpose
from feat.search.laws import LAW_SIZE, smaller_round
from feat.search.schedule import seeks_law
from feat.search.state import SearchState, Work
from feat.search.warps import choose_warp, positive_columns, warped

MOST_REOPENED = 5
MIGRANTS = 4
OUTLIER = 3.5  # standard deviations of the residual, from which a row's weight falls
LAW_ROWS = 256  # without noise, a few rows tell a good formula from a bad one

Seeds = list[tuple[Expr, ...]]


def make_brief(state: SearchState, context: Context) -> Brief | None:
    """None for a round with no populations."""
    if state.round.work is Work.GROWTH:
        return None
    if smaller := smaller_round(state, context):
        return smaller.brief(context)
    if warp := round_warp(state, context):
        return _law_brief(warp, state, context)
    problem, rules, model = context.of(state), context.rules, state.model
    local, limits, rows = (
        WorkingResponse.of(problem, model),
        rules.limits,
        problem.rows.first(rules.first_rows),
    )
    if state.round.work is Work.BLOCK:
        opened = reopened(state, context)
        design, is_open = problem.design(model.features), np.isin(np.arange(len(model.features)), opened)
        explained: Values = design.combine(rows, model.coef * np.r_[False, np.repeat(is_open, design.widths)])
        features = context.scaled(_formulas(model.features[index] for index in opened))
        seeds = [features, *((feature,) for feature in features)] if features else _plain_columns(context)
        limits = limits._replace(features=max(limits.features - len(model.features), 1) + len(opened))
        batch = _batch(rules.block_batch, state, context)
    else:
        explained, batch = local.linear, _batch(rules.whole_batch, state, context)
        seeds = _whole_seeds(state, context) if state.round.work is Work.WHOLE else _plain_columns(context)
    weights = _without_outliers(rows, local) if problem.likelihood.is_quadratic else local.weights
    goals = make_goals(rows, (explained + local.residual) * np.sqrt(local.curvature)[:, None], weights)
    return Brief(
        goals, batch, limits, *_prices(problem, local, batch), _usable(seeds, limits), rules.pop_size
    )


def round_warp(state: SearchState, context: Context) -> Warp | None:
    """The function of the target that this round fits, if it is a fresh search for a law."""
    problem = context.of(state)
    if state.round.work is Work.FRESH and seeks_law(state, problem) and problem.outputs == 1:
        return choose_warp(state.lineage.restarts, problem)
    return None


def reopened(state: SearchState, context: Context) -> list[int]:
    """The model's features that a round of blocks may replace: a few, mostly on shared columns."""
    places = [i for i, each in enumerate(state.model.features) if each.op == Op.CURVE or not each.is_table]
    if not (features := [state.model.features[place] for place in places]):
        return []
    random = context.random(state.round.number, Purpose.REOPENING)
    first = features[random.integers(len(features))]
    odds = np.array([0.1 + len(first.columns & other.columns) + 1e6 * (other is first) for other in features])
    count = min(int(random.integers(1, MOST_REOPENED + 1)), len(features))
    chosen = random.choice(len(features), count, replace=False, p=odds / odds.sum()).tolist()
    while chosen and not fits(_formulas(features[index] for index in chosen)):
        chosen.pop()
    return [places[index] for index in chosen]


def _formulas(features: Iterable[Expr]) -> tuple[Expr, ...]:
    """What an individual can hold of them: of a curve, its operand."""
    inner = (each.children[0] if each.op == Op.CURVE else each for each in features)
    return tuple(dict.fromkeys(each for each in inner if not each.is_table))


def _law_brief(warp: Warp, state: SearchState, context: Context) -> Brief:
    rules, problem = context.rules, context.problem(context.rules.first_rows, state.noise)
    goals = make_goals(problem.rows, *warped(warp, problem, on_device=True))
    limits = rules.limits._replace(size=min(rules.limits.size, LAW_SIZE))
    batch, seeds = _batch(min(rules.whole_batch, LAW_ROWS), state, context), _plain_columns(context)
    if warp.power == 0 and Op.LOG in rules.functions:  # a product of powers is their sum
        logs = [apply(Op.LOG, column(index)) for index in positive_columns(problem)]
        seeds += [context.scaled(each) for each in (tuple(logs), *((log,) for log in logs))]
    prices = tariff(len(context.space.kinds), FEW_ROWS)
    return Brief(goals, batch, limits, prices, 1 / FEW_ROWS, _usable(seeds, limits), rules.pop_size)


def _whole_seeds(state: SearchState, context: Context) -> Seeds:
    models = (state.model, *state.archive)
    seeds = [context.scaled(_formulas(model.features)) for model in models]
    if not state.wholes:
        starts = context.scaled(_formulas(context.starting_features))
        seeds += [*_plain_columns(context), starts, *((feature,) for feature in starts)]
    if len(state.wholes) > 1:  # migration: every island's best join all the others
        for population in state.wholes:
            leaders = cycle.front(population)
            seeds += leaders[:: max(len(leaders) // MIGRANTS, 1)]
    return seeds


def _plain_columns(context: Context) -> Seeds:
    return [(plain_feature(index, kind),) for index, kind in enumerate(context.space.kinds)]


def _usable(seeds: Seeds, limits: Limits) -> tuple[tuple[Expr, ...], ...]:
    return tuple(seed for seed in seeds if fits(seed) and limits.allow(seed))


def _without_outliers(rows: DeviceRows, local: WorkingResponse) -> Values:
    """Row weights under which no one row's error is worth evolving a feature for."""
    errors = rows.mean_line(np.square(local.residual))
    total, weight = rows.sums([errors * local.weights, local.weights]).tolist()
    limit = OUTLIER**2 * total / weight + 1e-300
    return local.weights / (errors / limit).clip(1.0, 1e300)


def _batch(size: int, state: SearchState, context: Context) -> Batch:
    rows, size = padded_length(context.scaled_columns.shape[1]), padded_length(size)
    if rows <= size:
        return Batch(0, rows)
    random = context.random(state.round.number, Purpose.BATCH)
    start = ROW_MULTIPLE * int(random.integers((rows - size) // ROW_MULTIPLE + 1))
    return Batch(start, start + size)


def _prices(problem: Problem, local: WorkingResponse, batch: Batch) -> tuple[Tariff, float]:
    """And the price of a unit of length, in log(loss). A batch's noise calls for a higher one."""
    deviance = local.errors.mean() * min(problem.outputs, MAX_OUTPUTS)
    worth = max(deviance, FEW_ROWS) * min((batch.stop - batch.start) / len(problem.table.sample), 1) ** 0.5
    return tariff(len(problem.space.inputs), worth), problem.parsimony / worth
