"""Actual against expected: the totals of the target and of the predictions, along each column."""

from typing import Any

import numpy as np

from feat.data.inputs import Input, Kind, View
from feat.inference.families import Job
from feat.model.fitted import Model
from feat.model.scorecard import OTHER, axis_name, band_labels, band_number, table_name
from feat.program.evaluate import evaluate
from feat.program.expression import column, plain_feature
from feat.program.labels import MISSING, axis_labels
from feat.program.numbers import shortest_between
from feat.program.tables import bands
from feat.report.evidence import Evidence
from feat.report.numbers import readable
from feat.report.rows import Rows
from feat.report.tables import level_label

MOST_COLUMNS, MOST_LEVELS = 30, 40
BINS, FEW_VALUES = 6, 10
DOUBT = 2.0  # standard errors, from which a difference is marked

Grouping = tuple[str, list[str], np.ndarray]  # a name, the groups' labels, and each row's group


def balance_section(model: Model, evidence: Evidence | None) -> dict[str, Any] | None:
    """For a model of one mean or of two classes. The columns that it reads come first."""
    if evidence is None or len(model.intercept) > 1:
        return None
    if evidence.family.job not in (Job.MEAN, Job.AMOUNT, Job.CLASSES):
        return None
    rows = evidence.rows.known()
    actual, expected = rows.y if model.classes else rows.y[:, 0], rows.predicted_by(model)[:, -1]
    is_amount = bool((actual >= 0).all() and (expected > 0).all())
    groupings = [("All rows", ["all"], np.zeros(len(rows), np.intp)), *_groupings(model, rows)]
    return {
        "what": f"rows of class {model.classes[1]}" if model.classes else f"total of {model.targets[0]}",
        "heading": "ratio" if is_amount else "mean difference",
        "tables": [
            (name, _lines(labels, groups, actual, expected, rows.weights, is_amount))
            for name, labels, groups in groupings[: 1 + MOST_COLUMNS]
        ],
        "hidden": max(len(groupings) - 1 - MOST_COLUMNS, 0),
    }


def _groupings(model: Model, rows: Rows) -> list[Grouping]:
    found, inputs, done = [], model.inputs, set()
    for layout in (table.layout for table in model.scorecard.tables) if model.scorecard else ():
        groups = evaluate(band_number(layout, inputs), rows.columns, len(rows)).astype(np.intp) + layout.base
        found.append((table_name(layout, inputs), band_labels(layout, inputs), groups))
        if len(layout.cells.children) == 1:
            done |= layout.cells.columns
    flags = {item.column: number for number, item in enumerate(inputs) if item.view is View.MISSING}
    named = {name for name, _, _ in found}
    for number in dict.fromkeys([*model.searched, *range(len(inputs))]):
        item = inputs[number]
        name = axis_name(column(number, item.kind), inputs)
        if number in done or item.view is View.MISSING or name in named:
            continue
        named.add(name)
        is_gap = rows.columns[flags[item.column]] > 0 if item.column in flags else np.zeros(len(rows), bool)
        if len(np.unique(values := rows.columns[number][~is_gap])) > 1:
            labels, known = _levels(item, values) if item.levels else _bins(model, number, values)
            groups = np.full(len(rows), len(labels))
            groups[~is_gap] = known
            found.append((name, [*labels, MISSING], groups))
    return found


def _levels(item: Input, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The commonest, and then the rest together."""
    codes = values.astype(np.intp)
    counts = np.bincount(codes[codes >= 0], minlength=len(item.levels))
    shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
    groups = np.full(len(item.levels) + 1, len(shown))
    groups[shown] = range(len(shown))
    return [*(level_label(item.levels[each]) for each in shown), OTHER], groups[codes]


def _bins(model: Model, number: int, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Each value if there are few, and otherwise about equal counts between short numbers."""
    item, ordered = model.inputs[number], np.sort(values)
    distinct, groups = np.unique(values, return_inverse=True)
    if item.kind is Kind.FLOAT and item.view is not View.DAYS and len(distinct) <= FEW_VALUES:
        return list(map(level_label, distinct.tolist())), groups
    shares = np.arange(1, BINS) / BINS
    low, high = (ordered[((shares + side / BINS) * len(ordered)).astype(int)] for side in (-0.2, 0.2))
    short = {each for each in map(shortest_between, low, high) if each > distinct[0]}
    edges = sorted(short) or [float(distinct[1])]
    axis = bands(plain_feature(number, item.kind), edges)
    return axis_labels(axis, model.inputs), np.searchsorted(edges, values, side="right")


def _lines(
    labels: list[str],
    groups: np.ndarray,
    actual: np.ndarray,
    expected: np.ndarray,
    weights: np.ndarray,
    is_amount: bool,
) -> list[tuple[list[str], bool]]:
    """The cells for each group that has rows, and whether its difference is beyond chance."""
    counts, total, seen, due, scatter = (
        np.bincount(groups, each, len(labels))
        for each in (
            None,
            weights,
            weights * actual,
            weights * expected,
            (weights * (actual - expected)) ** 2,
        )
    )
    if is_amount:  # a group with no claims has no scatter of its own to go by
        scatter = np.maximum(scatter, due * scatter.sum() / due.sum())
    return [
        (
            [
                labels[k],
                f"{counts[k]:,}",
                readable(seen[k], 4),
                readable(due[k], 4),
                f"{seen[k] / due[k]:.2f}" if is_amount else readable((seen[k] - due[k]) / total[k], 2),
            ],
            bool(abs(seen[k] - due[k]) > DOUBT * np.sqrt(scatter[k])),
        )
        for k in np.flatnonzero(counts)
    ]
