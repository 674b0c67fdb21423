"""How far a table to predict lies from the rows that the model learned from."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from feat.data.encode import read
from feat.data.inputs import View
from feat.data.table import Table
from feat.model.fitted import Model

NEW = "with a level that is new to the model, or was rare"
OUTSIDE = "outside the range that the model learned from"


class Novelty:
    """Counts the rows whose predictions rest on a guard, or on nothing that the model has seen."""

    def __init__(self, model: Model) -> None:
        used = {model.inputs[number].column for number in model.used if model.coef.any()}
        views = (View.CATEGORY, View.NUMBER, View.DAYS)
        self._inputs = [item for item in model.inputs if item.column in used and item.view in views]
        groups = {item.column: replace(item, view=View.CATEGORY) for item in model.inputs if item.table}
        self._inputs = [groups.get(item.column, item) for item in self._inputs]  # they may know fewer levels
        self._columns = sorted(used)
        self._rows = self._empty = 0
        self._counts = {NEW: Counter[str](), OUTSIDE: Counter[str]()}

    def add(self, X: pd.DataFrame) -> None:
        table, filled = Table(X, tuple(X.columns), named=True), X[self._columns].notna()
        self._rows += len(X)
        self._empty += int((~filled.any(axis=1)).sum()) if self._columns else 0
        for item in self._inputs:
            values = read(table.column(item.column), item, lenient=True)
            if item.view is View.CATEGORY:
                self._counts[NEW][item.column] += int(((values < 0) & filled[item.column]).sum())
            elif item.span:
                low, high = item.span
                self._counts[OUTSIDE][item.column] += int(((values < low) | (values > high)).sum())

    @property
    def notes(self) -> list[str]:
        notes = []
        for title, counts in self._counts.items():
            if shares := [f"{n:,} of {self._rows:,} in {name!r}" for name, n in (+counts).most_common()]:
                notes.append(f"Rows {title}: {', '.join(shares)}.")
        if self._empty:
            notes.append(f"Rows with a gap in every column that the model reads: {self._empty:,}.")
        return notes
