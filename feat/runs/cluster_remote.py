"""A population that lives on a worker, as the fitting process knows it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from feat.evolution.cycle import Brief
from feat.evolution.population import Population
from feat.runs.islands import LocalIslands


class Step(NamedTuple):
    """Some generations of one brief, which every island runs."""

    brief: Brief
    generations: range
    opening: bool


class Lineage(NamedTuple):
    """How to make an island's population again, from the last one that this process held."""

    island: int
    origin: Population | None
    steps: tuple[Step, ...]

    @classmethod
    def after(cls, population: Population | None, island: int, step: Step) -> "Lineage":
        past = population.lineage if isinstance(population, RemotePopulation) else cls(island, population, ())
        return past._replace(steps=(*past.steps, step))

    def replay(self, islands: LocalIslands) -> Population:
        population = self.origin
        for step in self.steps:
            population = islands.evolve(population, self.island, *step)
        assert population is not None
        return population


class RemotePopulation(Population):
    """Holds only a digest of the population. The worker keeps the rest for as long as this object lives."""

    lineage: Lineage
    future: Any  # of the worker's `IslandResult`
    _fetch: Callable[["RemotePopulation"], Population]
    _whole: Population | None = None

    @classmethod
    def at(
        cls,
        future: Any,
        digest: Population,
        lineage: Lineage,
        fetch: Callable[["RemotePopulation"], Population],
    ) -> "RemotePopulation":
        remote = cls(*digest)
        remote.future, remote.lineage, remote._fetch = future, lineage, fetch
        return remote

    def whole(self) -> Population:
        if self._whole is None:
            self._whole = self._fetch(self)
        return self._whole
