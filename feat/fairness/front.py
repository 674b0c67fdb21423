"""The last part of a fit with protected groups: fairer versions of the chosen model join the front."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from feat.backends import array_kernels
from feat.backends.threads import Threads
from feat.data.prepare import subset
from feat.data.subgroups import find_subgroups
from feat.data.training import Training
from feat.errors import InputError
from feat.fairness.measure import Auditor, misclassified
from feat.fairness.reweighting import Reweighting, pushed_weights
from feat.finish.assembly import assemble
from feat.model.fairness import Audit, Fairness
from feat.model.fitted import Model, Result
from feat.runs import interrupts
from feat.runs.clock import Clock
from feat.scoring.losses import make_loss
from feat.scoring.problem import make_problem
from feat.scoring.profiles import Survey
from feat.scoring.score import judge
from feat.scoring.unscaled import predicted
from feat.search.rules import make_rules, working_rows
from feat.settings import Settings
from feat.shared_state import one_blas_thread

TIME_SHARE = 0.3  # of max_time is kept for the fairer models
MOST_SECONDS = 60.0  # but no more than this: their work is bounded, and the search's is not
STRENGTHS = (1, 2, 4, 8, 16, 32, 64)
TOLERATED_LOSS = 0.1  # of the plain model's loss, and of what it gains over a constant
WORTHWHILE = 0.9  # the pick leaves the plain model only for one with less than this share of its unfairness
NOTHING_LEFT = 1e-12  # a relative loss at which the errors are only rounding


class Audited(NamedTuple):
    model: Model
    audit: Audit

    @property
    def objectives(self) -> tuple[int, float, float]:
        return self.model.nodes, self.model.loss, self.audit.unfairness

    def is_as_good_as(self, other: "Audited") -> bool:
        return all(ours <= theirs for ours, theirs in zip(self.objectives, other.objectives, strict=True))


class FairFit:
    """Made before the search, so that bad groups are refused at once and one clock covers the whole fit."""

    def __init__(
        self, training: Training, protected: Sequence[str], settings: Settings, spent: float
    ) -> None:
        if settings.ml is not None and not has_fit_parameter(settings.ml, "sample_weight"):
            raise InputError(
                f"protected_groups works through row weights, which ml={settings.ml!r} does not take. "
                "Use another, such as Ridge(), or leave ml at None."
            )
        self._clock = Clock(settings.max_time, spent)
        self._training, self._settings, self._arrays = training, settings, array_kernels(settings.device)
        self._subgroups = find_subgroups(protected, training)
        self._loss = make_loss(training, settings, self._arrays)
        self._auditor = Auditor(
            self._subgroups, training.columns, training.y, training.weights, len(training.classes)
        )
        self._stop_reason: str | None = None

    def for_search(self, settings: Settings) -> Settings:
        limit = settings.max_time
        return replace(settings, max_time=limit and limit - min(TIME_SHARE * limit, MOST_SECONDS))

    def extend(self, result: Result) -> tuple[Result, str]:
        """The front in size, loss and unfairness, and a note on the pick."""
        with one_blas_thread():
            searched = [Audited(model, self._measured(model).audit) for model in result.front]
            plain, fairer = searched[result.chosen], []
            try:
                if result.stop_reason != "interrupted" and plain.model.nodes > 1 and plain.audit.unfairness:
                    for model in self._fairer_models(plain.model):
                        fairer.append(self._measured(model))
            except KeyboardInterrupt:
                self._stop_reason = "interrupted"
        front = undominated([*searched, *fairer])
        picked = pick(plain, fairer, constant_loss=max(each.model.loss for each in searched))
        chosen = next((row for row, each in enumerate(front) if each.is_as_good_as(picked)), 0)
        return replace(
            result,
            front=tuple(each.model for each in front),
            chosen=chosen,
            stop_reason=self._stop_reason or result.stop_reason,
            fairness=Fairness(self._subgroups, self._auditor.rows, tuple(each.audit for each in front)),
        ), _note(plain, front[chosen], chosen)

    def _fairer_models(self, plain: Model) -> Iterator[Model]:
        """One for each strength. Where time is short, the formulas stay and only coefficients move."""
        training, settings, clock = self._training, self._settings, self._clock
        if self._must_stop(0):
            return
        rows = subset(training, np.arange(working_rows(len(training), settings)))
        rules = make_rules(settings, False, rows.outputs)
        survey = Survey(rows.columns, rows.inputs, rules.functions, rules.limits)
        search = Reweighting(
            rows, self._subgroups, make_problem(survey, rows, settings, self._arrays), self._arrays
        )
        every = make_problem(survey.on(training.columns), training, settings, self._arrays)
        fit = judge(search.problem, [feature.expression._replace(table=()) for feature in plain.features])
        if fit is None or fit.loss < NOTHING_LEFT:
            return
        refitting = 0.0  # seconds that the last strength took, regrowth aside
        with closing(Threads(settings.threads)) as threads:
            for done, strength in enumerate(STRENGTHS):
                if self._must_stop(refitting):
                    return
                began = clock.elapsed
                fit = search.push(fit, strength)
                pushed = clock.elapsed
                if clock.left > (len(STRENGTHS) - done + 2) * max(refitting, 2 * (pushed - began)):
                    fit = search.push(search.regrow(fit, threads), strength)
                else:
                    self._stop_reason = "max_time"
                regrown = clock.elapsed
                weighted = replace(training, weights=pushed_weights(self._auditor, search.pushes))
                near = predicted(search.problem, fit, every)
                yield assemble(fit, every.reweighted(weighted.weights), weighted, self._loss, settings, near)
                refitting = pushed - began + clock.elapsed - regrown

    def _must_stop(self, needed: float) -> bool:
        if stops := bool(interrupts.received()) or self._clock.left < needed:
            self._stop_reason = "interrupted" if interrupts.received() else "max_time"
        return stops

    def _measured(self, model: Model) -> Audited:
        """With its loss and errors under the user's weights, whatever weights it was fitted with."""
        training, loss = self._training, self._loss
        linear = model.linear(training.columns, len(training)).T
        predicted = linear if model.link is loss.link else model.respond(linear)
        units = np.array([loss.in_target_units(output) for output in np.eye(len(linear))])
        losses = units @ loss.rows((predicted - loss.centre) / loss.scale)
        audit = self._auditor.audit(
            misclassified(sum(training.offsets, linear), training.y) if training.classes else losses
        )
        return Audited(replace(model, loss=float(losses @ training.weights / len(training))), audit)


def undominated(candidates: Sequence[Audited]) -> list[Audited]:
    """Those that no other matches in size, loss and unfairness at once; smallest first."""
    front: list[Audited] = []
    for candidate in sorted(candidates, key=lambda each: each.objectives):
        if not any(each.is_as_good_as(candidate) for each in front):
            front.append(candidate)
    return front


def pick(plain: Audited, fairer: Sequence[Audited], constant_loss: float) -> Audited:
    """The fairest version of the plain model that costs little loss."""
    loss = plain.model.loss
    most_loss = loss + TOLERATED_LOSS * min(loss, constant_loss - loss)
    worthwhile = [
        each
        for each in fairer
        if each.model.loss <= most_loss and each.audit.unfairness < WORTHWHILE * plain.audit.unfairness
    ]
    return min(worthwhile, key=lambda each: each.audit.unfairness, default=plain)


def _note(plain: Audited, chosen: Audited, row: int) -> str:
    if chosen is plain:
        return f"Row {row} of the archive was picked: no clearly fairer version of it kept nearly its loss."
    return (
        f"Row {row} of the archive was picked for fairness. Against the pick without protected groups, its "
        f"unfairness on the training rows is {chosen.audit.unfairness:.3g} for {plain.audit.unfairness:.3g}, "
        f"and its loss {chosen.model.loss:.4g} for {plain.model.loss:.4g}."
    )
