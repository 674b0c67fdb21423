"""The benchmark's cases: the tables and the laws, split as docs/benchmarks.md says."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import train_test_split

SECONDS = {"friedman": 2, "small": 2, "large": 30, "laws": 10, "classification": 10}
SPLITS = (23654, 15795, 860)
TRAINING_ROWS = 10_000
LAW_ROWS = 2000
RECOVERED = 1e-9


class Case(NamedTuple):
    group: str
    name: str
    split: int
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    law_size: int = 0

    def score(self, predicted: np.ndarray) -> float:
        """R², not yet floored, or balanced accuracy."""
        if self.group == "classification":
            return float(balanced_accuracy_score(self.y_test, predicted))
        return float(r2_score(self.y_test, predicted)) if np.isfinite(predicted).all() else -np.inf

    def points(self, score: float, size: float) -> float:
        """What the fit adds to its group's score."""
        if self.group == "laws":
            return float(1 - score < RECOVERED and size <= 2 * self.law_size + 5)
        return max(score, 0.0)


def size_of(formula: Any) -> int:
    """SymPy's nodes; summed, where there is a formula for each class."""
    parts = formula if isinstance(formula, list) else [formula]
    return sum(1 for part in parts for _ in sympy.preorder_traversal(part))


def split_table(path: Path, split: int, group: str) -> Case:
    X = pd.read_csv(path, sep="\t")
    y = X.pop("target").to_numpy()
    strata = y if group == "classification" else None
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=split, stratify=strata)
    name = path.name.removesuffix(".tsv.gz")
    return Case(group, name, split, X[:TRAINING_ROWS], y[:TRAINING_ROWS], X_test, y_test)


def cases(data: Path, group: str, splits: int = len(SPLITS), every: int = 1) -> Iterator[Case]:
    """Every `every`th set of the group, on its first `splits` splits. A law has one."""
    if group == "laws":
        yield from (_law(*row) for row in pd.read_csv(data / "feynman.csv")[::every].itertuples(index=False))
        return
    for path in sorted((data / group).glob("*.tsv.gz"))[::every]:
        yield from (split_table(path, split, group) for split in SPLITS[:splits])


def _law(name: str, formula: str, ranges: str) -> Case:
    random = np.random.default_rng(SPLITS[0])
    bounds = (each.split(":") for each in ranges.split())
    X = pd.DataFrame({column: random.uniform(float(a), float(b), 2 * LAW_ROWS) for column, a, b in bounds})
    symbols = {column: sympy.Symbol(column) for column in X}
    law = sympy.sympify(formula, {**symbols, "arcsin": sympy.asin, "arccos": sympy.acos, "ln": sympy.log})
    y = sympy.lambdify(list(symbols.values()), law)(*X.to_numpy().T)
    return Case("laws", name, SPLITS[0], X[:LAW_ROWS], y[:LAW_ROWS], X[LAW_ROWS:], y[LAW_ROWS:], size_of(law))
