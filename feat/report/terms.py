"""The term table: each coefficient as the model has it, and as rows that the search did not see put it."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from feat.inference.estimates import COLUMNS, term_table
from feat.model.fitted import Link, Model
from feat.model.text import output_names
from feat.report import mathml
from feat.report.evidence import Evidence
from feat.report.numbers import distinct, readable

MOST_OUTPUTS = 12
MOST_COEFFICIENTS = 400  # that are estimated together
MOST_CELLS = 2**24  # rows times coefficients


def term_section(model: Model, evidence: Evidence | None) -> dict[str, Any]:
    found = estimated_terms(model, evidence)
    estimates = defaultdict(list)
    outputs = found.get("output", output_names(model)[:1] * len(found))
    for output, (name, row) in zip(outputs, found.iterrows(), strict=True):
        estimate = _interval(
            row.coefficient, row.low, row.high, is_base="level" in row and row.level and row.std_error == 0
        )
        estimates[output, name].append(
            {
                "name": "",
                "level": row.get("level"),
                "coefficient": readable(row.fitted, 4),
                "estimate": estimate,
            }
        )
    order = sorted(model.terms, key=lambda number: -model.features[number].importance)
    tables = []
    for output, name in enumerate(output_names(model)[:MOST_OUTPUTS]):
        terms = [
            _term(model, number, model.coef[output, number]) for number in order if model.coef[output, number]
        ]
        if model.link is not Link.HAZARD:
            terms.append({"name": "intercept", "coefficient": readable(model.intercept[output], 4)})
        rows = []
        for term in terms:
            match estimates[name, term["name"]]:
                case []:
                    rows.append(term | {"estimate": None})
                case [whole] if not whole["level"]:
                    rows.append(whole | term | {"coefficient": whole["coefficient"]})
                case levels:
                    rows += [term | {"coefficient": "", "estimate": None}, *levels]
        tables.append((name, rows))
    return {
        "tables": tables,
        "estimated": bool(len(found)),
        "has_levels": "level" in found,
        "is_grouped": evidence is not None and evidence.rows.groups is not None,
        "why_not": _without_estimates(model, evidence),
    }


def estimated_terms(model: Model, evidence: Evidence | None) -> pd.DataFrame:
    """As `term_table` gives them. It has no rows where the evidence allows no estimates."""
    if evidence is None or model.form or not model.terms or _without_estimates(model, evidence):
        return pd.DataFrame(columns=["formula", *COLUMNS])
    rows = evidence.rows.known().sample(
        MOST_CELLS // (model.coef.size if model.classes else len(model.features))
    )
    return term_table(model, evidence.family, rows.columns, rows.y, rows.weights, rows.groups)


def _term(model: Model, number: int, coefficient: float) -> dict[str, Any]:
    feature = model.features[number]
    return {
        "name": f"feat{number}",
        "math": mathml.feature(feature.expression, model.inputs),
        "importance": feature.importance,
        "coefficient": readable(coefficient, 4),
    }


def _without_estimates(model: Model, evidence: Evidence | None) -> str | None:
    if evidence is None or evidence.kind == "training":
        return "Intervals need rows that the search did not see: report(path, X_test, y_test)"
    if model.classes and model.coef.size > MOST_COEFFICIENTS:
        return "There are too many coefficients to estimate again here, but summary(X, y) does so"
    return evidence.family.objection(evidence.rows.y)


def _interval(middle: float, low: float, high: float, is_base: bool) -> dict[str, Any]:
    if is_base:
        return {"value": "0", "interval": "base", "holds_zero": False}
    if not np.isfinite([middle, low, high]).all():
        return {"value": "n/a", "interval": "n/a", "holds_zero": False}
    shown = distinct([middle, low, high]) if high - low > 1e-9 * abs(middle) else [readable(middle, 6)] * 3
    return {"value": shown[0], "interval": f"{shown[1]} to {shown[2]}", "holds_zero": low <= 0 <= high}
