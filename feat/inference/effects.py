"""How a model's linear predictor moves with each feature, and with each column of the table."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from feat.data.inputs import CYCLES, Input, Kind, View
from feat.errors import InputError
from feat.model.fitted import Average, Feature, Link, Model
from feat.model.text import output_names
from feat.program.evaluate import Columns, evaluate
from feat.program.expression import column
from feat.program.nodes import Op
from feat.program.numbers import shortest_between
from feat.program.tables import table_of
from feat.program.text import PLAIN_VIEWS, input_name, without_backticks

POINTS = 21  # of a curve, evenly spaced, and as many again at the rows' quantiles
MOST_ROWS = 1000  # that an effect is averaged over
BATCH = 64  # values whose rows are evaluated together
NO_LEVEL = -1.0


class Effect(NamedTuple):
    """The mean change in the linear predictor, when every row is given one value in place of the reference:
    the median in training, false, or a base level: one that the model does not name, or else the first."""

    input: int
    name: str
    values: np.ndarray  # as the model reads them
    change: np.ndarray  # (outputs, values)
    in_a_gap: np.ndarray | None  # (outputs,), where the formula asks whether the column is missing
    partners: list[str]  # the other columns that share a feature with it
    is_averaged: bool  # over rows; otherwise those columns were held at their references


def contributions(model: Model, columns: Columns, rows: int) -> np.ndarray:
    """(rows, 1 + features, outputs): the linear predictor with every feature at its median in training,
    then how far each feature moves the row from there. An offset counts in full."""
    typical = np.array([0.0 if feature.is_offset else feature.fill for feature in model.features])
    moves = (model.transform(columns, rows) - typical)[:, :, None] * model.coef.T + 0.0
    baseline = np.broadcast_to(model.intercept + model.coef @ typical, (rows, 1, len(model.intercept)))
    return np.concatenate([baseline, moves], axis=1)


def column_effects(model: Model, columns: Columns | None, weights: np.ndarray | None = None) -> list[Effect]:
    """The strongest first. Without rows, they come from the averages that the model was stored with.

    An older file has none, so there the other columns are held at their references.
    """
    averages = model.averages if columns is None else averages_over(model, columns, weights)
    if not averages:
        typical = {i: np.array([_reference(item)]) for i, item in enumerate(model.inputs)}
        averages = tuple(_average(model, i, _grid(model, i), typical, np.ones(1)) for i in _varied(model))
    effects = (_effect(model, average, columns is not None or bool(model.averages)) for average in averages)
    return sorted(effects, key=lambda effect: -_importance(model, effect))


def averages_over(model: Model, columns: Columns, weights: np.ndarray | None = None) -> tuple[Average, ...]:
    """All that the effects need of these rows. No row can be read back from it."""
    some = np.random.default_rng(0).permutation(len(columns[model.used[0]]))
    shares = np.ones(len(some)) if weights is None else weights[some]
    if len(some) > MOST_ROWS:  # systematic sampling, in proportion to the weights
        totals = np.cumsum(shares)
        some = some[np.searchsorted(totals, (np.arange(MOST_ROWS) + 0.5) * totals[-1] / MOST_ROWS)]
        shares = np.ones(MOST_ROWS)
    sample, shares = {i: columns[i][some] for i in model.used}, shares / shares.sum()
    return tuple(_average(model, i, _grid(model, i, columns[i]), sample, shares) for i in _varied(model))


def effect_table(model: Model, effects: list[Effect]) -> pd.DataFrame:
    outputs = output_names(model)
    records = [
        (outputs[output], effect.name, value, change)
        for output in range(len(outputs))
        for effect in effects
        for value, change in points(model, effect, output)
    ]
    table = pd.DataFrame(records, columns=["output", "column", "value", "effect"], dtype=object)
    table = table.infer_objects().astype({"effect": float})
    if model.link in (Link.LOG, Link.HAZARD):
        table["factor"] = np.exp(table["effect"])
    return table if len(outputs) > 1 else table.drop(columns="output")


def points(model: Model, effect: Effect, output: int) -> Iterator[tuple[Any, float]]:
    """Each value as the table has it, with its effect. A gap is NaN."""
    item = model.inputs[effect.input]
    for value, change in zip(effect.values.tolist(), effect.change[output].tolist(), strict=True):
        yield as_written(item, value), change
    if effect.in_a_gap is not None:
        yield np.nan, float(effect.in_a_gap[output])


def as_written(item: Input, value: float) -> Any:
    if item.kind is not Kind.FLOAT:
        return item.levels[int(value)] if item.levels else bool(value)
    if item.view is View.DAYS:
        return pd.Timestamp(np.datetime64(round(value * 86_400), "s"))
    return value


def _varied(model: Model) -> list[int]:
    """The inputs that get an effect. A flag for gaps goes with its column's own value, if that is read."""
    read = model.searched
    flags = {_gap_flag(model, number) for number in read}
    return [number for number in read if number not in flags]


def _gap_flag(model: Model, number: int) -> int | None:
    item = model.inputs[number]
    flags = (i for i in model.searched if model.inputs[i].view is View.MISSING)
    has_flag = item.view in (*PLAIN_VIEWS, View.DAYS)
    return next((i for i in flags if has_flag and model.inputs[i].column == item.column), None)


def _reference(item: Input) -> float:
    return {Kind.FLOAT: item.fill, Kind.BOOL: 0.0, Kind.CATEGORY: NO_LEVEL}[item.kind]


def _grid(model: Model, number: int, seen: np.ndarray | None = None) -> np.ndarray:
    """The values at which an input's effect is given. They include its curves' knots and its bands' edges."""
    item = model.inputs[number]
    grid = _spanned(item) if seen is None else _observed(item, seen)
    parts = (part for i in model.terms for part in model.features[i].expression.walk())
    knots = [knot for part in parts if part.children[:1] == (column(number),) for knot in part.knots]
    grid = np.union1d(grid, [knot for knot in knots if grid[0] < knot < grid[-1]])
    return np.unique(np.ceil(grid)) if item.view in CYCLES else grid


def _spanned(item: Input) -> np.ndarray:
    if item.kind is not Kind.FLOAT:
        return np.arange(float(len(item.levels) or 2))
    if item.span is None:
        raise InputError(
            f"This model does not record the range of {item.column!r}. Give some rows: effects(X)."
        )
    return np.unique(np.r_[np.linspace(*item.span, POINTS), item.fill])


def _observed(item: Input, values: np.ndarray) -> np.ndarray:
    """Every value if there are few; else some of them, spread over both the range and the rows.

    Between the ends, a value that only one row has is rounded, so that it does not give that row away.
    """
    if item.kind is not Kind.FLOAT:
        return _spanned(item)
    seen, counts = np.unique(values, return_counts=True)
    chosen, median = np.arange(len(seen)), []
    if len(seen) > 2 * POINTS:
        marks = np.r_[np.linspace(seen[0], seen[-1], POINTS), np.quantile(values, np.linspace(0, 1, POINTS))]
        chosen, median = np.unique(np.searchsorted(seen, marks).clip(max=len(seen) - 1)), [item.fill]
    grid = seen[chosen].astype(float)
    for k in range(1, len(grid) - 1):
        if counts[chosen[k]] == 1:
            slack = min(grid[k] - grid[k - 1], grid[k + 1] - grid[k]) / 10
            grid[k] = shortest_between(grid[k] - slack, grid[k] + slack)
    return np.unique(np.r_[grid, median])


def _settings(model: Model, number: int, grid: np.ndarray) -> dict[int, np.ndarray]:
    """The input and its flag for gaps: at each value of the grid, at the reference, and in a gap."""
    item, flag = model.inputs[number], _gap_flag(model, number)
    values = np.r_[grid, _reference(item), NO_LEVEL if item.levels else item.fill]
    return {number: values} if flag is None else {number: values, flag: np.r_[np.zeros(len(values) - 1), 1]}


def _moved(model: Model, inputs: Iterable[int]) -> list[int]:
    return [i for i in model.terms if not model.features[i].expression.columns.isdisjoint(inputs)]


def _average(
    model: Model, number: int, grid: np.ndarray, sample: dict[int, np.ndarray], shares: np.ndarray
) -> Average:
    settings = _settings(model, number, grid)
    joint = (i for i in _moved(model, settings) if model.features[i].expression.columns - settings.keys())
    means = tuple((i, _means(model.features[i], settings, sample, shares)) for i in joint)
    return Average(number, () if model.inputs[number].kind is Kind.CATEGORY else tuple(grid.tolist()), means)


def _means(
    feature: Feature, settings: dict[int, np.ndarray], sample: dict[int, np.ndarray], shares: np.ndarray
) -> tuple[float, ...]:
    """Over the rows, at each setting."""
    _, firsts, kinds = np.unique(_as_read(feature, settings), True, True, axis=1)
    means = []
    for batch in np.array_split(firsts, 1 + len(firsts) // BATCH):
        given = {i: np.tile(sample[i], len(batch)) for i in feature.expression.columns}
        given |= {i: np.repeat(values[batch], len(shares)) for i, values in settings.items()}
        values = feature.values(given, len(batch) * len(shares)).reshape(len(batch), -1)
        means.append((values * shares).sum(axis=1))
    return tuple(np.concatenate(means)[kinds.ravel()].tolist())


def _as_read(feature: Feature, settings: dict[int, np.ndarray]) -> np.ndarray:
    """A column for each setting, equal where the feature cannot tell them apart. Of a category's many levels,
    most have the same slope or fail the same test."""
    count = len(next(iter(settings.values())))
    found = [np.zeros(count)]
    for node in feature.expression.walk():
        if node.op in (Op.SPLIT_C, Op.EFFECT) and node.columns <= settings.keys():
            found.append(evaluate(node, settings, count))
        else:
            found += [
                settings[i] for leaf in node.children if not leaf.children for i in leaf.columns & {*settings}
            ]
    return np.array(found)


def _effect(model: Model, average: Average, is_averaged: bool) -> Effect:
    number, stored = average.input, dict(average.means)
    item = model.inputs[number]
    grid = np.array(average.values) if average.values else _spanned(item)
    settings = _settings(model, number, grid)
    moved = _moved(model, settings)
    formulas = [model.features[i].expression for i in moved]
    means = [stored.get(i) or model.features[i].values(settings, len(grid) + 2) for i in moved]
    linear = sum(np.outer(model.coef[:, i], mean) for i, mean in zip(moved, means, strict=True))
    curve, reference, gap = np.split(linear, [-2, -1], axis=1)
    is_tabled = any(number in table_of(each).columns for each in formulas if each.is_table)
    if item.levels and not is_tabled and not (curve == reference).all(axis=0).any():
        reference = curve[:, :1]
    in_a_gap = (gap - reference)[:, 0] if len(settings) > 1 else None
    beside = (model.inputs[j].column for each in formulas for j in sorted(each.columns))
    partners = [each for each in dict.fromkeys(beside) if each != item.column]
    name = item.column if item.view in (*PLAIN_VIEWS, View.DAYS) else without_backticks(input_name(item))
    return Effect(number, name, grid, curve - reference, in_a_gap, partners, is_averaged)


def _importance(model: Model, effect: Effect) -> float:
    """A feature's importance is shared among the inputs that it reads."""
    read = ((feature.importance, feature.expression.columns) for feature in model.features)
    return sum(importance / len(inputs) for importance, inputs in read if effect.input in inputs)
