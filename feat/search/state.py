"""Everything that the search's next generation depends on."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

from feat.evolution.population import Population
from feat.scoring.candidate import Candidate
from feat.scoring.problem import Noise

SIZE_STEP = 1.12  # the archive keeps one model for each step of this ratio in size


class Work(IntEnum):
    """What a round's individuals are."""

    WHOLE = 0  # whole models, from populations that last through the search
    BLOCK = 1  # a few features, which stand beside the rest of the model
    FRESH = 2  # whole models, from new populations: a way out of a local optimum
    GROWTH = 3  # there are none: the model only grows


class Round(NamedTuple):
    """A run of generations on one task, after which the model takes in what they found."""

    number: int
    start: int  # in generations
    end: int
    work: Work


class Lineage(NamedTuple):
    """How the search for a model that fits in one individual is going."""

    score: float  # the best from the lasting populations
    gain: float  # in their last round
    restarts: int  # fresh searches for a law so far

    def after(self, work: Work, score: float, was_warped: bool) -> "Lineage":
        if work is Work.WHOLE:
            return Lineage(
                min(self.score, score), self.score - score if score < self.score else 0.0, self.restarts
            )
        return self._replace(restarts=self.restarts + was_warped)


@dataclass(frozen=True, eq=False)
class SearchState:
    generation: int
    round: Round
    model: Candidate  # the best score so far
    improved_at: int  # the generation at which it last got noticeably better
    archive: tuple[Candidate, ...]  # the best score at each size
    lineage: Lineage
    wholes: tuple[Population, ...]  # for each island; they last from round to round
    others: tuple[Population, ...]  # for each island, during a round of another kind
    history: tuple[dict[str, Any], ...]
    rows: int  # the scores were made on so many of the shuffled rows
    noise: Noise  # what the scores were made under
    growing: bool = True  # whether the last round was a noticeable gain

    @property
    def populations(self) -> tuple[Population, ...]:
        return self.wholes if self.round.work is Work.WHOLE else self.others

    def advanced(self, generation: int, populations: tuple[Population, ...]) -> "SearchState":
        if self.round.work is Work.WHOLE:
            return replace(self, generation=generation, wholes=populations)
        return replace(self, generation=generation, others=populations)


def archived(
    archive: tuple[Candidate, ...], *models: Candidate, step: float = SIZE_STEP
) -> tuple[Candidate, ...]:
    """The archive with these models considered, smallest first."""
    by_step: dict[int, Candidate] = {}
    for model in sorted((*archive, *models), key=lambda model: model.score):
        by_step.setdefault(int(math.log(model.size, step)), model)
    return tuple(by_step[each] for each in sorted(by_step))
