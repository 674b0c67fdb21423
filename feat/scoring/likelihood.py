"""A loss bound to a table's target, on the device.

Linear predictors here are standardised: in the target's own units they are `centre + scale * linear`, and 0
is about the best constant. The centre and the scale come from the sample, so a model keeps its coefficients
when it moves to more rows. An offset is added here, and is in no linear predictor.
"""

from functools import reduce
from typing import Any

import numpy as np

from feat.backends.rows import DeviceRows
from feat.backends.values import ONE, Values, as_values
from feat.data.binning import quantile_cuts
from feat.data.survival import FollowUp
from feat.inference import losses
from feat.inference.cox import EventTimes, RiskSets
from feat.inference.families import Family, Job
from feat.model.fitted import Link
from feat.scoring.table import DeviceTable

GAP = 10  # gross outliers lie this many times as far from the median as any other target, unlike a long tail
MOST_OUTLIERS, COUNTED = 0.2, 4.0
MOST_LOG_RISK = 300.0
EVENT_TIMES = 2048  # up to twice as many are told apart. Beyond that, events that are close count as tied


class Likelihood:
    link = Link.IDENTITY
    is_quadratic = False  # one least-squares step reaches the minimum
    known_dispersion = False
    forgives = False  # whether `forgiven` changes anything
    degree = 2  # the loss scales with this power of the target's unit
    prior_variance = 1.0  # of a standardised coefficient, before the data has a say

    loss: losses.Loss
    y: Values
    centre: np.ndarray  # (outputs, 1)
    scale: np.ndarray
    units: np.ndarray  # what each output's loss is multiplied by for users

    def __init__(self, rows: DeviceRows, weights: Values) -> None:
        self.rows = rows
        self.weights = weights

    def predictor(self, linear: Values) -> Values:
        """What the loss takes."""
        return linear

    def forgiven(self, linear: Values) -> Values:
        """The linear predictor that the search compares models by."""
        return linear

    def by_row(self, linear: Values) -> Values:
        return self.loss.value(self.y, self.predictor(linear))

    def mean(self, linear: Values, weights: Values) -> np.ndarray:
        """The mean loss of each target, or one for all the classes. `weights` have a mean of 1."""
        return self.rows.sums(self.by_row(linear) * weights) / self.rows.length

    def derivatives(self, linear: Values) -> tuple[Values, Values]:
        """The gradient, and the curvature that reweighted least squares takes."""
        at = self.predictor(linear)
        return self.loss.gradient(self.y, at), as_values(self.loss.weight(self.y, at))

    def at_stake(self, means: np.ndarray) -> np.ndarray:
        """The part of these mean losses that a better model could save."""
        return means

    def in_target_units(self, means: np.ndarray) -> float:
        with np.errstate(over="ignore"):
            return float(np.mean(means * self.units))


class Numbers(Likelihood):
    """Gross outliers, such as 999999 for "unknown", add a constant to a robust loss, beside which no gain
    would show. So the search counts such a row's error only up to a few times the errors' spread."""

    def __init__(
        self,
        rows: DeviceRows,
        weights: Values,
        table: DeviceTable,
        shares: np.ndarray,
        family: Family,
        spread: Any,
    ) -> None:
        """`shares` are the weights of the sample's rows, and `spread` is that of the standardised errors."""
        super().__init__(rows, weights)
        self.is_quadratic = family.job is Job.MEAN
        self.degree = 1 if family.job is Job.QUANTILE else 2
        target = sum((-each for each in table.sample.offsets), table.sample.y.T)
        low, high = (-np.inf, np.inf) if self.is_quadratic else _typical_range(target)
        self.centre, self.scale = _centre_and_scale(np.clip(target, low, high), shares)
        if not self.scale.all():
            reach = np.ptp(table.rows.ranges([table.y - table.offset]), axis=0)[:, None]  # on later rows
            self.scale = np.where(self.scale > 0, self.scale, np.where(reach > 0, reach, 1))
        self.y = rows.store((table.y - table.offset - self.centre) / self.scale)
        standard = (target - self.centre) / self.scale
        self.prior_variance = 1.0 if self.is_quadratic else max(float(standard.var()), 1.0)
        self.forgives = bool(((target < low) | (target > high)).any())
        if self.forgives:
            ends = [np.clip((end - self.centre) / self.scale, -1e200, 1e200) for end in (low, high)]
            self._is_far = rows.store((self.y < ends[0]) + (self.y > ends[1]), np.uint8)
            self._counted = COUNTED * np.array(spread or (1.0,))[:, None]
            # A row or two always count in full, so that no term gains by fitting just them.
            self._least = self._counted * (rows.sums(self._is_far) <= 2)[:, None]
        self.loss = family.loss(np.array(spread or (1.0,))[:, None], rows.length)
        self.units = self.scale[:, 0] ** self.degree * (2 if self.is_quadratic else 1)

    def forgiven(self, linear: Values) -> Values:
        if not self.forgives:
            return linear
        error = self.y - linear
        counted = (1.0 - 2.0 * (error < 0.0)) * abs(error).clip(self._least, self._counted)
        return self.rows.store(linear + self._is_far * (error - counted))


def _typical_range(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    median = np.median(y, axis=1, keepdims=True)
    far = np.sort(abs(y - median))[:, int((1 - MOST_OUTLIERS) * y.shape[1]) :]
    before_gap = (far[:, 1:] > GAP * far[:, :-1]) & (far[:, :-1] > 0)
    reach = far[:, :-1].min(axis=1, where=before_gap, initial=np.inf, keepdims=True)
    return median - 2 * reach, median + 2 * reach


def _centre_and_scale(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scale of a constant is 0."""
    size = np.maximum(abs(y).max(axis=1, keepdims=True), np.finfo(float).tiny)
    centre = np.average(y / size, axis=1, weights=weights)[:, None] * size
    spread = np.sqrt(np.average(((y - centre) / size) ** 2, axis=1, weights=weights))[:, None]
    varies = np.ptp(y, axis=1, keepdims=True) > 0
    return np.where(varies, centre, y[:, :1]), np.where(varies, spread * size, 0.0)


class Amounts(Likelihood):
    link = Link.LOG

    def __init__(self, rows: DeviceRows, weights: Values, table: DeviceTable, family: Family) -> None:
        super().__init__(rows, weights)
        self.loss = family.loss()
        every, top = table.rows, max((float(each.max()) for each in table.sample.offsets), default=0.0)
        if table.sample.y.any(axis=0).all():
            every = every.first(len(table.sample))
        exposure = np.exp((as_values(table.offset) - top).clip(-losses.MAX_LINEAR, losses.MAX_LINEAR))
        counted = table.weights * exposure ** (1 - family.power)
        total, exposed = every.sums([table.weights, exposure * counted])
        amounts, seen = every.sums([table.y * table.weights, table.y * counted]).reshape(2, -1, 1)
        mean = np.where(amounts > 0, amounts / total, 1.0)
        level = np.log(np.where(seen > 0, seen / mean / exposed, 1.0))
        self.y, self._offset = table.y / mean, as_values(level - top) + table.offset
        self.centre, self.scale = np.log(mean) + level - top, np.ones_like(mean)
        self.units = 2 * mean[:, 0] ** (2 - family.power)

    def predictor(self, linear: Values) -> Values:
        return linear + self._offset


class Classes(Likelihood):
    known_dispersion = True
    units = np.ones(1)

    def __init__(self, rows: DeviceRows, weights: Values, table: DeviceTable) -> None:
        super().__init__(rows, weights)
        sample, count = table.sample, len(table.sample.classes)
        logs = np.log(np.bincount(sample.y, sample.weights, count) + 0.5)[:, None]
        if count == 2:
            self.link, self.loss, self.y = Link.LOGIT, losses.Logistic(), table.y
            self.centre = logs[1:] - logs[0] - sum(each.mean() for each in sample.offsets)
        else:
            self.link, self.loss, self.y = (
                Link.SOFTMAX,
                losses.Multinomial(count),
                rows.one_hot(table.y, count),
            )
            self.centre = logs - logs.mean()
        self.scale = np.ones_like(self.centre)
        self._offset = self.centre + table.offset

    def predictor(self, linear: Values) -> Values:
        if self.link is Link.LOGIT:
            return linear + self._offset
        scores = self.rows.store(linear + self._offset)
        lines: list[Any] = [scores[line] for line in range(scores.lines)]
        odds = self.rows.exp(scores - self.rows.store(reduce(np.maximum, lines)))
        return odds / self.rows.combine(np.ones((1, odds.lines)), odds)

    def mean(self, linear: Values, weights: Values) -> np.ndarray:
        return super().mean(linear, weights).sum(keepdims=True)


class Survival(Likelihood):
    """Given the baseline hazard that suits a linear predictor best, each row is a Poisson count of 0 or 1."""

    link = Link.HAZARD
    known_dispersion = True
    centre, scale, units = np.zeros((1, 1)), np.ones((1, 1)), np.ones(1)

    def __init__(self, rows: DeviceRows, weights: Values, table: DeviceTable, family: Family) -> None:
        super().__init__(rows, weights)
        self.loss, self.y = family.loss(), table.y[1]
        self._offset = table.offset - sum(float(each.mean()) for each in table.sample.offsets)
        self._firsts: Values | None = None  # the first event time at which each row is at risk
        if table.y.lines == 2:
            times = _event_times(table)
            cells, count = 2 * table.y[0].bin(times) + self.y, len(times) + 1
        else:
            events = _event_times_by_stratum(table, rows.length)
            cells, firsts = events.cells(*(table.y[line] for line in range(table.y.lines)))
            self._firsts, count = rows.store(firsts, np.float32), len(events.times) + 1
        self._cells, self._count = rows.store(cells, np.float32), count
        self._sets = RiskSets(*rows.histograms(self._cells, [2 * count], [ONE, weights]).T)
        self._at_stake = super().mean(as_values(0.0), weights)

    def _risk_sets(self, linear: Values) -> tuple[Values, np.ndarray]:
        log_risk = (linear + self._offset).clip(-MOST_LOG_RISK, MOST_LOG_RISK)
        risk, size = self.rows.exp(log_risk) * self.weights, 2 * self._count
        if self._firsts is None:
            return log_risk, self._sets.at_risk(self.rows.histograms(self._cells, [size], risk)[:, 0])
        sums = self.rows.histograms([self._cells, self._firsts], [size, self._count + 1], risk)[:, 0]
        return log_risk, self._sets.at_risk(sums[:size], sums[size:])

    def predictor(self, linear: Values) -> Values:
        log_risk, at_risk = self._risk_sets(linear)
        steps = self._sets.weights / at_risk
        baseline = self._sets.lived_through(steps)
        if self._firsts is None:
            return self.rows.store(log_risk + self._cells.lookup(np.log(np.maximum(baseline, losses.TINY))))
        own = self._cells.lookup(baseline) - self._firsts.lookup(self._sets.before(steps))
        return self.rows.store(log_risk + np.log(own.clip(losses.TINY, 1e300)))

    def mean(self, linear: Values, weights: Values) -> np.ndarray:
        """Minus the log partial likelihood."""
        log_risk, at_risk = self._risk_sets(linear)
        return (
            self._sets.weights @ np.log(at_risk) - self.rows.sums(log_risk * self.y * weights)
        ) / self.rows.length

    def at_stake(self, means: np.ndarray) -> np.ndarray:
        """The partial likelihood is mostly the logarithms of the risk sets' sizes, which no model saves."""
        return self._at_stake


def _event_times(table: DeviceTable) -> np.ndarray:
    """Where the intervals begin: at the sample's events, or at any of its times if there are more rows."""
    time, event = table.sample.y.T
    times = np.unique(time[event > 0] if len(time) == table.rows.length else time)
    return times if len(times) <= 2 * EVENT_TIMES else np.r_[times[0], quantile_cuts(times, EVENT_TIMES)]


def _event_times_by_stratum(table: DeviceTable, length: int) -> EventTimes:
    """Of all the first rows, since a sample may lack a small stratum."""
    y = table.training.y[:length]
    events = FollowUp.of(y[y[:, 1] > 0])
    times = np.unique(events.time)
    if len(times) > 2 * EVENT_TIMES:
        times = np.r_[times[0], quantile_cuts(times, EVENT_TIMES)]
    return EventTimes(times, events)


def make_likelihood(
    rows: DeviceRows, weights: Values, table: DeviceTable, shares: np.ndarray, family: Family, spread: Any
) -> Likelihood:
    match family.job:
        case Job.CLASSES:
            return Classes(rows, weights, table)
        case Job.SURVIVAL:
            return Survival(rows, weights, table, family)
        case Job.AMOUNT:
            return Amounts(rows, weights, table, family)
    return Numbers(rows, weights, table, shares, family, spread)
