"""Which rows a run tests on. The splits are scikit-learn's, so that a script can repeat them."""

import math

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from feat.errors import InputError


def split_rows(
    count: int, size: float, seed: int, classes: pd.Series | None, groups: pd.Series | None
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the training rows and of the test rows."""
    rows = np.arange(count)
    if groups is not None:
        _check_enough(groups.nunique(), 1, size, f"group(s) of {groups.name!r}")
        numbers = pd.to_numeric(groups, errors="coerce")  # read as text, but a script would sort numbers
        keys = numbers if numbers.notna().all() and numbers.nunique() == groups.nunique() else groups
        return next(GroupShuffleSplit(1, test_size=size, random_state=seed).split(rows, groups=keys))
    _check_enough(count, 2, size, "row(s)")
    if classes is not None:
        codes = pd.factorize(np.asarray(classes), sort=True)[0]
        sizes = np.bincount(codes)
        alone = sizes[codes] == 1  # a class of one row cannot be on both sides, so it is learned from
        shared, kinds = rows[~alone], (sizes > 1).sum()
        tested = math.ceil(size * len(shared))
        if 0 < kinds <= min(tested, len(shared) - tested):
            train, test = train_test_split(shared, test_size=size, random_state=seed, stratify=codes[shared])
            return np.concatenate([train, rows[alone]]), test
    train, test = train_test_split(rows, test_size=size, random_state=seed)
    return train, test


def _check_enough(count: int, least: int, size: float, what: str) -> None:
    if count - math.ceil(size * count) < least:
        raise InputError(
            f"With {count} {what}, a test_size of {size} leaves too little to learn from. "
            "Add rows, or lower test_size (0 for no test)."
        )
