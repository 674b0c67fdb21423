"""Which windows and lags of a table's series are worth an input.

There are thousands, so they are scanned on a sample before the search: round lengths first, and then finer
ones near those that pay.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from feat.data.inputs import SERIES_VIEWS, Input, View
from feat.data.lengths import Pace, pace_of
from feat.data.series import Pasts, holds_series
from feat.data.table import Table
from feat.data.window_selection import APART, Candidate, Selection
from feat.shared_state import one_blas_thread

SCAN_ROWS = 6000
MOST_CELLS = 2**25  # of the candidates' matrix. With many series, fewer rows are scanned
FEWEST_ROWS = 500
_RATIO_VIEWS = (View.COUNT, View.SUM, View.MEAN)


@one_blas_thread()
def scanned_summaries(
    table: Table, inputs: Sequence[Input], columns: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> list[tuple[Input, ...]]:
    """The summaries that pay, alone or as a ratio of two, without their fills. The rows are a sample.

    `columns` is (inputs, rows), and `y` is (rows, targets) or (rows,) class numbers.
    """
    names = dict.fromkeys(item.column for item in inputs if item.view in SERIES_VIEWS)
    series = {name: Pasts(table.column(name), name) for name in names}
    # Where every series is as long as the next, a sum is only the mean again.
    counted = [series[item.column] for item in inputs if item.view is View.COUNT]
    sums: list[tuple[Input, ...]] = [
        (each.input(View.SUM),) for each in counted if not (each.has_cutoffs or each.is_text)
    ]
    paces = {name: pace for name, each in series.items() if each.has_cutoffs and (pace := pace_of(each))}
    if not paces:
        return sums
    candidates = [each for name, pace in paces.items() for each in _round_candidates(series[name], pace)]
    rows = slice(max(FEWEST_ROWS, MOST_CELLS // max(len(candidates), 1)))
    series = {name: Pasts(table.take(rows).column(name), name) for name in paces}
    scan = Selection(series, inputs, columns[:, rows], y[rows], weights[rows])
    usual = [item for item in inputs if item.column in paces]
    scan.add(Candidate((item,), is_compressed) for item in usual for is_compressed in (False, True))
    scan.add(candidates)
    scan.select()
    for _ in range(2):  # each window of a ratio moves while the other stays
        if scan.add(each for picked in scan.picked for each in _finer_candidates(picked, paces)):
            scan.select()
    found = {tuple(replace(item, fill=0.0) for item in each.inputs) for each in scan.picked}
    return [*sums, *sorted(found, key=lambda own: [(i.column, i.view, i.level or "", i.window) for i in own])]


def with_fills(table: Table, wanted: Iterable[Input], known: Sequence[Input]) -> list[Input]:
    """The summaries among `wanted` that are of a series of this table, and that `known` lacks."""
    seen, series, added = {replace(item, fill=0.0) for item in known}, dict[str, Pasts](), []
    for item in wanted:
        name = item.column
        if name not in series and name in table.positions and holds_series(column := table.column(name)):
            series[name] = Pasts(column, name)
        if name in series and item not in seen:
            seen.add(item)
            series[name].check_level(item.level)
            item = replace(item, join=series[name].join)
            added.append(series[name].offer(item) or item)
    return added


def _round_candidates(pasts: Pasts, pace: Pace) -> Iterator[Candidate]:
    windows = pace.windows()
    if pasts.is_text:
        levels = pasts.levels()
        kinds = [(View.COUNT, level) for level in (None, *levels)] + [(View.MEAN, level) for level in levels]
    else:
        totals = () if pasts.horizon and pace.is_regular else (View.COUNT, View.SUM)
        kinds = [(view, None) for view in (*totals, View.MEAN, View.MIN, View.MAX, View.VARIANCE, View.SLOPE)]
        for lags, is_likely in zip(pace.lags(pasts.horizon), (True, False), strict=True):
            yield from (Candidate((pasts.input(View.LAG, lag),), is_likely=is_likely) for lag in lags)
    for view, level in kinds:
        items, is_likely = [pasts.input(view, window, level) for window in windows], view in _RATIO_VIEWS
        yield from (Candidate((item,), False, is_likely) for item in items)
        if not pasts.horizon:
            yield from (Candidate((item,), True, is_likely) for item in items)
            if is_likely and level is None:
                pairs = (pair for pair in combinations(items, 2) if pair[1].window >= APART * pair[0].window)
                yield from (Candidate(pair, is_likely=False) for pair in pairs)


def _finer_candidates(picked: Candidate, paces: dict[str, Pace]) -> Iterator[Candidate]:
    for place, item in enumerate(picked.inputs):
        pace = paces[item.column]
        if not item.window or (item.view is View.LAG and pace.is_regular):
            continue
        least = item.join.horizon if item.join and item.view is View.LAG else 0
        others = picked.inputs[:place] + picked.inputs[place + 1 :]
        for window in pace.around(item.window):
            if window >= least and all(max(window / o.window, o.window / window) >= APART for o in others):
                moved = (*picked.inputs[:place], replace(item, window=window), *picked.inputs[place + 1 :])
                fine = sum(each.window not in pace.windows() for each in moved)
                yield Candidate(moved, picked.is_compressed, False, fine)
