"""The values of inputs on the rows of a table."""

import warnings
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from feat.data import cells
from feat.data.inputs import DATE_VIEWS, SERIES_VIEWS, Input, View
from feat.data.series import summaries
from feat.data.table import Column, Table
from feat.errors import InputError

RUN_ROWS = 16_000  # a formula's temporaries stay in the cache, and under the size that malloc maps afresh
SLAB_CELLS = 2**23  # converted at a time: enough to hide pandas' overhead, and a bound on memory

_THURSDAY = 3  # 1970-01-01


class NewLevelsWarning(UserWarning):
    """No cell of a column is a level that the model knows."""


def read(column: Column, source: Input, lenient: bool = False) -> np.ndarray:
    """An input before its gaps are filled. It may be a view of the table, of any numeric dtype."""
    name, view, spelling = source.column, source.view, source.spelling
    if view is View.NUMBER:
        values = cells.numbers(column, name, lenient, spelling)
        check_per_cents(column, values, source)
        return values
    if view is View.BOOL:
        return cells.truths(column, name, spelling)
    if view is View.CATEGORY:
        return cells.level_numbers(column, source.levels, spelling)
    if view is View.GROUP:
        return np.array([*source.table, np.nan])[
            cells.level_numbers(column, source.levels, spelling).astype(int)
        ]
    if view in DATE_VIEWS:
        return date_part(cells.times(column, name, lenient, spelling), view)
    if view in SERIES_VIEWS:
        return summaries(column, source)
    return cells.gaps(column, name, lenient, spelling)


def largest_share(item: Input) -> float | None:
    """Where training had per cents: the size past which a plain number means 12.5%, and not 1250%."""
    if item.view is not View.NUMBER or not (item.span and item.spelling and item.spelling.unit == "%"):
        return None
    reach = max(map(abs, item.span))
    return min(3 * reach, max(1, 1.5 * reach))


def check_per_cents(column: Column, values: np.ndarray, source: Input) -> None:
    """Where training had 12.5%, refuse plain numbers that only make sense as 12.5 and not as 0.125."""
    if (largest := largest_share(source)) is None or not source.span:
        return
    sizes, reach = np.abs(values[np.isfinite(values) & (values != 0)]), max(map(abs, source.span))
    if not len(sizes) or not largest < np.median(sizes) <= 150 * reach:
        return
    if not any("%" in str(value) for value in cells.distinct(column)[1]):
        low, high = (f"{100 * end:.4g}%" for end in source.span)
        raise InputError(
            f"Column {source.column!r} ran from {low} to {high} in training, and now has plain numbers near "
            f"{np.median(sizes):.4g}, which would mean {100 * np.median(sizes):.4g}%. "
            "Write them with %, or divide them by 100."
        )


def date_part(times: np.ndarray, view: View) -> np.ndarray:
    if view is View.DAYS:
        return (times - np.datetime64(0, "us")) / cells.DAY
    if view is View.MONTH:
        part = times.astype("datetime64[M]").view(np.int64) % 12 + 1
    elif view is View.DAYOFYEAR:
        part = (times.astype("datetime64[D]") - times.astype("datetime64[Y]")).view(np.int64) + 1
    elif view is View.WEEKDAY:
        part = (times.astype("datetime64[D]").view(np.int64) + _THURSDAY) % 7
    else:
        part = times.astype("datetime64[h]").view(np.int64) % 24
    return np.where(np.isnat(times), np.nan, part)


def filled(values: np.ndarray, fill: float) -> np.ndarray:
    """Contiguous float64, with `fill` in the gaps."""
    values = np.ascontiguousarray(values, dtype=np.float64)
    known = np.isfinite(values)
    return values if known.all() else np.where(known, values, fill)


def encode(table: Table, source: Input, lenient: Collection[str] = ()) -> np.ndarray:
    return filled(read(table.column(source.column), source, source.column in lenient), source.fill)


def runs(
    table: Table, inputs: Mapping[int, Input], lenient: Collection[str] = ()
) -> Iterator[tuple[dict[int, np.ndarray], int]]:
    """The inputs' values by input number, and the row count, for each run of rows. There is at least one."""
    names = list(dict.fromkeys(source.column for source in inputs.values()))
    if table.is_sparse:
        table = table.select(names)
    slab_rows = RUN_ROWS * max(1, SLAB_CELLS // (RUN_ROWS * max(1, len(inputs))))
    unknown = {i: each for i, each in inputs.items() if each.view is View.CATEGORY and len(each.levels) > 1}
    for first in range(0, max(1, len(table)), slab_rows):
        slab = table if len(table) <= slab_rows else table.take(slice(first, first + slab_rows))
        columns = {name: slab.column(name) for name in names}
        raw = {i: read(columns[each.column], each, each.column in lenient) for i, each in inputs.items()}
        unknown = {i: each for i, each in unknown.items() if (raw[i] < 0).all()}
        for start in range(0, max(1, len(slab)), RUN_ROWS):
            stop = min(start + RUN_ROWS, len(slab))
            yield {i: filled(values[start:stop], inputs[i].fill) for i, values in raw.items()}, stop - start
    for each in unknown.values():
        if values := cells.distinct(table.column(each.column), each.spelling)[1]:
            message = (
                f"No value of column {each.column!r} is a level that the model knows, so all count as new. "
                f"It has {values[0]!r:.40}, where the model has levels such as {each.levels[0]!r:.40}."
            )
            warnings.warn(message, NewLevelsWarning, stacklevel=4)
