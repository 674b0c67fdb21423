"""Series for another model, which cannot read one: whatever it learns of them comes through the features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.boosting.table import FoldedTable
from feat.data.encode import filled
from feat.data.inputs import SERIES_VIEWS
from feat.data.prepare import check_size
from feat.data.series import summaries
from feat.data.windows import SCAN_ROWS, scanned_summaries, with_fills
from feat.program.summaries import named_summaries


def with_windows(data: FoldedTable, formulas: Sequence[str], seed: int) -> FoldedTable:
    """With the summaries that the `formulas` name and those that a scan finds."""
    if not (names := list({item.column for item in data.inputs if item.view in SERIES_VIEWS})):
        return data
    table, found = data.table.select(names).take(data.rows), []
    if data.splits is not None:  # the rows that measure the gain are not scanned
        rows = np.random.default_rng([seed, 5]).permutation(data.splits.final.train)[:SCAN_ROWS]
        y = data.y[rows, None] if data.labels is None else data.y[rows]
        found = scanned_summaries(table.take(rows), data.inputs, data.columns[:, rows], y, data.weights[rows])
    wanted = [item for group in (*map(named_summaries, formulas), *found) for item in group]
    inputs, unfilled, columns = list(data.inputs), list(data.unfilled), list(data.columns)
    for item in with_fills(table, wanted, data.inputs):
        unfilled.append(summaries(table.column(item.column), item))
        columns.append(values := filled(unfilled[-1], item.fill))
        check_size(values, f"Column {item.column!r}")
        inputs.append(replace(item, span=(float(values.min()), float(values.max()))))
    return replace(data, inputs=tuple(inputs), unfilled=np.array(unfilled), columns=np.array(columns))
