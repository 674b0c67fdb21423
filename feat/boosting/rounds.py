"""The search: evolve against what the base model lacks, try the most promising formulas on it, and repeat."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from feat.boosting import scan
from feat.boosting.candidates import Candidate, Pool
from feat.boosting.evolving import Evolution
from feat.boosting.steps import Lack
from feat.boosting.trials import Trials
from feat.model.fitted import Feature
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.runs.clock import Clock
from feat.settings import Settings

GENERATIONS = 40  # on each aim, in each round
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
                    self._try(given)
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
        lack, before = self.lack(), len(self.trials.kept)
        sources = list(self._sources(lack, number))
        # The cheap judge can be wrong about a whole kind of formula, so a failure ends one source's turn.
        while offers := [
            (promise, place, candidate)
            for place, source in enumerate(sources)
            for candidate in filter(self._is_new, source)
            if (promise := self.pool.promise(candidate, lack)) > 0
        ]:
            _, place, candidate = max(offers, key=lambda offer: offer[0])
            if self._try(candidate):
                lack = self.lack()
            else:
                del sources[place]
        return len(self.trials.kept) > before

    def _sources(self, lack: Lack, turn: int) -> Iterator[list[Candidate]]:
        pool, room = self.pool, self._room()
        kept = tuple(each.expression for each in self.trials.kept)
        whole = pool.beside(lack, kept).whole()
        leaves = scan.leading_columns(pool, whole)
        if len(pool.given) < pool.own:
            yield pool.shortlist(scan.summaries(pool), lack)
        yield (grouped := pool.shortlist(scan.statistics(pool), lack))
        yield (paired := pool.shortlist(scan.pairs(pool, leaves), lack))
        seeds = [each.expression for each in (*paired, *grouped)]
        yield pool.shortlist(scan.extended(pool, seeds[:2], leaves), lack)
        for strong in scan.strongest_columns(pool, lack, kept):
            rest = pool.beside(lack, (*kept, *strong)).whole()
            sums = [
                each
                for k in range(len(rest.weights))
                for each in scan.scores(pool, *rest.direction(k), seeds[:1], strong)
            ]
            yield pool.shortlist(sums, lack, beside=(*kept, *strong), by_chance=False)
        yield pool.shortlist(self._evolved(whole, turn, seeds, scan.MOST_TERMS, room - room // 2), lack, kept)
        yield pool.shortlist(self._evolved(lack, turn, seeds, 2, room // 2), lack)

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

    def _try(self, candidate: Candidate) -> bool:
        self._check_time()
        self.tried.append(candidate)
        study = self.trials.study
        values = evaluate(candidate.expression, study.columns, len(study.y))
        values = values[np.isfinite(values)]
        low, middle, high = np.quantile(values, [0, 0.5, 1]).tolist()
        if not self.trials.confirms(
            Feature(candidate.expression, middle, low, high, None, 0.0), candidate.price
        ):
            return False
        self.improved_at = len(self.history)
        if len(self.trials.kept) == self.settings.max_dim:
            raise Stop("max_dim")
        return True

    def _check_time(self) -> None:
        if self.clock.left <= 0:
            raise Stop("max_time")
