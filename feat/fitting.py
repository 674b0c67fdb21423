"""One fit, from encoded rows to the front of models."""

from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from feat.backends import array_kernels, choose_device, open_evaluator
from feat.backends.evaluator import ArrayKernels
from feat.backends.threads import Threads
from feat.data.training import Training
from feat.errors import InputError
from feat.evolution.clock import Clock
from feat.evolution.context import make_context
from feat.evolution.growth import first_state
from feat.evolution.islands import LocalIslands
from feat.evolution.rules import make_rules, working_rows
from feat.evolution.search import Search
from feat.evolution.state import SearchState
from feat.model.final import final_model
from feat.model.finish import Finish
from feat.model.fitted import Model, Result
from feat.model.losses import make_loss
from feat.model.problem import Problem
from feat.model.stepwise import Limits
from feat.program.expression import Expr, model_size
from feat.program.text import formula
from feat.program.units import Units
from feat.settings import Settings

GRACE = 0.03  # the share of `max_time` by which the finish may run over, rather than leave the front thin
_BLAS = ThreadpoolController()  # held to one thread: its rounding would depend on their number


def fit_front(training: Training, settings: Settings, spent: float = 0.0) -> Result:
    """`spent` is the part of `max_time` that is gone already."""
    clock, device = Clock(settings.max_time, spent), choose_device(settings.device)
    arrays, kinds = array_kernels(device), tuple(each.kind for each in training.inputs)
    with ExitStack() as stack:
        stack.enter_context(_BLAS.limit(limits=1))
        threads = stack.enter_context(closing(Threads(settings.threads)))
        raw = _working_problem(training, settings, arrays)
        units = Units.of(raw.columns, kinds)
        scaled = Problem(units.scaled_columns(raw.columns), raw.weights, raw.loss, settings.parsimony)
        rules = make_rules(settings, scaled.rows, device != "cpu")
        for feature in settings.starting_features:
            _check_start(feature, training, raw, rules.limits)
        starts = tuple(units.to_scaled(feature)[0] for feature in settings.starting_features)
        context = make_context(scaled, kinds, rules, starts, arrays, threads)
        evaluator = stack.enter_context(closing(open_evaluator(device, scaled.columns, threads)))
        search = Search(
            first_state(context), context, LocalIslands(context.breeder, evaluator, threads), clock
        )

        def watch(state: SearchState, row: dict[str, Any]) -> str | None:
            return "callback" if settings.callback and settings.callback(dict(row)) else None

        try:
            reason = search.run(watch)
        except KeyboardInterrupt:
            reason = "interrupted"
        state, wholes = search.outcome()
        loss = make_loss(training, settings, arrays)
        finish = Finish(
            training,
            loss,
            settings,
            rules.limits,
            scaled,
            raw,
            units,
            lambda: clock.left > -GRACE * clock.limit,
        )
        front, chosen = finish.front(state.model, state.archive, wholes)
    return Result(tuple(front), chosen, state.history, reason, device)


def refit(model: Model, training: Training, settings: Settings) -> Model:
    """The same formulas, with guards and coefficients from other rows."""
    expressions = [feature.expression for feature in model.features] if model.nodes > 1 else []
    clip = any(feature.bounds for feature in model.features)
    loss = make_loss(training, settings, array_kernels(settings.device))
    with _BLAS.limit(limits=1):
        return final_model(expressions, training, loss, settings, clip)


def _working_problem(training: Training, settings: Settings, arrays: ArrayKernels) -> Problem:
    rows = working_rows(len(training), settings)
    part = replace(
        training, columns=training.columns[:, :rows], y=training.y[:rows], weights=training.weights[:rows]
    )
    return Problem(part.columns, part.weights, make_loss(part, settings, arrays), settings.parsimony)


def _check_start(feature: Expr, training: Training, raw: Problem, limits: Limits) -> None:
    name = f"The starting feature {formula(feature, training.inputs)!r}"
    if not limits.allow([feature]):
        raise InputError(
            f"{name} has depth {feature.depth} and makes a model of {model_size([feature])} nodes, past "
            f"max_depth={limits.depth} or max_size={limits.size}. Raise the limit, or shorten the formula."
        )
    if invalid := np.count_nonzero(~np.isfinite(raw.feature(feature))):
        raise InputError(
            f"{name} is not finite on {invalid} of the training rows, as after a division by 0 or the "
            "logarithm of 0. Change it, for instance by adding a small number there."
        )
