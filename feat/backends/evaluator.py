"""What the search asks of a device: weighted least squares, for a whole population at once.

Every loss reaches a backend in this form, as a working response with row weights (IRLS).
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from feat.program.genome import MAX_FEATURES, Genomes

ROW_MULTIPLE = 32  # rows are padded to this with weight 0, and batches start and end on it
CACHE_LINE = 64
CASES = 32  # the rows, at the start of a batch, whose errors lexicase selection sees

# The tuning method, shared by the backends. docs/architecture.md describes it.
FIRST_DAMPING = 1e-3
DAMPING_DOWN = 0.2
DAMPING_UP = 30.0
ALIASED = 1e-4  # a feature is left out when the earlier ones explain all but this share of it
FLAT = 1e-10  # or when it varies by less than this share of its squared mean
ROUNDING = 3e-7  # the relative error of a float32 Gram matrix
CONVERGED = 1e-3  # tuning stops when it could gain less than this share of the loss
OPTIMISM = 1.5  # or when this many times the predicted gain would not reach the bar


Wait = Callable[[], None]


class Batch(NamedTuple):
    """A run of rows."""

    start: int
    stop: int


class Scores(NamedTuple):
    loss: np.ndarray  # (individuals,) float64: weighted squared error over the batch's weight; inf if invalid
    coef: np.ndarray  # (individuals, MAX_FEATURES) float32, for the first output
    importance: np.ndarray  # like coef: the rise in the loss without that feature
    errors: np.ndarray  # (individuals, CASES or 0) float32: weighted squared error on each case

    @classmethod
    def blank(cls, count: int, cases: int) -> "Scores":
        coef, importance = np.zeros((2, count, MAX_FEATURES), np.float32)
        return cls(np.full(count, np.inf), coef, importance, np.zeros((count, cases), np.float32))


class ArrayKernels(Protocol):
    """Plain array kernels. They take NumPy arrays and give float32 ones."""

    def exp(self, x: np.ndarray) -> np.ndarray: ...

    def multiply(self, matrix: Any, row_weights: np.ndarray) -> Any:
        """Each row times its weight, for a dense (rows, columns) array or a SciPy CSC matrix."""

    def one_hot(self, codes: np.ndarray, depth: int, on: float = 1.0, off: float = 0.0) -> np.ndarray:
        """(rows, depth). A code outside 0..depth-1 gives a row of `off`."""

    def arange(self, start: float, step: float, count: int) -> np.ndarray: ...


class Evaluator(Protocol):
    """Holds the input columns, given once as (inputs, rows), on its device."""

    portion: int  # the individuals that are worth starting on while the rest of a generation is bred

    def aim(self, targets: np.ndarray, weights: np.ndarray) -> None:
        """Sets what `tune` fits: up to MAX_OUTPUTS targets as (rows, outputs), and a weight for each row."""

    def tune(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, cases: int = 0) -> Scores:
        """Fits each individual's coefficients, and tunes its weights in place, in up to `steps` steps.

        `bar` is the loss that each individual has to beat; tuning stops early for one that will not.
        """
        scores = Scores.blank(len(bar), int(cases))
        self.begin(genomes, batch, steps, bar, scores)()
        return scores

    def begin(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, scores: Scores) -> Wait:
        """Starts `tune`. The genomes and the blank `scores` hold its result once it has been waited for."""

    def close(self) -> None:
        """Releases the device's memory."""


def batch_weights(weights: np.ndarray) -> Callable[[Batch], float]:
    """Gives a batch's total weight, which it sums only once."""
    return cache(lambda batch: weights[batch.start : batch.stop].sum())


def padded_length(rows: int) -> int:
    return -(-rows // ROW_MULTIPLE) * ROW_MULTIPLE


def aligned(shape: tuple[int, int]) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector load straddles two."""
    raw = np.zeros(shape[0] * shape[1] + CACHE_LINE // 4, np.float32)
    start = -raw.ctypes.data % CACHE_LINE // 4
    return raw[start : start + shape[0] * shape[1]].reshape(shape)


def pad_columns(columns: np.ndarray) -> np.ndarray:
    """Float32 columns, padded with copies of real rows so that padding makes no program invalid."""
    rows = columns.shape[1]
    padded = aligned((len(columns), padded_length(rows)))
    padded[:, :rows] = columns
    padded[:, rows:] = columns[:, np.arange(rows, padded.shape[1]) % rows]
    return padded


def padded_goals(targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(1 + outputs, rows) in float32: the roots of the weights, then the targets."""
    goals = aligned((1 + targets.shape[1], padded_length(len(weights))))
    goals[0, : len(weights)], goals[1:, : len(weights)] = np.sqrt(weights), targets.T
    return goals
