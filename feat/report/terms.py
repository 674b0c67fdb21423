"""The term table: each coefficient as the model has it, and as rows that the search did not see put it."""

from typing import Any

import numpy as np

from feat.inference.estimates import term_table
from feat.model.fitted import Link, Model
from feat.model.text import output_names
from feat.report import mathml
from feat.report.evidence import Evidence
from feat.report.numbers import distinct, readable

MOST_OUTPUTS = 12
MOST_COEFFICIENTS = 400  # that are estimated together
MOST_CELLS = 2**24  # rows times coefficients


def term_section(model: Model, evidence: Evidence | None) -> dict[str, Any]:
    why_not = _without_estimates(model, evidence)
    estimates = _estimates(model, evidence) if evidence and model.terms and not why_not else {}
    order = sorted(model.terms, key=lambda number: -model.features[number].importance)
    tables = []
    for output, name in enumerate(output_names(model)[:MOST_OUTPUTS]):
        rows = [
            _term(model, number, model.coef[output, number]) for number in order if model.coef[output, number]
        ]
        if model.link is not Link.HAZARD:
            rows.append({"name": "intercept", "coefficient": readable(model.intercept[output], 4)})
        for row in rows:
            row["estimate"] = estimates.get((name, row["name"]))
        tables.append((name, rows))
    return {"tables": tables, "estimated": bool(estimates), "why_not": why_not}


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


def _estimates(model: Model, evidence: Evidence) -> dict[tuple[str, str], dict[str, Any]]:
    rows = evidence.rows.known().sample(
        MOST_CELLS // (model.coef.size if model.classes else len(model.features))
    )
    table = term_table(model, evidence.family, rows.columns, rows.y, rows.weights, rows.groups)
    outputs = table.get("output", output_names(model) * len(table))
    return {
        (output, str(name)): _interval(row.coefficient, row.low, row.high)
        for output, (name, row) in zip(outputs, table.iterrows(), strict=True)
    }


def _interval(middle: float, low: float, high: float) -> dict[str, Any]:
    if not np.isfinite([middle, low, high]).all():
        return {"value": "n/a", "interval": "n/a", "holds_zero": False}
    shown = distinct([middle, low, high]) if high - low > 1e-9 * abs(middle) else [readable(middle, 6)] * 3
    return {"value": shown[0], "interval": f"{shown[1]} to {shown[2]}", "holds_zero": low <= 0 <= high}
