"""Estimates the noise from a model's errors: whether it is relative, its spread, and its dispersion."""

from collections.abc import Sequence

import numpy as np

from feat.inference.families import Job
from feat.inference.losses import robust_spread
from feat.program.evaluate import evaluate
from feat.scoring.candidate import Candidate, WorkingResponse, is_lawlike
from feat.scoring.problem import PRECISE, Noise, Problem
from feat.scoring.unscaled import Unscaled, unscaled

WORTH_CHANGING = 0.1  # the deviance for each row, and for a hundred more, that other weights must save
FLOORS = np.array([0, 0.02, 0.1, 0.25, 0.5, 0.75, 0.95])  # as quantiles of the predictions' sizes
CLOSE_ENOUGH = 1.25  # a spread or a dispersion within this factor of the present one changes nothing
LEAST_SPREAD = 1e-9
MOST_IMBALANCE, NEGLIGIBLE = 0.005, 0.001  # of the total, and of R²


def estimated_noise(problem: Problem, model: Candidate, kind: str, rivals: Sequence[Unscaled] = ()) -> Noise:
    """The problem's own, unless another is clearly better. `kind` is the user's `noise`."""
    present, job = problem.noise, problem.task.family.job
    if job is Job.MEAN and kind != "even" and problem.outputs == 1:
        with np.errstate(all="ignore"):
            return _likeliest_weights(problem, [unscaled(problem, model), *rivals], kind)
    if job in (Job.ROBUST, Job.QUANTILE):
        sample = problem.table.sample
        errors = sum((-each for each in sample.offsets), sample.y.T) - _on_sample(
            problem, unscaled(problem, model)
        )
        spread = np.maximum(robust_spread(errors / problem.likelihood.scale), LEAST_SPREAD)
        return Noise(spread=tuple(spread.tolist())) if _differs(spread, present.spread or 1.0) else present
    if job is Job.AMOUNT and model.loss > PRECISE:
        evidence = _evidence(problem, model)
        return Noise(evidence=evidence) if _differs(evidence, present.evidence) else present
    return present


def _differs(new: np.ndarray | float, old: tuple[float, ...] | float) -> bool:
    return bool(abs(np.log(np.divide(new, old))).max() > np.log(CLOSE_ENOUGH))


def _evidence(problem: Problem, model: Candidate) -> float:
    """The mean deviance over Pearson's estimate of the dispersion. Where most amounts are 0, the deviance is
    far the smaller, and taking it for the dispersion would let chance pay for terms. Each row counts by
    its information, as it does in a coefficient's variance: a claim on a day's cover is no overdispersion."""
    likelihood = problem.likelihood
    gradient, curvature = likelihood.derivatives(WorkingResponse.of(problem, model).linear)
    scatter = problem.rows.sums(np.square(gradient * problem.weights))
    pearson = scatter / problem.rows.sums(curvature * problem.weights)
    return float(min(np.mean(2 * model.losses / pearson), 1))


def _on_sample(problem: Problem, model: Unscaled) -> np.ndarray:
    return model.intercept[:, None] + model.coef @ _features_on_sample(problem, model)


def _features_on_sample(problem: Problem, model: Unscaled) -> np.ndarray:
    sample = problem.table.sample
    return np.reshape(
        [evaluate(each, sample.columns, len(sample)) for each in model.features], (-1, len(sample))
    )


def _likeliest_weights(problem: Problem, models: Sequence[Unscaled], kind: str) -> Noise:
    """Even or relative noise, whichever makes one of the models likeliest on the sample.

    Weights by the value leave the mean unbiased only where the model is right, so "auto" gives them only
    to what looks like a law.
    """
    sample, present = problem.table.sample, problem.noise
    size = abs(sample.y).max() or 1.0
    y, rows = sample.y[:, 0] / size, len(sample)
    margin = WORTH_CHANGING * (rows + 100)
    options: list[tuple[float, Noise]] = []
    for model in models:
        values = _on_sample(problem, model)[0]
        squares = np.square(y - values / size) + np.square(PRECISE**2 * y) + 1e-300
        floors = np.quantile(abs(values), FLOORS[: 2 if kind == "relative" else None], method="lower")
        # Where the values cross 0, that is no reason for the errors to vanish, if they are noise at all.
        if kind == "auto" and np.mean(squares < np.square(PRECISE * y)) < 0.5:
            floors = np.maximum(floors, min(values.max(), -values.min()))
        coef = (*model.intercept.tolist(), *model.coef[0].tolist())
        noises = [Noise(model.features, coef, floor) for floor in floors.tolist() if floor and model.features]
        trials = [(noise, noise.precisions(values), 0.0) for noise in noises]
        if present.features:
            trials.append((present, problem.sample_weights / sample.weights, margin / 2))
        if kind == "auto":
            trials.append((Noise(), np.ones(rows), margin))
        for noise, precisions, head_start in trials:
            weights = sample.weights * precisions
            loss = squares @ weights / (np.square(y - y @ weights / weights.sum()) @ weights)
            if kind == "relative" or not noise.features or is_lawlike(loss, len(model.features)):
                deviance = rows * np.log(squares @ weights) - np.log(precisions).sum()
                options.append((float(np.nan_to_num(deviance, nan=np.inf)) - head_start, noise))
    return min(options, key=lambda option: option[0], default=(0, present))[1]


def misses_the_mean(problem: Problem, model: Candidate) -> bool:
    """Whether a fit under relative noise is biased: its total is off, or an even fit of the same terms would
    be closer, by more than chance explains (as in Hausman's test)."""
    sample, terms = problem.table.sample, unscaled(problem, model)
    roots, size = np.sqrt(sample.weights), abs(sample.y).max()
    y, values = sample.y[:, 0] / size, _on_sample(problem, terms)[0] / size
    errors, features = (y - values) * roots, _features_on_sample(problem, terms)
    design = np.vstack([features / abs(features).max(axis=1, keepdims=True), np.ones(len(y))]) * roots
    basis = np.linalg.qr(design.T)[0]
    gain, by_chance = np.square(errors @ basis).sum(), np.square(errors) @ np.square(basis).sum(axis=1)
    spread = np.square(y - np.average(y, weights=sample.weights)) @ sample.weights
    is_total_off = abs(errors @ roots) > max(
        3 * np.linalg.norm(errors * roots), MOST_IMBALANCE * abs(y) @ sample.weights
    )
    return bool(is_total_off or gain > 4 * by_chance + NEGLIGIBLE * spread)


def is_as_likely(problem: Problem, model: Candidate, other_problem: Problem, other: Candidate) -> bool:
    """Compares models that were judged under different weights."""

    def absolute(problem: Problem, model: Candidate) -> float:
        size = np.log(problem.null_losses[0] + 1e-300) + 2 * np.log(problem.likelihood.scale).sum()
        return model.score + problem.length * size - problem.rows.sums(np.log(problem.weights + 1e-300))[0]

    margin = 2 * WORTH_CHANGING * (problem.length + 100)
    return absolute(problem, model) < absolute(other_problem, other) + margin
