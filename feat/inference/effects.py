"""How a model's linear predictor moves with each feature, and with each column of the table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from feat.data.inputs import Input, Kind, View
from feat.errors import InputError
from feat.model.fitted import Link, Model
from feat.model.text import output_names
from feat.program.evaluate import Columns
from feat.program.text import PLAIN_VIEWS

POINTS = 21  # of a curve, evenly spaced, and as many again at the rows' quantiles
MOST_ROWS = 1000  # that an effect is averaged over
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


def contributions(model: Model, columns: Columns, rows: int) -> np.ndarray:
    """(rows, 1 + features, outputs): the linear predictor with every feature at its median in training,
    then how far each feature moves the row from there. An offset counts in full."""
    typical = np.array([0.0 if feature.is_offset else feature.fill for feature in model.features])
    moves = (model.transform(columns, rows) - typical)[:, :, None] * model.coef.T + 0.0
    baseline = np.broadcast_to(model.intercept + model.coef @ typical, (rows, 1, len(model.intercept)))
    return np.concatenate([baseline, moves], axis=1)


def column_effects(model: Model, columns: Columns | None) -> list[Effect]:
    """The strongest first. Without rows, the other columns are held at their medians."""
    if columns is None:
        typical = {i: np.array([_reference(item)]) for i, item in enumerate(model.inputs)}
        found = [_effect(model, i, _spanned(model.inputs[i]), typical) for i in _varied(model)]
    else:
        rows = len(columns[model.used[0]])
        some = np.random.default_rng(0).permutation(rows)[:MOST_ROWS]
        sample = {i: columns[i][some] for i in model.used}
        grids = {i: _observed(model.inputs[i], columns[i]) for i in _varied(model)}
        found = [_effect(model, i, grid, sample) for i, grid in grids.items()]
    return sorted(found, key=lambda effect: -_importance(model, effect))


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


def _spanned(item: Input) -> np.ndarray:
    if item.kind is not Kind.FLOAT:
        return np.arange(float(len(item.levels) or 2))
    if item.span is None:
        raise InputError(
            f"This model does not record the range of {item.column!r}. Give some rows: effects(X)."
        )
    return np.unique(np.r_[np.linspace(*item.span, POINTS), item.fill])


def _observed(item: Input, values: np.ndarray) -> np.ndarray:
    """Every value if there are few; else some of them, spread over both the range and the rows."""
    if item.kind is not Kind.FLOAT:
        return _spanned(item)
    seen = np.unique(values)
    if len(seen) <= 2 * POINTS:
        return seen
    marks = np.r_[np.linspace(seen[0], seen[-1], POINTS), np.quantile(values, np.linspace(0, 1, POINTS))]
    return np.unique(np.r_[seen[np.searchsorted(seen, marks).clip(max=len(seen) - 1)], item.fill])


def _effect(model: Model, number: int, grid: np.ndarray, sample: dict[int, np.ndarray]) -> Effect:
    item, flag, rows = model.inputs[number], _gap_flag(model, number), len(sample[number])
    moved = [i for i in model.terms if model.features[i].expression.columns & {number, flag}]

    def mean_linear(value: float, is_gap: bool = False) -> np.ndarray:
        given = sample | {number: np.full(rows, value)}
        given |= {} if flag is None else {flag: np.full(rows, float(is_gap))}
        return model.coef[:, moved] @ [model.features[i].values(given, rows).mean() for i in moved]

    reference = mean_linear(_reference(item))
    is_tabled = any(model.features[i].expression.table for i in moved)
    if item.levels and not is_tabled and not any((mean_linear(each) == reference).all() for each in grid):
        reference = mean_linear(0)
    change = np.array([mean_linear(value) - reference for value in grid]).T
    gap = None if flag is None else mean_linear(NO_LEVEL if item.levels else item.fill, True) - reference
    beside = (model.inputs[j].column for i in moved for j in sorted(model.features[i].expression.columns))
    name = item.column if item.view in (*PLAIN_VIEWS, View.DAYS) else f"{item.view.value}({item.column})"
    return Effect(
        number, name, grid, change, gap, [each for each in dict.fromkeys(beside) if each != item.column]
    )


def _importance(model: Model, effect: Effect) -> float:
    """A feature's importance is shared among the inputs that it reads."""
    read = ((feature.importance, feature.expression.columns) for feature in model.features)
    return sum(importance / len(inputs) for importance, inputs in read if effect.input in inputs)
