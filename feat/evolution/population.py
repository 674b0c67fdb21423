"""A scored population, as arrays."""

from typing import Any, NamedTuple

import numpy as np

from feat.backends.evaluator import Scores
from feat.backends.jit import copy_items, entry, inlined
from feat.program.genome import MAX_FEATURES, Genomes


class Population(NamedTuple):
    genomes: Genomes
    size: np.ndarray  # (individuals,) int64
    scores: Scores

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return *self.genomes, self.size, *self.scores

    @classmethod
    def of(cls, *arrays: np.ndarray) -> "Population":
        """The inverse of `arrays`."""
        return cls(Genomes(*arrays[:2]), arrays[2], Scores(*arrays[3:]))

    @classmethod
    def blank(cls, count: int, cases: int) -> "Population":
        return cls(Genomes.blank(count), np.zeros(count, np.int64), Scores.blank(count, cases))

    def whole(self) -> "Population":
        """Every individual. Of a population that lives on a worker, this process holds only a digest."""
        return self

    def part(self, start: int, stop: int) -> "Population":
        """A view of a run of individuals."""
        return Population.of(*(array[start:stop] for array in self.arrays))

    def take(self, indices: np.ndarray, more: "Population | None" = None) -> "Population":
        """A copy of some individuals. The indices go on into `more`."""
        taken = Population.blank(len(indices), self.scores.errors.shape[1])
        _take(self, more or self, indices, taken)
        return taken

    def join(self, other: "Population") -> "Population":
        return self.take(np.arange(len(self.size) + len(other.size)), other)


@entry
def _take(first: Any, second: Any, indices: Any, taken: Any) -> None:
    """Copies only the genes in use, which are a fraction of a genome."""
    for to in range(len(indices)):
        i = indices[to]
        if i < len(first.size):
            _copy_individual(first, i, taken, to)
        else:
            _copy_individual(second, i - len(first.size), taken, to)


@inlined
def _copy_individual(source: Any, i: int, target: Any, to: int) -> None:
    length, old, new = source.genomes.length[i], source.scores, target.scores
    target.genomes.length[to], target.size[to], new.loss[to] = length, source.size[i], old.loss[i]
    copy_items(target.genomes.genes[to], source.genomes.genes[i], length)
    copy_items(new.coef[to], old.coef[i], MAX_FEATURES)
    copy_items(new.importance[to], old.importance[i], MAX_FEATURES)
    copy_items(new.errors[to], old.errors[i], old.errors.shape[1])
