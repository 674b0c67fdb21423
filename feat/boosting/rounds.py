"""The search: evolve against what the base model lacks, try the most promising formulas on it, and repeat."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from feat.boosting.candidates import Candidate, Pool
from feat.boosting.evolving import MOST_TERMS, Evolution
from feat.boosting.steps import Lack
from feat.boosting.trials import Trials
from feat.model.fitted import Feature
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.runs.clock import Clock
from feat.settings import Settings

GENERATIONS = 40  # on each aim, in each round
PATIENCE = 3  # trials in a row that may fail before a round ends
ALIKE = 0.98  # the rank correlation with a formula that was tried, from which another is not worth a trial


class Stop(Exception):
    """With the reason."""


class Rounds:
    def __init__(
        self, trials: Trials, lack: Callable[[], Lack], evolution: Evolution, settings: Settings, clock: Clock
    ) -> None:
        self.trials, self.lack, self.evolution, self.settings, self.clock = (
            trials,
            lack,
            evolution,
            settings,
            clock,
        )
        self.pool: Pool = evolution.pool
        self.history: list[dict[str, Any]] = []
        self.tried: list[Candidate] = []
        self.improved_at = 0

    def run(self) -> str:
        """Returns why it stopped."""
        settings, number = self.settings, 0
        is_bounded = (settings.gens, settings.max_stall, settings.max_time) != (None, None, None)
        try:
            for start in settings.starting_features:
                if given := self.pool.candidate(start, 0.0):
                    self._try(given, price=0.0)
            while self._round(number) or is_bounded:
                number += 1
                if self._room() == 0:
                    return "gens" if settings.gens == len(self.history) else "max_stall"
        except Stop as stop:
            return str(stop)
        except KeyboardInterrupt:
            return "interrupted"
        return "max_stall"

    def _room(self) -> int:
        """The generations that this round may have."""
        gens, stall, done = self.settings.gens, self.settings.max_stall, len(self.history)
        limits = [] if gens is None else [gens - done]
        return min([2 * GENERATIONS, *limits, *([self.improved_at + stall - done] if stall else [])])

    def _round(self, number: int) -> bool:
        """Whether it found a feature."""
        lack, pool, before = self.lack(), self.pool, len(self.trials.kept)
        whole = lack.whole([pool.steps(each.expression) for each in self.trials.kept])
        candidates, room = pool.ranked(pool.pairs(whole), lack), self._room()
        seeds = [each.expression for each in candidates]
        for aim, terms, count in (whole, MOST_TERMS, room - room // 2), (lack, 2, room // 2):
            candidates += pool.ranked(self._evolved(aim, number, seeds, terms, count), lack)
        failures = 0
        while failures < PATIENCE and (candidates := list(filter(self._is_new, candidates))):
            best = max(candidates, key=lambda each: each.promise)
            if best.promise <= 0:
                break
            if self._try(best, pool.price(best.expression)):
                failures, candidates = 0, pool.ranked([each.expression for each in candidates], self.lack())
            else:
                failures += 1
        return len(self.trials.kept) > before

    def _evolved(self, aim: Lack, turn: int, seeds: list[Expr], terms: int, count: int) -> Iterable[Expr]:
        first, last = len(self.history), None
        for bred in self.evolution.generations(
            *aim.direction(turn), seeds, terms, range(first, first + count)
        ):
            last = bred
            row = {
                "generation": len(self.history) + 1,
                "seconds": self.clock.elapsed,
                "loss": self.trials.loss,
                "nodes": sum(each.expression.size for each in self.trials.kept),
            }
            self.history.append(row)
            if self.settings.callback and self.settings.callback(dict(row)):
                raise Stop("callback")
            self._check_time()
        return self.evolution.harvest(*last) if last else []

    def _is_new(self, candidate: Candidate) -> bool:
        return all(abs(candidate.ranks @ each.ranks) < ALIKE for each in self.tried)

    def _try(self, candidate: Candidate, price: float) -> bool:
        self._check_time()
        self.tried.append(candidate)
        study = self.trials.study
        values = evaluate(candidate.expression, study.columns, len(study.y))
        values = values[np.isfinite(values)]
        low, middle, high = np.quantile(values, [0, 0.5, 1]).tolist()
        ok = self.trials.confirms(Feature(candidate.expression, middle, low, high, None, 0.0), price)
        if not ok:
            return False
        self.improved_at = len(self.history)
        if len(self.trials.kept) == self.settings.max_dim:
            raise Stop("max_dim")
        return True

    def _check_time(self) -> None:
        if self.clock.left <= 0:
            raise Stop("max_time")
