"""The benchmark's cases: the tables and the laws, split as docs/benchmarks.md says."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import sympy
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import train_test_split

NOISES = {"laws": 0.0, "noise-0.01": 0.01, "noise-0.1": 0.1}  # in standard deviations of the target
SECONDS = {"friedman": 2, "small": 2, "large": 30, "classification": 10} | dict.fromkeys(
    [*NOISES, "measured", "srsd"], 10
)
SPLITS = (23654, 15795, 860)
TRAINING_ROWS = 10_000
LAW_ROWS = 2000
RECOVERED = 1e-9
MEASUREMENT_ERROR = 0.02
IDLE = "idle1", "idle2"


class Case(NamedTuple):
    group: str
    name: str
    split: int
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    law: Any = None  # `y_test` is then its true value

    def score(self, predicted: np.ndarray) -> float:
        """R², not yet floored, or balanced accuracy."""
        if self.group == "classification":
            return float(balanced_accuracy_score(self.y_test, predicted))
        return float(r2_score(self.y_test, predicted)) if np.isfinite(predicted).all() else -np.inf

    def points(self, predicted: np.ndarray, size: float, formula: Any) -> float:
        """What the fit adds to its group's score: for a law, 1 if it is recovered and no mere look-alike."""
        if self.law is None:
            return max(self.score(predicted), 0.0)
        unexplained = 1 - self.score(predicted)
        if self.group == "laws":
            return float(unexplained < RECOVERED and size <= 2 * size_of(self.law) + 5)
        if self.group == "measured":
            is_close = np.mean(abs(predicted / self.y_test - 1) < 0.03) >= 0.9
        elif self.group == "srsd":
            is_close = np.mean(abs(predicted - self.y_test) <= 1e-5 * abs(self.y_test)) >= 0.95
            is_close &= formula is not None and not {*IDLE} & {*map(str, formula.free_symbols)}
        else:
            is_close = unexplained < 0.02 * NOISES[self.group] ** 2
        is_alike = formula is not None and kinds_of(formula) <= kinds_of(self.law)
        return float(is_close and is_alike and size <= 1.5 * size_of(self.law) + 4)


def kinds_of(formula: Any) -> set[str]:
    """Sines and cosines are one kind of function, and so are all powers that are no multiple of a half."""
    kinds = {type(part).__name__ for part in formula.atoms(sympy.Function, sympy.Max, sympy.Min)}
    exponents = (power.exp for power in formula.atoms(sympy.Pow))
    is_odd = any(not each.is_number or float(2 * each) % 1 for each in exponents)
    return {"sin" if kind == "cos" else kind for kind in kinds} | ({"power"} if is_odd else set())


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
    if group == "srsd":
        listed = pd.read_csv(data / "srsd.csv")[["law", "formula", "ranges"]]
        yield from (_law_with_real_ranges(*row) for row in listed[::every].itertuples(index=False))
        return
    if group in NOISES or group == "measured":
        listed = pd.read_csv(data / ("measured.csv" if group == "measured" else "feynman.csv"))
        yield from (_law(group, *row) for row in listed[::every].itertuples(index=False))
        return
    for path in sorted((data / group).glob("*.tsv.gz"))[::every]:
        yield from (split_table(path, split, group) for split in SPLITS[:splits])


def _drawn(
    formula: str, ranges: str, rows: int, random: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray, Any]:
    """The columns, the law's values, and the law."""

    def drawn(low: str, high: str, spacing: str = "lin") -> np.ndarray:
        if spacing.endswith("+-"):
            return drawn(low, high, spacing[:-2]) * random.choice([-1, 1], rows)
        if spacing == "log":
            return np.exp(random.uniform(np.log(float(low)), np.log(float(high)), rows))
        if spacing == "int":
            return random.integers(int(low), int(high), rows, endpoint=True).astype(float)
        return random.uniform(float(low), float(high), rows)

    X = pd.DataFrame({column: drawn(*span) for column, *span in (each.split(":") for each in ranges.split())})
    symbols = {column: sympy.Symbol(column) for column in X}
    law = sympy.sympify(formula, {**symbols, "arcsin": sympy.asin, "arccos": sympy.acos, "ln": sympy.log})
    with np.errstate(all="ignore"):
        return X, sympy.lambdify(list(symbols.values()), law)(*X.to_numpy().T), law


def _law(group: str, name: str, formula: str, ranges: str, rows: int = LAW_ROWS) -> Case:
    random = np.random.default_rng(SPLITS[0])
    X, y, law = _drawn(formula, ranges, rows + LAW_ROWS, random)
    size = MEASUREMENT_ERROR * y[:rows] if group == "measured" else NOISES[group] * y[:rows].std()
    return Case(
        group, name, SPLITS[0], X[:rows], y[:rows] + size * random.normal(size=rows), X[rows:], y[rows:], law
    )


def _law_with_real_ranges(name: str, formula: str, ranges: str) -> Case:
    """Exact rows beside two idle columns, less those whose value is undefined or extreme."""
    ranges += f" {IDLE[0]}:0.1:10:log {IDLE[1]}:-1:1:lin"
    X, y, law = _drawn(formula, ranges, 40 * LAW_ROWS, np.random.default_rng(SPLITS[0]))
    train, test = np.array_split(np.flatnonzero((abs(y) > 1e-90) & (abs(y) < 1e90))[: 2 * LAW_ROWS], 2)
    return Case("srsd", name, SPLITS[0], X.iloc[train], y[train], X.iloc[test], y[test], law)
