"""One fit, from encoded rows to the front of models."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from feat.backends import device_for, open_device
from feat.backends.rows import Device
from feat.data.prepare import Prepared
from feat.extras import require
from feat.finish.bands.selection import bandings
from feat.finish.front import finalists
from feat.finish.pick import near_tie, pick
from feat.finish.shipping import Finalist, from_every_row, front_problem, rows_for_bands, seconds_for, shipped
from feat.finish.validation import cross_validated
from feat.model.fitted import Model, Result
from feat.precompiled import adopt_precompiled
from feat.runs import interrupts
from feat.runs.checkpoint import Checkpointer
from feat.runs.checkpoint_file import LegacyState
from feat.runs.clock import Clock
from feat.runs.islands import Islands, LocalIslands
from feat.runs.loop import EXACT_FIT, Search
from feat.scoring.candidate import Candidate, best
from feat.scoring.table import SAMPLE
from feat.search.beginning import first_state
from feat.search.context import Context, make_context
from feat.search.rules import working_rows
from feat.search.starts import inherited
from feat.search.state import SearchState
from feat.settings import Settings
from feat.shared_state import one_blas_thread
from feat.threads import Threads

HELD_OUT_SHARE = 0.1  # of `max_time`, for scoring the front and fitting it again
BANDS_SHARE = 0.25  # likewise, for turning the model into bands
SHIPPING_SHARE = 0.5  # of the time that the search leaves on a long table, for the front's coefficients
LATE = 0.3  # seconds by which a fit may run over, rather than leave its front thin
OLD_METHOD = (
    "The search went on from the formulas in a checkpoint of an older feat, which judged them differently."
)
SAMPLED = (
    "The formulas were chosen on a random {:,} of the {:,} rows, as the search ended before it came to more. "
    "A longer search uses them all."
)
FEWER = "The coefficients are from a random {:,} of the {:,} rows."
RELATIVE = (
    "The errors grow with the value, so the fit counts them relative to it. noise='even' counts them alike."
)

HeldOutScores = Callable[[Result], np.ndarray]  # for each model of the front; higher is better


def fit_front(
    prepared: Prepared, settings: Settings, spent: float = 0.0, held_out: HeldOutScores | None = None
) -> tuple[Result, tuple[str, ...]]:
    """And notes for the user. `spent` is the part of `max_time` that is gone already.

    With `held_out`, the rows that `prepared` holds out are not searched, and they pick the model.
    """
    rows = len(prepared.training)
    unheld = rows if prepared.held is None else rows - int(np.count_nonzero(prepared.held))
    seen = rows if held_out is None else unheld
    clock, kept = _start_clock(settings, spent, rows, held_out is not None)
    with opened(settings, seen) as (device, threads):
        context = make_context(*prepared.distinct(seen), settings, device, threads, clock.in_time)
        named_after = prepared.training.first(working_rows(unheld, settings))
        checkpointer = Checkpointer(named_after, settings, context.rules, device.name)
        state, notes = _recalled_or_new(checkpointer, context, settings)
        with _open_islands(context, settings, clock) as islands:
            search = Search(state, context, islands, clock)
            reason = _run(search, settings, checkpointer)

        clock.is_finishing = True
        state, wholes = search.outcome()
        searched = context.of(state)
        problem = front_problem(searched, context.rows)
        with clock.keeping(SHIPPING_SHARE * (searched.length > SAMPLE)):
            candidates = list(finalists(searched, state.archive, wholes))
        candidates, folds = cross_validated(searched, candidates, settings.seed)
        ends: Iterable[Finalist] = _while_in_time(candidates, clock)
        most_rows = rows
        if settings.bands:
            seconds = settings.max_time and BANDS_SHARE * settings.max_time
            clock.extend(seconds or 0)
            most_rows = rows_for_bands(best(candidates), seconds)
            searched, problem = (each.on(min(each.length, most_rows)) for each in (searched, problem))
            ends = bandings(searched, best(candidates), settings.bands)
            folds = folds._replace(stability={})
        found = {folds.noted(shipped(each, [problem, searched], settings)): each for each in ends}
        front, chosen = pick(list(found), [-each.score for each in found.values()])
        result = Result(front, chosen, state.history, reason, device.name)

        clock.extend(kept)
        if held_out is not None:
            problem = front_problem(searched, min(searched.table.rows.length, most_rows))
            result, found = _picked_on_held_out(
                result,
                found,
                held_out,
                lambda each: folds.noted(shipped(each, [problem, searched], settings)),
                settings,
            )
        model, rows = from_every_row(found[result.model], problem, settings, clock.spare)

    if model is not None:  # it keeps the loss that compares with the rest of the front's
        model = replace(folds.noted(model), loss=result.model.loss)
        result = replace(
            result, front=tuple(model if each is result.model else each for each in result.front)
        )
    if interrupts.received():
        result = replace(result, stop_reason="interrupted")
    return result, (*notes, *_notes(state, context, settings, reason, rows))


@contextmanager
def opened(settings: Settings, rows: int) -> Iterator[tuple[Device, Threads]]:
    """The device for a fit to so many rows, and the host's threads."""
    is_wide = any((settings.pop_size, settings.islands > 1, settings.cluster, settings.checkpoint))
    name = device_for(settings.device, rows, settings.threads, is_wide)
    adopt_precompiled()
    with (
        one_blas_thread(),
        closing(Threads(settings.threads)) as threads,
        closing(open_device(name, threads)) as device,
    ):
        yield device, threads


def _start_clock(settings: Settings, spent: float, rows: int, holds_out: bool) -> tuple[Clock, float]:
    """And the seconds that are kept from it, for the fits to more rows."""
    limit = settings.max_time
    kept = seconds_for(rows, limit) + (HELD_OUT_SHARE * limit if limit and holds_out else 0)
    for_bands = BANDS_SHARE * limit if limit and settings.bands else 0
    return Clock(limit and limit - kept - for_bands, spent), kept


def _recalled_or_new(
    checkpointer: Checkpointer, context: Context, settings: Settings
) -> tuple[SearchState, list[str]]:
    """What is inherited reaches the search only through its first state, so a checkpoint holds all of it."""
    saved = checkpointer.recall()
    if isinstance(saved, SearchState):
        return saved, []
    heirs = inherited(settings.memory, context.space)
    context = replace(context, starting_features=(*context.starting_features, *heirs))
    if not isinstance(saved, LegacyState):
        return first_state(context), []
    state = first_state(context, [context.raw(each) if saved.scaled else each for each in saved.models])
    now = saved.generation
    round = state.round._replace(start=now, end=now)
    return replace(state, generation=now, improved_at=now, round=round, history=saved.history), [OLD_METHOD]


@contextmanager
def _open_islands(context: Context, settings: Settings, clock: Clock) -> Iterator[Islands]:
    def here() -> LocalIslands:
        return LocalIslands(
            context.breeder, context.device.evaluator(context.scaled_columns), context.threads
        )

    if settings.cluster is None:
        yield here()
        return
    require("distributed", "cluster")
    from feat.runs.cluster import ClusterIslands

    with closing(ClusterIslands(context, settings, context.device.name, clock, here)) as islands:
        yield islands


def _run(search: Search, settings: Settings, checkpointer: Checkpointer) -> str:
    """Searches, and keeps the state however that ends. Returns the reason to stop."""

    def watch(state: SearchState, row: dict[str, Any]) -> str | None:
        checkpointer.keep_if_due(state)
        return "callback" if settings.callback and settings.callback(dict(row)) else None

    try:
        return search.run(watch)
    except KeyboardInterrupt:
        return "interrupted"
    finally:
        checkpointer.keep(search.state)


def _while_in_time(candidates: list[Candidate], clock: Clock) -> Iterator[Candidate]:
    """The best and the smallest; then the others from the smallest up, since those are quick."""
    yield (leader := best(candidates))
    for rank, each in enumerate(sorted(candidates, key=lambda each: each.size)):
        if each is not leader and (not rank or clock.spare() > -LATE):
            yield each


def _picked_on_held_out(
    result: Result,
    found: dict[Model, Finalist],
    held_out: HeldOutScores,
    ship: Callable[[Finalist], Model],
    settings: Settings,
) -> tuple[Result, dict[Model, Finalist]]:
    """The front is scored as the search left it, and then fitted again with the held-out rows."""
    scores = held_out(result)
    again = {ship(found[model]): found[model] for model in result.front}
    front, chosen = pick(list(again), scores, near_tie(scores, settings.parsimony))
    return replace(result, front=front, chosen=chosen), again


def _notes(state: SearchState, context: Context, settings: Settings, reason: str, rows: int) -> Iterator[str]:
    if rows < (every := context.of(state).table.rows.length):
        yield FEWER.format(rows, every)
    if state.noise.features and settings.noise == "auto" and state.model.loss > EXACT_FIT:
        yield RELATIVE
    if state.rows < context.rows and reason != "exact":
        yield SAMPLED.format(state.rows, context.rows)
