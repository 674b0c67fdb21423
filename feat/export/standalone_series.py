# mypy: allow-untyped-defs
"""How an exported Python model reads its events. All below the imports is copied into such an export."""

import numpy as np

from feat.export.standalone import _blank, _clock, _column, _key, _number, _seconds, _text, _to_number, _zoned

_SLACK = 1e-15  # of a cutoff's size, so that rounding moves no event across the edge of a window


def _summary(pasts, view, window, level, horizon):
    """One number for each row's times, values and cutoff."""
    result = np.full(len(pasts), 0.0 if view in ("count", "sum") else np.nan)
    for row, (times, values, cutoff) in enumerate(pasts):
        if np.isinf(cutoff) and (window or view == "since"):
            raise ValueError("The model needs each row's cutoff. Attach the series with before=COLUMN.")
        start, stop = 0, np.searchsorted(times, cutoff)
        if age := max(horizon, window if view == "lag" else 0):
            stop = min(stop, np.searchsorted(times, cutoff - age + _SLACK * (abs(cutoff) + age)))
        if window and view != "lag":
            slack = _SLACK * (abs(cutoff) + (age := horizon + window))
            start = np.searchsorted(times, cutoff - age + (slack if horizon else -slack))
        times, values = times[start:stop], values[start:stop]
        if level is not None:
            values = 1.0 * (values == (level if values.dtype.kind in "OU" else _to_number(level)))
            if view != "mean":
                times, values = times[values > 0], values[values > 0]
        if len(times):
            result[row] = cutoff - times[-1] if view == "since" else _statistic(view, times, values)
    return result


def _statistic(view, times, values):
    if view in ("count", "recent", "lag"):
        return len(values) if view == "count" else values[-1]
    if view in ("sum", "mean", "median", "min", "max"):
        return getattr(np, view)(values)
    times, values = (each - each[0] - np.mean(each - each[0]) for each in (times, values))
    if view == "slope":
        return times @ values / (times @ times) if times.any() else 0.0
    variance = np.mean(values**2)
    if view == "variance" or not variance:
        return variance
    return np.mean(values**3) / variance**1.5 if view == "skew" else np.mean(values**4) / variance**2 - 3


def _pasts(table, events, name, is_text, on, time, before, is_dated, is_local):
    """Each row's times, values and cutoff: from the events, or from the cells that attach_series made."""
    if events is None:
        if name not in table or not all(hasattr(cell, "cutoff") for cell in table[name]):
            raise ValueError(f"The model reads the series {name!r}. Give the events as a second argument.")
        return [(cell.times, cell.values, cell.cutoff) for cell in table[name]]
    if time is None:
        raise ValueError("This model does not record its events' columns. Give it a table with series.")
    if isinstance(events, list | tuple):
        events = next((each for each in events if name in each), {})
    times, values = _moments(events, time, is_dated, is_local), _column(events, name, {}, 0)
    is_taken = ~_blank(values, ())
    if is_text and values.dtype.kind in "OU":
        values = np.array([_key(_text(cell)) for cell in values], dtype=object)
    elif np.isnan(values := _number(values))[is_taken].any():
        raise ValueError(f"The events' {name!r} holds text that is no number. Correct or empty it.")
    rows = len(table[next(iter(table))])
    cutoffs = np.full(rows, np.inf) if before is None else _moments(table, before, is_dated, is_local)
    if before is not None and is_dated and not is_local:
        zoned = np.r_[_zoned(_column(table, before, {}, 0)), _zoned(_column(events, time, {}, 0))]
        if zoned.any() and not zoned.all():
            raise ValueError(f"Give every time in {before!r} and {time!r} its time zone, or give none.")
    owners, subjects = np.zeros(rows), np.zeros(len(times))
    if on is not None:
        owners, subjects = _subjects(_column(table, on, {}, 0), _column(events, on, {}, 0))
    order = np.lexsort((np.zeros(len(times)) if is_text else values, times, subjects))
    order = order[is_taken[order]]
    times, values = times[order], values[order]
    starts, stops = (np.searchsorted(subjects[order], owners, side) for side in ("left", "right"))
    return [(times[a:b], values[a:b], cutoff) for a, b, cutoff in zip(starts, stops, cutoffs, strict=True)]


def _moments(table, name, is_dated, is_local):
    column = _column(table, name, {}, 0)
    moments = (_clock if is_local else _seconds)(column) / 86400 if is_dated else _number(column)
    if not np.isfinite(moments).all() or (column.dtype.kind == "M" and not is_dated):
        raise ValueError(f"Column {name!r} needs a {'date' if is_dated else 'number'} in every row.")
    return moments


def _subjects(ids, event_ids):
    """A number for each id. Case, spaces and leading zeros do not matter, unless they tell two rows apart."""

    def loose(text):
        whole, _, fraction = _key(text).partition(".")
        return str(int(whole)) if whole.isdecimal() and not fraction.strip("0") else _key(text)

    exact, alike = {}, {}
    owners = np.array([exact.setdefault(_text(cell), len(exact)) for cell in ids], dtype=int)
    for text, number in exact.items():
        alike[loose(text)] = -1 if loose(text) in alike else number
    subjects = [exact.get(text, alike.get(loose(text), -1)) for text in map(_text, event_ids)]
    return np.where(_blank(ids), -2, owners), np.array(subjects, dtype=int)
