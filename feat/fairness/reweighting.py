"""Makes a model fairer through row weights, which every loss and every step of the search honours.

Rows of a subgroup and class with more than their share of errors gain weight, and the model is refitted.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.backends.values import Values
from feat.data.inputs import Kind
from feat.data.subgroups import Attribute, Subgroups
from feat.fairness.measure import Auditor, misclassified
from feat.finish.rounding import round_inside
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.scoring.candidate import Candidate, WorkingResponse, best
from feat.scoring.problem import Problem
from feat.scoring.score import judge
from feat.scoring.tuning import polish
from feat.search.growth import grown
from feat.search.scan import Scan

STEPS = 4  # of the weights, at each strength
CLASS_STEP = 0.4  # in log odds; two classes push a group's threshold at once, so above 0.5 it may swing
LOSS_STEP = 1.0
MOST_PUSH = 3.0  # in log(weight), so that no handful of rows decides the model
MOST_INDICATORS = 12
SCANNED = 40
MOST_ADDED = 4


class Reweighting:
    """A model and its row weights, which move together on the sample. `auditor` is that of all the rows."""

    def __init__(self, problem: Problem, subgroups: Subgroups, auditor: Auditor) -> None:
        self.problem, self._every = problem, auditor
        self._rows = rows = problem.table.sample
        self._auditor = Auditor(subgroups, rows.columns, rows.y, rows.weights, len(rows.classes))
        self._pushes = np.zeros(self._auditor.rows.shape)  # log(weight) of each subgroup and class
        kinds = problem.space.kinds
        tests = [
            test for each in subgroups.attributes for test in _tests(each, kinds, problem.space.functions)
        ]
        indicators = sorted(
            (apply(Op.B2F, test) for test in tests), key=lambda each: -problem.term(each).scale
        )
        self._indicators = indicators[:MOST_INDICATORS]

    def push(self, model: Candidate, strength: float) -> Candidate:
        """Moves the weights toward `strength` steps' worth of the excess errors that remain under them."""
        for _ in range(STEPS):
            problem = self.problem
            self._pushes = (self._pushes + self._step(model)) * strength / (strength + 1)
            task = replace(
                problem.task, table=problem.table.reweighted(_pushed_weights(self._every, self._pushes))
            )
            self.problem = Problem(task, problem.length, problem.noise, problem.known_terms)
            model = judge(self.problem, model.features, model) or model
        return model

    def regrow(self, model: Candidate) -> Candidate:
        """Adds what pays under the present weights, drops what no longer does, and retunes the rest."""
        problem, parents = self.problem, self._indicators
        local = WorkingResponse.of(problem, model)
        residual = problem.rows.store(local.residual)[int(local.errors.argmax())]
        scanned = Scan(problem, parents, residual, local.weights).candidates(SCANNED)
        model = best([model, *grown(problem, model, [*parents, *scanned], MOST_ADDED)])
        return round_inside(problem, polish(problem, model, 1, 1e-2))

    def _step(self, model: Candidate) -> np.ndarray:
        """Each subgroup's excess error, less what chance would explain, as a change in log(weight)."""
        rows, errors = self._rows, row_errors(self.problem, WorkingResponse.of(self.problem, model).linear)
        means, overall = self._auditor.means(errors)
        variance = self._auditor.means(errors**2)[1] - overall**2
        with np.errstate(all="ignore"):
            excess = means - overall
            excess *= excess**2 / (excess**2 + variance / self._auditor.rows)
            if rows.classes:
                step = CLASS_STEP * excess / np.nanmean(variance)
            else:
                step = LOSS_STEP * np.log1p(excess / overall)
        return np.clip(np.nan_to_num(step), -1, 1)


def row_errors(problem: Problem, linear: Values) -> np.ndarray:
    """Whether each row is misclassified, or else its loss in the target's units."""
    likelihood, training = problem.likelihood, problem.table.training.first(problem.length)
    if training.classes:
        return misclassified(
            problem.rows.download(linear + likelihood.centre + problem.table.offset), training.y
        )
    return likelihood.units @ problem.rows.download(likelihood.by_row(linear)) / problem.outputs


def _pushed_weights(auditor: Auditor, pushes: np.ndarray) -> np.ndarray:
    """Each class keeps its total weight, so the balance between the classes stays the user's."""
    weights = auditor.weights * np.exp(np.clip(auditor.to_rows(pushes), -MOST_PUSH, MOST_PUSH))
    classes = auditor.class_of_row
    weights *= auditor.by_class(auditor.weights)[classes] / auditor.by_class(weights)[classes]
    return weights / weights.mean()


def _tests(attribute: Attribute, kinds: Sequence[Kind], allowed: frozenset[Op]) -> list[Expr]:
    """Conditions that tell an attribute's groups apart."""
    kind = kinds[attribute.input]
    leaf = column(attribute.input, kind)
    if kind == Kind.BOOL:
        tests = [leaf]
    elif kind == Kind.CATEGORY:
        tests = [apply(Op.SPLIT_C, leaf, w1=float(level)) for level in range(len(attribute.cuts))]
    else:
        tests = [apply(Op.SPLIT, leaf, w0=-1.0, w1=-cut) for cut in attribute.cuts if Op.SPLIT in allowed]
    return tests if attribute.gaps is None else [*tests, column(attribute.gaps, Kind.BOOL)]
