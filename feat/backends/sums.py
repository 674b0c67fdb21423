"""What whole models ask of a device: sums over the rows, in float64.

A device may keep a copy of the columns or their bins for as long as that array lives, so they must not
change. No result depends on the number of threads, or on the memory at hand.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from feat.backends.lines import Line

# A histogram's moments: rows, then p², p²x, p²x², pr and pxr, weighted; p is the parent, r the residual.
ROWS, PP, PPX, PPXX, PR, PXR = range(6)
MOMENTS = 6


class Effect(NamedTuple):
    """An indicator for each level. They are never written out."""

    column: int  # holds each row's level; negative for none
    start: int  # the first level's column


class Terms(NamedTuple):
    """A design matrix, whose columns are the lines and then the effects' levels."""

    lines: Sequence[Line]
    effects: Sequence[Effect]
    columns: np.ndarray  # (columns, rows), float32 or float64
    width: int

    @property
    def rows(self) -> int:
        return self.columns.shape[1]


class Binned(NamedTuple):
    """Columns, with the bin that each value falls in."""

    columns: np.ndarray  # (columns, rows)
    centres: np.ndarray  # (columns,): x is a value less this
    bins: np.ndarray  # (columns, rows) uint8
    starts: np.ndarray  # (columns + 1,): where each column's bins begin in a histogram


class Matrix(Protocol):
    """The arithmetic on one `Terms`."""

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """The weighted products of all pairs of columns."""

    def products(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(vectors, columns): the weighted product of each vector over the rows with each column."""

    def combine(self, coef: np.ndarray) -> np.ndarray:
        """(combinations, rows), from a coefficient for each column."""

    def ranges(self) -> np.ndarray:
        """(2, lines): the least and the greatest finite value of each line; inf and -inf if it has none."""

    def spreads(
        self, inverse: np.ndarray, curvature: np.ndarray, squares: np.ndarray, most_leverage: float
    ) -> np.ndarray:
        """(3, lines): the variance of each line's coefficient, robust (HC3) and plain, and the sum of the
        squares of the rows' shares in the plain one.

        `inverse` is that of `gram(curvature)`, and `squares` what `curvature` should equal on average.
        """


class RowSums(Protocol):
    def matrix(self, terms: Terms) -> Matrix: ...

    def histograms(
        self, binned: Binned, parents: Sequence[Line], residual: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """(parents, all the columns' bins, MOMENTS). A row counts only where the parent is not 0."""

    def close(self) -> None:
        """Releases the device's memory. Any later work is done on the host."""
