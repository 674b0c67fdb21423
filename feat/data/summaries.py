"""The ten summaries of many series at once."""

from dataclasses import dataclass, field

import numpy as np

from feat.data.inputs import View


@dataclass(frozen=True, eq=False)
class Measurements:
    """Series laid end to end. None is empty, and each is in order of time, then of value."""

    times: np.ndarray
    values: np.ndarray
    edges: np.ndarray  # series i is edges[i]:edges[i + 1]
    _known: dict[View, np.ndarray] = field(default_factory=dict, repr=False)

    def summary(self, view: View) -> np.ndarray:
        """One number for each series."""
        if view not in self._known:
            with np.errstate(all="ignore"):  # an overflow makes a gap
                self._known[view] = self._compute(view).astype(np.float64)
        return self._known[view]

    def _compute(self, view: View) -> np.ndarray:
        match view:
            case View.COUNT:
                return self._counts
            case View.RECENT:
                return self.values[self.edges[1:] - 1]
            case View.MIN:
                return np.minimum.reduceat(self.values, self.edges[:-1])
            case View.MAX:
                return np.maximum.reduceat(self.values, self.edges[:-1])
            case View.MEAN:
                return self._mean(self.values)
            case View.MEDIAN:
                return self._median()
            case View.VARIANCE:
                return self._mean(self._centred(self.values) ** 2)
            case View.SLOPE:
                times = self._centred(self.times)
                return _ratio(self._mean(times * self._centred(self.values)), self._mean(times * times))
        centred, variance = self._centred(self.values), self.summary(View.VARIANCE)
        cubes = centred * centred * centred
        if view is View.SKEW:
            return _ratio(self._mean(cubes), variance**1.5)
        return _ratio(self._mean(cubes * centred) - 3 * variance**2, variance**2)

    @property
    def _counts(self) -> np.ndarray:
        return np.diff(self.edges)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.edges[:-1]) / self._counts

    def _centred(self, values: np.ndarray) -> np.ndarray:
        # Taking off the first value makes a constant series exactly 0, which its rounded mean would not.
        shifted = values - np.repeat(values[self.edges[:-1]], self._counts)
        shifted -= np.repeat(self._mean(shifted), self._counts)
        return shifted

    def _median(self) -> np.ndarray:
        """Series of one length are the rows of a matrix. There are under sqrt(2 * events) lengths."""
        counts = self._counts
        medians = np.empty(len(counts))
        by_length = np.argsort(counts)
        for alike in np.split(by_length, np.flatnonzero(np.diff(counts[by_length])) + 1):
            medians[alike] = np.median(
                self.values[self.edges[alike, None] + np.arange(counts[alike[0]])], axis=1
            )
        return medians


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.where(below == 0, 0.0, above / below)
