"""What stays the same through one search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache, partial

import numpy as np

from feat.backends.rows import Device
from feat.data.training import Training
from feat.evolution.cycle import Breeder
from feat.evolution.grammar import bred_functions, make_grammar, set_interactions
from feat.forms.least_squares import Rows
from feat.inference.families import Family
from feat.laws.structure import Structure
from feat.program.expression import Expr, shape
from feat.program.scaling import Scaling
from feat.scoring.problem import Noise, Problem, Task
from feat.scoring.space import SearchSpace
from feat.scoring.table import DeviceTable
from feat.scoring.timeline import Timeline
from feat.search.rules import Rules, make_rules
from feat.search.starts import checked_starts
from feat.search.state import SearchState
from feat.settings import Settings
from feat.threads import Threads


class Purpose(IntEnum):
    REOPENING = 0
    BATCH = 1
    SCAN = 2


@dataclass(frozen=True, eq=False)
class Context:
    """Whole models are over the raw columns. Only the populations work on scaled ones."""

    problem: Callable[[int, Noise], Problem]  # on so many of the rows
    rows: int  # that the search may see
    space: SearchSpace
    rules: Rules
    scaling: Scaling
    scaled_columns: np.ndarray  # of the first sample
    starting_features: tuple[Expr, ...]
    breeder: Breeder
    device: Device
    threads: Threads
    structure: Callable[[tuple[int, ...]], Structure]  # of a law in these columns

    def of(self, state: SearchState) -> Problem:
        return self.problem(state.rows, state.noise)

    def random(self, round_number: int, purpose: Purpose) -> np.random.Generator:
        """A stream that depends only on the seed and its place, so that a resumed search repeats it."""
        return np.random.default_rng([self.rules.seed, round_number, purpose])

    def raw(self, features: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(self.scaling.to_raw(feature)[0] for feature in features)

    def scaled(self, features: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return tuple(self.scaling.to_scaled(feature)[0] for feature in features)


def make_task(
    training: Training,
    settings: Settings,
    rules: Rules,
    device: Device,
    in_time: Callable[[], bool] = lambda: True,
) -> Task:
    """Puts the table on the device."""
    table = DeviceTable(training, device, rules.first_rows)
    # Only the user's own limit counts the numbers in tables: the default is there to bound the formulas.
    levels = tuple(len(item.levels) for item in training.inputs) if settings.max_size else ()
    space = SearchSpace(
        table.sample.columns, training.inputs, rules.functions, rules.limits._replace(levels=levels)
    )
    space.timeline = Timeline.of(table.sample)
    required = tuple(map(space.completed, settings.required_features))
    family = Family.named(settings.loss, settings.power, settings.quantile)
    task = Task(
        table, space, family, settings.parsimony, required, settings.monotone, in_time, rules.gens != 0
    )
    return task if settings.bands else replace(task, balanced=tuple(map(space.completed, settings.balanced)))


def make_context(
    training: Training,
    rows: int,
    settings: Settings,
    device: Device,
    threads: Threads,
    in_time: Callable[[], bool],
) -> Context:
    """For a search that sees the first `rows`."""
    rules = make_rules(settings, device.name != "cpu", training.outputs, rows)
    task = make_task(training, settings, rules, device, in_time)
    space, starts = task.space, checked_starts(settings, task.space, task.table)
    space.given = frozenset(map(shape, (*map(space.written, starts), *settings.required_features)))
    scaling = Scaling.of(space.sample, space.kinds)
    scaled = scaling.scaled_columns(space.sample)
    grammar = make_grammar(scaled, space.kinds, bred_functions(settings.functions), rules.templates)
    grammar["cross_rate"] = rules.cross_rate
    if settings.interactions:
        set_interactions(grammar[0], settings.interactions)

    on_sample = lru_cache(2)(partial(Problem, task, rules.first_rows))

    @lru_cache(2)
    def problem(length: int, noise: Noise) -> Problem:
        return on_sample(noise).on(length)

    @lru_cache(2)
    def structure(columns: tuple[int, ...]) -> Structure:
        sample = task.table.sample
        rows = Rows(sample.columns, sample.y[:, 0] - sum(sample.offsets), sample.weights)
        return Structure(rows, columns, rules.functions, in_time)

    breeder = Breeder(grammar, rules.seed, rules.lexicase)
    return Context(problem, rows, space, rules, scaling, scaled, starts, breeder, device, threads, structure)
