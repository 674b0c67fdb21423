"""How much of a long table a fit keeps, and in what precision."""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from feat.data.encode import encode
from feat.data.inputs import Input
from feat.data.rows import MAX_ROWS
from feat.data.screen import MAX_BYTES, MAX_INPUTS
from feat.data.table import Table

MOST_CELLS = 2**30
CELLS_A_SECOND = 6e6  # of `max_time`, for each reader
COLUMNS_A_READER = 10  # each holds a few columns in float64, which must stay small beside the table
ROW_CELLS = 10  # a row's target, weight and place take as much as so many cells
COMPACT_CELLS = 2**25  # from this size a long table is kept in float32
LARGEST_FLOAT32 = 1e30
FLOAT32_OFFSET = 100  # how many of its spreads a column may lie from 0, for rounding to stay near 1e-5 of one


def row_limit(table: Table, max_time: float | None, threads: int) -> int:
    """The most rows that there is time to read, and room to keep."""
    width = min(len(table.names), MAX_INPUTS)
    read = CELLS_A_SECOND * _readers(table, threads) * (max_time or np.inf)
    cells = min(MAX_BYTES // 8 if table.is_sparse else MOST_CELLS, read)
    return max(MAX_ROWS, int(cells / (width + ROW_CELLS)))


def by_column(function: Callable[[Any], Any], items: Iterable[Any], table: Table, threads: int) -> list[Any]:
    """`function` of each item, in order; on several threads if the table is long."""
    if (count := _readers(table, threads)) == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(count, "feat") as pool:
        return list(pool.map(function, items))


def _readers(table: Table, threads: int) -> int:
    return max(min(threads, len(table.names) // COLUMNS_A_READER), 1) if len(table) > MAX_ROWS else 1


def encode_all(
    table: Table, inputs: Sequence[Input], lenient: Collection[str], threads: int, may_round: bool = True
) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """(inputs, rows), filled an input at a time so as not to hold two copies; and each input's span."""
    rounds = may_round and len(inputs) * len(table) >= COMPACT_CELLS and len(table) > MAX_ROWS
    columns = np.empty((len(inputs), len(table)), "f4" if rounds else "f8")

    def fill(index: int) -> tuple[float, float] | None:
        values = encode(table, inputs[index], lenient)
        ends = np.array([values.min(), values.max()])
        if rounds and not _fits_float32(values, abs(ends).max()):
            return None
        columns[index], ends = values, np.r_[ends, ends.astype(columns.dtype)]
        return float(ends.min()), float(ends.max())

    if None not in (spans := by_column(fill, range(len(inputs)), table, threads)):
        return columns, spans
    columns = np.empty((0, 0))  # let go of first
    return encode_all(table, inputs, lenient, threads, may_round=False)


def _fits_float32(values: np.ndarray, size: float) -> bool:
    """Whether rounding is tiny beside the spread of the middle half, or changes nothing."""
    if not 1 / LARGEST_FLOAT32 < (size or 1) < LARGEST_FLOAT32:
        return False
    sample = values[:: len(values) // 10_000 + 1]
    low, high = np.quantile(sample, [0.25, 0.75])
    spread = high - low or sample.std()
    return max(-low, high) <= FLOAT32_OFFSET * spread or bool((values.astype(np.float32) == values).all())
