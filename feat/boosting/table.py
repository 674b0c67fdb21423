"""The rows that features are sought on, encoded, with their folds."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from feat.boosting.groups import Statistic, group_input
from feat.data.encode import filled, read
from feat.data.inputs import Input, Kind, View
from feat.data.prepare import Examples, check_size, choose_all_inputs, choose_rows
from feat.data.schema import Schema
from feat.data.screen import Screen, best
from feat.data.splits import Fold, RowStructure, Splits, nested_folds
from feat.data.table import Table
from feat.errors import InputError
from feat.model.fitted import Feature
from feat.program.text import input_name

FEWEST_ROWS = 50  # with fewer, no gain could be told from luck
FEWEST_LEVELS = 6  # a statistic of fewer groups is only an obscure way to name them
MOST_GROUPS = 2000  # each is a branch of a CASE in SQL


@dataclass(frozen=True, eq=False)
class FoldedTable:
    table: Table  # as the user gave it
    rows: np.ndarray  # those of the table that are studied, in its order. All below is for these
    inputs: tuple[Input, ...]
    unfilled: np.ndarray  # (inputs of the table's own, rows), with NaN in the gaps
    columns: np.ndarray  # (inputs, rows)
    y: np.ndarray  # numbers, or positions in `labels`
    labels: np.ndarray | None
    target: str
    groups: np.ndarray  # numbered from 0; without any, each row is its own
    weights: np.ndarray  # with mean 1
    splits: Splits | None  # None with too few rows
    counted: np.ndarray  # the rows of the table that group statistics are frozen on
    statistics: tuple[Statistic, ...] = ()  # behind the last of the inputs

    def values(self, features: Sequence[Feature], fold: Fold) -> np.ndarray:
        """(features, rows). Group statistics are the fold's training rows', so its new levels are new."""
        columns, own = {}, len(self.unfilled)
        for number in set().union(*(each.expression.columns for each in features)):
            columns[number] = self.columns[number]
            if number >= own:
                statistic = self.statistics[number - own]
                numbers = statistic.learned(fold.train, len(self.counted) / len(fold.train))
                columns[number] = numbers[statistic.levels]
        return np.reshape([each.values(columns, len(self.y)) for each in features], (-1, len(self.y)))

    def possible_statistics(self) -> Iterator[Statistic]:
        for item, own in zip(self.inputs, self.columns, strict=True):
            if item.kind is not Kind.CATEGORY or len(item.levels) < FEWEST_LEVELS:
                continue
            if len(item.levels) > MOST_GROUPS:
                sizes = np.bincount(own[own >= 0].astype(np.intp), minlength=len(item.levels))
                item = replace(item, levels=tuple(item.levels[k] for k in best(sizes, MOST_GROUPS)))
            levels = self._read(item, self.rows).astype(np.intp)
            yield Statistic(group_input(item), levels)
            for other, values in zip(self.inputs, self.unfilled, strict=False):
                if other.kind is Kind.FLOAT:
                    yield Statistic(group_input(item, input_name(other)), levels, values)

    def with_statistics(self, statistics: Sequence[Statistic]) -> "FoldedTable":
        """They are frozen on all the table's rows, also where only a sample is studied."""
        named, inputs = {input_name(item): item for item in self.inputs}, []
        for blank in (each.blank for each in statistics):
            levels = self._read(replace(blank, view=View.CATEGORY), self.counted).astype(np.intp)
            values = self._read(named[blank.mean_of], self.counted) if blank.mean_of else None
            inputs.append(Statistic(blank, levels, values).frozen())
        added = [
            np.r_[item.table, item.fill][each.levels] for item, each in zip(inputs, statistics, strict=True)
        ]
        columns = np.vstack([self.columns, *added])
        return replace(self, inputs=(*self.inputs, *inputs), columns=columns, statistics=tuple(statistics))

    def _read(self, item: Input, rows: np.ndarray) -> np.ndarray:
        return np.asarray(read(self.table.column(item.column), item, lenient=True)[rows], np.float64)


def make_folded_table(
    examples: Examples,
    cv: Any,
    seed: int,
    max_rows: int,
    categorical: Collection[str],
    wanted: Collection[str] = (),
) -> tuple[FoldedTable, Schema]:
    table, target = examples.table, examples.target
    rows, weights, notes = choose_rows(examples, seed, max_rows, repeat=False)
    whole_y = target.values.reshape(len(table))
    y, labels, weights = whole_y[rows], target.labels, weights / weights.max()
    if labels is None:
        check_size(y, f"The target {target.names[0]!r}")
    else:
        present, y = np.unique(y, return_inverse=True)
        if len(labels := labels[present]) < 2:
            raise InputError(f"The target {target.names[0]!r} has only one class. It needs at least two.")
    splits, seen = None, np.ones(len(rows), bool)
    groups = None if examples.groups is None else pd.factorize(examples.groups, sort=True)[0]
    if len(rows) >= FEWEST_ROWS:
        times = None if examples.order is None else examples.order.to_numpy()
        whole = RowStructure(len(table), None if labels is None else whole_y, groups, times)
        splits = nested_folds(cv, table.data, whole_y, whole, rows, seed)
        seen = np.isin(np.arange(len(rows)), splits.final.train)
    screen = Screen(y[:, None] if labels is None else y, weights * seen)
    sample = table if len(rows) == len(table) else table.take(rows)
    inputs, schema, sample = choose_all_inputs(sample, lambda: screen, categorical, wanted)

    unfilled, columns = np.empty((2, len(inputs), len(rows)))
    for number, item in enumerate(inputs):
        values = np.asarray(read(sample.column(item.column), item, item.column in schema.lenient), np.float64)
        unfilled[number], columns[number] = (
            np.where(np.isfinite(values), values, np.nan),
            filled(values, item.fill),
        )
        check_size(columns[number], f"Column {item.column!r}")
    spans = zip(columns.min(axis=1).tolist(), columns.max(axis=1).tolist(), strict=True)
    inputs = tuple(replace(item, span=span) for item, span in zip(inputs, spans, strict=True))
    counted = np.arange(len(table)) if examples.weights is None else np.flatnonzero(examples.weights)
    data = FoldedTable(
        table,
        rows,
        inputs,
        unfilled,
        columns,
        y,
        labels,
        target.names[0],
        np.arange(len(rows)) if groups is None else groups[rows],
        weights / weights.mean(),
        splits,
        counted,
    )
    return data, replace(schema, notes=(*notes, *schema.notes))
