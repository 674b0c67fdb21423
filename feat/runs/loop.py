"""The search: rounds of evolution, each followed by the growth of the model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from feat.evolution import cycle
from feat.evolution.cycle import Brief
from feat.program.expression import Expr
from feat.runs import interrupts
from feat.runs.clock import Clock
from feat.runs.effort import Effort
from feat.runs.islands import Islands
from feat.search.context import Context
from feat.search.folds import is_regrown
from feat.search.growth import close_round, unbiased, under_estimated_noise
from feat.search.laws import with_laws
from feat.search.offers import terms_per_round
from feat.search.opening import make_brief
from feat.search.racing import raced
from feat.search.rules import NOISY
from feat.search.schedule import next_round
from feat.search.state import SearchState

EXACT_FIT = 1e-20  # the relative loss at which a fit is exact
TO_SHORTEN = 40  # generations that an exact fit gets to become shorter
FINISH_IN_ROUNDS = 2, 6  # closings of a round that the chosen model's finish takes, and the whole front's
FINISH_SHARE = 0.25
FOLD_ROUNDS, FOLD_SHARE = 14, 0.4  # the folds take about as long as so many steps of growth
LAST_SAMPLE_ROUNDS = 1.8  # closings that there must be time for on a larger sample, the finish included
ROWS_POWER = 0.75  # a closing's time grows as this power of its rows
FINISH_SECONDS = 0.08


class Search:
    """`state` is whole at every moment, so a search can be stopped, saved and resumed anywhere."""

    def __init__(self, state: SearchState, context: Context, islands: Islands, clock: Clock) -> None:
        self.state, self._context, self._islands, self._clock = state, context, islands, clock
        self._brief: Brief | None = make_brief(state, context)
        self._closing_seconds, self._timed_rows = 0.0, state.rows
        self._growth_seconds = 0.0
        self._earlier_seconds = state.history[-1]["seconds"] if state.history else 0.0

    def run(self, watch: Callable[[SearchState, dict[str, Any]], str | None]) -> str:
        """Searches until there is a reason to stop, and returns it. `watch` sees each row of the history,
        and may give a reason of its own."""
        while not (reason := self._reason_to_stop()):
            interrupts.check()
            before = self.state, self._brief
            self._advance(self._islands.stride)
            for row in self.state.history[len(before[0].history) :]:
                if reason := watch(self.state, row):
                    if row["generation"] < self.state.generation:  # a cluster ran ahead: end where asked to
                        self.state, self._brief = before
                        self._advance(row["generation"] - self.state.generation)
                    return reason
        return reason

    def outcome(self) -> tuple[SearchState, list[tuple[Expr, ...]]]:
        """The state as if the round ended here, and the front of the populations of whole models."""
        state = self.state
        if state.generation > state.round.start:
            state = close_round(state, self._brief, self._context)
        return unbiased(state, self._context), [
            self._context.raw(each) for population in state.wholes for each in cycle.front(population)
        ]

    def _advance(self, stride: int) -> None:
        state, context, brief = self.state, self._context, self._brief
        stop = min(state.generation + stride, state.round.end, context.rules.gens or state.round.end)
        generations = range(state.generation, stop)
        if brief is not None:
            populations, opening = (
                state.populations or [None] * context.rules.islands,
                state.generation == state.round.start,
            )
            state = state.advanced(stop, self._islands.advance(populations, brief, generations, opening))
        rows = [self._row(state, generation + 1) for generation in generations]
        if stop == state.round.end:
            began = self._clock.elapsed
            state = close_round(state, brief, context)
            if brief is None:
                self._growth_seconds = max(self._growth_seconds, self._clock.elapsed - began)
            is_guess = state.rows != self._timed_rows
            self._closing_seconds = max(
                self._clock.elapsed - began, 0.9 * self._closing_seconds * (not is_guess)
            )
            lawful = with_laws(state, context, lambda: self._clock.left > self._finish_seconds())
            state = lawful if lawful.model is state.model else under_estimated_noise(lawful, context)
            self._timed_rows, state = state.rows, raced(state, context, self._affordable_rows(state))
            self._closing_seconds *= (state.rows / self._timed_rows) ** ROWS_POWER
            state = replace(state, round=next_round(state, context.of(state), context.rules.first_rows))
            brief, rows[-1:] = make_brief(state, context), [self._row(state, stop)] if rows else []
        self.state, self._brief = replace(state, history=(*state.history, *rows)), brief

    def _row(self, state: SearchState, generation: int) -> dict[str, Any]:
        best, seconds = (
            min(state.archive, key=lambda model: model.shown_loss),
            self._earlier_seconds + self._clock.elapsed,
        )
        row = {
            "generation": generation,
            "seconds": seconds,
            "loss": float(best.shown_loss),
            "nodes": int(best.size),
        }
        return row | self._islands.notes

    def _reason_to_stop(self) -> str | None:
        state, rules = self.state, self._context.rules
        stall = state.round.start - state.improved_at
        if state.model.loss < EXACT_FIT and (stall >= TO_SHORTEN or not state.model.features):
            return "exact"
        patience = rules.noisy_stall if state.model.loss > NOISY else rules.max_stall
        if reason := Effort(rules.gens, patience).reason_to_stop(state.generation, stall):
            return reason
        return "max_time" if self._clock.left < self._finish_seconds() else None

    def _affordable_rows(self, state: SearchState) -> float:
        closings = max(self._clock.left, 0) / (LAST_SAMPLE_ROUNDS * self._closing_seconds + 1e-9)
        return state.rows * closings ** (1 / ROWS_POWER)

    def _finish_seconds(self) -> float:
        """For one more closing and the chosen model; and for the front, if that is no great share."""
        closing, more_rows = self._closing_seconds, (self._context.rows / self.state.rows) ** 0.5
        chosen, front = (rounds * closing for rounds in FINISH_IN_ROUNDS)
        chosen /= terms_per_round(self._context.of(self.state))  # a closing that takes more terms is longer
        share = FINISH_SHARE * self._clock.limit - closing
        folds = (
            FOLD_ROUNDS * self._growth_seconds * is_regrown(self._context.of(self.state), self.state.model)
        )
        if folds > (most := FOLD_SHARE * self._clock.limit):  # a search that still gains has the better claim
            folds = 0 if self.state.growing else most
        return FINISH_SECONDS + closing + folds + max(chosen, min(front * more_rows, share))
