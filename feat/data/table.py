"""One face for the tables that users bring: data frames, arrays, lists and sparse matrices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from feat.data.schema import Schema
from feat.errors import InputError, did_you_mean

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2**21
NUMERIC = "biuf"  # NumPy's kinds of dtype for bools, integers and floats

Column: TypeAlias = np.ndarray | pd.Series  # an array is always of bools or numbers


@dataclass(frozen=True, eq=False)
class Table:
    """The user's data, not copied and never written to."""

    data: Any  # a DataFrame, a two-dimensional array, or a CSR or CSC matrix
    names: tuple[str, ...]
    named: bool

    def __len__(self) -> int:
        return self.data.shape[0]

    @property
    def is_frame(self) -> bool:
        return isinstance(self.data, pd.DataFrame)

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.data)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def column(self, name: str) -> Column:
        position = self.positions[name]
        if self.is_sparse:
            return self.data[:, [position]].toarray().ravel()
        values = self.data.iloc[:, position] if self.is_frame else self.data[:, position]
        if not _is_plain(values.dtype):
            values = pd.Series(values, copy=False).infer_objects()
        return np.asarray(values) if _is_plain(values.dtype) else values

    def numeric(self) -> list[str]:
        """The columns whose dtype is of bools or numbers."""
        dtypes = self.data.dtypes if self.is_frame else [self.data.dtype] * len(self.names)
        return [name for name, dtype in zip(self.names, dtypes, strict=True) if dtype.kind in NUMERIC]

    def take(self, rows: np.ndarray | slice) -> "Table":
        return Table(self.data.iloc[rows] if self.is_frame else self.data[rows], self.names, self.named)

    def select(self, names: Sequence[str]) -> "Table":
        """These columns alone. A sparse matrix comes back as CSC, whose columns are quick to read."""
        positions = [self.positions[name] for name in names]
        data = self.data.iloc[:, positions] if self.is_frame else self.data[:, positions]
        return Table(data.tocsc() if self.is_sparse else data, tuple(names), self.named)


@dataclass(frozen=True, eq=False)
class SomeRows(Table):
    """For reading many of a table's rows a column at a time, where `take` would copy all the columns."""

    whole: Table
    rows: np.ndarray

    @classmethod
    def of(cls, table: Table, rows: np.ndarray) -> "SomeRows":
        return cls(table.data[:0], table.names, table.named, table, rows)

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, name: str) -> Column:
        return self.select([name]).column(name)

    def take(self, rows: np.ndarray | slice) -> Table:
        return self.whole.take(self.rows[rows])

    def select(self, names: Sequence[str]) -> Table:
        return self.whole.select(names).take(self.rows)


def as_table(X: Any) -> Table:
    data = _as_data(X)
    if data.ndim != 2:
        raise InputError(
            f"X must be a table of rows and columns, but its shape is {data.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
        )
    width, limit = data.shape[1], MAX_SPARSE_COLUMNS if sparse.issparse(data) else MAX_COLUMNS
    if width == 0:
        raise InputError(f"X has 0 feature(s) (shape={data.shape}) while a minimum of 1 is required.")
    if width > limit:
        raise InputError(f"X has {width:,} columns, and the limit is {limit:,}. Select some of them first.")
    if not isinstance(data, pd.DataFrame):
        if data.dtype.kind == "c":
            raise InputError("Complex data not supported: give the real and imaginary parts as columns.")
        if sparse.issparse(data) and data.format not in ("csr", "csc"):
            data = data.tocsr()
    elif (labels := data.columns.tolist()) != list(range(width)):
        return Table(data, distinct_names(labels), named=True)
    return Table(data, tuple(f"x{position}" for position in range(width)), named=False)


def distinct_names(labels: Sequence[object]) -> tuple[str, ...]:
    """Labels as text. Repeats of `a` become `a.1`, `a.2`..., as when pandas reads a file."""
    texts = [str(label) for label in labels]
    taken, repeats, names = set(texts), dict.fromkeys(texts, 0), []
    for text in texts:
        name = text
        while repeats[text] and name in taken:
            name = f"{text}.{repeats[text]}"
            repeats[text] += name in taken
        repeats[text] += 1
        taken.add(name)
        names.append(name)
    return tuple(names)


def match(table: Table, schema: Schema, needed: Sequence[str], reader: str) -> Table:
    """A new table under the names that its columns had at fit. `reader` names the estimator in errors."""
    if schema.named and (table.named or (table.is_frame and set(needed) <= set(map(str, table.data)))):
        table = table if table.named else Table(table.data, distinct_names(list(table.data)), named=True)
        if absent := [name for name in needed if name not in table.positions]:
            hint = did_you_mean(absent[0], set(table.names) - set(schema.columns))
            raise InputError(f"X lacks columns that the model reads: {', '.join(map(repr, absent))}.{hint}")
        return table
    if len(table.names) != len(schema.columns):
        raise InputError(
            f"X has {len(table.names)} features, but {reader} is expecting {len(schema.columns)} features "
            "as input. Without names on both sides, give every column, in the order of the fit."
        )
    if table.named and set(table.names) == set(map(str, range(len(table.names)))):
        return Table(table.data, tuple(f"x{name}" for name in table.names), named=False)  # numbered, moved
    return Table(table.data, schema.columns, schema.named)


def unmasked(values: Any) -> Any:
    """A masked array as a DataFrame or a Series, with a gap wherever it is masked. Anything else as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if values.dtype.names:
        return pd.DataFrame({name: values[name] for name in values.dtype.names})
    return {1: pd.Series, 2: pd.DataFrame}.get(values.ndim, np.asarray)(values)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in NUMERIC


def _as_data(X: Any) -> Any:
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    if hasattr(X, "to_pandas"):  # polars and Arrow
        return X.to_pandas()
    if isinstance(X := unmasked(X), pd.DataFrame):
        return X
    try:
        if isinstance(X, Mapping) or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
            return pd.DataFrame(X)
        array = np.asarray(X)
    except ValueError as error:
        raise InputError(f"X is not a table: its rows or columns differ in length ({error}).") from None
    if array.dtype.names:
        return pd.DataFrame(array)
    # NumPy turns a list that mixes numbers with text into text alone.
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array
