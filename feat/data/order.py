"""When each row happened: by the column that `order` names, or by a date along which errors are alike."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.choose import choose_inputs
from feat.data.encode import encode, read
from feat.data.inputs import Input, Kind, View
from feat.data.meaning import Hints, decide
from feat.data.spelling import UTC, Holds
from feat.data.splits import RowStructure
from feat.data.survival import FollowUp
from feat.data.table import Table
from feat.data.targets import Target
from feat.errors import InputError, did_you_mean

AUTO = "auto"
SAMPLE_ROWS = 10_000
MOST_COLUMNS = 40  # that the baseline reads
MOST_DATES = 8
MOST_OUTPUTS = 8
FEWEST_TIMES = 4  # a parabola passes through any three
PIECES, TIMES_A_PIECE = 6, 25  # of the baseline's curve in the date
CALENDAR = (View.MONTH, View.WEEKDAY, View.HOUR)
FEWEST_MEANS = 20
SURE = 3.5  # standard errors of a serial correlation
LEAST_SHARE = 0.02  # of the errors' variance that neighbours in time must have in common

_BIRTH = re.compile(r"birth_?(date|day|dt)|of.?birth|(^|[\W_])(dob|born|birth)($|[\W_])", re.IGNORECASE)


def resolve_order(
    order: Any, table: Table, target: Target, weights: np.ndarray | None, groups: pd.Series | None
) -> pd.Series | None:
    """A time for each row, under its column's name. Dates are in days, and a gap is before all else.

    No split both keeps a panel's groups whole and goes forward, so there "auto" gives way to `groups`.
    """
    if order is None:
        return None
    if not (isinstance(order, str) and order == AUTO):
        if str(order) not in table.positions:
            hint = did_you_mean(order, table.names) or " Give a column's name, 'auto' or None."
            raise InputError(f"order names {order!r:.80}, which is not a column of X.{hint}")
        return row_times(table, str(order))
    times = find_order(table, target, weights, groups)
    if times is None or groups is None:
        return times
    return (
        None if RowStructure(len(table), None, pd.factorize(groups)[0], times.to_numpy()).is_panel else times
    )


def row_times(table: Table, name: str) -> pd.Series:
    column = table.column(name)
    spelling = decide(column, name, Hints(zone=UTC)).spelling
    try:
        values = read(
            column,
            Input(name, View.DAYS if spelling.holds is Holds.DATES else View.NUMBER, spelling=spelling),
        )
    except cells.UnreadableError as error:
        raise InputError(f"order needs a column of dates or numbers. {error}") from None
    times = pd.Series(np.where(np.isfinite(values), values, -np.inf), name=name)
    if times.nunique() < 2:
        raise InputError(f"order names {name!r}, which is the same on every row. Set order to None.")
    return times


def find_order(
    table: Table, target: Target, weights: np.ndarray | None, groups: pd.Series | None
) -> pd.Series | None:
    """By the date whose errors are most surely alike, if any's are."""
    rows = np.arange(len(table)) if weights is None else np.flatnonzero(weights)
    numeric = set(table.numeric())
    others = [name for name in table.names if name not in numeric and not _BIRTH.search(name)]
    if not others or len(rows) < FEWEST_MEANS:
        return None
    # In a random order, since a file may be sorted by the target among rows that share a time.
    rows = np.random.default_rng(0).choice(rows, min(len(rows), SAMPLE_ROWS), replace=False)
    glance = table.take(rows[:50])
    dates = [name for name in others if decide(glance.column(name), name).spelling.holds is Holds.DATES]
    if not (dates := dates[:MOST_DATES]):
        return None
    sample = table.select(list(dict.fromkeys([*dates, *table.names[:MOST_COLUMNS]]))).take(rows)
    columns = dict(_encoded(sample))
    if groups is not None:
        columns[Input("", View.CATEGORY)] = pd.factorize(groups.iloc[rows])[0]
    y = _outputs(target, rows)
    distinct = pd.DataFrame(np.column_stack([*columns.values(), y])).drop_duplicates()
    if distinct.nunique().max() > 0.9 * len(distinct):  # such rows are copies, and not equal by chance
        columns, y = {item: values[distinct.index] for item, values in columns.items()}, y[distinct.index]
    sureness = {
        item: _sureness(values, columns, y)
        for item, values in columns.items()
        if item.view is View.DAYS
        and item.column in dates
        and cells.gaps(sample.column(item.column), "", True, item.spelling).mean() < 0.1
    }
    if not sureness or sureness[best := max(sureness, key=sureness.__getitem__)] < SURE:
        return None
    in_utc = replace(best, spelling=best.spelling and replace(best.spelling, zone=UTC))
    days = read(table.column(best.column), in_utc, lenient=True)
    return pd.Series(np.where(np.isfinite(days), days, -np.inf), name=best.column)


def _encoded(sample: Table) -> Iterator[tuple[Input, np.ndarray]]:
    for name in sample.names:
        with suppress(InputError):  # the fit reads all the rows, and says what is wrong
            for item in choose_inputs(sample.column(name), name).inputs:
                if item.view is not View.DAYOFYEAR:  # the month stands for the year's season
                    yield item, encode(sample, item, [name])


def _outputs(target: Target, rows: np.ndarray) -> np.ndarray:
    """The target as (rows, outputs), standardised, and with wild values drawn in."""
    y = target.values[rows]
    if target.labels is not None:
        y = y[:, None] == np.argsort(-np.bincount(y))
    elif target.is_survival:  # martingale residuals, in which a late recruit's short follow-up is no pattern
        time, event, entry, _ = FollowUp.of(y)
        times, at = np.unique(time, return_inverse=True)
        at_risk = np.searchsorted(np.sort(entry), times) - np.searchsorted(np.sort(time), times)
        hazard = np.r_[0, np.cumsum(np.bincount(at, event) / at_risk)]
        y = (event - hazard[at + 1] + hazard[np.searchsorted(times, entry, side="right")])[:, None]
    return _standard(np.clip(_standard(y[:, :MOST_OUTPUTS]), -4, 4))


def _standard(values: np.ndarray) -> np.ndarray:
    values = values / np.where((sizes := np.abs(values).max(axis=0)) > 0, sizes, 1.0)
    return (values - values.mean(axis=0)) / np.where((spreads := values.std(axis=0)) > 0, spreads, 1)


def _sureness(days: np.ndarray, columns: dict[Input, np.ndarray], y: np.ndarray) -> float:
    """The serial correlation of a baseline's errors along a date, in standard errors.

    The baseline has a parabola for each piece of the period, so an ordinary effect of the date leaves none.
    Dates on a regular schedule are seldom a mere attribute, and get only a straight line.
    """
    times, rank, counts = np.unique(days, return_inverse=True, return_counts=True)
    if len(times) < FEWEST_TIMES:
        return 0.0
    steps = np.diff(times)
    is_regular = np.quantile(steps, 0.75) < 1.2 * steps.min() and counts.std() < 0.2 * counts.mean()
    pieces = 1 if is_regular else int(np.clip(len(times) // TIMES_A_PIECE, 1, PIECES))
    piece = rank * pieces // len(times)
    within = _standard(days - pd.Series(days).groupby(piece).transform("mean").to_numpy())
    curve = [(piece == k) * within**power for k in range(pieces) for power in range(2 if is_regular else 3)]
    numbers = [values for item, values in columns.items() if item.view not in (View.CATEGORY, *CALENDAR)]
    levels = [
        values
        for item, values in columns.items()  # on a few dates, the calendar could explain any pattern
        if item.view is View.CATEGORY or (item.view in CALENDAR and len(times) >= 4 * len(np.unique(values)))
    ]
    errors = _errors(_standard(np.column_stack([*curve, *numbers])), levels, y)
    if errors.var() < 1e-9:  # only rounding is left
        return 0.0
    orders = [np.argsort(days, kind="stable")]
    for item, values in columns.items():  # each series of a panel may wander on its own
        is_shared = item.kind is Kind.CATEGORY and len(days) >= 2 * len(times)
        if is_shared and len(np.unique(values * len(times) + rank)) > 0.95 * len(days):
            orders.append(np.lexsort((days, values)))
    return max(_correlation(errors[order], pieces, size) for order in orders for size in (1, 4, 16, 64))


def _errors(design: np.ndarray, levels: list[np.ndarray], y: np.ndarray) -> np.ndarray:
    """Of least squares with a mean for each level, by backfitting, which spares a column for each."""
    inverse = np.linalg.pinv(design.T @ design, 1e-10, hermitian=True)
    for _ in range(5):
        y = y - design @ (inverse @ (design.T @ y))
        for values in levels:
            y = y - pd.DataFrame(y).groupby(values).transform("mean").to_numpy()
    return y


def _correlation(errors: np.ndarray, pieces: int, size: int) -> float:
    """Of neighbouring means of `size` rows. The median over pieces ignores a jump in the date's effect."""
    if (count := len(errors) // size) < FEWEST_MEANS:
        return 0.0
    means = errors[: count * size].reshape(count, size, -1).mean(axis=1)
    products = np.array_split((means[1:] * means[:-1]).mean(axis=1), pieces)
    shared = np.quantile([each.mean() for each in products], 0.5, method="lower")
    return float(shared / (means**2).mean() * np.sqrt(count)) if shared > LEAST_SHARE * errors.var() else 0.0
