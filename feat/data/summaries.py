"""Summaries of many runs of events at once."""

from collections.abc import Iterator

import numpy as np

from feat.data.inputs import View
from feat.data.long_summaries import long_summary, ratio
from feat.data.measurements import Measurements

__all__ = ["LONG_RUN", "Measurements", "summarise"]  # a pickled series looks for `Measurements` here

LONG_RUN = 64  # events. Runs up to so long are copied out, though they may overlap
BATCH_EVENTS = 2**17  # in the arrays of one batch, which stay in the cache


def summarise(
    view: View, events: Measurements, starts: np.ndarray, stops: np.ndarray, overlap: bool = True
) -> np.ndarray:
    """One number for each run `events[start:stop]`. Unless they may `overlap`, two are equal or apart."""
    counts = stops - starts
    if view is View.COUNT:
        return counts.astype(np.float64)
    result = np.full(len(counts), 0.0 if view is View.SUM else np.nan)
    runs = np.flatnonzero(counts)
    if view in (View.RECENT, View.LAG):
        result[runs] = events.values[stops[runs] - 1]
        return result
    with np.errstate(all="ignore"):  # an overflow makes a gap
        if not overlap:
            _, first, copies = np.unique(starts[runs], return_index=True, return_inverse=True)
            result[runs] = _copied_out(view, events, starts[runs[first]], counts[runs[first]])[copies]
            return result
        short, long = runs[counts[runs] <= LONG_RUN], runs[counts[runs] > LONG_RUN]
        result[short] = _copied_out(view, events, starts[short], counts[short])
        result[long] = _in_place(view, events, starts[long], stops[long])
    return result


def _copied_out(view: View, events: Measurements, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    result = np.empty(len(starts))
    for batch in _batches(counts):
        places = _places(starts[batch], counts[batch])
        runs = _Runs(events.values[places], counts[batch])
        result[batch] = runs.slope(events.times[places]) if view is View.SLOPE else runs.summary(view)
    return result


def _in_place(view: View, events: Measurements, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Each stretch of events that overlapping runs cover is taken once."""
    result, order = np.empty(len(starts)), np.argsort(starts)
    if not len(order):
        return result
    starts, stops = starts[order], stops[order]
    reach = np.maximum.accumulate(stops)
    edges = np.flatnonzero(np.r_[True, starts[1:] >= reach[:-1], True])  # of the runs of each stretch
    firsts = starts[edges[:-1]]
    lengths, sizes = reach[edges[1:] - 1] - firsts, np.diff(edges)
    for batch in _batches(lengths):
        places, runs = _places(firsts[batch], lengths[batch]), slice(edges[batch.start], edges[batch.stop])
        shifts = np.repeat(np.cumsum(lengths[batch]) - lengths[batch] - firsts[batch], sizes[batch])
        result[order[runs]] = long_summary(
            view,
            events.times[places],
            events.values[places],
            starts[runs] + shifts,
            stops[runs] - starts[runs],
        )
    return result


def _batches(counts: np.ndarray) -> Iterator[slice]:
    firsts = np.flatnonzero(np.diff(np.cumsum(counts) // BATCH_EVENTS, prepend=-1)).tolist()
    return map(slice, firsts, [*firsts[1:], len(counts)])


def _places(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    ends = np.cumsum(counts)
    return np.arange(ends[-1]) + np.repeat(starts - (ends - counts), counts)


class _Runs:
    """Laid end to end. None is empty."""

    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        self.values, self.counts = values, counts
        self.starts = np.cumsum(counts) - counts

    def summary(self, view: View) -> np.ndarray:
        match view:
            case View.SUM:
                return np.add.reduceat(self.values, self.starts)
            case View.MIN:
                return np.minimum.reduceat(self.values, self.starts)
            case View.MAX:
                return np.maximum.reduceat(self.values, self.starts)
            case View.MEAN:
                return self._mean(self.values)
            case View.MEDIAN:
                return self._median()
        centred = self._centred(self.values)
        variance = self._mean(centred**2)
        if view is View.VARIANCE:
            return variance
        cubes = centred * centred * centred
        if view is View.SKEW:
            return ratio(self._mean(cubes), variance**1.5)
        return ratio(self._mean(cubes * centred) - 3 * variance**2, variance**2)

    def slope(self, times: np.ndarray) -> np.ndarray:
        times = self._centred(times)
        return ratio(self._mean(times * self._centred(self.values)), self._mean(times * times))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts) / self.counts

    def _centred(self, values: np.ndarray) -> np.ndarray:
        # Taking off the first value makes a constant series exactly 0, which its rounded mean would not.
        shifted = values - np.repeat(values[self.starts], self.counts)
        shifted -= np.repeat(self._mean(shifted), self.counts)
        return shifted

    def _median(self) -> np.ndarray:
        """Runs of one length are the rows of a matrix. There are under sqrt(2 * events) lengths."""
        counts = self.counts
        medians = np.empty(len(counts))
        by_length = np.argsort(counts)
        for alike in np.split(by_length, np.flatnonzero(np.diff(counts[by_length])) + 1):
            count = counts[alike[0]]
            ranked = np.sort(self.values[self.starts[alike, None] + np.arange(count)], axis=1)
            medians[alike] = ranked[:, (count - 1) // 2 : count // 2 + 1].mean(axis=1)
        return medians
