"""How far a model's predictions of one target miss on new rows. It is plain data, saved with the model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from feat.program.evaluate import Columns

MOST_COVERAGE = 0.999
NORMAL_SCORES = np.linspace(-3.3, 3.3, 41)  # where the errors' quantiles are kept


@dataclass(frozen=True)
class Curve:
    """What one number adds to the log of the errors' size: straight between the knots, and flat beyond."""

    input: int | None  # None for the linear predictor
    knots: tuple[float, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class Drift:
    """How far the level may move away from its forecast, after the last time in training."""

    input: int
    end: float
    # For each output, the linear predictor's variance: its factors of 1, the time since `end` and its square.
    variances: tuple[tuple[float, float, float], ...]

    def spread(self, columns: Columns) -> np.ndarray:
        """(rows, outputs): the standard deviation, which is 0 up to `end`."""
        ahead = np.clip(columns[self.input] - self.end, 0, 1e100)
        return (
            np.sqrt(np.vander(ahead, 3, increasing=True) @ np.transpose(self.variances))
            * (ahead > 0)[:, None]
        )


@dataclass(frozen=True)
class Errors:
    quantiles: tuple[float, ...]  # of an error over its size
    curves: tuple[Curve, ...] = ()  # none where the noise is even
    counts: bool = False
    hidden: float = 0.0  # the share of the formula's variation that could be wrong, unseen in the noise

    def size(self, columns: Columns, linear: np.ndarray) -> np.ndarray:
        total = np.zeros(len(linear))
        for curve in self.curves:
            total += np.interp(
                linear if curve.input is None else columns[curve.input], curve.knots, curve.values
            )
        return np.exp(total)

    def reach(self, columns: Columns, linear: np.ndarray, coverage: float) -> np.ndarray:
        """(rows, 2): how far below and above its prediction a row's interval ends."""
        ends = np.interp(ndtri([(1 - coverage) / 2, (1 + coverage) / 2]), NORMAL_SCORES, self.quantiles)
        return self.size(columns, linear)[:, None] * ends
