"""What the folds say of the chosen model: how to steady it, how stable its terms are, and its optimism."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feat.backends.values import Values
from feat.data.splits import fold_numbers
from feat.finish.projection import projected
from feat.model.fitted import Link, Model
from feat.program.expression import shape
from feat.program.tables import blank
from feat.program.variants import to_digits
from feat.scoring.candidate import Candidate, WorkingResponse, best
from feat.scoring.problem import Problem
from feat.scoring.score import chance_gain, fit_linear
from feat.scoring.unscaled import Unscaled
from feat.search.folds import FOLDS, FoldFit, fold_fits, fold_refits, is_regrown
from feat.search.whole import in_whole_numbers

FEWEST_FOLDS = 3
OWN_SHARE = 0.25  # of the mean, for the search's model
REACH = 2.0  # standard deviations of the noise
LEAST_EVIDENCE = 2.0  # standard errors, for a second term
LINEAR_LEAD = 0.04  # in deviance for each row. Linear models that lead by more show many weak effects
LINEAR_SHARES = np.linspace(0, 1, 11)


class Validation(NamedTuple):
    stability: dict[frozenset[int], float]  # by the inputs that a term reads
    optimism: float

    def noted(self, model: Model) -> Model:
        unknown = 0.0 if self.stability else None
        shares = (self.stability.get(frozenset(each.expression.columns), unknown) for each in model.features)
        features = tuple(replace(each, stability=next(shares)) for each in model.features)
        return replace(model, features=features, optimism=self.optimism)


def cross_validated(
    problem: Problem, finalists: Iterable[Candidate], seed: int
) -> tuple[list[Candidate], Validation]:
    """The finalists, with the best one steadied."""
    candidates = list(finalists)
    with np.errstate(all="ignore"):
        if problem.table.sample.groups is not None and problem.length <= len(problem.table.sample):
            candidates = _picked_on_new_groups(problem, candidates, seed)
        model, regrows = best(candidates), is_regrown(problem, best(candidates))
        folds = list(fold_fits(problem, model, seed)) if regrows or problem.table.clusters else []
        optimism = _optimism(problem, model, folds) if problem.table.clusters and folds else 1.0
        if not (regrows and len(folds) >= FEWEST_FOLDS):
            return candidates, Validation(_stability_in_one_step(problem, model, seed), optimism)
        held = Counter(read for fold in folds for read in {frozenset(f.columns) for f in fold.grown.features})
        candidates[candidates.index(model)] = _steadied(problem, model, folds)
    return candidates, Validation({read: count / len(folds) for read, count in held.items()}, optimism)


def _picked_on_new_groups(problem: Problem, candidates: list[Candidate], seed: int) -> list[Candidate]:
    """Terms that tell the groups apart fit well and predict nothing. So of the best model and the smaller
    ones, that which does best on the groups that each fold leaves out is given the best score."""
    leader = best(candidates)
    rivals = [leader, *(each for each in candidates if each.size < leader.size)]
    if leader.is_law or len(folds := list(fold_refits(problem, rivals, seed))) < FEWEST_FOLDS:
        return candidates
    tests, deviances = [test for test, _ in folds], []
    for place, rival in enumerate(rivals):
        own = WorkingResponse.of(problem, rival).linear
        left_out = _mean_and_left_out(problem, own, tests, [fits[place] for _, fits in folds])[1]
        deviances.append(problem.deviance(problem.losses(left_out)))
    winner = rivals[np.nan_to_num(deviances, nan=np.inf).argmin()]
    return [replace(each, score=leader.score - 1) if each is winner else each for each in candidates]


def _steadied(problem: Problem, model: Candidate, folds: Sequence[FoldFit]) -> Candidate:
    """The folds' mean, in few terms. As far as the linear models predict the rows that they left out better
    than the grown ones do, the mean is theirs; and they shrink to a constant where nothing holds."""
    rows, local = problem.rows, WorkingResponse.of(problem, model)
    own, reach = local.linear, REACH / np.sqrt(local.precision)[:, None]
    tests = [fold.test for fold in folds]
    (linear, left_linear), (grown, left_grown) = (
        _mean_and_left_out(problem, own, tests, fits, reach)
        for fits in ([f.linear for f in folds], [f.grown for f in folds])
    )
    losses = [
        problem.deviance(problem.losses(left_grown + (left_linear - left_grown) * w)) for w in LINEAR_SHARES
    ]
    share = max(2 * float(LINEAR_SHARES[np.nan_to_num(losses, nan=np.inf).argmin()]) - 1, 0.0)
    shift: Values = rows.store((grown + (linear - grown) * share - own) * (1 - OWN_SHARE * (1 - share)))
    total, weight = rows.sums(shift * local.weights), rows.sums(local.weights)
    shift -= (total / weight)[:, None]  # so that the predictions still add up
    left_kept = _mean_and_left_out(problem, own, tests, [f.kept for f in folds], reach)[1]
    further = left_grown + (left_linear - left_grown) * share - left_kept
    # The more terms are proven, the likelier there are weak ones too.
    is_shown = _evidence(problem, local, further) > LEAST_EVIDENCE - (len(model.features) - 1) / 3
    is_linear = bool(model.features) and losses[0] - losses[-1] > LINEAR_LEAD * problem.length
    # The folds share most of their groups, so their mean does not cancel what they memorise of those.
    is_grouped = problem.table.sample.groups is not None
    takes_formulas, takes_plain = is_shown and not is_grouped, is_shown or (is_linear and not is_grouped)
    repeated = Counter(form for fold in folds for form in {shape(each) for each in fold.grown.features})
    offered = [
        in_whole_numbers(
            problem.space.written(blank(each) if each.is_table else to_digits(each, 3)), problem.space
        )
        for fold in folds
        for each in (*fold.grown.features, *(fold.linear.features if share else ()))
        if repeated[shape(each)] > 1 + each.is_table or (share and problem.space.is_plain(each))
    ]
    if not takes_formulas:
        offered = [each for each in offered if takes_plain and problem.space.is_plain(each)]
    return projected(problem, model, shift, offered)


def _evidence(problem: Problem, local: WorkingResponse, further: Values) -> float:
    """The score test, in standard errors, that what the folds found beyond the model's own terms predicts
    its residuals on the rows that they left out."""
    weighted = problem.rows.store(further * local.residual * local.weights * local.precision[:, None])
    by_row = problem.rows.mean_line(weighted)
    total, squares = problem.rows.sums([by_row, np.square(by_row)])
    for cluster, count in problem.table.clusters:
        squares = max(squares, np.square(problem.rows.histograms(cluster, [count], by_row)).sum())
    # Each pair of rows counts twice, as either is left out while the other is fitted.
    return float(total / np.sqrt(2 * squares + 1e-300))


def _mean_and_left_out(
    problem: Problem,
    otherwise: Values,
    tests: Sequence[np.ndarray],
    fits: Sequence[Unscaled],
    reach: Any = 1e100,
) -> tuple[Values, Values]:
    """The mean of the fits' linear predictors on the sample; and for each row, that of the fit that left it
    out. None is further than `reach` from the model's own, so that no blow-up spoils them."""
    table, likelihood = problem.table, problem.likelihood
    rows = problem.rows.first(len(table.sample))
    mean, left_out = otherwise * 0.0, otherwise
    for test, fit in zip(tests, fits, strict=True):
        own = (table.total(rows, *fit) - likelihood.centre) / likelihood.scale
        own = otherwise + (own - otherwise).clip(-reach, reach)
        mean = rows.store(mean + own / len(tests))
        left_out = rows.store(left_out + (own - otherwise) * rows.upload(test.astype(np.uint8)))
    return mean, left_out


def _optimism(problem: Problem, model: Candidate, folds: Sequence[FoldFit]) -> float:
    """The size of the errors on new groups or periods, over that in training."""
    likelihood, own = problem.likelihood, WorkingResponse.of(problem, model).linear
    if likelihood.link not in (Link.IDENTITY, Link.LOG):
        return 1.0
    left_out = _mean_and_left_out(problem, own, [f.test for f in folds], [f.kept for f in folds])[1]
    predicted = [
        np.exp(likelihood.predictor(each)) if likelihood.link is Link.LOG else each
        for each in (left_out, own)
    ]
    rows = problem.rows.first(len(problem.table.sample))
    new, seen = rows.sums([abs(each - likelihood.y) for each in predicted]).reshape(2, -1).sum(axis=1)
    return float(new / seen) if 0 < seen < new < np.inf else 1.0


def _stability_in_one_step(problem: Problem, model: Candidate, seed: int) -> dict[frozenset[int], float]:
    """Each fold's coefficients are one Newton step from the model's, by the gradient on the rows that it
    leaves out. A fold holds a term that is still beyond chance there."""
    rows, training, design = problem.rows, problem.table.training, problem.design(model.features)
    if not (fit := fit_linear(problem, design, model, model.intercept)):
        return {}
    numbers = (
        rows.upload(fold_numbers(training.structure, FOLDS, seed))
        if problem.table.clusters
        else rows.arange(FOLDS)
    )
    left_out, posterior = rows.one_hot(numbers, FOLDS), fit.posterior
    gradient = rows.store(problem.likelihood.derivatives(fit.linear)[0])
    evidence = np.zeros((FOLDS, len(design.terms)))
    for output in range(min(problem.outputs, 4)):
        inverse, diagonal = (each[output % len(each)] for each in (posterior.inverse, posterior.diagonal))
        pulls = design.products(rows, problem.roots, left_out * gradient[output]) * FOLDS / (FOLDS - 1)
        steps = np.hstack([pulls[:, : len(inverse)] @ inverse, (pulls * diagonal)[:, len(inverse) :]])
        variances = diagonal * posterior.dispersion[output % len(posterior.dispersion)] * FOLDS / (FOLDS - 1)
        evidence += design.by_term(np.square(posterior.coef[output] + steps) / variances)
    shares = (evidence > [chance_gain(term) for term in design.terms]).mean(axis=0).tolist()
    return {
        frozenset(each.columns): share for share, each in sorted(zip(shares, model.features, strict=True))
    }
