"""Which kind of round comes next. The choice depends on the state alone, never on the clock or on `gens`."""

from feat.program.nodes import Op
from feat.scoring.candidate import LAWLIKE
from feat.scoring.problem import Problem
from feat.search.state import Round, SearchState, Work

GROWTH_ROUNDS = 6  # at most, before any population is evolved
FIRST_ROUNDS = (4, 8, 16, 24)  # short, so that a loss other than squared error is soon linearised anew
WARMED_UP = GROWTH_ROUNDS + len(FIRST_ROUNDS) - 1
LENGTH = {Work.WHOLE: 32, Work.BLOCK: 12, Work.FRESH: 60}
CLOSE = 0.05  # whole individuals compete with the grown model while within this much of its score per row
CATCHING_UP = 3  # or while they would reach it in this many rounds

W, B, F = Work.WHOLE, Work.BLOCK, Work.FRESH
FOR_LAWS = (F, F, B, F, F, F, F, F, F, W)
FOR_SHORT_MODELS = (W, W, B, W, W, B, F)
FOR_LARGE_MODELS = (W, B, B, B, B, B, B, B, B, B, B, B)


def next_round(state: SearchState, problem: Problem, first_rows: int) -> Round:
    number, start = state.round.number + 1, state.generation
    # Terms that patch up a law's approximation make every later round slow.
    is_early = number < GROWTH_ROUNDS and not seeks_law(state, problem)
    if (is_early or state.rows > first_rows) and state.growing and not state.model.is_law:
        return Round(number, start, start, Work.GROWTH)
    number = max(number, GROWTH_ROUNDS)
    if (turn := number - GROWTH_ROUNDS - len(FIRST_ROUNDS)) < 0 and not seeks_law(state, problem):
        return Round(number, start, start + FIRST_ROUNDS[turn], Work.WHOLE)
    cycle = _cycle(state, problem)
    work = cycle[turn % len(cycle)]
    if work is Work.BLOCK and not state.model.features:
        work = Work.FRESH
    # Closing a round takes longer on more rows, and evolving does not.
    return Round(number, start, start + int(LENGTH[work] * (state.rows / first_rows) ** 0.5), work)


def seeks_law(state: SearchState, problem: Problem) -> bool:
    """Levels of very unlike sizes, such as shops, also leave little to explain, but no law."""
    model = state.model
    if not (problem.likelihood.is_quadratic and model.loss < LAWLIKE):
        return False
    tables = (each for each in model.features if each.is_table)
    return model.is_law or not any(part.op == Op.CATEGORY_COLUMN for each in tables for part in each.walk())


def _cycle(state: SearchState, problem: Problem) -> tuple[Work, ...]:
    if seeks_law(state, problem):
        return FOR_LAWS
    behind = state.lineage.score - state.model.score
    competes = behind < max(CLOSE * problem.length, CATCHING_UP * state.lineage.gain)
    return FOR_SHORT_MODELS if competes else FOR_LARGE_MODELS
