"""One fit, from encoded rows to the front of models."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from feat.backends import array_kernels, choose_device, open_evaluator, open_sums
from feat.backends.evaluator import ArrayKernels
from feat.backends.sums import RowSums
from feat.backends.threads import Threads
from feat.data.prepare import first_rows, without_copies
from feat.data.training import Training
from feat.evolution.cycle import Breeder
from feat.evolution.grammar import bred_functions, make_grammar
from feat.extras import require
from feat.finish.assembly import assemble
from feat.finish.every_row import FRONT_ROWS, EveryRow, front_rows, seconds_for
from feat.finish.front import finalists
from feat.finish.pick import pick
from feat.model.fitted import Model, Result
from feat.precompiled import adopt_precompiled
from feat.program.expression import shape
from feat.program.scaling import Scaling
from feat.runs import interrupts
from feat.runs.checkpoint import Checkpointer
from feat.runs.checkpoint_file import LegacyState
from feat.runs.clock import Clock
from feat.runs.islands import Islands, LocalIslands
from feat.runs.loop import EXACT, Search
from feat.scoring.losses import make_loss
from feat.scoring.noise import Noise
from feat.scoring.problem import Problem, make_problem
from feat.scoring.profiles import Survey
from feat.scoring.score import Candidate
from feat.scoring.unscaled import predicted
from feat.search.beginning import first_state
from feat.search.context import Context
from feat.search.rules import Rules, make_rules, working_rows
from feat.search.scan import Scan
from feat.search.starts import checked_starts, inherited
from feat.search.state import SearchState
from feat.settings import Settings
from feat.shared_state import one_blas_thread

GRACE = 0.03  # the share of `max_time` by which the finish may run over, rather than leave the front thin
PATIENCE = 1.0  # seconds after an interrupt, from which the finish does only what a usable model needs
OLD_METHOD = (
    "The search went on from the formulas in a checkpoint of an older feat, which judged them differently."
)
SAMPLED = (
    "The formulas were chosen on a random {:,} of the {:,} rows, as the search ended before it came to more. "
    "A longer search uses them all."
)
RELATIVE = (
    "The errors grow with the value, so the fit counts them relative to it. noise='even' counts them alike."
)


@dataclass(frozen=True, eq=False)
class Found:
    """The outcome of a search, which can be fitted again on more rows."""

    result: Result
    notes: tuple[str, ...]
    refitted: Callable[[Training, int], tuple[list[Model], list[str]]]  # the front from these rows, and notes


def fit_front(training: Training, settings: Settings, spent: float = 0.0) -> Found:
    """`spent` is the part of `max_time` that is gone already."""
    kept = seconds_for(len(training), settings.max_time) * (len(training) > FRONT_ROWS)
    clock, device = (
        Clock(settings.max_time and settings.max_time - kept, spent),
        choose_device(settings.device),
    )
    arrays = array_kernels(device)
    adopt_precompiled()

    def in_time(more: float = 0.0) -> bool:
        return clock.left + more > -GRACE * clock.limit and interrupts.seconds_waiting() < PATIENCE

    with (
        one_blas_thread(),
        closing(Threads(settings.threads)) as threads,
        closing(open_sums(device, threads)) as sums,
    ):
        distinct = without_copies(training)
        rules = make_rules(settings, device != "cpu", training.outputs, len(distinct))
        keeper = Checkpointer(
            _first_rows(training, working_rows(len(training), settings)), settings, rules, device
        )
        context = _make_context(distinct, settings, rules, arrays, sums, threads)
        state, notes = _recalled_or_new(keeper, context, settings)
        with _open_islands(context, settings, device, clock) as islands:
            search = Search(state, context, islands, clock)
            reason = _run(search, settings, keeper)

        state, wholes = search.outcome()
        problem = context.of(state)
        shipping = partial(_shipping, problem, state.noise, settings, arrays)
        ship = shipping(training)
        shipped = {ship(each): each for each in finalists(problem, state.archive, wholes, in_time)}
        front, chosen = pick(list(shipped), [-each.score for each in shipped.values()])
        late = max(-clock.left, 0.0)  # a finish that ran over takes none of the time kept for every row
        every = EveryRow(problem, state.noise, distinct, settings, arrays, partial(in_time, kept + late))
        candidates = [shipped[model] for model in front]
        models, more_notes = every.completed(front, candidates, chosen)
        front, notes = tuple(models), notes + more_notes

    def refitted(rows: Training, chosen: int) -> tuple[list[Model], list[str]]:
        with one_blas_thread():
            again = every._replace(training=without_copies(rows), in_time=lambda: True)
            return again.completed(list(map(shipping(rows), candidates)), candidates, chosen)

    reason = "interrupted" if interrupts.received() else reason
    notes += [RELATIVE] * (state.noise is not None and settings.noise == "auto" and state.model.loss > EXACT)
    notes += [SAMPLED.format(state.rows, context.rows)] * (state.rows < context.rows and reason != "exact")
    return Found(Result(front, chosen, state.history, reason, device), tuple(notes), refitted)


def _make_context(
    training: Training,
    settings: Settings,
    rules: Rules,
    arrays: ArrayKernels,
    sums: RowSums,
    threads: Threads,
) -> Context:
    working, kinds = _first_rows(training, rules.first_rows), tuple(each.kind for each in training.inputs)
    working = replace(working, columns=np.asarray(working.columns, float))
    survey, scaling = (
        Survey(working.columns, working.inputs, rules.functions, rules.limits, sums),
        Scaling.of(working.columns, kinds),
    )
    scaled, starts = scaling.scaled_columns(working.columns), checked_starts(settings, survey)
    survey.given = frozenset(map(shape, (*map(survey.written, starts), *settings.required_features)))
    grammar = make_grammar(scaled, kinds, bred_functions(settings.functions), rules.templates)
    grammar["cross_rate"] = rules.cross_rate

    @lru_cache(2)
    def problem(rows: int, noise: Noise | None) -> Problem:
        sample = _first_rows(training, rows)
        precisions = noise and noise.precisions(sample.columns)
        return make_problem(survey.on(sample.columns), sample, settings, arrays, precisions)

    breeder, scan = Breeder(grammar, rules.seed, rules.lexicase), lru_cache(1)(partial(Scan, arrays=arrays))
    return Context(problem, len(training), kinds, rules, scaling, scaled, starts, breeder, scan, threads)


def _recalled_or_new(
    keeper: Checkpointer, context: Context, settings: Settings
) -> tuple[SearchState, list[str]]:
    """What is inherited reaches the search only through its first state, so a checkpoint holds all of it."""
    saved = keeper.recall()
    if isinstance(saved, SearchState):
        return saved, []
    heirs = inherited(settings.memory, context.problem(context.rules.first_rows, None).survey)
    context = replace(context, starting_features=(*context.starting_features, *heirs))
    if not isinstance(saved, LegacyState):
        return first_state(context), []
    state, now = (
        first_state(context, [context.raw(each) if saved.scaled else each for each in saved.models]),
        saved.generation,
    )
    round = state.round._replace(start=now, end=now)
    return replace(state, generation=now, improved_at=now, round=round, history=saved.history), [OLD_METHOD]


def _shipping(
    searched: Problem, noise: Noise | None, settings: Settings, arrays: ArrayKernels, training: Training
) -> Callable[[Candidate], Model]:
    """What makes a candidate's model, with coefficients from these rows, or the first of many."""
    if len(training) > (most := front_rows(searched)):
        training = first_rows(training, most)
    rows, problem = training, searched
    if len(rows) > searched.rows and len(rows := without_copies(rows)) > searched.rows:
        precisions = noise and noise.precisions(rows.columns)
        problem = make_problem(searched.survey.on(rows.columns), rows, settings, arrays, precisions)
    loss = make_loss(training, settings, arrays)

    def ship(candidate: Candidate) -> Model:
        valid = problem if all(problem.profile(each).scale for each in candidate.features) else searched
        near = None if loss.quadratic else predicted(searched, candidate, valid)
        return assemble(candidate, valid, training, loss, settings, near)

    return ship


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
    offset = None if training.offset is None else training.offset[:rows]
    return replace(training, columns=columns, y=y, weights=weights, offset=offset)


@contextmanager
def _open_islands(context: Context, settings: Settings, device: str, clock: Clock) -> Iterator[Islands]:
    with ExitStack() as stack:

        def here() -> LocalIslands:
            evaluator = open_evaluator(device, context.scaled_columns, context.threads)
            return LocalIslands(context.breeder, stack.enter_context(closing(evaluator)), context.threads)

        if settings.cluster is None:
            yield here()
        else:
            require("distributed", "cluster")
            from feat.runs.cluster import ClusterIslands

            yield stack.enter_context(closing(ClusterIslands(context, settings, device, clock, here)))


def _run(search: Search, settings: Settings, keeper: Checkpointer) -> str:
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
