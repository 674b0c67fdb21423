"""A model of bands as the tables that are filed, and the sentences that go with them."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from feat.data.inputs import Kind, View
from feat.errors import InputError
from feat.inference.effects import as_written
from feat.model.fitted import MAX_EXPONENT, Link, Model
from feat.model.scorecard import POINTS_TO_DOUBLE, Scorecard, axis_name, band_labels, table_name, whole_points
from feat.model.text import output_names
from feat.program.nodes import Op
from feat.program.text import formula, level_name, without_backticks

BASE = "(base)"
REACH = 1.959964  # standard errors to each end of a 95% interval
MOST_POINTS = 10_000  # to double
COLUMNS = ["output", "column", "band", "rows", "effect", "low", "high", "points"]


def scorecard_of(model: Model) -> Scorecard:
    if model.scorecard is None:
        raise InputError(
            "This model has formulas and no bands, so it has no scorecard. Fit it with terms='bands', "
            "or in a config with `terms: bands` under `model:`."
        )
    return model.scorecard


def scorecard_frame(model: Model, points_to_double: Any = POINTS_TO_DOUBLE) -> pd.DataFrame:
    card, records = scorecard_of(model), []
    if not (isinstance(points_to_double, Real) and 0 < float(points_to_double) <= MOST_POINTS):
        raise InputError(
            f"points_to_double must be a number above 0 and up to {MOST_POINTS:,}, not {points_to_double!r}."
        )
    for output, name in enumerate(output_names(model)):
        intercept = float(model.intercept[output])
        base, points = whole_points(card, intercept, output, float(points_to_double))
        lines = [] if model.hazard else [(BASE, "all rows", card.rows, intercept, card.errors[output], base)]
        for table, own in zip(card.tables, points, strict=True):
            labels, column = band_labels(table.layout, model.inputs), table_name(table.layout, model.inputs)
            bands = zip(labels, table.rows, table.effects[output], table.errors[output], own, strict=True)
            lines += [(column, *each) for each in bands]
        records += [
            (name, column, band, rows, effect, effect - REACH * error, effect + REACH * error, whole)
            for column, band, rows, effect, error, whole in lines
        ]
    frame = pd.DataFrame(records, columns=COLUMNS)
    frame = frame.astype({"rows": int, "points": int} | dict.fromkeys(["effect", "low", "high"], float))
    if model.link in (Link.LOG, Link.HAZARD):
        frame["factor"] = [float(f"{each:.6g}") for each in np.exp(frame.effect.clip(upper=MAX_EXPONENT))]
    return frame if len(model.intercept) > 1 else frame.drop(columns="output")


def totals_frame(model: Model, points_to_double: float = POINTS_TO_DOUBLE) -> pd.DataFrame | None:
    """What each total of points stands for, from the least to the greatest. None for several outputs."""
    if len(model.intercept) > 1:
        return None
    card = scorecard_of(model)
    base, points = whole_points(card, float(model.intercept[0]), 0, points_to_double)
    low, high = (sum(map(end, points), 0 if model.hazard else base) for end in (min, max))
    totals = np.arange(low, high + 1)
    linear = totals * card.units[0] / points_to_double
    if model.link is Link.LOGIT:
        first, second = (f"probability of {each}" for each in model.classes)
        return pd.DataFrame({"total": totals, second: expit(linear), first: expit(-linear)})
    if model.link is Link.IDENTITY:
        return pd.DataFrame({"total": totals, "prediction": linear})
    name = "hazard ratio" if model.hazard else "prediction"
    return pd.DataFrame({"total": totals, name: np.exp(np.minimum(linear, MAX_EXPONENT))})


def scorecard_notes(model: Model, points_to_double: float = POINTS_TO_DOUBLE) -> list[str]:
    """How to use the table, what it does with a gap, and what rounding cost."""
    card = scorecard_of(model)
    notes = [_use(model, card, points_to_double)]
    for offset in (each.expression for each in model.features if each.is_offset):
        text = without_backticks(formula(offset, model.inputs))
        notes.append(
            f"The offset {text} is not in the table: add it to the effects. Totals are for an offset of 0."
        )
    notes.append(
        "Each effect is against its table's base band, where it is 0. A band [a, b) holds a and not b. The "
        "95% intervals take the bands as given, though the same rows chose them, so they are somewhat narrow."
    )
    if fills := _fills(model, card):
        notes.append(f"These had too few gaps for a band, so a gap counts as the median: {'; '.join(fills)}.")
    if points_to_double == POINTS_TO_DOUBLE and card.unrounded_loss > 0:
        change = card.points_loss / card.unrounded_loss - 1
        notes.append(
            f"Rounding to whole points takes the training loss from {card.unrounded_loss:.5g} to "
            f"{card.points_loss:.5g} ({change:+.2%})."
        )
    return notes


def _use(model: Model, card: Scorecard, points_to_double: float) -> str:
    add = "Add a row's points in each table" + ("." if model.hazard else " to those of the base.")
    double = f"{points_to_double:g} more points double"
    match model.link:
        case Link.LOGIT:
            return f"{add} {double} the odds that {model.targets[0]} is {model.classes[1]}."
        case Link.SOFTMAX:
            return f"{add} Each class has its own total, and {double} its odds against any other."
        case Link.HAZARD:
            return f"{add} {double} the hazard. The factors are hazard ratios."
        case Link.LOG:
            return f"The prediction is the base's factor times a row's factor in each table. {double} it."
    units = zip(card.units, model.targets, strict=True)
    worth = ", or ".join(f"{unit / points_to_double:.6g} of {name}" for unit, name in units)
    return f"The prediction is the base's effect plus a row's effect in each table. A point is {worth}."


def _fills(model: Model, card: Scorecard) -> list[str]:
    found = []
    for axis in (axis for table in card.tables for axis in table.cells.children if axis.op == Op.BAND):
        if len(axis.children) == 1 and (item := model.inputs[min(axis.columns)]).view is not View.MISSING:
            is_plain = item.kind is Kind.FLOAT and item.view is not View.DAYS
            value = level_name(item.fill) if is_plain else as_written(item, item.fill)
            found.append(f"{axis_name(axis, model.inputs)} = {value}")
    return list(dict.fromkeys(found))
