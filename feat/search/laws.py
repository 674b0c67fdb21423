"""The search for a law by its structure: direct fits, and fresh populations on a smaller problem."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from feat.backends.evaluator import Batch, padded_length
from feat.backends.rows import DeviceRows
from feat.data.inputs import Kind
from feat.evolution import cycle
from feat.evolution.cycle import Brief, OwnInputs, make_goals
from feat.evolution.grammar import make_grammar
from feat.evolution.tariff import tariff
from feat.laws.smaller import Smaller
from feat.laws.structure import Structure
from feat.laws.warps import INVERSE_SQUARE, PLAIN, RECIPROCAL, SQUARE, Warp
from feat.program.expression import Expr, column
from feat.program.nodes import LOOKUP_OPS, NODES, Op
from feat.program.scaling import Scaling
from feat.scoring.candidate import LAWLIKE, Candidate, best
from feat.scoring.problem import FEW_ROWS, ROUNDED, Problem
from feat.scoring.score import judge
from feat.scoring.tuning import may_lack_intercept, retuned
from feat.search.context import Context
from feat.search.regimes import with_two_regimes
from feat.search.schedule import WARMED_UP, seeks_law
from feat.search.state import SearchState, Work, archived
from feat.search.warps import target_of

MOST_COLUMNS, FEWEST_VALUES, FEWEST_ROWS = 12, 3, 10
NEAR = 10 * LAWLIKE  # the loss of a model that may be a poor approximation of a law
WIDE = 50  # with a target's large values so many times its small ones, no loss says how near a law is
ROUGH = 0.6  # of the variance: what a quick surface may leave of a law over many decades
LAW_SIZE = 36  # the largest individual in a fresh search for a law
LEADERS, RETUNED = 4, 3
# The warp of each fresh round in turn, and which problem it is for. None stands for the table itself.
TURNS = (
    None,
    (PLAIN, 0),
    (SQUARE, 0),
    (PLAIN, 1),
    None,
    (PLAIN, 0),
    (RECIPROCAL, 0),
    None,
    (INVERSE_SQUARE, 0),
)
KINKED = frozenset({Op.RELU, Op.IF, Op.ITE})


class SmallerRound(NamedTuple):
    structure: Structure
    problem: Smaller
    warp: Warp

    @property
    def scaling(self) -> Scaling:
        return Scaling.of(self.problem.variables, [Kind.FLOAT] * len(self.problem.variables))

    def brief(self, context: Context) -> Brief:
        rules = context.rules
        variables = self.scaling.scaled_columns(self.problem.variables)
        z, roots = self.problem.warped(self.warp)
        rows = DeviceRows(context.device, len(z))
        goals = make_goals(rows, rows.upload(z), rows.upload(np.square(roots / roots.max())))
        smooth = frozenset(op for op in rules.functions - KINKED - LOOKUP_OPS if NODES[op].slopes)
        grammar = make_grammar(variables, [Kind.FLOAT] * len(variables), smooth, rules.templates)
        grammar["cross_rate"] = rules.cross_rate
        # A checkpoint's programs are checked against the table's number of inputs.
        inputs = OwnInputs(np.resize(variables, (len(context.space.kinds), len(z))), grammar)
        limits = rules.limits._replace(size=min(rules.limits.size, LAW_SIZE))
        seeds = tuple((column(each),) for each in range(len(variables)))
        prices = tariff(len(variables), FEW_ROWS), 1 / FEW_ROWS
        return Brief(goals, Batch(0, padded_length(len(z))), limits, *prices, seeds, rules.pop_size, inputs)

    def models(self, state: SearchState, brief: Brief, problem: Problem) -> list[tuple[Expr, ...]]:
        """What the best individuals stand for, and the shorter ones that none beats."""
        leaders = [
            each for population in state.populations for each in cycle.best(population, brief, LEADERS)
        ]
        leaders += cycle.front(state.populations[0])[-2 * LEADERS :]
        with np.errstate(all="ignore"):
            raw = ([self.scaling.to_raw(each)[0] for each in features] for features in dict.fromkeys(leaders))
            formulas = (each for features in raw for each in self.problem.unwarped(self.warp, features))
            return list(_as_models(self.structure.finished(self.problem, formulas), problem))


def smaller_round(state: SearchState, context: Context) -> SmallerRound | None:
    """What a fresh search for a law works on, unless that is the table itself."""
    turn = TURNS[state.lineage.restarts % len(TURNS)]
    if state.round.work is not Work.FRESH or not turn or not seeks_law(state, context.of(state)):
        return None
    if not (structure := _structure(state, context)):
        return None
    with np.errstate(all="ignore"):
        if not (problems := [each for each in structure.problems if len(each.variables)]):
            return None
        warp = turn[0]
        problem = problems[min(turn[1], len(problems) - 1)]
        is_usable = warp.needs <= context.rules.functions and problem.allows(warp)
        return SmallerRound(structure, problem, warp if is_usable else PLAIN)


def with_laws(state: SearchState, context: Context, in_time: Callable[[], bool]) -> SearchState:
    """The direct fits join the search after its first fresh round for a law, or once it has warmed up."""
    problem = context.of(state)
    restarts = state.lineage.restarts
    is_seeking = state.round.work is Work.FRESH and restarts == 1
    is_due = is_seeking or (state.round.number == WARMED_UP and not restarts)
    if not (is_due and in_time() and _may_hold_law(problem)):
        return state
    laws: list[Expr] = []
    with np.errstate(all="ignore"):
        divided = with_two_regimes(problem, state.model) if state.model.loss < NEAR else []
        if structure := _structure(replace(state, model=best([state.model, *divided])), context):
            structure.in_time = in_time
            if is_seeking or _is_promising(structure, problem, state.model):
                laws = structure.laws
    judged = filter(None, (judge(problem, each, None) for each in _as_models(laws, problem)))
    ranked: list[Candidate] = sorted(judged, key=lambda each: each.score)
    found = [state.model, *divided, *ranked, *(retuned(problem, each, 3) for each in ranked[:RETUNED])]
    improved_at = state.improved_at if best(found) is state.model else state.generation
    return replace(state, model=best(found), archive=archived(state.archive, *found), improved_at=improved_at)


def _is_promising(structure: Structure, problem: Problem, model: Candidate) -> bool:
    """The direct fits take seconds, so an ordinary noisy table must fail here at little cost."""
    low, high = np.quantile(abs(target_of(problem)), [0.1, 0.9])
    if high > WIDE * low > 0:
        return structure.unexplained < ROUGH
    is_one_curve = len({i for each in model.features for i in each.columns}) == 1 and not model.is_law
    return model.loss < NEAR and (is_one_curve or structure.unexplained < 2 * LAWLIKE)


def _may_hold_law(problem: Problem) -> bool:
    return may_lack_intercept(problem) and not problem.required and problem.length >= FEWEST_ROWS


def _structure(state: SearchState, context: Context) -> Structure | None:
    """Of all the numbers, or on a wide table of those that the model reads. None where there is no need."""
    problem = context.of(state)
    space = context.space
    model = state.model
    is_settled = model.loss < 100 * ROUNDED and len(model.features) < 2 and model.size <= LAW_SIZE / 2
    if is_settled or not _may_hold_law(problem):
        return None
    read = sorted(set().union(*(each.columns for each in model.features)))
    numbers = [
        i
        for i, kind in enumerate(space.kinds)
        if kind is Kind.FLOAT and space.spans[i].values >= FEWEST_VALUES
    ]
    columns = numbers if len(numbers) <= MOST_COLUMNS else read
    return (
        context.structure(tuple(columns))
        if 0 < len(columns) <= MOST_COLUMNS and {*read} <= {*numbers}
        else None
    )


def _as_models(laws: list[Expr], problem: Problem) -> Iterator[tuple[Expr, ...]]:
    """A sum also as its terms, each with a coefficient."""

    def addends(node: Expr) -> list[Expr]:
        return [each for child in node.children for each in addends(child)] if node.op == Op.ADD else [node]

    for law in laws:
        for features in dict.fromkeys([(law,), tuple(each for each in addends(law) if each.columns)]):
            if law.columns and all(problem.space.allows(problem.space.written(each)) for each in features):
                yield features
