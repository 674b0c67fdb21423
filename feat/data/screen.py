"""How closely columns and inputs are related to the target, to narrow a table that is too wide to search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from feat.data.inputs import Kind
from feat.data.table import Table

MAX_INPUTS = 512
MAX_BYTES = 400_000_000
MIN_INPUTS = 32  # however many rows `batch_size` asks for
BLOCK_CELLS = 2**21
PAIR_ROWS, PAIR_WORK = 4000, 2e10  # products are sought on so many rows, and rows times columns squared
FALSE_ALARM = 0.01  # the chance that some product of idle columns is taken for a real one


def input_limit(rows: int) -> int:
    return int(np.clip(MAX_BYTES // (8 * rows), MIN_INPUTS, MAX_INPUTS))


def best(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the highest scores, in their original order."""
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def _numbers(table: Table, names: Sequence[str]) -> np.ndarray:
    block = table.select(names).data
    return block.to_numpy(np.float64, na_value=np.nan) if table.is_frame else block


class Screen:
    """A score is the weighted share of the targets' variance that a column explains by itself, or in a
    product with another."""

    def __init__(self, y: np.ndarray, weights: np.ndarray) -> None:
        self._weights = weights / weights.sum()
        targets = y[:, None] == np.arange(y.max() + 1) if y.ndim == 1 else y
        self._targets = self._standard(np.array(targets, dtype=np.float64))
        self.paired: dict[str, float] = {}  # the columns that `columns` found in a product, with its score

    def columns(self, table: Table, names: Sequence[str]) -> np.ndarray:
        """The scores of numeric columns."""
        if table.is_sparse:
            return self._sparse(table.select(names).data)
        step = max(1, BLOCK_CELLS // len(table))
        scores, spreads = np.zeros((2, len(names)))
        sizes = self._standard(np.abs(self._targets))
        for start in range(0, len(names), step):
            part = slice(start, start + step)
            scores[part], spreads[part] = self._dense(_numbers(table, names[part]), sizes)
        rows = self._telling_rows()
        pool = best(np.maximum(scores, spreads), int(np.sqrt(PAIR_WORK / len(rows))))
        if len(pool) > 1:
            self._find_products(table, [names[each] for each in pool], rows)
        return np.maximum(scores, [self.paired.get(name, 0.0) for name in names])

    def _telling_rows(self) -> np.ndarray:
        """Those whose targets are furthest from the mean."""
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(self._weights))
        pulls = self._weights * np.abs(self._targets).sum(axis=1)
        return shuffled[best(pulls[shuffled], PAIR_ROWS)]

    def _find_products(self, table: Table, names: list[str], rows: np.ndarray) -> None:
        """One matrix product finds each column's likeliest partner. A robust z-score on all the rows then
        has to pass Bonferroni's bound."""
        # Of several targets, a fixed mix has the products of all.
        target = self._targets @ np.random.default_rng(0).normal(size=self._targets.shape[1])
        some = Screen(target[rows, None], self._weights[rows])
        block = some._standard(some._filled(_numbers(table.take(rows), names))[0]).astype(np.float32)
        pulls = some._targets[:, 0] * some._weights
        products = np.abs((block.T * pulls.astype(np.float32)) @ block)
        np.fill_diagonal(products, 0)
        bound = -ndtri(FALSE_ALARM / len(table.names) ** 2)
        for first in best(products.max(axis=1), MAX_INPUTS // 4):
            pair = [names[first], names[products[first].argmax()]]
            product = self._standard(self._filled(_numbers(table, pair))[0]).prod(axis=1, keepdims=True)
            terms = self._weights * target * self._standard(product)[:, 0]
            if abs(terms.sum()) > bound * np.linalg.norm(terms):
                score = float(self._explained(product)[0])
                self.paired |= {name: max(score, self.paired.get(name, 0.0)) for name in pair}

    def input(self, values: np.ndarray, kind: Kind) -> float:
        if kind is not Kind.CATEGORY:
            return float(self._dense(values[:, None])[0][0])
        levels = values.astype(np.intp) + 1
        shares = np.bincount(levels, self._weights)
        sums = np.array([np.bincount(levels, self._weights * target) for target in self._targets.T])
        seen = shares > 0
        by_chance = (seen.sum() - 2) / len(values)  # what its levels explain of noise, beyond a number's
        return float((sums[:, seen] ** 2 / shares[seen]).sum(axis=1).mean() - by_chance)

    def _dense(self, block: np.ndarray, sizes: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """By a line, by a parabola or by where the gaps are, whichever explains most. And what a parabola
        explains of the targets' `sizes`, which grow with either factor of a product."""
        block, gaps = self._filled(block)
        by_gaps = self._explained(self._standard(gaps.astype(np.float64))) if gaps.any() else 0.0
        by_line = self._explained(block := self._standard(block))
        squares = self._standard(block * block)
        return np.maximum(np.maximum(by_line, by_gaps), self._explained(squares)), self._explained(
            squares, sizes
        )

    def _filled(self, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A copy with each column's mean in its gaps, and where those are."""
        block = np.array(block, dtype=np.float64)
        if (gaps := ~np.isfinite(block)).any():
            block[gaps] = 0
            known = self._weights @ ~gaps
            block += gaps * (self._weights @ block / np.where(known > 0, known, 1))
        return block, gaps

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

    def _explained(self, standard: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        targets = self._targets if targets is None else targets
        return ((standard.T @ (targets * self._weights[:, None])) ** 2).mean(axis=1)

    def _standard(self, block: np.ndarray) -> np.ndarray:
        """In place, to mean 0 and variance 1. A constant column becomes 0."""
        block -= block[0].copy()
        peaks = np.abs(block).max(axis=0)
        block /= np.where(peaks > 0, peaks, 1)
        block -= self._weights @ block
        spreads = np.sqrt(self._weights @ (block * block))
        block /= np.where(spreads > 0, spreads, 1)
        return block
