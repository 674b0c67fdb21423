"""The rows that a fit learns from, encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feat.data.inputs import Input, View
from feat.data.splits import RowStructure


def identifying(inputs: Sequence[Input]) -> int:
    """How many of the first inputs tell rows apart. Days of the year come last, and add nothing."""
    return sum(item.view is not View.DAYOFYEAR for item in inputs)


@dataclass(frozen=True)
class Training:
    """Rows are in a shuffled order, so any run of them is a fair sample."""

    inputs: tuple[Input, ...]
    columns: np.ndarray  # (inputs, rows), finite; float64, or float32 in a long table
    y: np.ndarray  # (rows, targets) float64; times and events; or (rows,) class numbers, every class present
    weights: np.ndarray  # (rows,) float64, positive, with mean 1; class weights included
    targets: tuple[str, ...]  # a name for each target; one for classes
    classes: tuple[object, ...] = ()  # plain Python labels, by class number; empty for regression
    offset: np.ndarray | None = None  # (rows,), added to every linear predictor
    groups: np.ndarray | None = None  # (rows,), numbered from 0
    times: np.ndarray | None = None  # (rows,), where rows have an order
    order: str | None = None  # the column of those times

    def __len__(self) -> int:
        return len(self.weights)

    def first(self, rows: int) -> "Training":
        """A view of the first rows, which may lack a class, with their weights as they are."""
        return self.take(slice(rows))

    def take(self, rows: np.ndarray | slice) -> "Training":
        by_row = {name: getattr(self, name) for name in ("y", "weights", "offset", "groups", "times")}
        taken = {name: values[rows] for name, values in by_row.items() if values is not None}
        return replace(self, columns=self.columns[:, rows], **taken)

    @property
    def time_input(self) -> int | None:
        """The input that orders the rows, if one does."""
        own = (i for i, item in enumerate(self.inputs) if item.view in (View.DAYS, View.NUMBER))
        return next((i for i in own if self.inputs[i].column == self.order), None)

    @property
    def structure(self) -> RowStructure:
        return RowStructure(len(self), self.y if self.classes else None, self.groups, self.times)

    @property
    def outputs(self) -> int:
        """The linear predictors: one for each target or class, but only one for two classes."""
        return (len(self.classes) if len(self.classes) > 2 else 1) if self.classes else len(self.targets)

    @property
    def offsets(self) -> list[np.ndarray]:
        """The offset, if there is one."""
        return [] if self.offset is None else [self.offset]
