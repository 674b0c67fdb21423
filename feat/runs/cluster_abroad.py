"""A population that lives on a worker, as the fitting process knows it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from feat.evolution.cycle import Brief
from feat.evolution.population import Population
from feat.runs.islands import LocalIslands


class Leg(NamedTuple):
    """What one trip does to each island."""

    brief: Brief
    generations: range
    opening: bool


class Journey(NamedTuple):
    """How to make an island's population again, from the last one that this process held."""

    island: int
    origin: Population | None
    legs: tuple[Leg, ...]

    @classmethod
    def after(cls, population: Population | None, island: int, leg: Leg) -> "Journey":
        past = population.journey if isinstance(population, Abroad) else cls(island, population, ())
        return past._replace(legs=(*past.legs, leg))

    def replay(self, islands: LocalIslands) -> Population:
        population = self.origin
        for leg in self.legs:
            population = islands.evolve(population, self.island, *leg)
        assert population is not None
        return population


class Abroad(Population):
    """Its own arrays are the population's digest. The worker keeps the rest for as long as this lives."""

    journey: Journey
    future: Any  # of the worker's report
    _fetch: Callable[["Abroad"], Population]
    _whole: Population | None = None

    @classmethod
    def at(
        cls, future: Any, digest: Population, journey: Journey, fetch: Callable[["Abroad"], Population]
    ) -> "Abroad":
        abroad = cls(*digest)
        abroad.future, abroad.journey, abroad._fetch = future, journey, fetch
        return abroad

    def whole(self) -> Population:
        if self._whole is None:
            self._whole = self._fetch(self)
        return self._whole
