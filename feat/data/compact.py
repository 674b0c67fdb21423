"""How much of a long table a fit keeps, and in what precision."""

from collections.abc import Collection, Sequence

import numpy as np

from feat.data.encode import encode
from feat.data.inputs import Input
from feat.data.rows import MAX_ROWS
from feat.data.screen import MAX_BYTES, MAX_INPUTS
from feat.data.table import Table

MOST_CELLS = 2**30
CELLS_A_SECOND = 2e7  # of `max_time`
ROW_CELLS = 10  # a row's target, weight and place take as much as so many cells
COMPACT_CELLS = 2**25  # from this size a long table is kept in float32
LARGEST_FLOAT32 = 1e30
FLOAT32_OFFSET = 100  # how many of its spreads a column may lie from 0, for rounding to stay near 1e-5 of one


def row_limit(table: Table, max_time: float | None) -> int:
    """The most rows that there is time to read, and room to keep."""
    width = min(len(table.names), MAX_INPUTS)
    cells = min(MAX_BYTES // 8 if table.is_sparse else MOST_CELLS, CELLS_A_SECOND * (max_time or np.inf))
    return max(MAX_ROWS, int(cells / (width + ROW_CELLS)))


def encode_all(
    table: Table, inputs: Sequence[Input], lenient: Collection[str], may_round: bool = True
) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """(inputs, rows), filled one input at a time so as not to hold two copies; and each input's span."""
    rounds = may_round and len(inputs) * len(table) >= COMPACT_CELLS and len(table) > MAX_ROWS
    columns, spans = np.empty((len(inputs), len(table)), "f4" if rounds else "f8"), []
    for index, source in enumerate(inputs):
        values = encode(table, source, lenient)
        ends = np.array([values.min(), values.max()])
        if rounds and not _fits_float32(values, abs(ends).max()):
            del columns
            return encode_all(table, inputs, lenient, may_round=False)
        columns[index], ends = values, np.r_[ends, ends.astype(columns.dtype)]
        spans.append((float(ends.min()), float(ends.max())))
    return columns, spans


def _fits_float32(values: np.ndarray, size: float) -> bool:
    """Whether rounding is tiny beside the spread of the middle half, or changes nothing."""
    if not 1 / LARGEST_FLOAT32 < (size or 1) < LARGEST_FLOAT32:
        return False
    sample = values[:: len(values) // 10_000 + 1]
    low, high = np.quantile(sample, [0.25, 0.75])
    spread = high - low or sample.std()
    return max(-low, high) <= FLOAT32_OFFSET * spread or bool((values.astype(np.float32) == values).all())
