"""Cox's partial likelihood, with Efron's treatment of tied events.

It needs only sums over cells of rows: those that end in the same interval between event times, censored or
with an event. So the search, whose rows are on a device, and a reviewer's estimates share `RiskSets`.
"""

import numpy as np

from feat.model.hazard import Hazard

MOST_TIMES = 1000  # in a stored baseline
MOST_STEPS = 64  # more tied events than this are taken in so many steps
LOWEST = -300.0  # of a log hazard ratio below the greatest, so that no risk set sums to 0


class RiskSets:
    """A row's cell is twice the number of event times that it reaches, plus 1 if it ends in an event."""

    def __init__(self, counts: np.ndarray, weights: np.ndarray) -> None:
        """From the number of rows in each cell, and their weight."""
        events = counts[1::2].astype(int)
        steps = np.minimum(events, MOST_STEPS)
        self.time = np.repeat(np.arange(len(events)), steps)  # of each step of the baseline hazard
        self.weights = weights[1::2][self.time] / steps[self.time]
        self._starts = np.r_[0, np.cumsum(steps)]
        # Tied events happen in an unknown order, so by each step this share of them has left on average.
        place = np.arange(len(self.time)) - self._starts[self.time]
        self._gone = (place + 0.5) / steps[self.time] - 0.5 / events[self.time]

    def at_risk(self, sums: np.ndarray) -> np.ndarray:
        """For each step, the sum over its risk set, from the sum over each cell."""
        onwards = np.cumsum(sums[..., ::-1], axis=-1)[..., ::-2]
        return onwards[..., self.time] - self._gone * sums[..., 1::2][..., self.time]

    def lived_through(self, values: np.ndarray) -> np.ndarray:
        """For each cell, the sum of the steps' values over the risk sets that hold its rows."""
        total = np.repeat(self._running(values)[..., 1:], 2, axis=-1)
        total[..., 1::2] -= self.by_time(self._gone * values)
        return total

    def by_time(self, values: np.ndarray) -> np.ndarray:
        return np.diff(self._running(values))

    def _running(self, values: np.ndarray) -> np.ndarray:
        start = np.zeros((*values.shape[:-1], 1))
        return np.concatenate([start, np.cumsum(values, axis=-1)], axis=-1)[..., self._starts]


class PartialLikelihood:
    """On the host's rows."""

    def __init__(self, time: np.ndarray, event: np.ndarray, weights: np.ndarray) -> None:
        self._event, self._weights = event.astype(float), weights
        self._times = np.unique(time[event > 0])
        self._cells = 2 * np.searchsorted(self._times, time, side="right") + (event > 0)
        self._sets = RiskSets(self._by_cell(np.ones(len(time))), self._by_cell(weights))

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._cells, values, 2 * len(self._times) + 2)

    def _risks(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's risk and each step's risk set, on a common scale."""
        risk = np.exp(np.maximum(linear - linear.max(), LOWEST))
        return risk, self._sets.at_risk(self._by_cell(self._weights * risk))

    def value(self, linear: np.ndarray) -> float:
        risk, at_risk = self._risks(linear[0])
        return float(self._sets.weights @ np.log(at_risk) - (self._weights * self._event) @ np.log(risk))

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minus the weighted score residuals, (terms, rows), and the information matrix."""
        sets, cells, (risk, at_risk) = self._sets, self._cells, self._risks(linear[0])
        step = sets.weights / at_risk
        expected = risk * sets.lived_through(step)[cells]
        means = (
            sets.at_risk(np.array([self._by_cell(each * self._weights * risk) for each in design])) / at_risk
        )
        tied_means = sets.by_time(means) / np.maximum(sets.by_time(np.ones(len(step))), 1)
        scores = design * (self._event - expected) + risk * sets.lived_through(means * step)[:, cells]
        scores -= self._event * tied_means[:, cells // 2]
        information = (design * (self._weights * expected)) @ design.T - (means * sets.weights) @ means.T
        return -scores * self._weights, information

    def baseline(self, linear: np.ndarray) -> Hazard:
        """Breslow's estimate, with Efron's steps. Many times of events are thinned to MOST_TIMES."""
        cumulative = np.cumsum(self._sets.by_time(self._sets.weights / self._risks(linear)[1]))[1:]
        kept = np.unique(np.linspace(0, len(cumulative) - 1, MOST_TIMES).round().astype(int))
        rounded = (float(f"{value:.7g}") for value in cumulative[kept])
        return Hazard(tuple(self._times[kept].tolist()), tuple(rounded), float(linear.max()))
