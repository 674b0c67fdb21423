"""Which terms of a date can be trusted on later rows.

Neighbours in time share their errors, so almost any function of the time fits the past. Only a trend, a
season that has repeated, a wave that stands out of the spectrum, and their products with other inputs are
taken at their word.
"""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from feat.data.binning import quantile_cuts
from feat.data.inputs import CYCLES, YEAR, Input, Kind, View, month_and_day
from feat.data.training import Training
from feat.inference.forecast import FEWEST_TIMES, Series, peak_of_wave
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.waves import is_season, is_wave, wave

DAYS_IN_CYCLE = {View.MONTH: YEAR, View.DAYOFYEAR: YEAR, View.WEEKDAY: 7.0, View.HOUR: 1.0}
FEWEST_CYCLES = 1.5  # with fewer, a season is the time under another name
FEWEST_FOR_A_WAVE = 0.6
FEWEST_WAVES, MOST_PEAKS = 4, 4
BINS, SPECTRUM_BINS, PADDING = 240, 8192, 8
NEIGHBOURS = 31  # frequencies whose median power is the noise's
CLEAR = 25.0  # times that median
LEAST_SHARE = 0.02  # of all the power
FARTHEST = 5.0  # spans of a date, from the data to a time that it is counted from
SURE_BY_PARTS = {12: 2.0, 52: 3.0}  # in standard errors of a rank correlation
MOST_COLUMNS = 40
_FROM_ZERO = frozenset({Op.LOG, Op.SQRT, Op.POW, Op.DIV, Op.MUL, Op.IF, Op.SQUARE, Op.CUBE})
_ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.DIV, Op.POW, Op.SQUARE, Op.CUBE, Op.LOG, Op.SQRT, Op.EXP})
_ARITHMETIC |= {Op.SIN, Op.COS, Op.TANH, Op.GAUSS}


class Timeline(NamedTuple):
    dates: Mapping[int, tuple[float, float]] = MappingProxyType({})  # the inputs in days, and their ranges
    seasons: frozenset[int] = frozenset()  # the parts of dates that come round
    time: int | None = None  # the input that orders the rows
    young: frozenset[int] = frozenset()  # its seasons that have not been seen to repeat
    slow_waves: tuple[Expr, ...] = ()  # the wave of such a year, if forward folds support it
    cycles: tuple[float, ...] = ()  # how often each clear wave repeats within the span
    span: float = 0.0
    spelled: tuple[int, ...] = ()  # a month and a day that are columns of their own

    @classmethod
    def of(cls, sample: Training) -> "Timeline":
        inputs, time = sample.inputs, sample.time_input
        dates = {i: item.span for i, item in enumerate(inputs) if item.view is View.DAYS and item.span}
        seasons = frozenset(i for i, item in enumerate(inputs) if item.view in CYCLES)
        if time is None or not (span := float(np.ptp(times := sample.columns[time]))):
            return cls(dates, seasons, spelled=month_and_day(inputs))
        own = {inputs[i].view: i for i in seasons if inputs[i].column == sample.order}
        young = {i for view, i in own.items() if span < FEWEST_CYCLES * DAYS_IN_CYCLE[view]}
        y = sample.y == 0 if sample.classes else sample.y[:, 0] / (abs(sample.y[:, 0]).max() or 1)
        errors = _unexplained(sample, y - y.mean())
        for view in (View.HOUR, View.WEEKDAY, View.MONTH):
            if view is View.MONTH and own and sample.outputs == 1 and not _repeats_yearly(times, errors):
                young |= {own[each] for each in (View.MONTH, View.DAYOFYEAR) if each in own}
            if view in own and own[view] not in young:
                errors = (
                    errors - pd.Series(errors).groupby(sample.columns[own[view]]).transform("mean").to_numpy()
                )
        slow_waves: tuple[Expr, ...] = ()
        if (day := own.get(View.DAYOFYEAR)) in young and span > FEWEST_FOR_A_WAVE * YEAR:
            series = _binned(times, errors, sample.weights)
            if len(series.times) >= FEWEST_TIMES and (peak := peak_of_wave(series, YEAR / span)) is not None:
                last = sample.columns[day, times.argmax()]
                slow_waves = (wave(day, YEAR, round((last + peak * span) % YEAR)),)
        cycles = _clear_peaks(times, errors, [span / 7, span / YEAR] if time in dates else [])
        return cls(dates, seasons, time, frozenset(young), slow_waves, cycles, span, month_and_day(inputs))

    def flaws(self, feature: Expr) -> int:
        """In how many ways: a date has no zero, a month's number is no amount, and the past is no guide."""
        if not (self.dates or self.spelled) and self.time is None:
            return 0
        parts = list(feature.walk())
        is_memorised = self.time is not None and not self._carries_on(feature)
        return any(map(self._counts_from_1970, parts)) + any(map(self._is_numerology, parts)) + is_memorised

    def _is_numerology(self, node: Expr) -> bool:
        is_bent = node.op == Op.CURVE and node.children[0].op != Op.COLUMN
        if is_season(node) or not (is_bent or node.op in _ARITHMETIC):
            return False
        parts = {*self.seasons, *self.spelled}
        return any(set() < each.columns <= parts for each in node.children[node.op == Op.DIV :])

    def _counts_from_1970(self, node: Expr) -> bool:
        """Or from any other time that is far from the data."""
        leaves = (each for each in node.children if each.op == Op.COLUMN and each.column in self.dates)
        return node.op in _FROM_ZERO and any(not self.is_near(each.column, -each.w1) for each in leaves)

    def is_near(self, date: int, start: float) -> bool:
        low, high = self.dates[date]
        return start != 0 and low - FARTHEST * (high - low) < start < high + FARTHEST * (high - low)

    def _reads(self, node: Expr) -> bool:
        return self.time in (columns := node.columns) or not self.young.isdisjoint(columns)

    def _carries_on(self, node: Expr) -> bool:
        if not self._reads(node):
            return True
        if node.op in (Op.COLUMN, Op.CURVE):
            leaf = node.children[0] if node.children else node
            return leaf.op == Op.COLUMN and leaf.column == self.time
        if is_wave(node) and node.children[0].column == self.time:
            return any(abs(abs(node.w0) * self.span / math.tau - each) < 0.5 for each in self.cycles)
        if is_season(node):
            return any((each.w0, each.columns) == (node.w0, node.columns) for each in self.slow_waves)
        if node.op in (Op.MUL, Op.IF, Op.DIV):
            first, second = node.children
            if self._reads(first) and self._reads(second):  # only a wave that grows
                is_one_wave = is_wave(first) != is_wave(second) and self.young.isdisjoint(node.columns)
                return node.op == Op.MUL and is_one_wave and all(map(self._carries_on, node.children))
            return not (node.op == Op.DIV and self._reads(second)) and all(
                map(self._carries_on, node.children)
            )
        return False


def repeated_seasons(sample: np.ndarray, inputs: Sequence[Input]) -> set[int]:
    """The days of the year that tell no more than the month does, but for leap years."""
    months = {item.column: i for i, item in enumerate(inputs) if item.view is View.MONTH}
    return {
        i
        for i, item in enumerate(inputs)
        if item.view is View.DAYOFYEAR
        and item.column in months
        and len(np.unique(sample[i])) <= 2 * len(np.unique(sample[months[item.column]]))
    }


def _repeats_yearly(days: np.ndarray, errors: np.ndarray) -> bool:
    """Whether the changes from month to month, or from week to week, are like those of a year before. A
    wandering level's are not, though over a few years its mean for each month looks like a season."""
    for parts, sure in SURE_BY_PARTS.items():
        # The half part keeps dates on the first of a month away from the edges.
        means = pd.Series(errors).groupby(np.floor(days * parts / YEAR + 0.5)).mean()
        changes = means.diff().dropna()
        now, before = changes.align(changes.set_axis(changes.index + parts), join="inner")
        if len(now) < FEWEST_TIMES:
            return parts == min(SURE_BY_PARTS)  # the score is left to judge
        now, before = (each.rank() - (len(each) + 1) / 2 for each in (now, before))
        if now @ before * len(now) ** 0.5 > sure * np.linalg.norm(now) * np.linalg.norm(before):
            return True
    return False


def _binned(times: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Series:
    bins = np.searchsorted(quantile_cuts(times, BINS, spare=1), times, side="right")
    totals = np.bincount(bins, weights)
    when, means = (np.bincount(bins, each * weights) / totals for each in (times, values))
    return Series((when - when[-1]) / np.ptp(when), means, totals)


def _unexplained(sample: Training, y: np.ndarray) -> np.ndarray:
    """What a line in the other columns leaves, since they could hide a wave."""
    others = [
        values / abs(values).max()
        for item, values in zip(sample.inputs, sample.columns, strict=True)
        if item.column != sample.order and item.kind is not Kind.CATEGORY and np.ptp(values)
    ][: min(MOST_COLUMNS, len(sample) // 10)]
    design = np.column_stack([np.ones(len(y)), *others])
    return y - design @ np.linalg.lstsq(design.T @ design, y @ design)[0]


def _clear_peaks(times: np.ndarray, errors: np.ndarray, seasons: Sequence[float]) -> tuple[float, ...]:
    """In cycles over the span. A wandering level has most power at the lowest frequencies, so a peak is held
    against its neighbours. Multiples of `seasons` are left to the calendar's own terms."""
    shares, distinct = (times - times.min()) / np.ptp(times), len(np.unique(times))
    size = min(PADDING * distinct, SPECTRUM_BINS)
    errors = (errors - np.polyval(np.polyfit(shares, errors, 1), shares)) * np.sin(np.pi * shares)
    sums = np.bincount((shares * size).round().astype(int), errors)
    power = np.square(abs(np.fft.rfft(sums, PADDING * size)))[: PADDING * min(distinct // 2, size // 4)]
    if len(power) <= PADDING * FEWEST_WAVES:
        return ()
    cycles, coarse = np.arange(len(power)) / PADDING, power[::PADDING]
    # Times the squared frequency, a random walk's spectrum is as flat as plain noise's.
    walks = median_filter(coarse * np.square(cycles[::PADDING]), NEIGHBOURS, mode="mirror")
    plain = median_filter(coarse, NEIGHBOURS, mode="mirror")
    noise = np.maximum(
        np.interp(cycles, cycles[::PADDING], plain),
        np.interp(cycles, cycles[::PADDING], walks) / (1 + cycles**2),
    )
    least = np.maximum(CLEAR * noise, LEAST_SHARE * coarse[FEWEST_WAVES:].sum())
    power[(power <= least) | (cycles < FEWEST_WAVES)] = 0
    for each in seasons:
        if each >= FEWEST_CYCLES:
            power[abs(cycles - each * (cycles / each).round()) < min(1.5, each / 8)] = 0
    found: list[float] = []
    while power.any() and len(found) < MOST_PEAKS:
        found.append(float(cycles[power.argmax()]))
        power[abs(cycles - found[-1]) < 2.5] = 0
    return tuple(found)
