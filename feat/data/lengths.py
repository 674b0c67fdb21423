"""The lengths of windows and lags that a fit tries: round ones first, then finer ones near the best."""

from typing import NamedTuple

import numpy as np

from feat.data.series import Pasts

MONTH = 365.25 / 12
MONTH_SPREAD = 4  # days by which so many months on end can differ
MOST_WINDOWS = 24
NEAR_LAGS, MOST_LAGS = 7, 60  # in steps of a regular series

_DAYS = (1, 2, 3, 7, 14, 28, 30, 60, 90, 180, 365, 730, 1825, 3650)
_ROUND_DAYS = (
    *(k / 86_400 for k in (1, 10)),
    *(k / 1440 for k in (1, 5, 15, 30)),
    *(k / 24 for k in (1, 2, 3, 6, 12)),
    *_DAYS,
)
_ROUND_NUMBERS = tuple(
    sorted(
        {
            *_DAYS[:-2],
            4,
            12,
            24,
            52,
            *(float(f"{digit}e{power}") for digit in (1, 2, 5) for power in range(-12, 19)),
        }
    )
)
_SEASONS_IN_DAYS = (1, 7, 364)
_SEASONS_IN_STEPS = (4, 7, 12, 24, 52, 168, 364)


class Pace(NamedTuple):
    """How a series moves through time."""

    is_dated: bool
    step: float  # the usual time from one event to the next
    grain: float  # the shortest time that lengths should tell apart
    span: float  # how far back most rows can see
    is_regular: bool  # nearly every step is the usual one

    @property
    def months(self) -> int:
        """In a step, if the series goes by the calendar's months."""
        count = round(self.step / MONTH)
        is_monthly = self.is_dated and self.is_regular and abs(self.step - count * MONTH) <= 2
        return count if is_monthly else 0

    def steps(self, count: int) -> float:
        return (
            shortest_months(count * self.months) if self.months else tidied(count * self.step, self.is_dated)
        )

    def steps_in(self, length: float) -> int:
        """The fewest steps that always cover a length."""
        if self.months:
            count = max(int(length / MONTH / self.months), 1)
            return count + (self.steps(count) < length)
        return int(np.ceil(length / self.step - 1e-6))

    def in_whole_steps(self, length: float) -> float:
        """Rounded up, except that 30 or 31 days are a month."""
        if not self.is_regular:
            return float(length)
        return self.steps(max(self.steps_in(length - MONTH_SPREAD if self.months else length), 1))

    @property
    def seasons(self) -> list[int]:
        """Those that it may have, in steps."""
        if not self.is_dated:
            return list(_SEASONS_IN_STEPS)
        counts = [12 / self.months] if self.months else [days / self.step for days in _SEASONS_IN_DAYS]
        return [round(count) for count in counts if count > 1.5 and abs(count - round(count)) < 1e-3]

    def windows(self) -> list[float]:
        least = 1.5 * self.step if self.is_regular else self.grain
        ladder = _ROUND_DAYS if self.is_dated else _ROUND_NUMBERS
        unlike = 30 if self.is_regular and self.is_dated and not self.months else 28  # four weeks, or a month
        return [float(each) for each in ladder if least <= each <= self.span and each != unlike][
            -MOST_WINDOWS:
        ]

    def lags(self, horizon: float) -> tuple[list[float], list[float]]:
        """The likely ones, and the others. A season's is likely, and so is the latest known a season ago."""
        if not self.is_regular:
            return [], [each for each in self.windows() if each > horizon]
        first = max(self.steps_in(horizon), 1)
        likely = set(range(first, first + NEAR_LAGS))
        for season in self.seasons:
            latest = -(-first // season) * season
            likely |= {season + first, *range(latest, latest + 4 * season + 1, season)}
        others = set(range(first, first + MOST_LAGS)) - likely
        others |= {count + shift for count in likely for shift in (-1, 1) if count > first} - likely
        near, far = (
            [each for each in map(self.steps, sorted(counts)) if each <= self.span]
            for counts in (likely, others)
        )
        return near, far

    def around(self, window: float) -> list[float]:
        """Those within a factor of two: round ones, then of two digits in whole days, hours or minutes."""
        unit = next((each for each in (1, 24, 1440) if window * each >= 2), 86_400) if self.is_dated else 1
        counts = window * unit * np.geomspace(0.5, 2, 140)
        if self.is_dated or self.grain >= 1:
            counts = np.maximum(np.round(counts), 1)
        fine = sorted({float(f"{count:.2g}") / unit for count in counts})
        lengths = dict.fromkeys([*(each for each in self.windows() if 0.5 <= each / window <= 2), *fine])
        return [each for each in lengths if each <= self.span]


def pace_of(pasts: Pasts) -> Pace | None:
    """From the events that these rows see, and no later ones. None if they see none."""
    steps, ages, spans = [], [], []
    for events, _, subjects, cutoffs in pasts.parts:
        starts = events.edges[subjects]
        stops = starts + events.count_before(starts, events.edges[subjects + 1], cutoffs)
        rows = np.flatnonzero(stops > starts)
        ages.append(cutoffs[rows] - events.times[stops[rows] - 1])
        spans.append(cutoffs[rows] - events.times[starts[rows]])
        latest = stops[stops > starts + 1] - 1
        steps.append(events.times[latest] - events.times[latest - 1])
    step, age, span = (np.concatenate(each) for each in (steps, ages, spans))
    if not len(age):
        return None
    is_dated = pasts.join is not None and pasts.join.is_dated
    usual, is_regular = usual_step(step)
    grain = 1.0 if (age % 1 == 0).all() else float(np.quantile(age, 0.02))
    return Pace(
        is_dated, usual, grain, float(np.quantile(span, 0.2 if pasts.is_timeline else 0.9)), is_regular
    )


def usual_step(steps: np.ndarray) -> tuple[float, bool]:
    """The usual time between neighbours, and whether most are about so far apart, as working days are."""
    if not (steps > 0).any():
        return 1.0, False
    usual = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
    return usual, bool(np.mean(np.abs(steps / usual - 1) < 0.11) > 0.7)


def shortest_months(count: int) -> float:
    """The fewest days in so many months on end. A lag of that length always reaches the same month."""
    firsts = np.arange(48 + count).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    return float((firsts[count:] - firsts[:48]).min())


def tidied(length: float, is_dated: bool) -> float:
    """Without the rounding error of a difference of times."""
    seconds = round(length * 86_400)
    return seconds / 86_400 if is_dated and seconds else float(f"{length:.6g}")
