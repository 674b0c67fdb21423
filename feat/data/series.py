"""Columns in which each cell holds a series of events, and what a row may see of it."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from feat.data.inputs import Input, Join, View
from feat.data.measurements import Measurements
from feat.data.summaries import summarise
from feat.data.table import Column
from feat.errors import InputError, did_you_mean

# Of a cutoff's size. An event exactly a window away stays on its side of the edge, however the two round.
SLACK = 1e-15
MOST_LEVELS = 12  # of a series of text that a fit tries
TEXT_VIEWS = (View.COUNT, View.SINCE)
LEVEL_VIEWS = (*TEXT_VIEWS, View.MEAN)
_WHOLE_VIEWS = (
    *(View.MEAN, View.MEDIAN, View.MIN, View.MAX, View.VARIANCE),
    *(View.SKEW, View.KURTOSIS, View.SLOPE, View.COUNT, View.RECENT),
)


class UnknownLevelError(InputError):
    """No event has the text that a formula names."""


class History:
    """One row's series. It points into arrays that the whole column shares, so a cell costs little."""

    __slots__ = ("cutoff", "measurements", "position")

    def __init__(
        self, measurements: Measurements | None = None, position: int = 0, cutoff: float = np.inf
    ) -> None:
        self.measurements = measurements  # None if the series is empty
        self.position = position
        self.cutoff = cutoff

    @property
    def times(self) -> np.ndarray:
        """In order, and before the cutoff. Dates are days since 1970-01-01."""
        return np.empty(0) if self.measurements is None else self.measurements.times[self._seen]

    @property
    def values(self) -> np.ndarray:
        if self.measurements is None:
            return np.empty(0)
        values, levels = self.measurements.values[self._seen], self.measurements.levels
        return np.array([levels[int(code)] for code in values], object) if levels else values

    @property
    def _seen(self) -> slice:
        assert self.measurements is not None
        start, stop = self.measurements.edges[self.position : self.position + 2]
        return slice(start, start + np.searchsorted(self.measurements.times[start:stop], self.cutoff))

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.measurements, self.position, self.cutoff)

    def __repr__(self) -> str:
        return f"<series of {len(self.times)}>"


def holds_series(column: Column) -> bool:
    return column.dtype == object and any(isinstance(cell, History) for cell in np.asarray(column))


def summaries(column: Column, item: Input) -> np.ndarray:
    """One summary of each cell's series."""
    return Pasts(column, item.column).summaries([item])[0]


def with_horizon(column: pd.Series, horizon: float) -> pd.Series:
    """The same series, of which a fit may use only what is at least `horizon` older than the cutoff."""
    result = np.array(column, dtype=object)
    for events, rows, subjects, cutoffs in Pasts(column, str(column.name)).parts:
        shared = replace(events, join=events.join and replace(events.join, horizon=horizon))
        result[rows] = list(map(History, [shared] * len(rows), subjects.tolist(), cutoffs.tolist()))
    return pd.Series(result, column.index, name=column.name)


class Pasts:
    """The cells of a column as arrays. A gap counts as an empty series."""

    def __init__(self, column: Column, name: str) -> None:
        given = np.asarray(column, dtype=object)
        self.name, self.size = name, len(given)
        rows = np.flatnonzero(pd.notna(given))
        histories = given[rows].tolist()
        try:
            sources, subjects, cutoffs = (
                np.fromiter(map(attrgetter(part), histories), dtype, len(rows))
                for part, dtype in (("measurements", object), ("position", np.intp), ("cutoff", float))
            )
        except AttributeError:
            raise InputError(
                f"Column {name!r} must hold a series in every cell. Add it with feat.attach_series."
            ) from None
        codes, shared = pd.factorize(sources)  # several, where attached tables were stacked
        self.parts: list[tuple[Measurements, np.ndarray, np.ndarray, np.ndarray]] = []
        order = np.lexsort((subjects, codes))  # by subject, the events are read in the order of memory
        edges = np.searchsorted(codes[order], np.arange(len(shared) + 1))
        for code, events in enumerate(shared):
            own = order[edges[code] : edges[code + 1]]
            self.parts.append((events, rows[own], subjects[own], cutoffs[own]))
        self.has_cutoffs = bool(self.parts) and all(np.isfinite(part[3]).all() for part in self.parts)
        self.join: Join | None = self.parts[0][0].join if self.parts else None
        self.is_text = any(part[0].levels for part in self.parts)

    @property
    def horizon(self) -> float:
        return self.join.horizon if self.join else 0.0

    @property
    def is_timeline(self) -> bool:
        """Whether the rows follow their series through time, so that a summary of all of it is a clock."""
        return self.has_cutoffs and self.join is not None and (self.join.on is None or self.horizon > 0)

    def input(self, view: View, window: float = 0.0, level: str | None = None) -> Input:
        return Input(self.name, view, window=window, level=level, join=self.join)

    def usual_inputs(self) -> list[Input]:
        """Those that a fit is always offered."""
        if self.is_text:
            views = [View.SINCE] if self.is_timeline else TEXT_VIEWS if self.has_cutoffs else [View.COUNT]
            return [self.input(view, level=level) for level in (None, *self.levels()) for view in views]
        if self.horizon:
            return [self.input(View.LAG, self.horizon)]
        if self.is_timeline:
            return [self.input(View.RECENT), self.input(View.SINCE)]
        return list(
            map(self.input, (*_WHOLE_VIEWS, View.SUM, View.SINCE) if self.has_cutoffs else _WHOLE_VIEWS)
        )

    def offer(self, item: Input) -> Input | None:
        """With the fill for its gaps, unless it is the same on every row. No event is like a very old one."""
        values = self.summaries([item])[0]
        known = values[np.isfinite(values)]
        if not len(known) or known.min() == known.max():
            return None
        return replace(item, fill=float(known.max() if item.view is View.SINCE else np.median(known)))

    def levels(self) -> list[str]:
        """The commonest among the events that these rows see."""
        counts: dict[str, int] = {}
        for events, _, subjects, cutoffs in self.parts:
            starts, stops = _seen(events, subjects, cutoffs, self.horizon)
            marks = np.zeros(len(events.times) + 1, np.int32)
            np.add.at(marks, starts, 1)
            np.add.at(marks, stops, -1)
            codes = events.values[np.cumsum(marks[:-1], dtype=np.int32) > 0]
            for level, count in zip(
                events.levels, np.bincount(codes.astype(np.intp)) if events.levels else (), strict=False
            ):
                counts[level] = counts.get(level, 0) + count
        common = sorted(
            (level for level, count in counts.items() if count > 1), key=lambda each: -counts[each]
        )
        return sorted(common[:MOST_LEVELS])

    def check_level(self, level: str | None) -> None:
        known = sorted({each for events, *_ in self.parts for each in events.levels})
        if level is not None and level not in known:
            hint = did_you_mean(level, known) if known else " It holds no text."
            raise UnknownLevelError(f"The events' {self.name!r} has no level {level!r}.{hint}")

    def summaries(self, items: Sequence[Input]) -> np.ndarray:
        """(items, rows), for inputs that differ only in their windows."""
        item, windows = items[0], np.array([each.window for each in items])
        result = np.full((len(items), self.size), 0.0 if item.view in (View.COUNT, View.SUM) else np.nan)
        for events, rows, subjects, cutoffs in self.parts:
            self._check(item, events, cutoffs)
            result[:, rows] = _summaries(item, windows, events, subjects, cutoffs)
        return result

    def _check(self, item: Input, events: Measurements, cutoffs: np.ndarray) -> None:
        name, view = self.name, item.view
        if events.levels and view not in (TEXT_VIEWS if item.level is None else LEVEL_VIEWS):
            raise InputError(
                f"The events' {name!r} holds text, such as {events.levels[0]!r:.40}, which has no {view}. "
                f'Give it numbers, or count a level, as in count({name} == "{events.levels[0]:.40}").'
            )
        if not item.window and view is not View.SINCE:
            return
        if np.isinf(cutoffs).any():
            raise InputError(
                f"A window, a lag or since() of {name!r} needs each row's cutoff. "
                "Attach the series with before=COLUMN."
            )
        if item.join and events.join and item.join.is_dated != events.join.is_dated:
            had, has = ("dates", "numbers") if item.join.is_dated else ("numbers", "dates")
            raise InputError(
                f"The times of {name!r} were {had} in training, and are now {has}. Convert them."
            )


def _summaries(
    item: Input, windows: np.ndarray, events: Measurements, subjects: np.ndarray, cutoffs: np.ndarray
) -> np.ndarray:
    view, horizon = item.view, item.join.horizon if item.join else 0.0
    if item.level is not None and view is View.MEAN:
        own, every = (
            _summaries(replace(item, view=View.COUNT, level=level), windows, events, subjects, cutoffs)
            for level in (item.level, None)
        )
        return own / np.where(every > 0, every, np.nan)
    if item.level is not None:
        events = events.of_level(item.level)
    starts, stops = (np.tile(each, len(windows)) for each in _seen(events, subjects, cutoffs, horizon))
    lengths, cutoffs = np.repeat(windows, len(subjects)), np.tile(cutoffs, len(windows))
    if view is View.LAG:
        stops = starts + events.count_before(starts, stops, _just_after(cutoffs, lengths))
    elif windows.any():
        # A horizon's own moment is seen and a cutoff's is not, so either way a week holds seven days.
        edges = _just_after(cutoffs, horizon + lengths) if horizon else _just_before(cutoffs, lengths)
        starts = starts + events.count_before(starts, stops, edges)
    if view is View.SINCE:
        latest = events.times.take(stops - 1, mode="clip") if len(events.times) else np.nan
        result = np.where(stops > starts, cutoffs - latest, np.nan)
    else:
        result = summarise(view, events, starts, stops, overlap=bool(np.isfinite(cutoffs).any()))
    return result.reshape(len(windows), -1)


def _seen(
    events: Measurements, subjects: np.ndarray, cutoffs: np.ndarray, horizon: float
) -> tuple[np.ndarray, np.ndarray]:
    """The run of events that each row may see. No summary reads any other."""
    starts, stops = events.edges[subjects], events.edges[subjects + 1]
    limits = np.minimum(cutoffs, _just_after(cutoffs, horizon)) if horizon else cutoffs
    return starts, starts + events.count_before(starts, stops, limits)


def _just_after(cutoffs: np.ndarray, age: np.ndarray | float) -> np.ndarray:
    return cutoffs - age + SLACK * (np.abs(cutoffs) + age)


def _just_before(cutoffs: np.ndarray, age: np.ndarray | float) -> np.ndarray:
    return cutoffs - age - SLACK * (np.abs(cutoffs) + age)
