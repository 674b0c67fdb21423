"""Everything that the search's next generation depends on."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from feat.evolution.population import Population
from feat.model.fit import Fit

SIZE_STEP = 1.06  # the archive keeps one model for each step of this ratio in size


class Round(NamedTuple):
    """A run of generations on one task, after which the model takes in what they found."""

    number: int
    start: int  # in generations
    end: int
    whole: bool  # individuals are whole models; otherwise they are blocks, which stand beside the model


class Lineage(NamedTuple):
    """How the populations of whole models are doing."""

    score: float  # of their best
    gain: float  # in their last round
    age: int  # in their own generations
    stall: int


@dataclass(frozen=True, eq=False)
class SearchState:
    generation: int
    round: Round
    model: Fit  # the best score so far
    improved_at: int  # the generation at which it last got noticeably better
    archive: tuple[Fit, ...]  # the least loss at each size
    lineage: Lineage
    wholes: tuple[Population, ...]  # for each island; they last from round to round
    blocks: tuple[Population, ...]  # for each island, during a round of blocks
    history: tuple[dict[str, Any], ...]

    @property
    def populations(self) -> tuple[Population, ...]:
        return self.wholes if self.round.whole else self.blocks

    def advanced(self, generation: int, populations: tuple[Population, ...]) -> "SearchState":
        if self.round.whole:
            return replace(self, generation=generation, wholes=populations)
        return replace(self, generation=generation, blocks=populations)


def archived(archive: tuple[Fit, ...], *fits: Fit) -> tuple[Fit, ...]:
    """The archive with these models considered, smallest first. None is dominated."""
    by_step: dict[int, Fit] = {}
    least = math.inf
    for fit in sorted((*archive, *fits), key=lambda fit: (fit.size, fit.loss)):
        if fit.loss < least:
            by_step[int(math.log(fit.size, SIZE_STEP))], least = fit, fit.loss
    return tuple(by_step.values())
