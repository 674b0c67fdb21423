"""How far a table to predict lies from the rows that the model learned from."""

from collections import Counter

import pandas as pd

from feat.data.encode import read
from feat.data.inputs import View
from feat.data.table import Table
from feat.model.fitted import Model


class Novelty:
    """Counts, by column, the cells that hold no level of the model's or lie outside the training range."""

    def __init__(self, model: Model) -> None:
        used = {model.inputs[number].column for number in model.used if model.coef.any()}
        views = (View.CATEGORY, View.NUMBER, View.DAYS)
        self._inputs = [item for item in model.inputs if item.column in used and item.view in views]
        self._rows, self._new, self._outside = 0, Counter[str](), Counter[str]()

    def add(self, X: pd.DataFrame) -> None:
        table = Table(X, tuple(X.columns), named=True)
        self._rows += len(X)
        for item in self._inputs:
            values = read(table.column(item.column), item, lenient=True)
            if item.view is View.CATEGORY:
                self._new[item.column] += int(((values < 0) & X[item.column].notna()).sum())
            elif item.span:
                self._outside[item.column] += int(((values < item.span[0]) | (values > item.span[1])).sum())

    @property
    def notes(self) -> list[str]:
        titles = (
            "with a level that is new to the model, or was rare",
            "outside the range that the model learned from",
        )
        return [
            f"Rows {title}: "
            + ", ".join(f"{count:,} of {self._rows:,} in {name!r}" for name, count in found)
            + "."
            for title, counts in zip(titles, (self._new, self._outside), strict=True)
            if (found := (+counts).most_common())
        ]
