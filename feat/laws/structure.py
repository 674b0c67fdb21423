"""What the rows say of a law: ever smaller problems, and the formulas that fit those directly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from feat.forms.least_squares import Rows
from feat.forms.noise import Solution
from feat.laws.bends import bends
from feat.laws.corrections import corrected
from feat.laws.numbers import plainest, tuned, with_near_ones
from feat.laws.ratios import Products, ratios
from feat.laws.smaller import Smaller
from feat.laws.surface import Surface
from feat.laws.symmetries import Reduction, reductions
from feat.laws.warps import ARCS, INVERSE_SQUARE, LOGARITHM, PLAIN, RECIPROCAL, SQUARE
from feat.program.cost import NATS
from feat.program.expression import Expr, column, constant
from feat.program.nodes import Op

MOST_ROWS, FIRST_STEPS = 2000, 40
GLANCE_ROWS, GLANCE_STEPS, MOST_GLANCES = 1000, 12, 4
SETTLED = 0.05  # the deviance for each row that a few more steps save, where only noise is left
NEEDS = frozenset({Op.ADD, Op.MUL, Op.DIV})
MOST_VARIABLES = 5  # of a problem that is fitted directly, unless there is no smaller one
FEW_PROBLEMS, MOST_PROBLEMS = 2, 4  # a last reduction may have taken a weak effect for none
CLOSE, EXACT = 1e-8, 1e-26  # relative losses
FINALISTS = 6
MOST_NOISE = (
    0.2  # of the variance, and of a typical value. Under more, no structure can be told from its rivals
)
COUNTED, NUMBER = 30, 4.0  # the rows that count against a formula's nats, and the nats of a fitted number


class Structure:
    """Over some columns of the rows. Everything is worked out when it is first asked for, with NumPy's
    warnings off, and depends on the rows alone."""

    def __init__(
        self, rows: Rows, columns: Sequence[int], functions: frozenset[Op], in_time: Callable[[], bool]
    ) -> None:
        self._rows = rows.take(slice(MOST_ROWS))
        self._functions = functions
        self.in_time = in_time
        self._columns = columns
        self._whole = Reduction(tuple({column(each): 1.0} for each in columns), {})

    @cached_property
    def unexplained(self) -> float:
        """The share of the variance that a quick surface leaves, by generalised cross-validation."""
        if not (surface := self._whole.surface(self._rows.take(slice(GLANCE_ROWS)))):
            return 1.0
        rows = len(surface.y)
        for _ in range(MOST_GLANCES):
            if surface.train(GLANCE_STEPS).progress < SETTLED * rows:
                break
        return surface.unexplained * (rows / max(rows - surface.fitted, 1)) ** 2

    @cached_property
    def _steps(self) -> list[tuple[Reduction, Surface]]:
        if not (self._functions >= NEEDS and (surface := self._whole.surface(self._rows))):
            return []
        first = self._whole, surface.train(FIRST_STEPS)
        if min(surface.unexplained, surface.relative_error) > MOST_NOISE and surface.is_noisy:
            return []
        return [first, *reductions(*first, self._rows, self._functions, self.in_time)]

    @cached_property
    def problems(self) -> list[Smaller]:
        """The smallest first."""
        steps = self._steps[::-1]
        few = [step for step in steps if len(step[0].variables) <= MOST_VARIABLES] or steps[:1]
        few = few[:MOST_PROBLEMS]
        # A fitted power may only imitate a weak effect, so the smallest problem without one comes second.
        few[1:] = sorted(few[1:], key=lambda step: step[0].has_fitted_power)
        return [Smaller.of(*step, self._rows) for step in few]

    @cached_property
    def laws(self) -> list[Expr]:
        """Formulas of the table's columns, up to a factor."""
        found: list[Expr] = []
        least = np.inf
        for rank, smaller in enumerate(self.problems):
            is_enough = rank >= FEW_PROBLEMS and (smaller.is_noisy or least < CLOSE)
            if is_enough or least < EXACT or not self.in_time():
                break
            if laws := self.finished(smaller, self._formulas(smaller)):
                found += laws
                found += (more for each in laws for more in corrected(each, self._rows, self._columns))
                least = min(least, tuned(laws[0], self._weighted)[1].loss)
        return found

    @cached_property
    def _weighted(self) -> Rows:
        errors = self._steps[-1][1].errors
        return self._rows._replace(weights=np.square(errors.min() / errors))

    def _formulas(self, smaller: Smaller) -> Iterator[Expr]:
        """The plainest kinds first."""
        yield constant(1.0)
        if not len(smaller.variables):
            return
        warps = [
            each
            for each in (PLAIN, RECIPROCAL, SQUARE, INVERSE_SQUARE, LOGARITHM, *ARCS)
            if each.needs <= self._functions and smaller.allows(each)
        ]
        if len(smaller.variables) == 1:
            yield from bends(smaller, [each for each in warps if abs(each.power) >= 1], self._functions)
        products = Products(smaller.variables, self._functions)
        for is_thorough in (False, True):
            for warp in warps:
                if self.in_time() and warp is not INVERSE_SQUARE:
                    yield from ratios(smaller, warp, products, is_thorough)
            if smaller.is_solved:
                return

    def finished(self, smaller: Smaller, formulas: Iterable[Expr]) -> list[Expr]:
        """The best few of these formulas of the variables, tuned, as laws."""
        own = Rows(smaller.variables, smaller.target, np.square(smaller.errors.min() / smaller.errors))
        floor = smaller.floor / np.mean(np.square(smaller.target / smaller.errors))

        def score(formula: Expr, solution: Solution) -> float:
            nats = sum(NATS[each.op] + 1 for each in formula.walk()) + NUMBER * solution.problem.free.sum()
            return float(COUNTED * np.log(solution.loss + floor) + nats)

        found = {}
        for formula in formulas:
            if self.in_time() and (pair := tuned(formula, own))[1].loss < np.inf:
                found[round(score(*pair), 3)] = pair[0]
                smaller.is_solved |= not smaller.is_noisy and pair[1].loss < floor
        best = (found[each] for each in sorted(found)[:FINALISTS])
        laws = [
            plainest(smaller.law(each), self._weighted)
            for rank, each in enumerate(best)
            if not rank or self.in_time()
        ]
        return list(dict.fromkeys([*laws, *map(with_near_ones, laws)]))
