"""An estimator's report, and its display in a notebook."""

import os
from typing import Any

from sklearn.base import BaseEstimator

from feat.data.schema import Schema
from feat.data.table import as_table, match
from feat.errors import InputError
from feat.estimators.reviewing import family_of
from feat.inference.families import Family
from feat.model.fitted import Model, Result
from feat.report.evidence import Evidence, on_new_rows, on_training_rows
from feat.report.rows import Rows, encode_rows


def report(estimator: Any, path: str | os.PathLike[str], X: Any, y: Any) -> None:
    from feat.report.page import write_report  # a notebook's display does without matplotlib

    result, schema = estimator._fit, estimator._schema
    evidence = _evidence(result, family_of(estimator), schema, estimator._sample, X, y)
    write_report(path, result, evidence, schema.notes, constructor(estimator))


def formula_html(model: Model) -> str:
    from feat.report import mathml  # it needs SymPy, which predicting does without

    lines = [" ".join(mathml.equation(model, output)) for output in range(len(model.intercept))]
    return "".join(f'<p style="line-height: 2.4; overflow-x: auto">{line}</p>' for line in lines)


def _evidence(
    result: Result, family: Family, schema: Schema, sample: Rows | None, X: Any, y: Any
) -> Evidence | None:
    model = result.model
    if (X is None) != (y is None):
        raise InputError("report takes both X and y, or neither.")
    if X is None:
        return None if sample is None else on_training_rows(model, family, sample)
    table = match(as_table(X), schema, list(dict.fromkeys(item.column for item in model.inputs)), "report")
    rows = encode_rows(model, table, y, lenient=schema.lenient)
    caveat = "If the formula was fitted on these rows, expect less on new ones. " + (
        "A saved model holds no training rows for the baselines to learn from, so they are left out."
        if sample is None
        else f"The baselines learned from {len(sample):,} training rows, all that the model keeps."
    )
    return on_new_rows(model, family, rows, sample, "given", caveat)


def constructor(estimator: BaseEstimator) -> str:
    """In full: scikit-learn's own `repr` shortens long lists."""
    defaults = type(estimator)().get_params(deep=False)
    changed = [
        f"    {name}={value!r},\n"
        for name, value in estimator.get_params(deep=False).items()
        if repr(value) != repr(defaults[name])
    ]
    return f"{type(estimator).__name__}(\n{''.join(changed)})" if changed else f"{type(estimator).__name__}()"
