"""Running individuals on a device, and what NumPy in float64 says they should give."""

from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from feat.backends import open_device
from feat.backends.evaluator import FIRST_DAMPING, Batch, padded_length
from feat.backends.rows import DeviceRows
from feat.program.evaluate import evaluate
from feat.program.genome import Genomes, decode, encode, fits
from feat.threads import Threads
from tests.programs import random_expression


class Problem(NamedTuple):
    columns: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def rows(self, start, stop):
        return Problem(self.columns[:, start:stop], self.targets[start:stop], self.weights[start:stop])


def problem_of(columns, targets, weights=None):
    """The columns are rounded to float32, so that both sides see the same numbers."""
    columns = np.asarray(columns, np.float32).astype(float)
    rows = columns.shape[1]
    return Problem(columns, np.reshape(targets, (rows, -1)), np.ones(rows) if weights is None else weights)


@contextmanager
def opened(device, columns, threads=1):
    """An evaluator that holds the columns, and the rows on its device."""
    with closing(Threads(threads)) as pool, closing(open_device(device, pool)) as own:
        yield own.evaluator(columns), DeviceRows(own, columns.shape[1])


def tune_on(both, problem, individuals, steps=0, bar=np.inf, cases=0, batch=None):
    """The scores, with losses over the batch's weight and not its rows, and the tuned genomes."""
    (evaluator, rows), genomes, roots = both, encode(individuals), np.sqrt(problem.weights)
    evaluator.aim(rows.store(rows.upload(np.vstack([roots, problem.targets.T * roots])), np.float32))
    batch = batch or Batch(0, padded_length(len(roots)))
    share = problem.weights[batch.start : batch.stop].sum() / (batch.stop - batch.start)
    scores = evaluator.tune(genomes, batch, steps, (np.zeros(len(individuals)) + bar) * share, cases)
    return scores._replace(loss=scores.loss / share, importance=scores.importance / share), genomes


def tune(device, problem, individuals, threads=1, **options):
    with opened(device, problem.columns, threads) as both:
        return tune_on(both, problem, individuals, **options)


def assert_identical(first, second):
    for mine, theirs in zip((*first[0], first[1].genes), (*second[0], second[1].genes), strict=True):
        np.testing.assert_array_equal(mine, theirs)


def design(problem, features):
    rows = len(problem.weights)
    values = [np.ones(rows), *(evaluate(feature, problem.columns, rows) for feature in features)]
    return np.column_stack(values) * np.sqrt(problem.weights)[:, None]


class Fit(NamedTuple):
    loss: float
    coef: np.ndarray  # (features, outputs)
    residuals: np.ndarray  # (rows, outputs), times the roots of the weights


def least_squares(problem, features):
    matrix, targets = design(problem, features), problem.targets * np.sqrt(problem.weights)[:, None]
    coef = np.linalg.lstsq(matrix, targets)[0]
    residuals = targets - matrix @ coef
    return Fit((residuals**2).sum() / problem.weights.sum(), coef[1:], residuals)


def tuned_places(genomes, index):
    tuned = genomes.genes["tuned"][index, : genomes.length[index]]
    return [(gene, f"w{which}") for gene, flags in enumerate(tuned) for which in (0, 1) if flags >> which & 1]


def tuned_values(genomes, index):
    return np.array([genomes.genes[name][index, gene] for gene, name in tuned_places(genomes, index)], float)


def gauss_newton_step(problem, features):
    """The first damped step on the tuned weights, with derivatives by central differences."""
    genomes, matrix, fit = encode([features]), design(problem, features), least_squares(problem, features)
    slopes = []
    for gene, name in tuned_places(genomes, 0):
        ends = []
        for change in (-1e-4, 1e-4):
            genes = genomes.genes.copy()
            genes[name][0, gene] += change
            moved = design(problem, decode(Genomes(genes, genomes.length), 0))
            ends.append((float(genes[name][0, gene]), moved[:, 1:] @ fit.coef))
        slope = (ends[1][1] - ends[0][1]) / (ends[1][0] - ends[0][0])
        slopes.append((slope - matrix @ np.linalg.lstsq(matrix, slope)[0]).ravel())
    jacobian = np.array(slopes)
    normal = jacobian @ jacobian.T
    return np.linalg.solve(
        normal + FIRST_DAMPING * np.diag(np.diag(normal)), jacobian @ fit.residuals.ravel()
    )


def random_individuals(rng, count, depth=3, most_features=6):
    individuals = []
    while len(individuals) < count:
        features = [random_expression(rng, depth) for _ in range(rng.integers(1, most_features + 1))]
        if fits(features):
            individuals.append(features)
    return individuals
