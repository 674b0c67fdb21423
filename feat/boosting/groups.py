"""Statistics of a row's group, as inputs. They read no target."""

from dataclasses import dataclass, replace

import numpy as np

from feat.data.inputs import Input, View


@dataclass(frozen=True, eq=False)
class Statistic:
    """The mean of `values` for each level, or without them its number of rows."""

    blank: Input  # all but the numbers
    levels: np.ndarray  # for each row, with -1 for one that has none
    values: np.ndarray | None = None  # not finite in a gap

    def learned(self, rows: np.ndarray | slice, times: float = 1.0) -> np.ndarray:
        """From these rows, each counted so many `times`. The last number is for a level that they lack."""
        levels, size = self.levels[rows] + 1, len(self.blank.levels) + 1
        if self.values is None:
            return np.r_[times * np.bincount(levels, minlength=size)[1:], 0.0]
        known = np.isfinite(values := self.values[rows])
        counts, sums = (np.bincount(levels[known], each, size) for each in (None, values[known]))
        overall = sums.sum() / max(counts.sum(), 1)
        return np.r_[np.where(counts > 0, sums / np.maximum(counts, 1), overall)[1:], overall]

    def frozen(self) -> Input:
        numbers = self.learned(slice(None))
        span = float(numbers.min()), float(numbers.max())
        return replace(self.blank, table=tuple(numbers[:-1].tolist()), fill=float(numbers[-1]), span=span)


def group_input(category: Input, mean_of: str = "") -> Input:
    return Input(
        category.column, View.GROUP, levels=category.levels, spelling=category.spelling, mean_of=mean_of
    )
