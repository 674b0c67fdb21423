"""A table with features added to it, in the form that it came in."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from feat.data.encode import encode
from feat.data.inputs import Input, View
from feat.data.series import holds_series
from feat.data.table import Table
from feat.errors import InputError


def first_free_number(columns: Iterable[str]) -> int:
    """For new features' names: a table may have `feat0` from an earlier step."""
    taken = (re.fullmatch(r"feat([0-9]{1,9})", name) for name in columns)
    return max((int(each[1]) + 1 for each in taken if each), default=0)


def without_series(table: Table, inputs: Sequence[Input]) -> Table:
    """Another model cannot read a series, so each becomes its latest value, or for text its count.

    It is 0 where `inputs` have no such summary.
    """
    if not table.is_frame:
        return table
    numeric, data = set(table.numeric()), table.data.copy(deep=False)
    for name in (name for name in table.names if name not in numeric and holds_series(table.column(name))):
        own = (item for item in inputs if item.column == name and item.level is None)
        item = next((each for each in own if each.view in _stand_ins(each)), None)
        data.isetitem(table.positions[name], np.zeros(len(table)) if item is None else encode(table, item))
    return Table(data, table.names, table.named)


def _stand_ins(item: Input) -> tuple[View, ...]:
    return (View.COUNT,) if item.join and item.join.is_text else (View.RECENT, View.LAG)


def appended(table: Table, values: np.ndarray, names: Sequence[str]) -> Any:
    """A copy, with a column of `values` for each name."""
    data = table.data
    if table.is_sparse:
        return sparse.hstack([data, type(data)(values)], format=data.format) if names else data.copy()
    if not table.is_frame:
        return np.hstack([data, values]) if names else data.copy()
    if taken := [name for name in names if name in table.positions]:
        raise InputError(
            f"X has a column {taken[0]!r} already, which is a feature's name. Drop or rename it."
        )
    # scikit-learn refuses a mixture of numbers and text as names.
    labels = list(names) if table.named else range(data.shape[1], data.shape[1] + len(names))
    return pd.concat([data, pd.DataFrame(values, data.index, labels)], axis=1) if names else data.copy()
