"""What the search asks of a device: weighted least squares, for a whole population at once.

Every loss reaches a backend in this form, as a working response with row weights (IRLS).
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from feat.backends.values import Stored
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
    loss: np.ndarray  # (individuals,) float64: the mean weighted squared error; inf if invalid
    coef: np.ndarray  # (individuals, MAX_FEATURES) float32, for the first output
    importance: np.ndarray  # like coef: the rise in the loss without that feature
    errors: np.ndarray  # (individuals, CASES or 0) float32: weighted squared error on each case

    @classmethod
    def blank(cls, count: int, cases: int) -> "Scores":
        coef, importance = np.zeros((2, count, MAX_FEATURES), np.float32)
        return cls(np.full(count, np.inf), coef, importance, np.zeros((count, cases), np.float32))


class Evaluator(Protocol):
    """Holds the input columns, given once as (inputs, rows), on its device."""

    portion: int  # the individuals that are worth starting on while the rest of a generation is bred

    def over(self, columns: np.ndarray) -> "Evaluator":
        """Another on the same device."""

    def aim(self, goals: Stored) -> None:
        """Sets what `tune` fits, in float32: the roots of the row weights, then up to MAX_OUTPUTS targets
        times those roots."""

    def tune(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, cases: int = 0) -> Scores:
        """Fits each individual's coefficients, and tunes its weights in place, in up to `steps` steps.

        `bar` is the loss that each individual has to beat; tuning stops early for one that will not.
        """
        scores = Scores.blank(len(bar), int(cases))
        self.begin(genomes, batch, steps, bar, scores)()
        return scores

    def begin(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, scores: Scores) -> Wait:
        """Starts `tune`. The genomes and the blank `scores` hold its result once it has been waited for."""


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
