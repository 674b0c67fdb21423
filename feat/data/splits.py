"""Every split of rows: folds, a fit's hold-out, a run's test rows, and a splitter of the user's."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, PredefinedSplit, check_cv, train_test_split

from feat.errors import InputError

HELD_OUT_SHARE = 0.2
FINAL_SHARE = 0.15  # a splitter's last folds are kept from the search, until they test this many rows
MOST_FOLDS = 10  # each costs a fit for every feature that is tried
LONG_PERIODS = 12
PANEL_SPAN = 0.25  # groups that last for more of the period than this run side by side
_MORE = "Give it more folds, groups or times."


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


class Splits(NamedTuple):
    inner: list[Fold]  # within `final.train`
    final: Fold


class RowStructure(NamedTuple):
    """What a split has to respect. Each array has an entry for each row."""

    size: int
    classes: np.ndarray | None = None  # numbered from 0
    groups: np.ndarray | None = None
    order: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "RowStructure":
        return RowStructure(len(rows), *(None if each is None else each[rows] for each in self[1:]))

    @property
    def is_panel(self) -> bool:
        """Whether the groups run side by side through time, so that no cut in time leaves them whole."""
        if self.groups is None or self.order is None:
            return False
        ranks = pd.Series(self.order).rank(pct=True).groupby(self.groups)
        return bool((ranks.transform("max") - ranks.transform("min")).mean() > PANEL_SPAN)


def fold_numbers(rows: RowStructure, count: int, seed: int) -> np.ndarray:
    """A fold for each row. Whole groups are shuffled and dealt out in turn, a class at a time.

    With an order the folds are periods, the earliest first, and a panel's groups are in all of them.
    """
    if rows.order is not None:
        return _periods(rows, np.arange(1, count) / count)
    _, first, group = np.unique(np.arange(rows.size) if rows.groups is None else rows.groups, True, True)
    shuffled = np.random.default_rng([seed, 3]).permutation(len(first))
    if rows.classes is not None:
        shuffled = shuffled[np.argsort(rows.classes[first][shuffled], kind="stable")]
    return (np.argsort(shuffled) % count)[group]


def clusters(rows: RowStructure) -> list[np.ndarray]:
    """The ways that rows may share their errors: by group, and by long and by short periods."""
    counts = () if rows.order is None else {LONG_PERIODS, max(round(2 * rows.size**0.5), LONG_PERIODS)}
    periods = [_periods(rows._replace(groups=None), np.arange(1, count) / count) for count in sorted(counts)]
    return periods if rows.groups is None else [rows.groups, *periods]


def _periods(rows: RowStructure, shares: np.ndarray) -> np.ndarray:
    """Cut near these shares of the rows, and never within one time. A group goes by its first time."""
    times = pd.Series(rows.order)
    if rows.groups is not None and not rows.is_panel:
        times = times.groupby(rows.groups).transform("min")
    periods = np.searchsorted(shares * rows.size, times.rank().to_numpy() - 0.5)
    return np.select([times == times.min(), times == times.max()], [0, len(shares)], periods)


def hold_out(rows: RowStructure, seed: int) -> np.ndarray:
    """A mask of the latest fifth, or of a fifth of each class in whole groups. No class is taken whole."""
    classes = np.zeros(rows.size, dtype=np.intp) if rows.classes is None else rows.classes
    if rows.order is not None:
        is_late = _periods(rows, np.array([1 - HELD_OUT_SHARE])) == 1
        return is_late & np.isin(classes, classes[~is_late])
    group = np.arange(rows.size) if rows.groups is None else np.unique(rows.groups, return_inverse=True)[1]
    sizes = np.bincount(group)
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]  # 0 for the rarest class
    stratum = np.full(len(sizes), rarity.max())  # a group counts for its rarest class
    np.minimum.at(stratum, group, rarity)
    free, held = np.ones(len(sizes), dtype=bool), np.zeros(len(sizes), dtype=bool)
    for rank in range(rarity.max() + 1):
        holders = group[rarity == rank]
        free[holders[sizes[holders].argmax()]] = False
    shuffled = np.random.default_rng([seed, 2]).permutation(len(sizes))
    for rank in np.unique(stratum):
        members = shuffled[(free & (stratum == rank))[shuffled]]
        middles = np.cumsum(sizes[members]) - sizes[members] / 2
        wanted = np.searchsorted(middles, HELD_OUT_SHARE * sizes[stratum == rank].sum())
        held[members[: max(1, int(wanted))]] = True
    return held[group]


def split_for_test(rows: RowStructure, share: float, seed: int) -> Fold:
    """The latest rows if there is an order. The other splits are scikit-learn's, for a script to repeat."""
    every = np.arange(rows.size)
    if rows.order is not None:
        every = np.argsort(rows.order, kind="stable")
        is_late = _periods(rows, np.array([1 - share]))[every] == 1
        return Fold(every[~is_late], every[is_late])
    if rows.groups is not None:
        return Fold(
            *next(GroupShuffleSplit(1, test_size=share, random_state=seed).split(every, None, rows.groups))
        )
    if rows.classes is not None:
        sizes = np.bincount(rows.classes)
        alone = sizes[rows.classes] == 1  # a class of one row cannot be on both sides, so it is learned from
        shared, classes = every[~alone], rows.classes[~alone]
        tested = math.ceil(share * len(shared))
        if 0 < (sizes > 1).sum() <= min(tested, len(shared) - tested):
            train, test = train_test_split(shared, test_size=share, random_state=seed, stratify=classes)
            return Fold(np.concatenate([train, every[alone]]), test)
    return Fold(*train_test_split(every, test_size=share, random_state=seed))


def make_folds(
    cv: Any, X: Any, y: np.ndarray, whole: RowStructure, used: np.ndarray, seed: int
) -> list[Fold]:
    """Over positions in `used`, the rows of `X` that count. With an order, each tests a later period."""
    rows = whole.take(used)
    if not isinstance(cv, Integral):
        places = np.full(whole.size, -1)
        places[used] = np.arange(len(used))
        pairs = check_cv(cv).split(X, y, whole.groups)
        folds = [_apart(Fold(*(_kept(places, side) for side in pair)), rows.groups) for pair in pairs]
    else:
        is_forward = rows.order is not None
        numbers = fold_numbers(rows, int(cv) + is_forward, seed)
        masks = ((numbers < k if is_forward else numbers != k, numbers == k) for k in np.unique(numbers))
        folds = [Fold(*map(np.flatnonzero, pair)) for pair in masks]
    if folds := [fold for fold in folds if len(fold.train) and len(fold.test)]:
        return folds
    raise InputError(f"cv={cv!r:.80} gives no fold with both training and test rows. {_MORE}")


def nested_folds(cv: Any, X: Any, y: np.ndarray, whole: RowStructure, used: np.ndarray, seed: int) -> Splits:
    """The inner folds are the outer ones less the final test rows, so a splitter's order is kept too."""
    folds = make_folds(cv, X, y, whole, used, seed)
    searched, held = folds.pop()
    while folds and len(held) < FINAL_SHARE * len(np.union1d(searched, held)):
        train, test = folds.pop()
        searched, held = np.intersect1d(searched, train), np.union1d(held, test)
    searched = np.setdiff1d(searched, held)
    within = (Fold(*(np.intersect1d(side, searched) for side in fold)) for fold in folds)
    inner = [fold for fold in within if len(fold.train) and len(fold.test)]
    if not inner:  # one or two folds leave none for the search, so its rows are split as the whole was
        if not (isinstance(cv, Integral) or hasattr(cv, "split")) or isinstance(cv, PredefinedSplit):
            raise InputError(f"cv leaves no fold for the search once its last is set aside. {_MORE}")
        rest, every = used[searched], np.arange(len(searched))
        again = make_folds(cv, every[:, None], y[rest], whole.take(rest), every, seed)
        inner = [Fold(searched[train], searched[test]) for train, test in again]
    return Splits(inner[-MOST_FOLDS:], Fold(searched, held))


def _kept(places: np.ndarray, rows: Any) -> np.ndarray:
    try:
        found = places[np.asarray(rows)] if len(rows) else places[:0]
    except IndexError:
        raise InputError(f"cv must give positions among the {len(places):,} rows of X.") from None
    return np.unique(found[found >= 0])


def _apart(fold: Fold, groups: np.ndarray | None) -> Fold:
    """A splitter that ignores groups may cut through some, whose training rows are then left out."""
    train = fold.train if groups is None else fold.train[~np.isin(groups[fold.train], groups[fold.test])]
    if 2 * len(train) < len(fold.train):
        raise InputError(
            "cv puts most groups on both sides of a split. Give it as a number of folds, or as a splitter "
            "that reads groups, such as GroupKFold."
        )
    return Fold(train, fold.test)
