"""The estimators' answers to a reviewer, as DataFrames."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from feat.data.table import as_table, match
from feat.data.targets import group_column, sample_weights
from feat.errors import InputError
from feat.inference.effects import column_effects, contributions, effect_table
from feat.inference.estimates import VALIDITY, term_table
from feat.inference.families import Family
from feat.model.fitted import Model
from feat.program.evaluate import Columns
from feat.report.rows import encode_rows


class Summary(pd.DataFrame):
    """A table that prints with the condition under which it holds. What is derived from it is plain."""

    def __repr__(self) -> str:
        return f"{self.to_string(max_colwidth=50)}\n\n{VALIDITY}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f"{table}<p>{VALIDITY}</p>"


def family_of(estimator: Any) -> Family:
    return Family.of(estimator._fit.model.link, estimator.get_params(deep=False))


def explain(estimator: Any, X: Any) -> pd.DataFrame:
    model, parts = estimator._fit.model, estimator._by_runs(X, contributions)
    names = pd.Index(["baseline", *estimator.get_feature_names_out()])
    if len(model.intercept) > 1:
        names = pd.MultiIndex.from_product([names, pd.Index(model.classes or model.targets)])
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame(parts.reshape(len(parts), len(names)), index, names)


def effects(estimator: Any, X: Any, sample_weight: Any) -> pd.DataFrame:
    model, sample = estimator._fit.model, estimator._sample
    columns, weights = (None, None) if sample is None else (sample.columns, sample.weights)
    if X is None and sample_weight is not None:
        raise InputError("sample_weight is for the rows of X. Give those too.")
    if X is not None:
        if not len(values := estimator._by_runs(X, _used_inputs)):
            raise InputError("X has no rows to average the effects over.")
        if (weights := sample_weights(sample_weight, len(values))) is not None:
            values, weights = values[weights > 0], weights[weights > 0]
        columns = dict(zip(model.used, values.T, strict=True))
    found = column_effects(model, columns, weights)
    if any(effect.partners and not effect.is_averaged for effect in found):
        message = (
            "An older feat stored this model without its average effects, so the other columns are held at "
            "their medians. That can hide the effect of a column in a product. Give some rows: effects(X)."
        )
        warnings.warn(message, stacklevel=3)
    return effect_table(model, found)


def _used_inputs(model: Model, columns: Columns, rows: int) -> np.ndarray:
    return np.column_stack([columns[number] for number in model.used])


def summary(estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any) -> pd.DataFrame:
    model, schema = estimator._fit.model, estimator._schema
    if model.form:  # its terms are its constants
        if groups is not None:
            raise InputError(
                "A form's errors take the rows as independent. Leave groups out, and give each subject a "
                "constant of its own, as in c[subject]."
            )
        table = estimator.refit(X, y, sample_weight).constants_.set_index("name").rename_axis(None)
        return table.rename(columns={"value": "coefficient"})
    needed = list(dict.fromkeys(model.inputs[number].column for number in model.used))
    table = match(as_table(X), schema, needed, "summary")
    groups = group_column(groups, len(table))
    rows = encode_rows(model, table, y, sample_weight, schema.lenient, model.used, groups).known()
    if rows.groups is not None and not np.ptp(rows.groups):
        raise InputError("All these rows are of one group, which gives no errors. Leave groups out.")
    if objection := family_of(estimator).objection(rows.y):
        raise InputError(f"{objection}, so they give no estimates.")
    found = term_table(model, family_of(estimator), rows.columns, rows.y, rows.weights, rows.groups)
    result = Summary(found.drop(columns="fitted"))
    result.attrs["note"] = VALIDITY
    return result
