"""How closely columns and inputs are related to the target, to narrow a table that is too wide to search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feat.data.inputs import Kind
from feat.data.table import Table

MAX_INPUTS = 512
MAX_BYTES = 400_000_000
MIN_INPUTS = 32  # however many rows `batch_size` asks for
BLOCK_CELLS = 2**21


def input_limit(rows: int) -> int:
    return int(np.clip(MAX_BYTES // (8 * rows), MIN_INPUTS, MAX_INPUTS))


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the highest scores, in their original order."""
    return np.sort(np.argsort(-scores, kind="stable")[:count])


class Screen:
    """A score is the weighted share of the targets' variance that a column explains by itself."""

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self._weights = weights / weights.sum()
        targets = y[:, None] == np.arange(y.max() + 1) if y.ndim == 1 else y
        self._targets = self._standard(np.array(targets, dtype=np.float64))

    def columns(self, table: Table, names: Sequence[str]) -> np.ndarray:
        """The scores of numeric columns."""
        if table.is_sparse:
            return self._sparse(table.select(names).data)
        step = max(1, BLOCK_CELLS // len(table))
        scores = [np.empty(0)]
        for start in range(0, len(names), step):
            block = table.select(names[start : start + step]).data
            scores.append(
                self._dense(block.to_numpy(np.float64, na_value=np.nan) if table.is_frame else block)
            )
        return np.concatenate(scores)

    def input(self, values: np.ndarray, kind: Kind) -> float:
        if kind is not Kind.CATEGORY:
            return float(self._dense(values[:, None])[0])
        levels = values.astype(np.intp) + 1
        shares = np.bincount(levels, self._weights)
        sums = np.array([np.bincount(levels, self._weights * target) for target in self._targets.T])
        seen = shares > 0
        by_chance = (seen.sum() - 2) / len(values)  # what its levels explain of noise, beyond a number's
        return float((sums[:, seen] ** 2 / shares[seen]).sum(axis=1).mean() - by_chance)

    def _dense(self, block: np.ndarray) -> np.ndarray:
        """By a line, by a parabola or by where the gaps are, whichever explains most."""
        block = np.array(block, dtype=np.float64)
        gaps = ~np.isfinite(block)
        by_gaps: Any = 0.0
        if gaps.any():
            block[gaps] = 0
            known = self._weights @ ~gaps
            block += gaps * (self._weights @ block / np.where(known > 0, known, 1))
            by_gaps = self._explained(self._standard(gaps.astype(np.float64)))
        block = self._standard(block)
        by_line = self._explained(block)
        return np.maximum(np.maximum(by_line, by_gaps), self._explained(self._standard(block * block)))

    def _sparse(self, matrix: Any) -> np.ndarray:
        matrix = matrix.astype(np.float64)
        matrix.data[~np.isfinite(matrix.data)] = 0
        peaks = abs(matrix).max(axis=0).toarray().ravel()
        matrix.data /= np.repeat(np.where(peaks > 0, peaks, 1), np.diff(matrix.indptr))
        weighted = matrix.multiply(self._weights[:, None]).tocsc()
        squares = np.asarray(weighted.multiply(matrix).sum(axis=0)).ravel()
        variances = squares - np.asarray(weighted.sum(axis=0)).ravel() ** 2
        covariances = sum((weighted.T @ target) ** 2 for target in self._targets.T) / self._targets.shape[1]
        varies = variances > 1e-12 * squares  # anything less is rounding
        return np.divide(covariances, variances, out=np.zeros(len(peaks)), where=varies)

    def _explained(self, standard: np.ndarray) -> np.ndarray:
        return (((standard * self._weights[:, None]).T @ self._targets) ** 2).mean(axis=1)

    def _standard(self, block: np.ndarray) -> np.ndarray:
        """In place, to mean 0 and variance 1. A constant column becomes 0."""
        block -= block[0].copy()
        peaks = np.abs(block).max(axis=0)
        block /= np.where(peaks > 0, peaks, 1)
        block -= self._weights @ block
        spreads = np.sqrt(self._weights @ (block * block))
        block /= np.where(spreads > 0, spreads, 1)
        return block
