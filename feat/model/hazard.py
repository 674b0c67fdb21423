"""The baseline of a Cox model, which turns a log hazard ratio into chances of survival."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Hazard:
    """A step function of time: 0 before the first of `times`, and level after the last."""

    times: tuple[float, ...]
    cumulative: tuple[float, ...]  # the hazard by then, of a row whose linear predictor is `reference`
    reference: float

    def survival(self, linear: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(rows, times): the chance of no event up to and including each time."""
        baseline = np.r_[0.0, self.cumulative][np.searchsorted(self.times, times, side="right")]
        with np.errstate(over="ignore", divide="ignore"):
            return np.exp(-np.exp(np.log(baseline) + (linear - self.reference)[:, None]))
