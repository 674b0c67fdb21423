"""Forward selection with swaps among summaries of series, by least squares beside the other inputs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feat.data.inputs import DATE_VIEWS, SERIES_VIEWS, Input, Kind, View
from feat.data.series import Pasts

MOST_PICKS = 10
LEADERS = 16  # the candidates that get a robust test at each step
PERIODS = 24  # of rows that follow a series through time, within which errors may be alike
MOST_CONTROLS = 64  # columns of the table's other inputs, with one for each level
MOST_OUTPUTS = 8
NEW_SHARE = 1e-4  # the least share of a candidate that those picked may leave unexplained
APART = 1.5  # the least ratio of two windows of one summary. Closer ones would single out a few days
# A length that is not round pays for its digits in deviance, and with a share of the errors for its reader.
DIGIT_PRICE, DIGIT_SHARE = 6.0, 0.01


class Candidate(NamedTuple):
    """A summary, or the ratio of two; as it is, or with its tails drawn in."""

    inputs: tuple[Input, ...]
    is_compressed: bool = False
    is_likely: bool = True  # then it competes only with the other likely ones
    fine: int = 0  # how many of its lengths are not round


class Selection:
    """Candidates are rows of a matrix: weighted, less what the controls explain, and of length 1."""

    def __init__(
        self,
        series: dict[str, Pasts],
        inputs: Sequence[Input],
        columns: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        controls, outputs = _controls(inputs, columns), _outputs(y)
        self._series, self._roots = series, np.sqrt(weights / weights.mean())
        basis, sizes, _ = np.linalg.svd(_unit(controls * self._roots).T, full_matrices=False)
        self._basis = basis[:, sizes > 1e-8].T.astype(np.float32)
        self._outputs = self._lines(outputs).astype(np.float64)
        self._evidence = max(self._roots.size / np.mean(self._roots**4) - len(self._basis), 1)
        self._candidates: list[Candidate] = []
        self._clusters = _clusters(next(iter(series.values())))
        self._matrix = np.empty((0, len(weights)), np.float32)
        self._toward = np.empty((len(outputs), 0))
        self._values: dict[Input, np.ndarray] = {}
        self._products: dict[int, np.ndarray] = {}
        self._windows: dict[tuple[str, View, str | None], list[tuple[float, int]]] = defaultdict(list)
        self._picks: list[int] = []

    @property
    def picked(self) -> list[Candidate]:
        return [self._candidates[each] for each in self._picks]

    def add(self, candidates: Iterable[Candidate]) -> int:
        """Returns how many were new."""
        known = {each[:2] for each in self._candidates}
        new = [each for each in dict.fromkeys(candidates) if each[:2] not in known]
        self._read(dict.fromkeys(item for each in new for item in each.inputs if item not in self._values))
        parts = (new[first : first + 256] for first in range(0, len(new), 256))
        blocks = [self._lines(np.array(list(map(self._formed, part)))) for part in parts]
        self._matrix = np.vstack([self._matrix, *blocks])
        self._toward = np.hstack([self._toward, *(self._outputs @ block.T for block in blocks)])
        for number, each in enumerate(new, len(self._candidates)):
            for item in each.inputs:
                self._windows[item.column, item.view, item.level].append((item.window, number))
        self._candidates += new
        self._products.clear()
        return len(new)

    def select(self) -> None:
        """Adds the best candidate while one pays. After each, every pick may give way to a better or go."""
        self._picks = []  # two round windows that stood in for one between them would bar it
        prices = self._prices()
        for _ in range(2 * MOST_PICKS):
            before = list(self._picks)
            for pick in before:
                self._picks.remove(pick)
                self._picks += self._best(prices.copy())
            if len(self._picks) < MOST_PICKS:
                self._picks += self._best(prices.copy())
            if set(before) == set(self._picks):
                return

    def _prices(self) -> np.ndarray:
        """In deviance: just over what the best of so many idle candidates gains by chance."""
        is_likely, fine = np.array([(each.is_likely, each.fine) for each in self._candidates]).T
        rivals = np.where(is_likely, is_likely.sum(), len(fine))
        return 2 * np.log(rivals) + 2 + fine * (DIGIT_PRICE + DIGIT_SHARE * self._evidence)

    def _best(self, prices: np.ndarray) -> list[int]:
        """The candidate that adds most to the picks for its price, if any pays."""
        picks, count = self._picks, len(self._candidates)
        products = np.array([self._product(each) for each in picks]).reshape(len(picks), count)
        inverse, lines = np.linalg.pinv(products[:, picks]), self._lines_of(picks)
        slopes = inverse @ products
        left = 1 - (products * slopes).sum(axis=0)
        toward = self._toward - self._toward[:, picks] @ slopes
        residuals = self._outputs - self._toward[:, picks] @ inverse @ lines
        errors = (residuals**2).sum(axis=1, keepdims=True) + NEW_SHARE  # float32 blurs smaller ones
        shares = np.minimum(toward**2 / np.where(left > NEW_SHARE, left, np.inf) / errors, 1 - NEW_SHARE)
        gains = -self._evidence * np.log1p(-shares).sum(axis=0) / 2
        for pick in picks:
            prices[self._close_to(pick)] = np.inf
        leaders = np.argsort(-np.round(gains - prices, 2), kind="stable")[:LEADERS]  # of equals, the first
        if not len(leaders := leaders[gains[leaders] > prices[leaders]]):
            return []
        new = self._lines_of(leaders.tolist()) - slopes[:, leaders].T @ lines
        inflations = np.array([self._inflation(line, residuals) for line in new])
        # Each must pay by its own estimate, which is too noisy to rank them by.
        pays = gains[leaders] / inflations > prices[leaders]
        net = np.round(gains[leaders] / np.median(inflations) - prices[leaders], 2)
        return [int(leaders[np.where(pays, net, -np.inf).argmax()])] if pays.any() else []

    def _close_to(self, pick: int) -> list[int]:
        return [
            number
            for item in self._candidates[pick].inputs
            if item.window and item.view is not View.LAG
            for window, number in self._windows[item.column, item.view, item.level]
            if window != item.window and 1 / APART < window / item.window < APART
        ]

    def _inflation(self, line: np.ndarray, residuals: np.ndarray) -> float:
        """How many times more a coefficient varies by the cluster-robust estimate than by least squares'."""
        line = line / np.linalg.norm(line)
        left = residuals - np.outer(residuals @ line, line)
        robust = sum((np.bincount(self._clusters, line * each) ** 2).sum() for each in left)
        return max(robust * len(line) / ((left**2).sum() + NEW_SHARE), 1.0)

    def _lines_of(self, numbers: list[int]) -> np.ndarray:
        return self._matrix[numbers].astype(np.float64)

    def _product(self, number: int) -> np.ndarray:
        if number not in self._products:
            self._products[number] = (self._matrix @ self._matrix[number]).astype(np.float64)
        return self._products[number]

    def _read(self, items: Iterable[Input]) -> None:
        """The windows of one summary are read together, which shares the work."""
        alike: dict[tuple[Input, bool], list[Input]] = {}
        for item in items:
            alike.setdefault((replace(item, window=0.0), item.window > 0), []).append(item)
        for own in alike.values():
            for item, values in zip(own, self._series[own[0].column].summaries(own), strict=True):
                self._values[item] = _filled(values, np.max if item.view is View.SINCE else np.median)

    def _formed(self, candidate: Candidate) -> np.ndarray:
        values, *below = (self._values[item] for item in candidate.inputs)
        if below:
            with np.errstate(all="ignore"):
                values = _filled(values / below[0], np.mean)
        return _compressed(values) if candidate.is_compressed else values

    def _lines(self, values: np.ndarray) -> np.ndarray:
        lines = _unit((values - values[:, :1]) * self._roots).astype(np.float32)
        lines -= lines @ self._basis.T @ self._basis
        lengths = np.linalg.norm(lines, axis=1, keepdims=True)
        return lines / np.where(lengths**2 > NEW_SHARE**2, lengths, np.inf)


def _unit(lines: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", lines, lines))[:, None]
    return lines / np.where(lengths > 0, lengths, 1)


def _filled(values: np.ndarray, fill: Callable[[np.ndarray], Any]) -> np.ndarray:
    known = np.isfinite(values)
    if known.all():
        return values
    return np.where(known, values, fill(values[known]) if known.any() else 0.0)


def _controls(inputs: Sequence[Input], columns: np.ndarray) -> np.ndarray:
    """What the other columns explain needs no window. A trend is left out, as lags follow a level better."""
    controls = [np.ones(columns.shape[1])]
    room = min(MOST_CONTROLS, columns.shape[1] // 4)
    for item, values in zip(inputs, columns, strict=True):
        if item.view in SERIES_VIEWS or item.view is View.DAYS:
            continue
        own = [values - values.mean()]
        if item.kind is Kind.CATEGORY or item.view in DATE_VIEWS:
            own = [values == level for level in np.unique(values)[1 : room + 1]]
        if len(controls) + len(own) <= room:
            controls += own
    return np.array(controls, dtype=np.float64)


def _clusters(pasts: Pasts) -> np.ndarray:
    """A number for each row. Rows of one period of a timeline, or else of one subject, may err together."""
    keys = np.zeros(pasts.size)
    for _, rows, subjects, cutoffs in pasts.parts:
        keys[rows] = cutoffs if pasts.is_timeline else subjects
    distinct, numbers = np.unique(keys, return_inverse=True)
    if len(distinct) < PERIODS:  # too few for an estimate
        return np.arange(pasts.size)
    return numbers * PERIODS // len(distinct) if pasts.is_timeline else numbers


def _outputs(y: np.ndarray) -> np.ndarray:
    """(outputs, rows). A number comes twice, as it is and compressed, just as two classes do."""
    if y.ndim == 1:
        return 1.0 * (y == np.argsort(-np.bincount(y), kind="stable")[:MOST_OUTPUTS, None])
    return np.array([form for each in y.T[:MOST_OUTPUTS] for form in (each, _compressed(each))])


def _compressed(values: np.ndarray) -> np.ndarray:
    """Like a logarithm, but for any sign and for 0."""
    sizes = np.abs(values[values != 0])
    return (
        np.arcsinh(values / np.partition(sizes, len(sizes) // 4)[len(sizes) // 4]) if len(sizes) else values
    )
