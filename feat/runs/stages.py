"""One fit, from encoded rows to the front of models."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from feat.backends import array_kernels, choose_device, open_evaluator
from feat.backends.threads import Threads
from feat.data.training import Training
from feat.extras import require
from feat.finish.assembly import final_model
from feat.finish.front import Finish
from feat.model.fitted import Model, Result
from feat.precompiled import adopt_precompiled
from feat.program.scaling import Scaling
from feat.runs import interrupts
from feat.runs.checkpoint import Keeper
from feat.runs.clock import Clock
from feat.runs.islands import Islands, LocalIslands
from feat.runs.loop import Search
from feat.scoring.losses import make_loss
from feat.scoring.problem import Problem
from feat.search.context import Context, make_context
from feat.search.growth import first_state
from feat.search.rules import make_rules, working_rows
from feat.search.starts import check_start, inherited, split_start
from feat.search.state import SearchState
from feat.settings import Settings

GRACE = 0.03  # the share of `max_time` by which the finish may run over, rather than leave the front thin
PATIENCE = 1.0  # seconds after an interrupt, from which the finish does only what a usable model needs
_BLAS = ThreadpoolController()  # held to one thread: its rounding would depend on their number


def fit_front(training: Training, settings: Settings, spent: float = 0.0) -> Result:
    """`spent` is the part of `max_time` that is gone already."""
    clock, device = Clock(settings.max_time, spent), choose_device(settings.device)
    arrays, kinds = array_kernels(device), tuple(each.kind for each in training.inputs)
    adopt_precompiled()

    def in_time() -> bool:
        return clock.left > -GRACE * clock.limit and interrupts.seconds_waiting() < PATIENCE

    with _BLAS.limit(limits=1), closing(Threads(settings.threads)) as threads:
        working = _first_rows(training, working_rows(len(training), settings))
        raw = Problem(
            working.columns, working.weights, make_loss(working, settings, arrays), settings.parsimony
        )
        scaling = Scaling.of(raw.columns, kinds)
        scaled = Problem(scaling.scaled_columns(raw.columns), raw.weights, raw.loss, settings.parsimony)
        rules = make_rules(settings, device != "cpu")
        given = [part for each in settings.starting_features for part in split_start(each, rules.limits)]
        for feature in given:
            check_start(feature, training.inputs, raw, rules.limits)
        starts = tuple(scaling.to_scaled(feature)[0] for feature in given)
        context = make_context(scaled, kinds, rules, starts, arrays, threads)

        keeper = Keeper(working, settings, rules, device)
        heirs = (
            scaling.to_scaled(each)[0] for each in inherited(settings.memory, training.inputs, raw, rules)
        )
        # Inherited features reach the search only through its first state, so a checkpoint holds all of it.
        state = keeper.recall() or first_state(replace(context, starting_features=(*starts, *heirs)))
        with _open_islands(context, settings, device, clock) as islands:
            search = Search(state, context, islands, clock, len(training))
            reason = _run(search, settings, keeper)

        state, wholes = search.outcome()
        loss = make_loss(training, settings, arrays)
        finish = Finish(training, loss, settings, rules.limits, scaled, raw, scaling, in_time)
        front, chosen = finish.front(state.model, state.archive, wholes)
    return Result(
        tuple(front), chosen, state.history, "interrupted" if interrupts.received() else reason, device
    )


def refit(model: Model, training: Training, settings: Settings) -> Model:
    """The same formulas, with guards and coefficients from other rows."""
    expressions = [feature.expression for feature in model.features] if model.nodes > 1 else []
    clip = any(feature.bounds for feature in model.features)
    loss = make_loss(training, settings, array_kernels(settings.device))
    with _BLAS.limit(limits=1):
        return final_model(expressions, training, loss, settings, clip)


def losses_on(rows: Training, models: Sequence[Model], settings: Settings) -> np.ndarray:
    """Each model's loss on other rows. Huber's width would depend on them, so absolute error stands in."""
    if settings.loss == "huber":
        settings = replace(settings, loss="quantile", quantile=0.5)
    loss = make_loss(rows, settings, array_kernels(settings.device))

    def mean_loss(model: Model) -> float:
        linear = model.linear(rows.columns, len(rows)).T
        predicted = linear if model.link is loss.link else model.respond(linear)
        by_row = loss.rows((predicted - loss.centre) / loss.scale)
        return loss.in_target_units(np.average(by_row, axis=1, weights=rows.weights))

    return np.array([mean_loss(model) for model in models])


def _first_rows(training: Training, rows: int) -> Training:
    columns, y, weights = training.columns[:, :rows], training.y[:rows], training.weights[:rows]
    return replace(training, columns=columns, y=y, weights=weights)


@contextmanager
def _open_islands(context: Context, settings: Settings, device: str, clock: Clock) -> Iterator[Islands]:
    with ExitStack() as stack:

        def here() -> LocalIslands:
            evaluator = open_evaluator(device, context.problem.columns, context.threads)
            return LocalIslands(context.breeder, stack.enter_context(closing(evaluator)), context.threads)

        if settings.cluster is None:
            yield here()
        else:
            require("distributed", "cluster")
            from feat.runs.cluster import ClusterIslands

            yield stack.enter_context(closing(ClusterIslands(context, settings, device, clock, here)))


def _run(search: Search, settings: Settings, keeper: Keeper) -> str:
    """Searches, and keeps the state however that ends. Returns the reason to stop."""

    def watch(state: SearchState, row: dict[str, Any]) -> str | None:
        keeper.keep_if_due(state)
        return "callback" if settings.callback and settings.callback(dict(row)) else None

    try:
        return search.run(watch)
    except KeyboardInterrupt:
        return "interrupted"
    finally:
        keeper.keep(search.state)
