"""Which rows the search sees, its folds among them, and the rows that are kept from it."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from feat.errors import InputError

HELD_SHARE = 0.15  # the last folds' test rows are kept from the search, until there are this many
MOST_FOLDS = 10  # each costs a fit for every feature that is tried


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


class Splits(NamedTuple):
    inner: list[Fold]  # within `final.train`
    final: Fold  # nothing is chosen on its test rows


def check_splitter(cv: Any) -> None:
    is_count = isinstance(cv, Integral) and int(cv) >= 2
    if isinstance(cv, str) or not (is_count or hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            f"cv must be 2 or more folds, a scikit-learn splitter, or (train, test) pairs, not {cv!r}."
        )


def make_splits(
    cv: Any, X: Any, y: np.ndarray, is_class: bool, groups: np.ndarray | None, rows: np.ndarray, seed: int
) -> Splits:
    """Over positions in `rows`, which are those of `X` that the fit uses.

    The inner folds are the splitter's own, less the rows that are kept. So any order that it has is kept too.
    """
    places = np.full(len(y), -1)
    places[rows] = np.arange(len(rows))
    own_groups = None if groups is None else groups[rows]
    if isinstance(cv, Integral):
        folds = dealt(int(cv), y[rows] if is_class else None, own_groups, len(rows), seed)
    else:
        pairs = check_cv(cv).split(X, y, groups)
        folds = [_apart(Fold(*(_kept(places, each) for each in pair)), own_groups) for pair in pairs]
    folds = [fold for fold in folds if len(fold.train) and len(fold.test)]
    if not folds:
        raise InputError(f"cv={cv!r:.80} gives no fold with both training and test rows.")
    searched, held = folds.pop()
    while folds and len(held) < HELD_SHARE * len(np.union1d(searched, held)):
        train, test = folds.pop()
        searched, held = np.intersect1d(searched, train), np.union1d(held, test)
    searched = np.setdiff1d(searched, held)
    inner = list(_within(folds, searched)) or _split_again(cv, y[rows], is_class, own_groups, searched, seed)
    return Splits(inner[-MOST_FOLDS:], Fold(searched, held))


def _kept(places: np.ndarray, rows: Any) -> np.ndarray:
    try:
        found = places[np.asarray(rows)] if len(rows) else places[:0]
    except IndexError:
        raise InputError(f"cv must give positions among the {len(places):,} rows of X.") from None
    return np.unique(found[found >= 0])


def dealt(
    count: int, classes: np.ndarray | None, groups: np.ndarray | None, rows: int, seed: int
) -> list[Fold]:
    """Whole groups are shuffled and dealt out in turn, a class at a time, by their first rows' classes."""
    _, first, group = np.unique(np.arange(rows) if groups is None else groups, True, True)
    if len(first) < 3:
        raise InputError(f"groups has {len(first)} different values, and the folds need at least 3.")
    order = np.random.default_rng([seed, 3]).permutation(len(first))
    if classes is not None:
        order = order[np.argsort(classes[first][order], kind="stable")]
    hand = (np.argsort(order) % count)[group]
    return [Fold(np.flatnonzero(hand != k), np.flatnonzero(hand == k)) for k in range(min(count, len(first)))]


def _apart(fold: Fold, groups: np.ndarray | None) -> Fold:
    """A splitter that ignores groups may cut through some, whose training rows are then left out."""
    if groups is None:
        return fold
    train = fold.train[~np.isin(groups[fold.train], groups[fold.test])]
    if 2 * len(train) < len(fold.train):
        raise InputError(
            "cv puts most groups on both sides of a split. Give it as a number of folds, or as a splitter "
            "that reads groups, such as GroupKFold."
        )
    return Fold(train, fold.test)


def _within(folds: Iterable[Fold], rows: np.ndarray) -> Iterator[Fold]:
    parts = (Fold(*(np.intersect1d(side, rows) for side in fold)) for fold in folds)
    return (fold for fold in parts if len(fold.train) and len(fold.test))


def _split_again(
    cv: Any, y: np.ndarray, is_class: bool, groups: np.ndarray | None, rows: np.ndarray, seed: int
) -> list[Fold]:
    """One or two folds leave none for the search, so its rows are split as the whole was."""
    y, groups = y[rows], None if groups is None else groups[rows]
    if isinstance(cv, Integral):
        folds = dealt(int(cv), y if is_class else None, groups, len(rows), seed)
    else:
        folds = [
            Fold(*map(np.asarray, pair)) for pair in check_cv(cv).split(np.empty((len(y), 0)), y, groups)
        ]
        if not folds or any(side.max(initial=0) >= len(rows) for fold in folds for side in fold):
            raise InputError(
                "cv leaves no fold for the search once its last is set aside. Give it more folds."
            )
    return [Fold(rows[train], rows[test]) for train, test in (_apart(fold, groups) for fold in folds)]
