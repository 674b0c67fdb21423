"""One fit of a user's form, from encoded rows to the front of models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.backends import choose_device
from feat.data.inputs import Input, Kind
from feat.data.prepare import Prepared
from feat.errors import InputError
from feat.finish.assembly import CLIP_MARGIN
from feat.finish.parts import rounded, without_simple
from feat.finish.pick import pick
from feat.forms.equation import Equation
from feat.forms.fitted import model_of, number_names
from feat.forms.least_squares import FULL, LeastSquares, Rows, is_better
from feat.forms.noise import Solution, errors_grow, reweighted, under_noise
from feat.forms.parse import Form
from feat.forms.parts import FLAT, Guess
from feat.forms.starts import optimum
from feat.inference.intervals import with_errors
from feat.model.fitted import Model, Result
from feat.model.form import Part
from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.text import input_name
from feat.runs import interrupts
from feat.runs.clock import Clock
from feat.runs.stages import RELATIVE
from feat.runs.unknowns import PartSearch
from feat.scoring.table import SAMPLE
from feat.settings import Settings
from feat.shared_state import one_blas_thread

EXACT = 1e-20  # a loss whose residuals are only rounding
GROWING = "The errors grow with the value, but the fit counts them alike. noise='relative' allows for that."
MOVED = (
    "The starts lead to a worse fit, so these constants are from other starts. Bounds would keep them near."
)
CUT_SHORT = "The fit was cut short, so other starts might fit better."


def fit_front(
    form: Form, prepared: Prepared, settings: Settings, spent: float, earlier: Model | None
) -> tuple[Result, list[str], list[str]]:
    """And notes, and the objections to the chosen model."""
    choose_device("cpu" if settings.device == "auto" else settings.device)
    with one_blas_thread(), np.errstate(all="ignore"):
        return _FormFit(form, prepared, settings, Clock(settings.max_time, spent)).run(earlier)


class _FormFit:
    def __init__(self, form: Form, prepared: Prepared, settings: Settings, clock: Clock) -> None:
        self._form, self._settings, self._clock = form, settings, clock
        self._training = training = prepared.training
        self._rows = Rows(training.columns, training.y[:, 0], training.weights)
        self._notes: list[str] = []

    def run(self, earlier: Model | None) -> tuple[Result, list[str], list[str]]:
        form = self._form
        inputs = self._training.inputs
        starts = Equation(form.equation.expression, form.named).vector("start")
        guess = Guess(form, starts, (FLAT,) * len(form.unknowns))
        if earlier is not None:
            guess = _carried_over(guess, earlier, inputs)
        elif not form.unknowns:
            self._check_start(guess)
        result = Result((), 0, (), "fitted", "cpu")
        if earlier is not None or not form.unknowns:
            found = [(0.0, guess, self._solved(guess))]
        else:
            search = PartSearch(self._rows.take(slice(SAMPLE)), inputs, self._settings, self._clock)
            found = self._searched(search, guess.at(self._solved(guess).numbers))
            result = Result((), 0, tuple(search.history), search.reason, search.device)
            self._notes.clear()
        models = dict(self._finished(guess, solution) for _, guess, solution in found)
        front, chosen = pick(list(models), [-score for score, _, _ in found])
        objections = models[front[chosen]]
        solution = found[list(models).index(front[chosen])][2]
        if self._settings.noise == "auto" and solution.loss > EXACT:
            if solution.floor is not None:
                self._notes.append(RELATIVE)
            elif errors_grow(solution):
                self._notes.append(GROWING)
        if form.unknowns:
            front = tuple(with_errors(front, self._training))
        reason = "interrupted" if interrupts.received() else result.stop_reason
        return replace(result, front=front, chosen=chosen, stop_reason=reason), self._notes, objections

    def _check_start(self, guess: Guess) -> None:
        equation, start = guess.assembled()
        problem = LeastSquares(equation, self._rows)
        start = np.where(problem.linear & np.isnan(start), 1.0, start)
        if not np.isnan(start).any() and not np.isfinite(values := problem.values(start)).all():
            raise self._not_finite("at its start", values, "Change the starts")

    def _not_finite(self, when: str, values: np.ndarray, advice: str) -> InputError:
        is_bad = ~np.isfinite(values)
        cells = self._rows.columns[:, np.isfinite(values).argmin()]
        where = " and ".join(
            f"{input_name(item)} is {item.levels[int(cell)] if item.kind is Kind.CATEGORY else f'{cell:g}'}"
            for item, cell in zip(self._training.inputs, cells, strict=True)
        )
        return InputError(
            f"The form is not finite {when} on {is_bad.sum():,} of {len(values):,} rows, such as where "
            f"{where}. A division by 0, an overflow, or a logarithm, root or power of a negative number does "
            f"that. {advice}, or leave out those rows."
        )

    def _in_time(self) -> bool:
        is_so = self._clock.in_time() and not interrupts.received()
        if not is_so and CUT_SHORT not in self._notes:
            self._notes.append(CUT_SHORT)
        return is_so

    def _solved(self, guess: Guess) -> Solution:
        """With the shape of its parts as it is."""
        simple = without_simple(guess, self._rows) if guess.parts != (FLAT,) * len(guess.parts) else None
        equation, start = guess.assembled()
        free = simple.problem.free if simple else None
        random = np.random.default_rng(self._settings.seed)

        def fit(rows: Rows) -> tuple[Equation, np.ndarray]:
            return equation, optimum(LeastSquares(equation, rows, free), start, random, self._in_time)

        solution = under_noise(self._rows, self._settings.noise, fit)
        problem = solution.problem.on(slice(None), solution.problem.free if free is None else free)
        if solution.loss == np.inf:
            trials = problem.values(
                np.where(np.isnan(start), random.lognormal(0, 3, (16, len(start))), start)
            )
            raise self._not_finite(
                "from any start", min(trials, key=lambda each: np.isnan(0 * each).sum()), "Give starts"
            )
        if not np.isnan(start).any() and is_better(
            solution.loss, problem.loss(problem.descend(start, FULL)), 1e-3
        ):
            self._notes.append(MOVED)
        solution = solution._replace(problem=problem)
        return reweighted(solution, self._rows) if simple else solution

    def _searched(self, search: PartSearch, flat: Guess) -> list[tuple[float, Guess, Solution]]:
        """The best guess of each size, on all the rows. The leader comes first."""
        scores, floor = search.run(flat)
        by_size: dict[int, tuple[float, Guess]] = {}
        for score, guess in sorted(scores, key=lambda pair: pair[0]):
            by_size.setdefault(
                sum(each.size + 2 for part in guess.parts for each in part.features), (score, guess)
            )
        found: list[tuple[float, Guess, Solution]] = []
        for score, guess in [*by_size.values(), (np.inf, flat)]:
            if not found or (self._clock.in_time() and score < np.inf):
                solution = reweighted(without_simple(guess, self._rows)._replace(floor=floor), self._rows)
                found += [(score, guess, solution)] if solution.loss < np.inf else []
        return found

    def _finished(self, guess: Guess, solution: Solution) -> tuple[Model, list[str]]:
        numbers = rounded(solution, len(guess.named))
        guess = guess.at(numbers)
        solution = without_simple(guess, solution.problem.rows)._replace(floor=solution.floor)
        model, objections = model_of(
            guess, solution, self._rows, self._training.inputs, self._training.targets[0]
        )
        if self._settings.clip is True:
            (feature,) = model.features
            margin = CLIP_MARGIN * (feature.high - feature.low)
            model = replace(
                model, features=(replace(feature, bounds=(feature.low - margin, feature.high + margin)),)
            )
        return model, objections


def _carried_over(guess: Guess, earlier: Model, inputs: Sequence[Input]) -> Guess:
    """With the earlier model's numbers and parts. These rows may have other levels."""
    assert earlier.form is not None
    values = {each.name: each.value for each in earlier.form.estimates}
    names = number_names(guess.form, inputs)
    named = np.array([values.get(name, start) for name, start in zip(names, guess.named, strict=True)])
    places = {(item.column, item.view): place for place, item in enumerate(inputs)}

    def moved(node: Expr) -> Expr:
        if node.op in COLUMN_OPS:
            old = earlier.inputs[node.column]
            if (old.column, old.view) not in places:
                raise InputError(f"Column {old.column!r} no longer holds what it did. Fit the form afresh.")
            return node._replace(column=places[old.column, old.view])
        new = node._replace(children=tuple(map(moved, node.children)))
        if node.op != Op.SPLIT_C:
            return new
        level = earlier.inputs[min(node.columns)].levels[int(node.w1)]
        levels = inputs[min(new.columns)].levels
        return (
            new._replace(w1=float(levels.index(level))) if level in levels else Expr(Op.BOOL_CONSTANT, w1=0.0)
        )

    parts = (Part(tuple(map(moved, part.features)), part.coef) for part in earlier.form.parts)
    return Guess(guess.form, named, tuple(parts))
