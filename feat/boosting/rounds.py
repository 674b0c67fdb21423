"""The search: evolve against what the base model lacks, try the most promising formulas on it, and repeat."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from feat.boosting import listing
from feat.boosting.confirmation import Confirmation
from feat.boosting.evolving import Evolution
from feat.boosting.residuals import OutOfFold
from feat.boosting.screening import Proposal, Screening
from feat.model.fitted import Feature
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.runs.clock import Clock
from feat.runs.effort import Effort
from feat.settings import Settings

GENERATIONS = 40  # on each aim, in each round
ALIKE = 0.98  # the rank correlation with a formula that was tried, from which another is not worth a trial


class Stop(Exception):
    """With the reason."""


class Rounds:
    def __init__(
        self,
        confirmation: Confirmation,
        out_of_fold: Callable[[], OutOfFold],
        evolution: Evolution,
        settings: Settings,
        clock: Clock,
    ) -> None:
        self.confirmation = confirmation
        self.out_of_fold = out_of_fold
        self.evolution = evolution
        self.settings = settings
        self.clock = clock
        self.effort = Effort(settings.gens, settings.max_stall)
        self.screening: Screening = evolution.screening
        self.history: list[dict[str, Any]] = []
        self.tried: list[Proposal] = []
        self.improved_at = 0

    def run(self) -> str:
        """Returns why it stopped."""
        settings, number = self.settings, 0
        is_bounded = (settings.gens, settings.max_stall, settings.max_time) != (None, None, None)
        try:
            for start in settings.starting_features:
                if given := self.screening.candidate(start, 0.0):
                    self._try(given)
            while self._round(number) or is_bounded:
                number += 1
                if reason := self.effort.reason_to_stop(*self._progress()):
                    return reason
        except Stop as stop:
            return str(stop)
        except KeyboardInterrupt:
            return "interrupted"
        return "max_stall"

    def _progress(self) -> tuple[int, int]:
        """The generations so far, and those since the last new feature."""
        return len(self.history), len(self.history) - self.improved_at

    def _round(self, number: int) -> bool:
        """Whether it found a feature."""
        out_of_fold, before = self.out_of_fold(), len(self.confirmation.kept)
        sources = list(self._sources(out_of_fold, number))
        # The step function can be wrong about a whole kind of formula, so a failure ends one source's turn.
        while offers := [
            (promise, place, candidate)
            for place, source in enumerate(sources)
            for candidate in filter(self._is_new, source)
            if (promise := self.screening.promise(candidate, out_of_fold)) > 0
        ]:
            _, place, candidate = max(offers, key=lambda offer: offer[0])
            if self._try(candidate):
                out_of_fold = self.out_of_fold()
            else:
                del sources[place]
        return len(self.confirmation.kept) > before

    def _sources(self, out_of_fold: OutOfFold, turn: int) -> Iterator[list[Proposal]]:
        screening, room = (
            self.screening,
            min([2 * GENERATIONS, *self.effort.left(*self._progress()).values()]),
        )
        kept = tuple(each.expression for each in self.confirmation.kept)
        whole = screening.beside(out_of_fold, kept).whole()
        leaves = listing.leading_columns(screening, whole)
        if len(screening.given) < screening.own:
            yield screening.shortlist(listing.summaries(screening), out_of_fold)
        yield (grouped := screening.shortlist(listing.statistics(screening), out_of_fold))
        yield (paired := screening.shortlist(listing.pairs(screening, leaves), out_of_fold))
        seeds = [each.expression for each in (*paired, *grouped)]
        yield screening.shortlist(listing.extended(screening, seeds[:2], leaves), out_of_fold)
        for strong in listing.strongest_columns(screening, out_of_fold, kept):
            rest = screening.beside(out_of_fold, (*kept, *strong)).whole()
            sums = [
                each
                for k in range(len(rest.weights))
                for each in listing.scores(screening, *rest.direction(k), seeds[:1], strong)
            ]
            yield screening.shortlist(sums, out_of_fold, beside=(*kept, *strong), by_chance=False)
        yield screening.shortlist(
            self._evolved(whole, turn, seeds, listing.MOST_TERMS, room - room // 2), out_of_fold, kept
        )
        yield screening.shortlist(self._evolved(out_of_fold, turn, seeds, 2, room // 2), out_of_fold)

    def _evolved(
        self, aim: OutOfFold, turn: int, seeds: list[Expr], terms: int, count: int
    ) -> Iterable[Expr]:
        first, last = len(self.history), None
        for bred in self.evolution.generations(
            *aim.direction(turn), seeds, terms, range(first, first + count)
        ):
            last = bred
            row = {
                "generation": len(self.history) + 1,
                "seconds": self.clock.elapsed,
                "loss": self.confirmation.loss,
                "nodes": sum(each.expression.size for each in self.confirmation.kept),
            }
            self.history.append(row)
            if self.settings.callback and self.settings.callback(dict(row)):
                raise Stop("callback")
            self._check_time()
        return self.evolution.harvest(*last) if last else []

    def _is_new(self, candidate: Proposal) -> bool:
        return all(abs(candidate.ranks @ each.ranks) < ALIKE for each in self.tried)

    def _try(self, candidate: Proposal) -> bool:
        self._check_time()
        self.tried.append(candidate)
        data = self.confirmation.data
        values = evaluate(candidate.expression, data.columns, len(data.y))
        values = values[np.isfinite(values)]
        low, middle, high = np.quantile(values, [0, 0.5, 1]).tolist()
        if not self.confirmation.confirms(
            Feature(candidate.expression, middle, low, high, None, 0.0), candidate.price
        ):
            return False
        self.improved_at = len(self.history)
        if len(self.confirmation.kept) == self.settings.max_dim:
            raise Stop("max_dim")
        return True

    def _check_time(self) -> None:
        if self.clock.left <= 0:
            raise Stop("max_time")
