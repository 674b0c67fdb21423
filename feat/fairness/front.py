"""The last part of a fit with protected groups: fairer versions of the chosen model join the front."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sklearn.utils.validation import has_fit_parameter

from feat.data.subgroups import find_subgroups
from feat.data.training import Training
from feat.errors import InputError
from feat.fairness.measure import Auditor
from feat.fairness.reweighting import Reweighting, row_errors
from feat.finish.shipping import shipped
from feat.model.fairness import Audit, Fairness
from feat.model.fitted import Model, Result
from feat.runs import interrupts
from feat.runs.clock import Clock
from feat.runs.stages import opened
from feat.scoring.candidate import Candidate
from feat.scoring.noise import estimated_noise
from feat.scoring.problem import Noise, Problem
from feat.scoring.score import judge
from feat.search.context import make_task
from feat.search.rules import make_rules
from feat.settings import Settings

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
        self._training, self._settings = training, settings
        self._subgroups = find_subgroups(protected, training)
        self._auditor = Auditor(
            self._subgroups, training.columns, training.y, training.weights, len(training.classes)
        )
        self._stop_reason: str | None = None

    def for_search(self, settings: Settings) -> Settings:
        limit = settings.max_time
        return replace(settings, max_time=limit and limit - min(TIME_SHARE * limit, MOST_SECONDS))

    def extend(self, result: Result) -> tuple[Result, str]:
        """The front in size, loss and unfairness, and a note on the pick."""
        training, settings = self._training, replace(self._settings, device=result.device)
        with opened(settings, len(training)) as (device, _):
            rules = make_rules(settings, False, training.outputs, len(training))
            problem = Problem(make_task(training, settings, rules, device), rules.first_rows, Noise())
            fit = judge(
                problem, [problem.space.completed(feature.expression) for feature in result.model.features]
            )
            if fit:
                problem = Problem(problem.task, problem.length, estimated_noise(problem, fit, "even"))
            every = problem.on(len(training))
            searched = [self._measured(model, every) for model in result.front]
            plain, fairer = searched[result.chosen], []
            try:
                is_unfair = plain.model.nodes > 1 and plain.audit.unfairness
                if result.stop_reason != "interrupted" and is_unfair and fit and fit.loss > NOTHING_LEFT:
                    for model in self._fairer_models(
                        fit, Reweighting(problem, self._subgroups, self._auditor)
                    ):
                        fairer.append(self._measured(model, every))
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

    def _fairer_models(self, fit: Candidate, search: Reweighting) -> Iterator[Model]:
        """One for each strength. Where time is short, the formulas stay and only coefficients move."""
        clock, refitting = self._clock, 0.0  # seconds that the last strength took, regrowth aside
        for done, strength in enumerate(STRENGTHS):
            if self._must_stop(refitting):
                return
            began = clock.elapsed
            fit = search.push(fit, strength)
            pushed = clock.elapsed
            if clock.left > (len(STRENGTHS) - done + 2) * max(refitting, 2 * (pushed - began)):
                fit = search.push(search.regrow(fit), strength)
            else:
                self._stop_reason = "max_time"
            regrown = clock.elapsed
            yield shipped(fit, [search.problem.on(len(self._training)), search.problem], self._settings)
            refitting = pushed - began + clock.elapsed - regrown

    def _must_stop(self, needed: float) -> bool:
        if stops := bool(interrupts.received()) or self._clock.left < needed:
            self._stop_reason = "interrupted" if interrupts.received() else "max_time"
        return stops

    def _measured(self, model: Model, every: Problem) -> Audited:
        """With its loss and errors under the user's weights, whatever weights it was fitted with."""
        training, likelihood = self._training, every.likelihood
        linear = model.linear(training.columns, len(training)).T
        predicted = linear if model.link is likelihood.link else model.respond(linear)
        standard = every.rows.upload((predicted - likelihood.centre) / likelihood.scale)
        return Audited(
            replace(model, loss=every.shown_loss(standard)), self._auditor.audit(row_errors(every, standard))
        )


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
