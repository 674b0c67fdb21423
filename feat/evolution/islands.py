"""Runs every island's population through some generations of a task."""

from collections.abc import Sequence
from typing import Protocol

from feat.backends.evaluator import Evaluator
from feat.backends.threads import Threads
from feat.evolution import block
from feat.evolution.block import Breeder, Task
from feat.evolution.population import Population


class Islands(Protocol):
    stride: int  # the most generations that are worth asking for at once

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

    def advance(
        self, populations: Sequence[Population | None], task: Task, generations: range, opening: bool
    ) -> tuple[Population, ...]:
        return tuple(
            self.evolve(each, island, task, generations, opening) for island, each in enumerate(populations)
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
            population = block.step(
                population, task, self._breeder, island, generation, self._evaluator, self._threads
            )
        return population
