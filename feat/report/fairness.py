"""The report's section on protected groups: the trade-off, and each group's errors."""

import math
from typing import Any

import numpy as np

from feat.fairness.measure import LEAST_GAP_ROWS, Auditor, misclassified
from feat.model.fairness import Audit, Fairness
from feat.model.fitted import Model, Result
from feat.report.canvas import BLUE, GREY, ORANGE, Plot, finish, new_axes
from feat.report.evidence import Evidence
from feat.report.numbers import readable

MOST_CLASSES = 8  # the commonest are tabled; the measures count them all


def fairness_section(result: Result, evidence: Evidence | None) -> dict[str, Any] | None:
    fairness, model = result.fairness, result.model
    if fairness is None:
        return None
    names = fairness.subgroups.names
    tables = [_table("training", model, names, fairness.rows, fairness.audits[result.chosen], "mean loss")]
    if evidence is not None and evidence.kind != "training":
        tables.insert(0, _on_new_rows(model, fairness, evidence))
    return {
        "columns": [model.inputs[each.input].column for each in fairness.subgroups.attributes],
        "read": [
            model.inputs[each.input].column
            for each in fairness.subgroups.attributes
            if model.coef.any() and {each.input, each.gaps} & set(model.used)
        ],
        "plot": _trade_off(result, fairness),
        "front": [
            [each.nodes, readable(each.loss, 5), readable(audit.unfairness), readable(audit.gap)]
            for each, audit in zip(result.front, fairness.audits, strict=True)
        ],
        "tables": tables,
        "least_rows": LEAST_GAP_ROWS,
    }


def _on_new_rows(model: Model, fairness: Fairness, evidence: Evidence) -> dict[str, Any]:
    rows = evidence.rows
    if model.classes:
        rows = rows.known()  # a class that the model never saw has no rate
        errors = misclassified(model.linear(rows.columns, len(rows)).T, rows.y)
    else:
        errors = ((rows.predicted_by(model) - rows.y) ** 2).mean(axis=1)
    auditor = Auditor(fairness.subgroups, rows.columns, rows.y, rows.weights, len(model.classes))
    names, audit = fairness.subgroups.names, auditor.audit(errors)
    return _table(evidence.kind, model, names, auditor.rows, audit, "mean squared error")


def _table(
    kind: str, model: Model, names: list[str], rows: np.ndarray, audit: Audit, loss: str
) -> dict[str, Any]:
    shown = np.sort(np.argsort(-rows.sum(axis=0), kind="stable")[:MOST_CLASSES])
    headings = [f"errors on {label}" for label in model.classes] or [loss]
    if len(model.classes) == 2:
        headings = [f"false positive rate ({headings[0]})", f"false negative rate ({headings[1]})"]
    show = _percent if model.classes else readable
    groups = [
        (name, [(show(errors[i]), int(counts[i])) for i in shown])
        for name, errors, counts in zip(names, audit.errors, rows, strict=True)
        if counts.any()
    ]
    return {
        "kind": kind,
        "headings": [headings[i] for i in shown],
        "overall": [show(audit.overall[i]) for i in shown],
        "groups": groups,
        "unfairness": readable(audit.unfairness),
        "gap": readable(audit.gap),
    }


def _trade_off(result: Result, fairness: Fairness) -> Plot:
    axes = new_axes("unfairness", "training loss")
    pairs = zip(fairness.audits, result.front, strict=True)
    points = np.array([(audit.unfairness, model.loss) for audit, model in pairs])
    ordered = points[np.lexsort(points.T[::-1])]
    edge = ordered[ordered[:, 1] <= np.minimum.accumulate(ordered[:, 1])]
    axes.plot(*edge.T, color=GREY, linewidth=1, drawstyle="steps-post")
    axes.plot(*points.T, "o", color=BLUE, markersize=4)
    axes.plot(*points[result.chosen], "*", color=ORANGE, markersize=16, label="chosen")
    axes.legend(loc="upper right")
    return finish(
        axes,
        "Accuracy against fairness",
        "A dot for each model of the front; the bottom left is best. Dots off the line are smaller models.",
    )


def _percent(value: float) -> str:
    return f"{value:.1%}" if math.isfinite(value) else "n/a"
