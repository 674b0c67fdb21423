"""The fine bins of a column, which its bands are unions of. Every edge is a round number."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from feat.backends.values import ONE, Values
from feat.data.binning import quantile_cuts
from feat.data.inputs import Input, Kind, View
from feat.program.expression import Expr, column, plain_feature
from feat.program.numbers import as_meant
from feat.program.tables import bands
from feat.scoring.problem import Problem

MOST_BINS = 128
ODD_EDGE = 0.5  # what an edge adds to its band's price, for each further digit that it needs
FEWEST_ROWS, LEAST_SHARE, ENOUGH_ROWS = 30, 0.01, 300
SMALL_SHARE, SMALL_ROWS = 0.05, 3  # in a table too small for FEWEST_ROWS


class Bins(NamedTuple):
    """A number's bins are in order. A category's first is for no known level. Any gaps are in the last."""

    number: int  # the input
    flag: int | None  # the input that marks its gaps
    edges: np.ndarray | None  # None for a category
    prices: np.ndarray  # of starting a band at each bin, as a share of the usual price
    keys: Values  # each row's bin
    rows: np.ndarray  # in each bin
    anchor: int  # the bin of a number's median, or the one that a category's new levels go with

    @property
    def known(self) -> int:
        """How many of the bins are not for gaps."""
        return len(self.rows) - (self.flag is not None)


def least_rows(rows: float) -> float:
    """In a band."""
    fewest = np.clip(SMALL_SHARE * rows, SMALL_ROWS, FEWEST_ROWS)
    return float(np.clip(LEAST_SHARE * rows, fewest, ENOUGH_ROWS))


def row_counts(problem: Problem) -> Values:
    """How many of the user's rows each row stands for."""
    copies = problem.table.training.copies
    return ONE if copies is None else problem.rows.upload(copies)


def with_flags(inputs: Sequence[Input], read: Sequence[int], taken: Sequence[int]) -> dict[int, int | None]:
    """The inputs that are `taken` by given tables or are to be banded, each with any flag for its gaps. A
    flag goes with one input of its column, and brings one in where only the flag is `read`."""
    flags = {item.column: i for i, item in enumerate(inputs) if item.view is View.MISSING and i not in taken}
    firsts = {item.column: i for i, item in reversed(list(enumerate(inputs)))}
    chosen = [*taken, *(i for i in read if inputs[i].view is not View.MISSING)]
    covered = {inputs[i].column for i in chosen}
    chosen += [firsts[inputs[i].column] for i in read if inputs[i].column not in covered]
    found = {i: flags.pop(inputs[i].column, None) for i in dict.fromkeys(chosen)}
    return {i: None if flag == i else flag for i, flag in found.items()}


def axis_of(number: int, flag: int | None, edges: Iterable[float] | None, kind: Kind) -> Expr:
    """As a table's axis. A category's gaps are not on it."""
    if edges is None:
        return column(number, kind)
    return bands(plain_feature(number, kind), edges, None if flag is None else column(flag, Kind.BOOL))


def fine_bins(problem: Problem, number: int, flag: int | None, counts: Values) -> Bins:
    item, table, rows = problem.space.inputs[number], problem.table, problem.rows
    if item.kind is not Kind.CATEGORY:
        values = problem.space.sample[number]
        edges, prices = _round_edges(
            values if flag is None else values[problem.space.sample[flag] == 0], item
        )
        keys = rows.store(table.values(axis_of(number, flag, edges.tolist(), item.kind)), np.uint8)
        size = len(edges) + 1 + (flag is not None)
        held, median = rows.histograms(keys, [size], counts)[:, 0], np.searchsorted(edges, item.fill, "right")
        return Bins(number, flag, edges, np.r_[1, prices], keys, held, int(median))
    size, levels = len(item.levels) + 1 + (flag is not None), table.columns[number] + 1.0
    if flag is not None:
        levels = levels + table.columns[flag] * float(size - 1)
    held, anchor = rows.histograms(levels, [size], counts)[:, 0], 0
    if held[0] < least_rows(held.sum()):  # too few for a band, so they go with the commonest level
        anchor = 1 + int(held[1 : len(item.levels) + 1].argmax())
        levels = levels.lookup(np.r_[anchor, 1:size])
        held[anchor] += held[0]
        held[0] = 0
    return Bins(number, flag, None, np.ones(size), rows.store(levels, np.float32), held, anchor)


def _round_edges(values: np.ndarray, item: Input) -> tuple[np.ndarray, np.ndarray]:
    """The roundest number between each two neighbouring quantiles, and its price."""
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.empty(0), np.empty(0)
    cuts = quantile_cuts(values, MOST_BINS, spare=1)
    ends = [as_meant(each) for each in (distinct[0], *distinct[np.searchsorted(distinct, cuts)].tolist())]
    find = _first_day if item.view is View.DAYS else _roundest
    edges, steps = np.array([find(low, high) for low, high in pairwise(ends) if low < high]).T
    reach = float(np.ptp(np.quantile(distinct, [0.1, 0.9]))) / 10
    return edges, 1 + ODD_EDGE * np.log10(np.maximum(reach / steps, 1))


def _roundest(low: float, high: float) -> tuple[float, float]:
    """Above `low` and up to `high`: a multiple of the largest of ... 10, 5, 1, 0.5 ..., and that step."""
    top = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    for step in (each * 10.0**power for power in range(top, top - 15, -1) for each in (1, 0.5)):
        if low < (edge := float(f"{math.floor(high / step + 1e-9) * step:.15g}")) <= high:
            return edge + 0.0, step
    return high, high - low


def _first_day(low: float, high: float) -> tuple[float, float]:
    """Likewise for days since 1970: the start of a year, a month, a day, an hour, a minute or a second."""
    last = np.datetime64(math.floor(high * 86_400 + 1e-3), "s")
    for unit, step in (("Y", 365), ("M", 30), ("D", 1), ("h", 1 / 24), ("m", 1 / 1440), ("s", 1 / 86_400)):
        start = last.astype(f"datetime64[{unit}]").astype("datetime64[s]")
        if low < (edge := float(start.astype(np.int64)) / 86_400):
            return edge, step
    return high, high - low
