"""Cox's partial likelihood, with Efron's treatment of tied events.

It needs only sums over cells of rows: those that end in the same interval between event times, censored or
with an event. So the search, whose rows are on a device, and a reviewer's estimates share `RiskSets`.

A row that enters late is taken out of the risk sets before its entry. Strata are laid end to end in time, so
that each row enters late, as its stratum begins.
"""

from typing import Any

import numpy as np

from feat.data.survival import FollowUp
from feat.model.hazard import Hazard

MOST_TIMES, FEWEST_TIMES = 1000, 200  # in a stored baseline, and in that of one among many strata
ROUNDING = 1e-14  # of a sum that is subtracted. It is put back, so that no risk set looks smaller than it is
MOST_STEPS = 64  # more tied events than this are taken in so many steps
LOWEST = -300.0  # of a log hazard ratio below the greatest, so that no risk set sums to 0


class EventTimes:
    """The times of events in each stratum in turn, numbered from 1. Its methods also work on a device."""

    def __init__(self, times: np.ndarray, events: FollowUp) -> None:
        """`times` ascend. An event counts as at the last of them that it reaches."""
        self._times, self._width = times, len(times) + 1.0
        self._keys = np.unique(self._key(events.time, events.stratum))
        self.strata, places = np.divmod(self._keys.astype(np.intp), len(times) + 1)
        self.times = times[places - 1]

    def _key(self, time: Any, stratum: Any) -> Any:
        return stratum * self._width + _reached(self._times, time)

    def cells(self, time: Any, event: Any, entry: Any, stratum: Any) -> tuple[Any, Any]:
        """Each row's cell of `RiskSets`, and the first event time at which it is at risk."""
        last, before = (_reached(self._keys, self._key(each, stratum)) for each in (time, entry))
        # Where close times count as one, an event must still be in its own risk set.
        return 2 * last + event, before + 1 - event * (last <= before)


def _reached(edges: np.ndarray, values: Any) -> Any:
    return (
        np.searchsorted(edges, values, side="right") if isinstance(values, np.ndarray) else values.bin(edges)
    )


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

    def at_risk(self, sums: np.ndarray, entering: np.ndarray | None = None) -> np.ndarray:
        """For each step, the sum over its risk set: from the sum over each cell, and over the rows that are
        first at risk at each time."""
        onwards = np.cumsum(sums[..., ::-1], axis=-1)[..., ::-2]
        if entering is not None:
            onwards = onwards - (1 - ROUNDING) * np.cumsum(entering[..., ::-1], axis=-1)[..., -2::-1]
        return onwards[..., self.time] - self._gone * sums[..., 1::2][..., self.time]

    def lived_through(self, values: np.ndarray) -> np.ndarray:
        """For each cell, the sum of the steps' values over the risk sets that hold its rows."""
        total = np.repeat(self.before(values)[..., 1:], 2, axis=-1)
        total[..., 1::2] -= self.by_time(self._gone * values)
        return total

    def by_time(self, values: np.ndarray) -> np.ndarray:
        return np.diff(self.before(values))

    def before(self, values: np.ndarray) -> np.ndarray:
        """For each time, the sum of the earlier steps' values, which a row that enters then has missed."""
        start = np.zeros((*values.shape[:-1], 1))
        return np.concatenate([start, np.cumsum(values, axis=-1)], axis=-1)[..., self._starts]


class PartialLikelihood:
    """On the host's rows."""

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        rows = FollowUp.of(y)
        self._event, self._weights = rows.event, weights
        events = FollowUp.of(y[rows.event > 0])
        self._events = EventTimes(np.unique(events.time), events)
        self._cells, self._firsts = (each.astype(np.intp) for each in self._events.cells(*rows))
        self._count = len(self._events.times) + 1
        self._sets = RiskSets(self._by_cell(np.ones(len(y))), self._by_cell(weights))

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._cells, values, 2 * self._count)

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        return self._sets.at_risk(self._by_cell(values), np.bincount(self._firsts, values, self._count + 1))

    def _lived_through(self, values: np.ndarray) -> np.ndarray:
        return (
            self._sets.lived_through(values)[..., self._cells] - self._sets.before(values)[..., self._firsts]
        )

    def _risks(self, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's risk and each step's risk set, on a common scale."""
        risk = np.exp(np.maximum(linear - linear.max(), LOWEST))
        return risk, self._at_risk(self._weights * risk)

    def value(self, linear: np.ndarray) -> float:
        risk, at_risk = self._risks(linear[0])
        return float(self._sets.weights @ np.log(at_risk) - (self._weights * self._event) @ np.log(risk))

    def derivatives(self, design: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minus the weighted score residuals, (terms, rows), and the information matrix."""
        sets, cells, (risk, at_risk) = self._sets, self._cells, self._risks(linear[0])
        step = sets.weights / at_risk
        expected = risk * self._lived_through(step)
        means = np.array([self._at_risk(each * self._weights * risk) for each in design]) / at_risk
        tied_means = sets.by_time(means) / np.maximum(sets.by_time(np.ones(len(step))), 1)
        scores = design * (self._event - expected) + risk * self._lived_through(means * step)
        scores -= self._event * tied_means[:, cells // 2]
        information = (design * (self._weights * expected)) @ design.T - (means * sets.weights) @ means.T
        return -scores * self._weights, information

    def baseline(self, linear: np.ndarray, strata: int | None = None, count: int = 1) -> Hazard:
        """Breslow's estimate with Efron's steps, for each of `count` levels of the input `strata`. Many times
        of events are thinned."""
        steps = self._sets.by_time(self._sets.weights / self._risks(linear)[1])[1:]
        ends = np.searchsorted(self._events.strata, np.arange(1, count))
        most = int(np.clip(5 * MOST_TIMES / count, FEWEST_TIMES, MOST_TIMES))
        times, cumulative, counts = list[float](), list[float](), []
        for when, own in zip(np.split(self._events.times, ends), np.split(steps, ends), strict=True):
            kept = np.unique(np.linspace(0, len(own) - 1, min(most, len(own))).round().astype(int))
            times += when[kept].tolist()
            cumulative += (float(f"{value:.7g}") for value in np.cumsum(own)[kept])
            counts.append(len(kept))
        return Hazard(
            tuple(times),
            tuple(cumulative),
            float(linear.max()),
            strata,
            () if strata is None else tuple(counts),
        )
