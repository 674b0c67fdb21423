"""The column of a survival study that has a baseline hazard for each level."""

from typing import Any

import numpy as np

from feat.data import cells
from feat.data.choose import MAX_LEVELS, with_every_level
from feat.data.encode import read
from feat.data.inputs import Input
from feat.data.table import Table
from feat.errors import InputError, did_you_mean


def strata_of(table: Table, name: Any, weights: np.ndarray | None) -> tuple[Input, np.ndarray]:
    """An input with the strata of the rows that have weight, and each row's number among them."""
    if not isinstance(name, str) or name not in table.positions:
        hint = did_you_mean(name, table.names) if isinstance(name, str) else ""
        advice = hint or " Give one column's name. For several, join them into one."
        raise InputError(f"strata names {name!r:.80}, which is not a column of X.{advice}")
    counts = np.ones(len(table), bool) if weights is None else weights > 0
    column = table.column(name)
    if column.dtype.kind in "Mm":
        raise InputError(
            f"strata names {name!r}, which holds dates or durations. Give it as text or numbers."
        )
    item = with_every_level(table.take(np.flatnonzero(counts)).column(name), name)
    if len(item.levels) > MAX_LEVELS:
        raise InputError(f"Column {name!r} has {len(item.levels):,} strata, and the limit is {MAX_LEVELS:,}.")
    numbers = read(column, item)
    if (gaps := counts & (numbers < 0)).any():
        raise InputError(
            f"The stratum {name!r} is missing in {gaps.sum():,} of {len(gaps):,} rows, first at row "
            f"{gaps.argmax()} (counting from 0). Fill it in, or drop those rows."
        )
    return item, numbers


def check_strata(table: Table, item: Input) -> None:
    """Only the strata of training have a baseline hazard."""
    if (unknown := read(column := table.column(item.column), item) < 0).any():
        codes, values = cells.distinct(column, item.spelling)
        code = codes[unknown.argmax()]
        what = "a gap" if code < 0 else f"the new stratum {values[code]!r:.40}"
        raise InputError(
            f"Column {item.column!r} has {what}, for which the model has no baseline hazard. "
            "Give a stratum that it was fitted on, or leave out those rows."
        )
