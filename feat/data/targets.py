"""What comes with a table: its targets or classes, and its rows' weights and groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype
from scipy import sparse

from feat.data import cells
from feat.data.table import NUMERIC, distinct_names, unmasked
from feat.errors import InputError, did_you_mean

MAX_CLASSES = 256
MAX_TARGETS = 256
MOST_NUMBERED_CLASSES = 10
ROWS_PER_CLASS = 5  # on average, for whole numbers to pass as classes


@dataclass(frozen=True, eq=False)
class Target:
    values: np.ndarray  # (rows, targets) numbers, or (rows,) positions in `labels`
    names: tuple[str, ...]
    labels: np.ndarray | None = None  # the classes, sorted, in the dtype they came in
    is_survival: bool = False  # the values are times and events


def number_target(y: Any, weights: np.ndarray | None, rows: int) -> Target:
    fields = y.dtype.fields if isinstance(y, np.ndarray) else None
    if fields and len(fields) == 2 and any(field[0].kind == "b" for field in fields.values()):
        raise InputError("y is a survival array, with an event and a time. Use FeatSurvival for it.")
    frame = _frame(y, "y", rows)
    if not 1 <= frame.shape[1] <= MAX_TARGETS:
        raise InputError(f"y has {frame.shape[1]:,} columns. A regressor takes 1 to {MAX_TARGETS} targets.")
    names = _names(frame)
    try:
        columns = [_numbers(frame.iloc[:, position], name) for position, name in enumerate(names)]
    except InputError as error:
        raise InputError(f"{error} To predict labels, use FeatClassifier.") from None
    for name, column in zip(names, columns, strict=True):
        _refuse_gaps(~np.isfinite(column), weights, f"The target {name!r} is missing or infinite")
    return Target(columns[0][:, None] if len(columns) == 1 else np.column_stack(columns), names)


def class_target(y: Any, weights: np.ndarray | None, rows: int) -> Target:
    column = _one_column(y, "y", rows)
    (name,) = _names(column.to_frame())
    codes, values = cells.distinct(column)
    _refuse_gaps(codes < 0, weights, f"The target {name!r} is missing or infinite")
    if any(isinstance(value, float) and not value.is_integer() for value in values):
        raise InputError(f"The target {name!r} is continuous, not a set of classes. Use FeatRegressor.")
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"The target {name!r} has {len(values):,} classes, and the limit is {MAX_CLASSES}. "
            "Merge the rare ones, or use FeatRegressor if it is a quantity."
        )
    order = _sorted_order(values)
    labels = label_array([values[position] for position in order])
    if labels.dtype.kind in NUMERIC and isinstance(column.dtype, np.dtype) and column.dtype.kind in NUMERIC:
        labels = labels.astype(column.dtype)
    return Target(np.argsort(order).astype(np.int16)[codes], (name,), labels)


def holds_classes(y: Any, rows: int) -> bool:
    """Text and truth values do, and so do a few whole numbers."""
    target = _one_column(y, "y", rows).dropna()
    if is_bool_dtype(target) or not is_numeric_dtype(target):
        return True
    return (
        2 <= target.nunique() <= min(MOST_NUMBERED_CLASSES, rows / ROWS_PER_CLASS) and not (target % 1).any()
    )


def label_array(labels: Any) -> np.ndarray:
    """Numbers and bools in a dtype of their own, and anything else as objects."""
    column = pd.Series(list(labels), dtype=object)
    typed = column.infer_objects()
    return (typed if typed.dtype.kind in NUMERIC else column).to_numpy(copy=True)


def sample_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    weights = _numbers(_one_column(sample_weight, "sample_weight", rows), "sample_weight")
    if not (usable := np.isfinite(weights) & (weights >= 0)).all():
        row = usable.argmin()
        raise InputError(
            f"sample_weight is {weights[row]} at row {row}. Weights must be finite, and 0 or more."
        )
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to learn from.")
    return weights


def class_weights(class_weight: Any, target: Target, weights: np.ndarray | None) -> np.ndarray:
    """A factor for each class, by scikit-learn's rules."""
    assert target.labels is not None
    labels = target.labels.tolist()
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(target.values, weights, minlength=len(labels))
        return np.divide(totals.mean(), totals, out=np.zeros(len(labels)), where=totals > 0)
    if isinstance(class_weight, pd.Series):
        class_weight = class_weight.to_dict()
    if not isinstance(class_weight, Mapping):
        raise InputError(
            f"class_weight must be 'balanced' or a dict of class to weight, not {class_weight!r}."
        )
    unknown = [key for key in class_weight if key not in labels]
    if unknown and any(label not in class_weight for label in labels):  # a fold may simply lack a class
        hint = did_you_mean(unknown[0], labels)
        raise InputError(f"class_weight names {unknown[0]!r}, which is not a class of y.{hint}")
    for label, weight in class_weight.items():
        if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise InputError(
                f"class_weight for {label!r} must be a finite number, 0 or more, not {weight!r}."
            )
    return np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)


def group_column(groups: Any, rows: int) -> pd.Series | None:
    if groups is None:
        return None
    column = _one_column(groups, "groups", rows)
    if gaps := int(column.isna().sum()):
        raise InputError(f"groups is missing in {gaps:,} of {rows:,} rows. Give every row a group.")
    return column


def _frame(values: Any, role: str, rows: int) -> pd.DataFrame:
    if sparse.issparse(values):
        raise InputError(f"{role} is a sparse matrix. Give it as a dense array.")
    values = values.to_pandas() if hasattr(values, "to_pandas") else unmasked(values)
    if not isinstance(values, pd.DataFrame | pd.Series | pd.api.extensions.ExtensionArray):
        values = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if values.ndim not in (1, 2):
            raise InputError(f"{role} must have a value for each row of X, but its shape is {values.shape}.")
    if len(values) != rows:
        raise InputError(f"X has {rows:,} rows but {role} has {len(values):,}. They must match, row for row.")
    return pd.DataFrame(values, copy=False).infer_objects()


def _one_column(values: Any, role: str, rows: int) -> pd.Series:
    frame = _frame(values, role, rows)
    if frame.shape[1] != 1:
        raise InputError(f"{role} must be one column, but it has {frame.shape[1]}.")
    return frame.iloc[:, 0]


def _names(frame: pd.DataFrame) -> tuple[str, ...]:
    width = frame.shape[1]
    if frame.columns.tolist() != list(range(width)):
        return distinct_names(frame.columns.tolist())
    return ("y",) if width == 1 else tuple(f"y{position}" for position in range(width))


def _numbers(column: pd.Series, name: str) -> np.ndarray:
    return column.to_numpy() if column.dtype == np.float64 else cells.numbers(column, name)


def _refuse_gaps(gaps: np.ndarray, weights: np.ndarray | None, problem: str) -> None:
    if weights is not None:
        gaps = gaps & (weights > 0)
    if gaps.any():
        raise InputError(
            f"{problem} in {gaps.sum():,} of {len(gaps):,} rows, first at row {gaps.argmax()} (counting "
            "from 0). Drop those rows, or give them weight 0."
        )


def _sorted_order(values: list[Any]) -> list[int]:
    try:
        return sorted(range(len(values)), key=values.__getitem__)
    except TypeError:  # labels of several types
        return sorted(range(len(values)), key=lambda position: repr(values[position]))
