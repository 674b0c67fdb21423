"""Opens a round: what kind it is, how long it lasts, and the task that its populations get."""

import numpy as np

from feat.backends.evaluator import ROW_MULTIPLE, Batch, padded_length
from feat.evolution import block
from feat.evolution.block import Task
from feat.evolution.context import Context
from feat.evolution.state import Round, SearchState
from feat.model.problem import Linearised
from feat.model.stepwise import Limits
from feat.program.expression import Expr, model_size, plain_feature
from feat.program.genome import MAX_GENES, MAX_OUTPUTS, fits

FIRST_ROUNDS = (4, 8, 16, 24)  # short, so that a loss other than squared error is soon linearised anew
WHOLE_ROUND = 32
BLOCK_ROUND = 12
CLOSE = 0.05  # whole individuals compete with the grown model while within this much of its score per row
NOISELESS = 1e-3  # at a loss this low the table is probably a law, which one short formula will fit
MOST_REOPENED = 5
MIGRANTS = 4
REOPENING, BATCH = range(2)


def next_round(state: SearchState, context: Context) -> Round:
    number, problem = state.round.number + 1, context.problem
    if number < len(FIRST_ROUNDS):
        return Round(number, state.generation, state.generation + FIRST_ROUNDS[number], True)
    behind = state.lineage.score - state.model.score
    competes = (
        behind < max(CLOSE * problem.effective_rows, 3 * state.lineage.gain) or state.model.loss < NOISELESS
    )
    whole = not state.model.features or (number % 4 != 3 if competes else number % 8 == 0)
    return Round(number, state.generation, state.generation + (WHOLE_ROUND if whole else BLOCK_ROUND), whole)


def reopened(state: SearchState, context: Context) -> list[int]:
    """The model's features that a round of blocks may replace: a few, mostly on shared columns."""
    features, random = state.model.features, context.random(state.round.number, REOPENING)
    first = features[random.integers(len(features))]
    odds = np.array(
        [0.1 + len(first.columns & feature.columns) + 1e6 * (feature is first) for feature in features]
    )
    count = min(int(random.integers(1, MOST_REOPENED + 1)), len(features))
    chosen = random.choice(len(features), count, replace=False, p=odds / odds.sum()).tolist()
    while chosen and not fits([features[index] for index in chosen]):
        chosen.pop()
    return chosen


def make_task(state: SearchState, context: Context) -> Task:
    problem, rules, model = context.problem, context.rules, state.model
    local = problem.linearise(model.linear(problem))
    if state.round.whole:
        explained, kept, seeds = local.predicted, [], _whole_seeds(state, context)
    else:
        opened = reopened(state, context)
        features = tuple(model.features[index] for index in opened)
        explained = (model.coef[:, 1:][:, opened] * local.stretch) @ problem.values(features)
        kept = [feature for index, feature in enumerate(model.features) if index not in opened]
        seeds = [features, *((feature,) for feature in features)] if features else _plain_columns(context)
    targets = _leading_directions(explained + local.residual, local)
    batch = _batch(rules.whole_batch if state.round.whole else rules.block_batch, state.round.number, context)
    limits = rules.limits
    if kept:  # the model may overfill for a moment: what pays least is then dropped
        limits = Limits(max(limits.features - len(kept), len(opened) + 1), limits.depth, limits.size)
    return Task(
        targets=targets,
        weights=local.weights,
        batch=batch,
        limits=limits,
        price=_price(context, local, kept, batch),
        seeds=tuple(seed for seed in seeds if fits(seed) and limits.allow(seed)),
        pop_size=rules.pop_size,
    )


def _whole_seeds(state: SearchState, context: Context) -> list[tuple[Expr, ...]]:
    seeds = [state.model.features]
    if state.lineage.age == 0:
        seeds += [*_plain_columns(context), context.starting_features]
        seeds += [(feature,) for feature in context.starting_features]
        seeds += [fit.features for fit in state.archive]
    if len(state.wholes) > 1:  # migration: every island's best join all the others
        for population in state.wholes:
            leaders = block.front(population)
            seeds += [features for _, features in leaders[:: max(len(leaders) // MIGRANTS, 1)]]
    return seeds


def _plain_columns(context: Context) -> list[tuple[Expr, ...]]:
    return [(plain_feature(index, kind),) for index, kind in enumerate(context.kinds)]


def _leading_directions(targets: np.ndarray, local: Linearised) -> np.ndarray:
    """The targets as a device takes them: centred, at most MAX_OUTPUTS, with a total variance of 1."""
    targets = targets - (targets @ local.weights / len(local.weights))[:, None]
    if len(targets) > MAX_OUTPUTS:
        targets = np.linalg.eigh((targets * local.weights) @ targets.T)[1][:, -MAX_OUTPUTS:].T @ targets
    variance = (targets**2).sum(axis=0) @ local.weights / len(local.weights) or 1.0
    return targets.T / np.sqrt(variance)


def _batch(size: int, round_number: int, context: Context) -> Batch:
    rows, size = padded_length(context.problem.rows), padded_length(size)
    if rows <= size:
        return Batch(0, rows)
    start = ROW_MULTIPLE * int(
        context.random(round_number, BATCH).integers((rows - size) // ROW_MULTIPLE + 1)
    )
    return Batch(start, start + size)


def _price(context: Context, local: Linearised, kept: list[Expr], batch: Batch) -> np.ndarray:
    """The price of each size, as a share of the working loss."""
    problem = context.problem
    rows = problem.effective_rows * min((batch.stop - batch.start) / problem.rows, 1) ** 0.5
    worth = rows * min(problem.outputs, MAX_OUTPUTS)
    if problem.loss.known_dispersion:
        worth *= np.mean(local.residual**2 @ local.weights) / problem.rows / local.noise
    used = model_size(kept)
    return (problem.penalty(used + np.arange(4 * MAX_GENES)) - problem.penalty(used)) / max(worth, 1e-9)
