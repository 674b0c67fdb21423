"""A run's training and test rows. The test rows are like those that the model will meet."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from feat.cli.config import Config
from feat.data.order import AUTO
from feat.data.splits import RowStructure, split_for_test
from feat.errors import InputError

PERIODS = 20  # of the test rows, which an interval for a score takes as independent


@dataclass(frozen=True, eq=False)
class Part:
    X: pd.DataFrame
    y: pd.DataFrame | pd.Series
    weights: pd.Series | None
    groups: pd.Series | None
    order: pd.Series | None = None  # a time for each row; it has no name if it is the file's own order
    subjects: pd.Series | None = None  # an id that rows share, though the config does not group by it
    series: pd.Series | None = None  # which of a forecast's series each row is of
    how: str = ""  # test rows were chosen

    def __len__(self) -> int:
        return len(self.X)

    def take(self, rows: np.ndarray) -> "Part":
        parts = (self.X, self.y, self.weights, self.groups, self.order, self.subjects, self.series)
        return Part(*(None if each is None else each.iloc[rows] for each in parts))  # type: ignore[arg-type]

    @property
    def order_column(self) -> str | None:
        """For an estimator's `order`."""
        is_usable = self.order is not None and self.order.name in self.X and self.order.nunique() > 1
        return self.order.name if is_usable else None  # type: ignore[union-attr]

    @property
    def clusters(self) -> pd.Series | None:
        """Rows that may err together."""
        if self.groups is not None:
            return self.groups
        if self.order is not None:
            return self.order.rank(method="first") * PERIODS // (len(self) + 1)
        return self.subjects

    def rows(self, has_classes: bool = False) -> RowStructure:
        groups = self.groups
        if groups is not None:
            numbers = pd.to_numeric(groups, errors="coerce")  # read as text, but a script would sort numbers
            groups = numbers if numbers.notna().all() and numbers.nunique() == groups.nunique() else groups
        return RowStructure(
            len(self),
            pd.factorize(np.asarray(self.y), sort=True)[0] if has_classes else None,
            None if groups is None else pd.factorize(np.asarray(groups), sort=True)[0],
            None if self.order is None else self.order.to_numpy(),
        )


class Retest(NamedTuple):
    """A second split, for a question that the run's own test rows cannot answer."""

    name: str  # "new subjects" or "latest rows"
    train: Part
    test: Part


def split_part(whole: Part, config: Config, has_classes: bool) -> tuple[Part, Part, Retest | None]:
    def split(part: Part) -> tuple[Part, Part]:
        return _split(part, config.test_size, config.model.get("random_state") or 0, has_classes)

    if whole.rows().is_panel:  # one split cannot give both, so what the config names comes first
        by_time, by_group = replace(whole, groups=None), replace(whole, order=None)
        if config.order == AUTO:
            return *split(by_group), Retest("latest rows", *split(by_time))
        if _can_split(by_group, config.test_size):
            return *split(by_time), Retest("new subjects", *split(by_group))
        return *split(by_time), None
    if whole.groups is None and whole.subjects is not None:
        by_subject = replace(whole, groups=whole.subjects.astype(str), order=None)
        if _can_split(by_subject, config.test_size):
            return *split(whole), Retest("new subjects", *split(by_subject))
    return *split(whole), None


def _can_split(part: Part, size: float) -> bool:
    count, least = (len(part), 2) if part.groups is None else (part.groups.nunique(), 1)
    return count - math.ceil(size * count) >= least


def _split(whole: Part, size: float, seed: int, has_classes: bool) -> tuple[Part, Part]:
    count, how = f"{len(whole)} row(s)", "a random sample"
    if whole.groups is not None:
        count = f"{whole.groups.nunique()} group(s) of {whole.groups.name!r}"
        how = f"whole groups of {whole.groups.name!r}"
    if whole.order is not None:
        latest = "the last in the file" if whole.order.name is None else f"the latest by {whole.order.name!r}"
        how = latest if whole.groups is None else f"{how}, {latest}"
    if _can_split(whole, size):
        train, test = split_for_test(whole.rows(has_classes), size, seed)
        if len(train) >= 2 and len(test):
            return whole.take(train), replace(whole.take(test), how=how)
    raise InputError(
        f"With {count}, a test_size of {size} leaves too little to learn from. "
        "Add rows, or lower test_size (0 for no test)."
    )
