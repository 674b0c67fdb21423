"""Writes a choice of bands as the tables of a model."""

from collections.abc import Sequence

import numpy as np

from feat.backends.values import Values
from feat.data.inputs import Input, Kind
from feat.errors import InputError
from feat.finish.bands.bins import Bins, axis_of, least_rows
from feat.model.scorecard import Layout, band_number
from feat.program.expression import Expr, column, plain_feature
from feat.program.nodes import Op
from feat.program.tables import bands as band_axis
from feat.program.tables import cross_table, sides, with_table
from feat.program.text import formula
from feat.scoring.problem import Problem

MOST_REQUIRED_BANDS = 1000


def keys_of(problem: Problem, layout: Layout) -> Values:
    """Each row's band."""
    numbers = problem.table.values(band_number(layout, problem.space.inputs))
    return problem.rows.store(numbers + float(layout.base), np.float32)


def base_bin(bins: Bins, bands: np.ndarray) -> int:
    """A bin of the band that the others are compared with: a number's largest, or the one for new levels."""
    if bins.edges is None:
        return bins.anchor
    largest = np.bincount(bands[: bins.known], bins.rows[: bins.known]).argmax()
    return int(np.argmax(bands == largest))


def own_table(bins: Bins, bands: np.ndarray, inputs: Sequence[Input]) -> Layout:
    if bins.flag is not None and not bands[: bins.known].any():
        return _gaps_alone(bins.flag)
    axis, cells = _axis(bins, bands, inputs)
    base, flag = int(bands[base_bin(bins, bands)]), bins.flag if bins.edges is None else None
    return Layout(_numbered(Expr(Op.EFFECT, (axis,)), cells - base), base, int(bands.max()) + 1, flag)


def crossed_table(sides_of: Sequence[tuple[Bins, np.ndarray, int]], inputs: Sequence[Input]) -> Layout:
    """From each side's bins, their groups, and its base bin. As in a GLM, the base's row and column are
    left to the columns' own tables. The gaps are in those."""
    axes, others = [], []
    for bins, groups, base in sides_of:
        axis, cells = _axis(bins, groups, inputs)
        own = np.where(cells == groups[base], 0, cells + (cells < groups[base]))
        if bins.edges is not None and bins.flag is not None:
            own[-1] = 0
        axes.append(axis)
        others.append(own)
    down, across = others[0][:, None], others[1]
    cells = np.where((down > 0) & (across > 0), (down - 1) * across.max() + across, 0)
    return Layout(_numbered(cross_table(axes[0], axes[1], inputs), cells), 0, int(cells.max()) + 1)


def given_table(problem: Problem, effect: Expr, flag: int | None, counts: Values) -> Layout:
    """A required effect has a band for each cell. One that a refit keeps comes with its cells' bands."""
    inputs, table = problem.space.inputs, problem.space.completed(effect)
    cells = np.array(effect.table) if effect.table else 1 + np.arange(np.prod(sides(table, inputs)))
    if len(np.unique(cells)) > MOST_REQUIRED_BANDS:
        raise InputError(
            f"The required {formula(effect, inputs)} would take {len(cells):,} bands, and the limit is "
            f"{MOST_REQUIRED_BANDS:,}. Leave it to the fit, which merges like levels."
        )
    axis, *crossed = table.children
    if crossed:
        flag = None
    elif axis.op == Op.BAND and flag is not None:
        table = Expr(Op.EFFECT, (band_axis(axis.children[0], axis.knots, column(flag, Kind.BOOL)),))
        cells, flag = np.r_[cells, cells.max() + 1], None
    if not effect.table:
        cells = np.where(cells == _base_cell(problem, table, flag, counts), 0, cells)
    if axis.op == Op.BAND and not crossed:  # its bands stay in order
        base = int(abs(cells).argmin())
        return Layout(_numbered(table, np.arange(len(cells)) - base), base, len(cells))
    firsts = list(dict.fromkeys(cells.tolist()))
    numbers = {value: band for band, value in enumerate(firsts if 0 in firsts else [*firsts, 0])}
    renumbered = np.array([numbers[each] for each in cells.tolist()]) - numbers[0]
    return Layout(_numbered(table, renumbered), numbers[0], len(numbers) + (flag is not None), flag)


def _base_cell(problem: Problem, table: Expr, flag: int | None, counts: Values) -> int:
    """The commonest, from 1; or 0 if the rows of no known level are enough for a band."""
    count = int(np.prod(sides(table, problem.space.inputs)))
    layout = Layout(_numbered(table, 1 + np.arange(count)), 0, count + 1 + (flag is not None), flag)
    rows = problem.rows.histograms(keys_of(problem, layout), [layout.length], counts)[:, 0]
    known = count - (len(table.children[0].children) == 2)
    return 0 if rows[0] >= least_rows(rows.sum()) else 1 + int(rows[1 : 1 + known].argmax())


def has_gap_band(layout: Layout) -> bool:
    """For a table of one column."""
    return layout.flag is not None or len(layout.cells.children[0].children) == 2


def merged(layout: Layout, joins: np.ndarray) -> Layout | None:
    """For a table of one column. Each band that `joins` goes into the one before. None if one is left."""
    bands, (axis,) = np.cumsum(~joins) - 1, layout.cells.children
    base, count = int(bands[layout.base]), int(bands[-1]) + 1
    if count == 1:
        return None
    if count == 2 and has_gap_band(layout):
        return _gaps_alone(axis.children[1].column if layout.flag is None else layout.flag)
    if axis.op != Op.BAND:
        cells = bands[np.array(layout.cells.table, np.intp) + layout.base]
        return Layout(_numbered(layout.cells, cells - base), base, count, layout.flag)
    knots = tuple(edge for edge, is_gone in zip(axis.knots, joins[1:], strict=False) if not is_gone)
    return Layout(
        _numbered(Expr(Op.EFFECT, (axis._replace(knots=knots),)), np.arange(count) - base), base, count
    )


def _gaps_alone(flag: int) -> Layout:
    return Layout(
        Expr(Op.EFFECT, (band_axis(plain_feature(flag, Kind.BOOL), [0.5]),), table=(0.0, 1.0)), 0, 2
    )


def _axis(bins: Bins, bands: np.ndarray, inputs: Sequence[Input]) -> tuple[Expr, np.ndarray]:
    """And the band at each place along it."""
    kind = inputs[bins.number].kind
    if bins.edges is None:
        return axis_of(bins.number, None, None, kind), bands[1 : bins.known]
    edges = bins.edges[np.diff(bands[: bins.known]) > 0].tolist()
    return axis_of(bins.number, bins.flag, edges, kind), np.arange(len(edges) + 1 + (bins.flag is not None))


def _numbered(effect: Expr, cells: np.ndarray) -> Expr:
    return with_table(effect, cells.astype(float).ravel().tolist())
