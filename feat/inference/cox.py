"""Cox's partial likelihood, with Efron's treatment of tied events."""

from typing import NamedTuple

import numpy as np

from feat.model.hazard import Hazard

MOST_TIMES = 1000
LOWEST = -300.0  # of a log hazard ratio below the greatest, so that no risk set sums to 0


class Hazards(NamedTuple):
    """The risks and the steps are on a common scale, which cancels in their product."""

    log_risk: np.ndarray  # for each row
    step: np.ndarray  # of the baseline's cumulative hazard, for each event
    expected: np.ndarray  # each row's own cumulative hazard: the events that it should have had


class RiskSets:
    """Who is still under observation at each event. Events are listed in order of time."""

    def __init__(self, time: np.ndarray, event: np.ndarray, weights: np.ndarray) -> None:
        self.time, self.event, self.weights = time, event.astype(float), weights
        self._by_time = np.argsort(time, kind="stable")
        self.events = self._by_time[self.event[self._by_time] > 0]
        times = time[self.events]
        self._first_at_risk = np.searchsorted(time[self._by_time], times)
        self._events_seen = np.searchsorted(times, time, side="right")
        _, self._first_tied, self._tie, size = np.unique(times, True, True, True)
        # Tied events happen in an unknown order, so by each one this share of them has left on average.
        self._gone = (np.arange(len(times)) - self._first_tied[self._tie]) / size[self._tie]
        self._tie_size = size[self._tie]
        self.event_weights = self._over_ties(weights[self.events]) / self._tie_size

    def _over_ties(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._first_tied, axis=-1)[..., self._tie]

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum of the rows' values over its risk set."""
        onwards = np.cumsum(values[..., self._by_time[::-1]], axis=-1)[..., ::-1]
        return onwards[..., self._first_at_risk] - self._gone * self._over_ties(values[..., self.events])

    def _lived_through(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum of the events' values over the risk sets that hold it."""
        start = np.zeros((*values.shape[:-1], 1))
        total = np.concatenate([start, np.cumsum(values, axis=-1)], axis=-1)[..., self._events_seen]
        total[..., self.events] -= self._over_ties(self._gone * values)
        return total

    def hazards(self, linear: np.ndarray) -> Hazards:
        log_risk = np.maximum(linear - linear.max(), LOWEST)
        risk = np.exp(log_risk)
        step = self.event_weights / self._at_risk(self.weights * risk)
        return Hazards(log_risk, step, risk * self._lived_through(step))

    def surprise(self, hazards: Hazards) -> np.ndarray:
        """Each row's part of minus the log partial likelihood, before its weight. 0 if it is censored."""
        log_sums = self._over_ties(np.log(self.event_weights / hazards.step)) / self._tie_size
        values = np.zeros(len(self.time))
        values[self.events] = log_sums - hazards.log_risk[self.events]
        return values

    def value(self, linear: np.ndarray) -> float:
        return float(self.weights @ self.surprise(self.hazards(linear[0])))

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted score residuals, (terms, rows), and the information matrix."""
        log_risk, step, expected = self.hazards(linear[0])
        risk = np.exp(log_risk)
        means = self._at_risk(design * (self.weights * risk)) * (step / self.event_weights)
        scores = design * (self.event - expected) + risk * self._lived_through(means * step)
        scores[:, self.events] -= self._over_ties(means) / self._tie_size
        information = (design * (self.weights * expected)) @ design.T - (means * self.event_weights) @ means.T
        return scores * self.weights, information


def baseline_hazard(sets: RiskSets, linear: np.ndarray) -> Hazard:
    """Breslow's estimate, with Efron's steps. Many times of events are thinned to MOST_TIMES."""
    times, cumulative = sets.time[sets.events], np.cumsum(sets.hazards(linear).step)
    last = np.flatnonzero(np.r_[np.diff(times) > 0, True])
    kept = last[np.unique(np.linspace(0, len(last) - 1, MOST_TIMES).round().astype(int))]
    rounded = (float(f"{value:.7g}") for value in cumulative[kept])
    return Hazard(tuple(times[kept].tolist()), tuple(rounded), float(linear.max()))
