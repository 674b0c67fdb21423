"""Merges bins into bands, from their sums alone.

`pull` is (outputs, bins...), each bin's weighted sum of the target, scaled so that `pull**2 / weights` is the
deviance that the bin's own mean saves.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from feat.finish.bands.bins import MOST_BINS, Bins

MOST_BANDS = 12
MOST_CROSSED = 5  # bands along each side of a cross table
DETAIL = 1e-3  # the share of its column's whole gain that a band must add
UNLIKE, TURN = 2.0, 4.0  # the deviance from which two levels stay apart, and a number's effect may turn back
NOTABLE = 0.1  # or this share of a weak column's gain, if that is less
TINY = 1e-300


def saved(pull: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.square(pull).sum(axis=0) / np.where(weights > 0, weights, np.inf)


def by_band(values: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """Adds up the bins along the last axis."""
    return np.apply_along_axis(lambda each: np.bincount(bands, each), -1, values)


def ranked(pull: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The levels by their means, along the direction in which those differ most."""
    means = pull / np.maximum(weights, TINY) - pull.sum(axis=1, keepdims=True) / max(weights.sum(), TINY)
    means = np.where(weights > 0, means, 0.0)
    direction = np.linalg.svd(means * np.sqrt(weights), full_matrices=False)[0][:, 0]
    return np.argsort(direction * np.sign(direction[-1] or 1) @ means, kind="stable")


class Choice(NamedTuple):
    bands: np.ndarray  # of each bin
    worth: float  # the deviance that they save, less their prices


def best_bands(
    bins: Bins,
    pull: np.ndarray,
    weights: np.ndarray,
    parts: np.ndarray,
    price: float,
    least: float,
    sign: int,
) -> Choice:
    """No band spans two of the `parts`, and gaps have their own."""
    gain = _gain(pull, weights)
    price += DETAIL * gain
    if bins.edges is None:
        price = max(price, min(UNLIKE, NOTABLE * gain))
    choice = _choice(bins, pull, weights, parts, price, least, sign)
    if bins.edges is not None and not sign and len(pull) == 1:
        own = choice.bands[: bins.known]
        means = by_band(pull[0, : bins.known], own) / np.maximum(by_band(weights[: bins.known], own), TINY)
        if not direction(means):
            steady = (_choice(bins, pull, weights, parts, price, least, each) for each in (1, -1))
            choice = max(
                [*steady, choice._replace(worth=choice.worth - min(TURN, NOTABLE * gain))],
                key=lambda each: each.worth,
            )
    return choice


def direction(values: np.ndarray) -> int:
    """1 if they never fall, -1 if they never rise, and otherwise 0."""
    steps = np.diff(values)
    return 1 if (steps >= 0).all() else -int((steps <= 0).all())


def _gain(pull: np.ndarray, weights: np.ndarray) -> float:
    return float(saved(pull, weights).sum() - saved(pull.sum(axis=1), weights.sum()))


def _choice(
    bins: Bins,
    pull: np.ndarray,
    weights: np.ndarray,
    parts: np.ndarray,
    price: float,
    least: float,
    sign: int,
) -> Choice:
    known, bands = bins.known, np.zeros(len(weights), np.intp)
    if sign:  # any bands of an isotonic fit are monotone
        own, pull = np.maximum(weights[:known], TINY), pull.copy()
        for line in pull:
            line[:known] = own * isotonic_regression(line[:known] / own, weights=own, increasing=sign > 0).x
    cost = price * (1 + len(weights) - known)  # the base band and the gaps take a row too
    count, numbers = 0, np.unique(parts[:known])
    for part in numbers:
        members = np.flatnonzero(parts[:known] == part)
        if bins.edges is None:
            members = members[ranked(pull[:, members], weights[members])]
        prices = price * bins.prices[members]
        most = max(MOST_BANDS // len(numbers), 2)
        starts = _starts(pull[:, members], weights[members], bins.rows[members], prices, least, most)
        bands[members] = count + np.searchsorted(starts, np.arange(len(members)), side="right")
        count += len(starts) + 1
        cost += prices[starts].sum()
    bands[known:] = count
    return Choice(bands, _gain(by_band(pull, bands), by_band(weights, bands)) - cost)


def _starts(
    pull: np.ndarray, weights: np.ndarray, rows: np.ndarray, prices: np.ndarray, least: float, most: int
) -> np.ndarray:
    """Where each band after the first begins: the best runs of bins, by dynamic programming (Fisher 1958)."""
    ends = np.arange(len(rows) + 1)
    if len(rows) > 2 * MOST_BINS:
        marks = np.searchsorted(np.cumsum(rows), np.linspace(0, rows.sum(), MOST_BINS)[1:-1])
        ends = np.unique(np.r_[0, marks, len(rows)])

    def in_runs(values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(np.insert(values, 0, 0, axis=-1), axis=-1)[..., ends]
        return totals[..., None, :] - totals[..., :, None]

    centred = pull - weights * pull.sum(axis=1, keepdims=True) / max(weights.sum(), TINY)
    worth = saved(in_runs(centred), in_runs(weights)) - np.r_[0, prices[1:], 0][ends, None]
    worth[in_runs(rows) < max(least, 0.5)] = -np.inf
    best, last_starts = [worth[0]], []
    for _ in range(most - 1):
        options = best[-1][:, None] + worth
        last_starts.append(options.argmax(axis=0))
        best.append(options.max(axis=0))
    starts = [len(ends) - 1]
    for each in reversed(last_starts[: int(np.argmax([own[-1] for own in best]))]):
        starts.append(int(each[starts[-1]]))
    return ends[starts[:0:-1]]


def interaction(pull: np.ndarray, weights: np.ndarray) -> float:
    """The deviance that a table's cells save beyond a number for each of its rows and columns."""
    down, across = weights.shape
    design = np.hstack([np.repeat(np.eye(down), across, axis=0), np.tile(np.eye(across), (down, 1))])
    toward = pull.reshape(len(pull), -1) @ design
    additive = (toward * np.linalg.lstsq(design.T * weights.ravel() @ design, toward.T)[0].T).sum()
    return float(saved(pull, weights).sum() - additive)


def best_cross(
    pull: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    are_ordered: Sequence[bool],
    price: float,
    least: float,
) -> tuple[float, list[np.ndarray]]:
    """What a cross table saves beyond its cells' prices, and the group of each bin along each side. It starts
    from the best four cells, and takes one cut at a time."""
    orders = [
        np.arange(size)
        if is_ordered
        else _alike_first(np.moveaxis(pull, 1 + side, -1), weights.sum(1 - side))
        for side, (size, is_ordered) in enumerate(zip(weights.shape, are_ordered, strict=True))
    ]
    sums = np.concatenate([pull, weights[None], rows[None]])[:, orders[0]][:, :, orders[1]]
    totals = np.pad(sums.cumsum(axis=1).cumsum(axis=2), ((0, 0), (1, 0), (1, 0)))

    def worth(cuts: list[list[int]]) -> float:
        cells = np.diff(np.diff(totals[:, cuts[0]][:, :, cuts[1]], axis=1), axis=2)
        return (
            interaction(cells[:-2], cells[-2]) - price * cells[-1].size
            if cells[-1].min() >= least
            else -np.inf
        )

    cuts = [[0, at, size] for at, size in zip(_best_corner(totals, least), weights.shape, strict=True)]
    while worth(cuts) > -np.inf:
        options = [
            [sorted([*own, at]) if side == cut_side else own for side, own in enumerate(cuts)]
            for cut_side in (0, 1)
            if len(cuts[cut_side]) <= MOST_CROSSED
            for at in range(1, weights.shape[cut_side])
        ]
        if worth(better := max([cuts, *options], key=worth)) <= worth(cuts):
            break
        cuts = better
    groups = [
        np.searchsorted(own, np.argsort(order), side="right") - 1
        for own, order in zip(cuts, orders, strict=True)
    ]
    return worth(cuts), groups


def _alike_first(pull: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The levels along the last axis, by how their means differ along the other. Running totals make the most
    of an ordered one."""
    return ranked(np.cumsum(pull, axis=1).reshape(-1, len(weights)), weights)


def _best_corner(totals: np.ndarray, least: float) -> tuple[int, int]:
    """The cut along each side at which the difference of the differences of four cells is surest."""
    first, whole = totals, totals[:, -1:, -1:]
    second, third = totals[:, :, -1:] - first, totals[:, -1:, :] - first
    cells = np.array([first, second, third, whole - first - second - third])
    weights = np.maximum(cells[:, -2], 1e-30)
    signs = [a * b for a, b in product((1, -1), repeat=2)]
    contrast = np.tensordot(signs, cells[:, :-2] / weights[:, None], 1)
    gain = np.square(contrast).sum(axis=0) / (1 / weights).sum(axis=0)
    down, across = np.unravel_index(
        np.where(cells[:, -1].min(axis=0) >= least, gain, -1).argmax(), gain.shape
    )
    return int(down), int(across)
