"""Runs every island's population through some generations of a task."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from numba.core import event

from feat import interrupts
from feat.backends.evaluator import Evaluator
from feat.backends.threads import Threads
from feat.evolution import block
from feat.evolution.block import Breeder, Task
from feat.evolution.population import Population


class Islands(Protocol):
    stride: int  # the most generations that are worth asking for at once
    notes: dict[str, Any]  # columns that the last `advance` adds to its rows of the history

    def advance(
        self, populations: Sequence[Population | None], task: Task, generations: range, opening: bool
    ) -> tuple[Population, ...]:
        """The populations after these generations. `opening` says that the round begins with them."""


class LocalIslands:
    """The islands one after another, in this process."""

    stride = 1

    def __init__(self, breeder: Breeder, evaluator: Evaluator, threads: Threads) -> None:
        self._breeder, self._evaluator, self._threads = breeder, evaluator, threads
        self._task: Task | None = None
        self.notes: dict[str, Any] = {}

    def advance(
        self, populations: Sequence[Population | None], task: Task, generations: range, opening: bool
    ) -> tuple[Population, ...]:
        with _interruptible_compiler():
            return tuple(
                self.evolve(each, island, task, generations, opening)
                for island, each in enumerate(populations)
            )

    def evolve(
        self, population: Population | None, island: int, task: Task, generations: range, opening: bool
    ) -> Population:
        """One island's part. The result depends on the arguments alone."""
        if task is not self._task:
            self._evaluator.aim(task.targets, task.weights)
            self._task = task
        if opening or population is None:
            population = block.start(population, task, self._breeder, self._evaluator)
        for generation in generations:
            interrupts.check()
            population = block.step(
                population, task, self._breeder, island, generation, self._evaluator, self._threads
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
