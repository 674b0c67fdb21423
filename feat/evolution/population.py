"""A scored population, as arrays."""

from typing import Any, NamedTuple

import numpy as np

from feat.backends.evaluator import Scores
from feat.backends.jit import copy_items, entry, inlined, take_ticket
from feat.program.genome import GENE, MAX_FEATURES, MAX_GENES, Genomes
from feat.threads import ALONE, Threads

RUN = 64  # individuals that a thread copies at a time
THREAD_SHARE = 512  # fewer take less time to copy than waking a thread does
NO_GENES = np.zeros(MAX_GENES, GENE)


class Population(NamedTuple):
    genomes: Genomes
    size: np.ndarray  # (individuals,) int64: the description length, by the round's tariff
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
        """Its genes are left unset: clearing them would take longer than copying the few in use."""
        genomes = Genomes(np.empty((count, MAX_GENES), GENE), np.zeros(count, np.int32))
        return cls(genomes, np.zeros(count, np.int64), Scores.blank(count, cases))

    def whole(self) -> "Population":
        """Every individual. Of a population that lives on a worker, this process holds only a digest."""
        return self

    def part(self, start: int, stop: int) -> "Population":
        """A view of a run of individuals."""
        return Population.of(*(array[start:stop] for array in self.arrays))

    def take(
        self, indices: np.ndarray, more: "Population | None" = None, threads: Threads = ALONE
    ) -> "Population":
        """A copy of some individuals. The indices go on into `more`."""
        taken = Population.blank(len(indices), self.scores.errors.shape[1])
        threads.share(
            lambda thread, counter: _take(self, more or self, indices, taken, NO_GENES, counter),
            len(indices) // THREAD_SHARE,
        )
        return taken

    def join(self, other: "Population") -> "Population":
        return self.take(np.arange(len(self.size) + len(other.size)), other)


@entry
def _take(first: Any, second: Any, indices: Any, taken: Any, no_genes: Any, counter: Any) -> None:
    for _ in range(0, len(indices), RUN):
        start = RUN * take_ticket(counter)
        for to in range(start, min(start + RUN, len(indices))):
            i = indices[to]
            copy_items(taken.genomes.genes[to], no_genes, MAX_GENES)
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
