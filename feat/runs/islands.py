"""Runs every island's population through some generations of a brief."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from numba.core import event

from feat.backends.evaluator import Evaluator
from feat.evolution import cycle
from feat.evolution.cycle import Breeder, Brief
from feat.evolution.population import Population
from feat.runs import interrupts
from feat.threads import Threads


class PopulationLost(KeyboardInterrupt):
    """The search was asked to stop, and a population has been lost with its worker."""


class Islands(Protocol):
    stride: int  # the most generations that are worth asking for at once
    notes: dict[str, Any]  # columns that the last `advance` adds to its rows of the history

    def advance(
        self, populations: Sequence[Population | None], brief: Brief, generations: range, opening: bool
    ) -> tuple[Population, ...]:
        """The populations after these generations. `opening` says that the round begins with them.

        They may be digests, which answer `cycle.best` and `cycle.front`, and can fetch their `whole()`.
        """


class LocalIslands:
    """The islands one after another, in this process."""

    stride = 1

    def __init__(self, breeder: Breeder, evaluator: Evaluator, threads: Threads) -> None:
        self._breeder, self._evaluator, self._threads = breeder, evaluator, threads
        self._on_the_table = breeder, evaluator
        self._brief: Brief | None = None
        self.notes: dict[str, Any] = {}

    def advance(
        self, populations: Sequence[Population | None], brief: Brief, generations: range, opening: bool
    ) -> tuple[Population, ...]:
        with _interruptible_compiler():
            return tuple(
                self.evolve(each, island, brief, generations, opening)
                for island, each in enumerate(populations)
            )

    def evolve(
        self, population: Population | None, island: int, brief: Brief, generations: range, opening: bool
    ) -> Population:
        """One island's part. The result depends on the arguments alone."""
        if brief is not self._brief:
            self._breeder, self._evaluator = self._on_the_table
            if brief.inputs:
                self._breeder = self._breeder._replace(grammar=brief.inputs.grammar)
                self._evaluator = self._evaluator.over(brief.inputs.columns)
            self._evaluator.aim(brief.goals)
            self._brief = brief
        if opening or population is None:
            population = cycle.start(population, brief, self._breeder, self._evaluator)
        for generation in generations:
            interrupts.check()
            population = cycle.step(
                population, brief, self._breeder, island, generation, self._evaluator, self._threads
            )
        return population


class _BetweenPasses(event.Listener):
    def on_start(self, event: Any) -> None:
        interrupts.check()

    def on_end(self, event: Any) -> None:
        pass


@contextmanager
def _interruptible_compiler() -> Iterator[None]:
    """Python raises `KeyboardInterrupt` only in the main thread, but any thread may be the one compiling."""
    with event.install_listener("numba:run_pass", _BetweenPasses()):
        yield
