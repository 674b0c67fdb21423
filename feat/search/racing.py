"""Takes the search on to more rows, once those that it has can tell it little more."""

from dataclasses import replace

from feat.program.genome import MAX_FEATURES
from feat.search.context import Context
from feat.search.growth import judged_again
from feat.search.schedule import WARMED_UP
from feat.search.state import SearchState, Work

STEP = 4  # each sample has this many times the rows of the last
LEAST_STEP = 1.5
PATIENCE = 240  # generations. More rows only slow the search for the form of a law, or of a short model


def raced(state: SearchState, context: Context, affordable: float) -> SearchState:
    """`affordable` is the most rows that there is time for."""
    rows = context.rows if STEP * LEAST_STEP * state.rows > context.rows else STEP * state.rows
    if affordable < min(STEP * rows, context.rows):  # there is time for one more sample only
        rows = int(affordable)
    if (
        rows < min(LEAST_STEP * state.rows, context.rows)
        or rows == state.rows
        or not _is_spent(state, context)
    ):
        return state
    state = judged_again(state, context, rows, state.noise)
    return replace(state, growing=True, improved_at=state.generation)


def _is_spent(state: SearchState, context: Context) -> bool:
    stall = state.generation - state.improved_at
    if state.model.is_law:
        return stall >= PATIENCE
    # A sample's own chance gains would go on for long, so each gets only a few rounds.
    if state.rows > context.rules.first_rows:
        return state.round.work is Work.GROWTH
    return state.round.number >= WARMED_UP and (
        not state.growing or state.generation > PATIENCE or len(state.model.features) > MAX_FEATURES
    )
