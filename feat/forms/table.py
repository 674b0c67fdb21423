"""The rows that a form is fitted to: only its own columns, at full precision, with every level."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from feat.data import cells
from feat.data.choose import CONSTANT, MIN_LEVEL_ROWS, Offer, choose_inputs
from feat.data.encode import read
from feat.data.inputs import Input, Kind, View
from feat.data.prepare import Examples, Prepared, check_size
from feat.data.rows import content_order, row_hashes
from feat.data.schema import Schema
from feat.data.table import Table
from feat.data.training import Training
from feat.errors import InputError
from feat.threads import ALONE


def offered(
    table: Table, alone: Collection[str], bracketed: Collection[str], categorical: Collection[str]
) -> list[Offer]:
    """A column in square brackets gives levels, and one that stands alone too may also give its numbers."""
    offers = []
    for name in (each for each in table.names if each in alone or each in bracketed):
        own = _offer(table, name, name in categorical) if name in alone else Offer()
        offers.append(own)
        if name in bracketed and all(
            item.kind is Kind.FLOAT or item.view is View.MISSING for item in own.inputs
        ):
            offers.append(_offer(table, name, True))
    return offers


def _offer(table: Table, name: str, categorical: bool) -> Offer:
    column = table.column(name)
    offer = choose_inputs(column, name, categorical)
    if any(item.kind is not Kind.CATEGORY and item.view is not View.MISSING for item in offer.inputs):
        return offer
    values = pd.Series(column).dropna().drop_duplicates()
    if offer == CONSTANT and len(values) == 1:  # a form may read what this experiment kept the same
        value = cells.distinct(values)[1][0] if cells.distinct(values)[1] else ""
        if not categorical and (number := cells.as_number(value)) is not None:
            return Offer((Input(name, fill=number),))
        return Offer((Input(name, View.CATEGORY, levels=(cells.as_text(value),)),))
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.cat.remove_unused_categories()
    offer = choose_inputs(values.repeat(MIN_LEVEL_ROWS), name, True)  # so that no level is too rare to keep
    if not offer.inputs:
        raise InputError(f"The form reads column {name!r}, which is {offer.left_out}.")
    return offer


def complete_rows(examples: Examples, inputs: Collection[Input], lenient: Collection[str]) -> np.ndarray:
    """Whether each row has weight, and a value of every input. A filled gap would bend the constants."""
    table = examples.table
    is_whole = np.ones(len(table), bool) if examples.weights is None else examples.weights > 0
    for item in inputs:
        values = read(table.column(item.column), item, item.column in lenient)
        is_whole &= values >= 0 if item.kind is Kind.CATEGORY else np.isfinite(values)
    return is_whole


def prepared_rows(
    examples: Examples, rows: np.ndarray, inputs: Collection[Input], schema: Schema, seed: int
) -> Prepared:
    """Shuffled, the same however they came. Weights are precisions, so whole ones are not copies."""
    table = examples.table.take(rows)
    y = np.asarray(examples.target.values[rows], float)
    columns = np.array(
        [read(table.column(each.column), each, each.column in schema.lenient) for each in inputs], float
    )
    weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
    for item, values in zip(inputs, columns, strict=True):
        check_size(values, f"Column {item.column!r}")
    check_size(y, f"The target {examples.target.names[0]!r}")
    order = content_order(row_hashes([*columns, y[:, 0], weights], ALONE), seed)
    spanned = tuple(
        replace(item, span=(float(own.min()), float(own.max())))
        for item, own in zip(inputs, columns, strict=True)
    )
    weights = weights[order] / weights.max()
    training = Training(spanned, columns[:, order], y[order], weights / weights.mean(), examples.target.names)
    return Prepared(training, schema, None, rows[order], weights, None)
