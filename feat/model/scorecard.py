"""A model of bands as the table that is filed: each band's rows, effect, interval and points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feat.data.inputs import Input, View
from feat.program.expression import Expr, apply, plain_feature
from feat.program.labels import MISSING, axis_labels
from feat.program.nodes import Op
from feat.program.tables import sides
from feat.program.text import formula, level_name, without_backticks

POINTS_TO_DOUBLE = 20
OTHER = "any other"


class Layout(NamedTuple):
    """Puts each row in one of `length` bands. The base band has the effect 0, and holds any new level."""

    cells: Expr  # an effect, whose table is each cell's band less the base
    base: int
    length: int
    flag: int | None = None  # the input that marks a category's gaps, which are the last band


@dataclass(frozen=True)
class BandTable:
    cells: Expr
    base: int
    flag: int | None
    rows: tuple[int, ...]  # in each band
    effects: tuple[tuple[float, ...], ...]  # for each output and band
    errors: tuple[tuple[float, ...], ...]  # standard errors of the difference from the base band

    @property
    def layout(self) -> Layout:
        return Layout(self.cells, self.base, len(self.rows), self.flag)


@dataclass(frozen=True)
class Scorecard:
    """What a model of bands keeps of its training rows."""

    tables: tuple[BandTable, ...]
    rows: int
    errors: tuple[float, ...]  # of each output's intercept
    units: tuple[float, ...]  # of each output: what `points_to_double` points are worth
    unrounded_loss: float = 0.0  # before any rounding
    points_loss: float = 0.0  # by the whole points alone

    @property
    def length(self) -> int:
        return sum(len(each.rows) for each in self.tables)


def band_number(layout: Layout, inputs: Sequence[Input]) -> Expr:
    """The formula for each row's band, less the base."""
    if layout.flag is None:
        return layout.cells
    flag = plain_feature(layout.flag, inputs[layout.flag].kind)
    return apply(Op.ADD, layout.cells, flag, w1=float(layout.length - 1 - layout.base))


def cell_bands(layout: Layout, old: Sequence[Input], effect: Expr, new: Sequence[Input]) -> tuple[float, ...]:
    """The layout's table for the same effect over other inputs. It lacks any band of gaps, and has
    the base for a level that is new."""
    table, places = np.pad(np.reshape(layout.cells.table, sides(layout.cells, old)), (0, 1)), []
    for before, axis in zip(layout.cells.children, effect.children, strict=True):
        if axis.op == Op.BAND:
            places.append(list(range(len(axis.knots) + 1)))
        else:
            known = {level: place for place, level in enumerate(old[before.column].levels)}
            places.append([known.get(level, -1) for level in new[axis.column].levels])
    return tuple(table[np.ix_(*places)].ravel().tolist())


def table_name(layout: Layout, inputs: Sequence[Input]) -> str:
    return " x ".join(axis_name(axis, inputs) for axis in layout.cells.children)


def axis_name(axis: Expr, inputs: Sequence[Input]) -> str:
    item = inputs[min(axis.children[0].columns if axis.children else axis.columns)]
    if item.view in (View.MISSING, View.DAYS):
        return item.column
    return without_backticks(formula(axis, inputs))


def band_labels(layout: Layout, inputs: Sequence[Input]) -> list[str]:
    axes = layout.cells.children
    labels = [_labels(axis, inputs) for axis in axes]
    bands = np.reshape(layout.cells.table, sides(layout.cells, inputs)).astype(int) + layout.base
    found = []
    for band in range(layout.length):
        places = (np.unique(each) for each in np.nonzero(bands == band))
        along = [[own[place] for place in each] for own, each in zip(labels, places, strict=True)]
        if band == layout.base and len(axes) == 2:
            found.append(OTHER)
        elif band == layout.base and axes[0].op != Op.BAND:
            found.append(", ".join([*along[0], OTHER]))
        else:
            found.append(" x ".join(map(", ".join, along)))
    return found if layout.flag is None else [*found[:-1], MISSING]


def _labels(axis: Expr, inputs: Sequence[Input]) -> list[str]:
    if axis.op == Op.BAND and inputs[min(axis.children[0].columns)].view is View.MISSING:
        return ["present", MISSING]
    return axis_labels(axis, inputs, _level_label)


def _level_label(level: str | float) -> str:
    """In quotes where it could be taken for two levels, or for the band of gaps or of new levels."""
    is_clear = isinstance(level, str) and ", " not in level and " x " not in level
    return (
        level if isinstance(level, str) and is_clear and level not in (OTHER, MISSING) else level_name(level)
    )


def whole_points(
    card: Scorecard, intercept: float, output: int, points_to_double: float
) -> tuple[int, list[np.ndarray]]:
    """The base's points and each table's. On a scale that the fit did not round to, each table is shifted to
    where rounding moves its rows least, and the base makes up for the shifts."""
    point, tables = card.units[output] / points_to_double, []
    base = intercept / point
    for table in card.tables:
        exact, shares = np.array(table.effects[output]) / point, np.array(table.rows) / max(card.rows, 1)
        options = np.round(exact + np.array([0, *np.linspace(-0.45, 0.45, 10)])[:, None])
        moved = (options - exact) @ shares
        best = int((np.square(options - exact - moved[:, None]) @ shares).round(9).argmin())
        tables.append(options[best].astype(int))
        base -= moved[best]
    return round(base), tables


def round_unit(spread: float) -> float:
    """For a target in its own units, 20 points are about its spread, and one point is a round amount."""
    power = 10.0 ** math.floor(math.log10(spread / POINTS_TO_DOUBLE))
    point = max(step * power for step in (1, 2, 5) if step == 1 or step * power <= spread / POINTS_TO_DOUBLE)
    return POINTS_TO_DOUBLE * point
