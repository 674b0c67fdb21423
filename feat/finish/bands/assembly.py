"""Turns a choice of bands into the `Model` that ships, with its numbers rounded and its scorecard."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feat.backends.values import ZERO
from feat.data.inputs import Kind
from feat.finish.assembly import guarded_model
from feat.finish.balance import balancing_shifts, decimals
from feat.finish.bands.bins import row_counts
from feat.finish.bands.fitting import BandFit, fit_bands, standard_errors
from feat.finish.bands.layouts import has_gap_band, merged
from feat.finish.bands.selection import Banding
from feat.finish.rounding import in_turn
from feat.finish.trend import Outlook
from feat.model.fitted import Link, Model
from feat.model.scorecard import POINTS_TO_DOUBLE, BandTable, Layout, Scorecard, round_unit, whole_points
from feat.program.expression import plain_feature
from feat.program.nodes import Op
from feat.program.tables import with_table
from feat.scoring.problem import Problem
from feat.scoring.unscaled import Unscaled
from feat.settings import Settings

POINT = math.log(2) / POINTS_TO_DOUBLE
PLACES = 6  # of an effect that stands for whole points or for a round factor


def assemble_bands(banding: Banding, problem: Problem, settings: Settings) -> Model:
    """Bands are merged and fitted again, until their rounded numbers differ and keep the constraints."""
    layouts, given, counts = list(banding.layouts), list(banding.given), row_counts(problem)
    while True:
        with np.errstate(all="ignore"):
            fit = fit_bands(problem, banding.guide, layouts, len(given))
            balanced = [place for place, each in enumerate(given) if each in settings.balanced]
            coef = _rounded(problem, fit, balanced)
        rows = [
            problem.rows.histograms(each.values, [each.levels], counts)[:, 0] for each in fit.design.tables
        ]
        crossed = {i for each in layouts if len(each.cells.children) == 2 for i in each.cells.columns}
        fewer = [
            _tidied(
                layout,
                effects,
                held,
                banding.directions,
                place < len(given) or bool(layout.cells.columns & crossed),
            )
            for place, (layout, effects, held) in enumerate(
                zip(layouts, fit.design.by_band(coef), rows, strict=True)
            )
        ]
        if fewer == layouts:
            break
        given = [each for each, layout in zip(given, fewer, strict=False) if layout]
        layouts = [each for each in fewer if each]
    card = _scorecard(problem, fit, layouts, coef, rows)
    outlook = Outlook(_terms(card, coef[:, 0]))
    model = guarded_model(outlook, problem, replace(settings, monotone=(), clip=False), clip=False)
    return replace(model, monotone=settings.monotone, scorecard=card)


def _tidied(
    layout: Layout, effects: np.ndarray, rows: np.ndarray, directions: dict[int, int], is_fixed: bool
) -> Layout | None:
    if len(layout.cells.children) == 2:
        return layout
    axis, steps = layout.cells.children[0], np.diff(effects, axis=1)
    joins = np.zeros(steps.shape[1], bool) if is_fixed else np.asarray(~steps.any(axis=0))
    if axis.op == Op.BAND:
        sign = directions.get(min(axis.children[0].columns), 0)
        joins |= (sign * steps < 0).any(axis=0) | (rows[1:] == 0) | (np.cumsum(rows)[:-1] == 0)
    if has_gap_band(layout):
        joins[-1] = False
    return merged(layout, np.r_[False, joins]) if joins.any() else layout


def _rounded(problem: Problem, fit: BandFit, balanced: Sequence[int]) -> np.ndarray:
    """The coefficients in the target's units. Each number that is rounded, the later ones make up for. Those
    of the `balanced` tables come last, and keep the digits that their balance needs."""
    likelihood, design = problem.likelihood, fit.design
    coef = _in_own_units(problem, fit.coef)
    if likelihood.link is Link.SOFTMAX:
        coef -= coef.mean(axis=0)
    is_free = np.zeros(coef.shape[1], bool)
    for place in balanced:
        is_free[design.starts[place] : design.starts[place + 1]] = True
    is_free[0] = bool(balanced) or likelihood.link not in (Link.LOGIT, Link.SOFTMAX)
    for output, places in enumerate(decimals(problem)):
        covariance = fit.inverse[output % len(fit.inverse)]
        order = np.lexsort((-np.linalg.inv(covariance).diagonal(), is_free))

        def shorten(
            index: int, value: float, _: float, order: np.ndarray = order, places: int = places
        ) -> float:
            return value if is_free[order[index]] else _short(value, likelihood.link, places)

        coef[output, order] = in_turn(coef[output, order], covariance[np.ix_(order, order)], shorten)
    if is_free[0]:
        linear = design.linear(_standardised(problem, coef))
        tables = [(design.tables[place].values, design.tables[place].levels) for place in balanced]
        *shifts, level = balancing_shifts(problem, linear, [*tables, (ZERO, 1)])
        moved = [np.zeros((problem.outputs, each.levels)) for each in design.tables]
        for place, shift in zip(balanced, shifts, strict=True):
            moved[place] = shift
        coef += design.from_bands(level[:, 0], moved) * likelihood.scale
        for output, places in enumerate(decimals(problem)):
            coef[output, is_free] = coef[output, is_free].round(places)
    return coef + 0.0


def _short(value: float, link: Link, places: int) -> float:
    """An effect in the target's units, a factor of three digits, or whole points."""
    if link is Link.IDENTITY:
        return round(value, places - 2)
    if link is Link.LOG:
        return round(math.log(float(f"{math.exp(np.clip(value, -700, 700)):.3g}")), PLACES)
    return round(round(value / POINT) * POINT, PLACES)


def _in_own_units(problem: Problem, standardised: np.ndarray) -> np.ndarray:
    coef = standardised * problem.likelihood.scale
    coef[:, :1] += problem.likelihood.centre
    return coef


def _standardised(problem: Problem, coef: np.ndarray) -> np.ndarray:
    return np.column_stack([coef[:, :1] - problem.likelihood.centre, coef[:, 1:]]) / problem.likelihood.scale


def _scorecard(
    problem: Problem, fit: BandFit, layouts: Sequence[Layout], coef: np.ndarray, rows: Sequence[np.ndarray]
) -> Scorecard:
    likelihood, design = problem.likelihood, fit.design
    with np.errstate(all="ignore"):
        errors = np.nan_to_num(standard_errors(problem, fit) * likelihood.scale)
    tables = tuple(
        BandTable(
            each.cells, each.base, each.flag, tuple(map(round, held.tolist())), _nested(own), _nested(error)
        )
        for each, held, own, error in zip(
            layouts, rows, design.by_band(coef), design.by_band(errors), strict=True
        )
    )
    units = [
        round_unit(each) if likelihood.link is Link.IDENTITY else math.log(2)
        for each in likelihood.scale[:, 0]
    ]
    total = round(float(problem.rows.sums(row_counts(problem))[0]))
    card = Scorecard(
        tables, total, tuple(errors[:, 0].tolist()), tuple(units), problem.shown_loss(fit.linear)
    )
    bases, points = zip(
        *(whole_points(card, own[0], k, POINTS_TO_DOUBLE) for k, own in enumerate(coef)), strict=True
    )
    by_points = design.from_bands(
        np.array(bases), [np.array(each, float) for each in zip(*points, strict=True)]
    )
    by_points = _standardised(problem, by_points * np.array(units)[:, None] / POINTS_TO_DOUBLE)
    points_loss = problem.shown_loss(design.linear(by_points))
    return replace(card, tables=tuple(sorted(tables, key=_reading_order)), points_loss=points_loss)


def _reading_order(table: BandTable) -> tuple[int, float]:
    """The strongest column first, and the cross tables last."""
    return len(table.cells.children), -float(np.cov(table.effects[0], aweights=table.rows, ddof=0))


def _nested(values: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, (values + 0.0).tolist()))


def _terms(card: Scorecard, intercept: np.ndarray) -> Unscaled:
    """A category's gaps match no level, so their band is a term of its own."""
    flags, coef, tables = [], [], []
    for table in card.tables:
        effects, bands = np.array(table.effects), np.array(table.cells.table, np.intp) + table.base
        tables += [with_table(table.cells, own[bands].tolist()) for own in effects]
        if table.flag is not None and effects[:, -1].any():
            flags.append(plain_feature(table.flag, Kind.BOOL))
            coef.append(effects[:, -1])
    return Unscaled(tuple(flags), np.reshape(coef, (-1, len(intercept))).T, intercept).with_tables(tables)
