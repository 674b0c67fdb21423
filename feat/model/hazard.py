"""The baseline of a Cox model, which turns a log hazard ratio into chances of survival."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from feat.errors import InputError


@dataclass(frozen=True)
class Hazard:
    """A step function of time: 0 before the first of `times`, and level after the last."""

    times: tuple[float, ...]
    cumulative: tuple[float, ...]  # the hazard by then, of a row whose linear predictor is `reference`
    reference: float
    strata: int | None = None  # the input whose levels each have a function of their own
    counts: tuple[int, ...] = ()  # how many of `times` belong to each of those in turn

    @property
    def parts(self) -> list[slice]:
        """Where each stratum is in `times` and `cumulative`."""
        return [
            slice(*ends) for ends in pairwise(np.cumsum([0, *(self.counts or [len(self.times)])]).tolist())
        ]

    def log_baseline(self, times: np.ndarray) -> np.ndarray:
        """(strata, times): the log of the cumulative hazard where the linear predictor is 0."""
        steps = [
            np.r_[0.0, self.cumulative[own]][np.searchsorted(self.times[own], times, side="right")]
            for own in self.parts
        ]
        with np.errstate(divide="ignore"):
            return np.log(steps) - self.reference

    def survival(self, linear: np.ndarray, times: np.ndarray, strata: Any = 0) -> np.ndarray:
        """(rows, times): the chance of no event up to and including each time, in each row's stratum."""
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(self.log_baseline(times)[np.asarray(strata, np.intp)] + linear[:, None]))


def checked_times(times: Any) -> np.ndarray:
    given = np.atleast_1d(times)
    if given.ndim != 1 or given.dtype.kind not in "iuf" or not (given >= 0).all():
        raise InputError(
            f"times must be a list of numbers, none of them negative or missing, not {times!r:.80}."
        )
    return given
