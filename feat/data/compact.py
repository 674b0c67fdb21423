"""How much of a long table a fit keeps, and in what precision."""

from collections.abc import Collection, Sequence

import numpy as np

from feat.data.encode import encode
from feat.data.inputs import Input
from feat.data.rows import MAX_ROWS
from feat.data.screen import MAX_BYTES, MAX_INPUTS
from feat.data.table import Table
from feat.threads import Threads

MOST_CELLS = 2**30
CELLS_A_SECOND = 1.5e7  # of `max_time`, for each thread
MOST_READERS = 4  # more threads gain less
ROW_CELLS = 10  # a row's target, weight and place take as long as so many numbers
TEXT_CELLS = 1600  # and a cell of text may, since every distinct one is parsed
TARGET_CELLS = 30  # and a further target
FEWEST_ROWS = 20_000
SLAB_ROWS = 8192  # the rows of a long table that are read together, while they are in the cache
COMPACT_CELLS = 2**25  # from this size a long table is kept in float32
LARGEST_FLOAT32 = 1e30
FLOAT32_OFFSET = 100  # how many of its spreads a column may lie from 0, for rounding to stay near 1e-5 of one


def row_limit(table: Table, max_time: float | None, threads: int, targets: int = 1) -> int:
    """The most rows that there is room to keep, and time to read."""
    width = min(len(table.names), MAX_INPUTS) + ROW_CELLS
    room = max(MAX_ROWS, (MAX_BYTES // 8 if table.is_sparse else MOST_CELLS) // width)
    if max_time is None:
        return room
    first = table.take(slice(FEWEST_ROWS))
    texts = [name for name in set(table.names) - set(table.numeric()) if first.column(name).dtype.kind == "O"]
    parsed = sum(len(set(map(str, first.column(name)))) for name in texts) / len(first)
    slow = TEXT_CELLS * parsed + TARGET_CELLS * (targets - 1)
    cells = width / min(threads, MOST_READERS) + slow + ROW_CELLS * len(texts)
    return min(
        room, max(FEWEST_ROWS if slow > TEXT_CELLS / 10 else MAX_ROWS, int(CELLS_A_SECOND * max_time / cells))
    )


def _slabs(table: Table) -> list[slice]:
    step = SLAB_ROWS if len(table) > MAX_ROWS and not table.is_sparse else len(table)
    return [slice(first, first + step) for first in range(0, len(table), step)]


def without_gaps(table: Table, threads: Threads) -> set[str]:
    """The columns of plain numbers that are finite on every row."""
    names = [name for name in table.numeric() if isinstance(table.take(slice(1)).column(name), np.ndarray)]

    def totals(rows: slice) -> list[float]:
        slab = table.take(rows)
        with np.errstate(all="ignore"):
            return [slab.column(name).sum() for name in names]

    is_finite = np.isfinite(threads.map(totals, _slabs(table))).all(axis=0)
    return {name for name, flag in zip(names, np.ravel(is_finite), strict=True) if flag}


def encode_all(
    table: Table, inputs: Sequence[Input], lenient: Collection[str], threads: Threads, may_round: bool = True
) -> tuple[np.ndarray, list[tuple[float, float]]]:
    """(inputs, rows), and each input's span."""
    rounds = may_round and len(inputs) * len(table) >= COMPACT_CELLS and len(table) > MAX_ROWS
    columns = np.empty((len(inputs), len(table)), "f4" if rounds else "f8")
    sample = table.take(slice(None, None, len(table) // 10_000 + 1)) if rounds else table
    must_be_exact = [rounds and _is_far_from_zero(encode(sample, each, lenient)) for each in inputs]

    def fill(rows: slice) -> np.ndarray:
        slab, ends = (
            table.take(rows) if rows.stop < len(table) or rows.start else table,
            np.empty((len(inputs), 2)),
        )
        for index, each in enumerate(inputs):
            values = encode(slab, each, lenient)
            with np.errstate(over="ignore"):
                columns[index, rows] = values
            is_lost = must_be_exact[index] and (columns[index, rows] != values).any()
            ends[index] = np.nan if is_lost else (values.min(), values.max())
        return ends

    ends = np.concatenate(threads.map(fill, _slabs(table)), axis=1)
    sizes = abs(ends).max(axis=1)
    if rounds and not ((sizes < LARGEST_FLOAT32) & ((sizes == 0) | (sizes > 1 / LARGEST_FLOAT32))).all():
        columns = np.empty((0, 0))  # let go of first
        return encode_all(table, inputs, lenient, threads, may_round=False)
    ends = np.hstack([ends, ends.astype(columns.dtype)])
    return columns, list(zip(ends.min(axis=1).tolist(), ends.max(axis=1).tolist(), strict=True))


def _is_far_from_zero(sample: np.ndarray) -> bool:
    """Whether rounding to float32 would not be tiny beside the spread of the middle half."""
    low, high = np.quantile(sample, [0.25, 0.75])
    return bool(max(-low, high) > FLOAT32_OFFSET * (high - low or sample.std()))
