"""The windows and lags that a fit adds to the inputs of its series."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from feat.data.encode import encode
from feat.data.inputs import SERIES_VIEWS, Input, View
from feat.data.prepare import Prepared, check_size
from feat.data.table import Table
from feat.data.training import Training
from feat.data.windows import SCAN_ROWS, scanned_summaries, with_fills
from feat.program.summaries import named_summaries, ratio_texts
from feat.program.text import input_name

TWO_YEARS = 730


def with_windows(
    prepared: Prepared, table: Table, formulas: Sequence[str], scans: bool
) -> tuple[Prepared, list[str]]:
    """With the summaries that the `formulas` name and those that a scan finds; and ratios to start from."""
    prepared = replace(prepared, training=_without(prepared.training, _trend(prepared.training), formulas))
    found = _scanned(prepared, table) if scans else []
    prepared = replace(prepared, training=_without(prepared.training, _repeats(prepared.training), formulas))
    wanted = [item for group in (*map(named_summaries, formulas), *found) for item in group]
    if not (names := list({item.column for item in wanted} & set(table.names))):
        return prepared, []
    table = table.select(names).take(prepared.rows)
    training = _extended(prepared.training, table, with_fills(table, wanted, prepared.training.inputs))
    return replace(prepared, training=training), ratio_texts(found, training.inputs, training.columns)


def _without(training: Training, idle: Collection[Input], formulas: Sequence[str]) -> Training:
    """What a formula names stays."""
    kept = [
        number
        for number, item in enumerate(training.inputs)
        if item not in idle or any(input_name(item) in text for text in formulas)
    ]
    if len(kept) == len(training.inputs):
        return training
    return replace(training, inputs=tuple(training.inputs[k] for k in kept), columns=training.columns[kept])


def _trend(training: Training) -> list[Input]:
    """The target's own past carries its level forward, which a formula of the time would only memorise.

    A season of the year is no different until it has come twice.
    """
    clocks = {item.join.before for item in training.inputs if item.join and item.join.horizon}
    own = [item for item in training.inputs if item.column in clocks]
    days = max((np.ptp(item.span) for item in own if item.view is View.DAYS and item.span), default=0)
    if days < TWO_YEARS:
        return [item for item in own if item.view not in (View.WEEKDAY, View.HOUR)]
    return [item for item in own if item.view is View.DAYS]


def _repeats(training: Training) -> list[Input]:
    """The columns of one table of events have the same `count` and `since`, which need only one name."""
    own = [
        (item, values)
        for item, values in zip(training.inputs, training.columns, strict=True)
        if item.view in (View.COUNT, View.SINCE) and item.level is None and item.join and item.join.before
    ]
    return [
        item
        for place, (item, values) in enumerate(own)
        if any(other.view is item.view and np.array_equal(values, theirs) for other, theirs in own[:place])
    ]


def _scanned(prepared: Prepared, table: Table) -> list[tuple[Input, ...]]:
    """Held-out rows come last, and are not scanned."""
    training = prepared.training
    if not (names := list({item.column for item in training.inputs if item.view in SERIES_VIEWS})):
        return []
    seen = len(training) if prepared.held is None else int(np.count_nonzero(~prepared.held))
    some = training.first(min(SCAN_ROWS, seen))
    sample = table.select(names).take(prepared.rows[: len(some)])
    return scanned_summaries(sample, some.inputs, some.columns, some.y, some.weights)


def _extended(training: Training, table: Table, added: list[Input]) -> Training:
    if not added:
        return training
    inputs = list(training.inputs)
    columns = np.empty((len(inputs) + len(added), len(training)), training.columns.dtype)
    columns[: len(inputs)] = training.columns
    for item, own in zip(added, columns[len(inputs) :], strict=True):
        values = encode(table, item)
        check_size(values, f"Column {item.column!r}")
        own[:] = values
        ends = [float(end) for each in (values, own) for end in (each.min(), each.max())]
        inputs.append(replace(item, span=(min(ends), max(ends))))
    return replace(training, inputs=tuple(inputs), columns=columns)
