"""Forward selection for least squares, by the sweep operator (Goodnight 1979).

In a swept Gram matrix, the columns that are inside hold minus their inverse and their coefficients. The
others hold what those leave of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm

SCREENED = 48  # of many terms, only those that do best alone are selected among


class Selection(NamedTuple):
    chosen: list[int]
    coef: np.ndarray
    saved: float  # the sum of squares that the last term saved


def sweep(matrix: np.ndarray, columns: np.ndarray, sign: int = 1) -> None:
    """Takes these columns into the regression, or with a `sign` of -1 out of it."""
    block, rows = (columns[:, None], columns), matrix[columns]
    inverse = np.linalg.inv(matrix[block])
    scaled = inverse @ rows
    matrix.T[:] = dgemm(-1.0, scaled.T, rows, 1.0, matrix.T, overwrite_c=True)  # in place, if contiguous
    matrix[columns], matrix[:, columns] = sign * scaled, sign * scaled.T
    matrix[block] = -inverse


def forward(values: np.ndarray, target: np.ndarray, least_new: float) -> Iterator[Selection]:
    """Ever longer models of the centred `values`, which are (terms, rows). A term enters only if the others
    leave at least the share `least_new` of it unexplained."""
    lengths = np.linalg.norm(values, axis=1)
    lengths[lengths == 0] = np.inf
    pool = np.argsort(-abs(values @ target) / lengths, kind="stable")[:SCREENED]
    lines = np.vstack([values[pool] / lengths[pool, None], target])
    matrix, inside = lines @ lines.T, list[int]()
    while (is_new := (left := matrix.diagonal()[:-1]) > least_new).any():
        gains = matrix[-1, :-1] ** 2 / np.where(is_new, left, np.inf) - ~is_new
        inside.append(best := int(gains.argmax()))
        sweep(matrix, np.array([best]))
        yield Selection(pool[inside].tolist(), matrix[-1, inside] / lengths[pool[inside]], float(gains[best]))
