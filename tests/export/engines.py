"""Running an export on a DataFrame. Each function gives a dict of columns, named as in the SQL."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd

from feat.data.encode import filled, read
from feat.export.onnx import to_onnx
from feat.export.python import to_python
from feat.export.sql import to_sql

SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}


def _named(model, predictions, probabilities, features):
    names = [f"prediction_{target}" for target in model.targets] if len(model.targets) > 1 else ["prediction"]
    columns = dict(zip(names, predictions.reshape(len(features), len(names)).T, strict=True))
    columns |= {f"probability_{label}": probabilities[:, k] for k, label in enumerate(model.classes)}
    return columns | {f"feat{k}": column for k, column in enumerate(features.T)}


def run_model(model, table):
    """What the estimators' `predict`, `predict_proba` and `transform` give."""
    used = {i: model.inputs[i] for i in model.used}
    columns = {i: filled(read(table[item.column], item), item.fill) for i, item in used.items()}
    with np.errstate(all="ignore"):
        response = model.respond(model.linear(columns, len(table)))
    predictions = np.array(model.classes)[response.argmax(axis=1)] if model.classes else response
    return _named(model, predictions, response, model.transform(columns, len(table)))


def load_python(model):
    module = {}
    exec(compile(to_python(model).encode(), "exported.py", "exec"), module)
    return module


def run_python(model, table):
    module = load_python(model)
    probabilities = module["predict_proba"](table) if model.classes else None
    return _named(model, module["predict"](table), probabilities, module["transform"](table))


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _cells(column, dialect):
    if column.dtype.kind == "f":
        return column.tolist()  # NaN is stored as it is, by the engines that can
    cells = [None if pd.isna(cell) else cell for cell in column.tolist()]
    if column.dtype.kind == "M" and dialect == "sqlite":
        return [cell and cell.isoformat() for cell in cells]
    return cells


def run_sql(connection, model, table, dialect, name="rows"):
    types = [SQL_TYPES[dtype.kind] + ("TZ" if hasattr(dtype, "tz") else "") for dtype in table.dtypes]
    declared = ", ".join(f"{_quoted(column)} {kind}" for column, kind in zip(table, types, strict=True))
    cells = [cell for row in zip(*(_cells(table[c], dialect) for c in table), strict=True) for cell in row]
    mark = "?" if dialect == "sqlite" else "$"
    numbers = 1 + np.arange(table.size).reshape(table.shape)
    marks = ", ".join("(" + ", ".join(f"{mark}{k}" for k in row) + ")" for row in numbers)
    cursor = connection.cursor()
    cursor.execute(f"CREATE TEMP TABLE {_quoted(name)} ({declared})")
    try:
        cursor.execute(f"INSERT INTO {_quoted(name)} VALUES {marks}", cells)
        cursor.execute(to_sql(model, name, dialect))
        columns = zip(*cursor.fetchall(), strict=True)
        return {about[0]: np.array(column) for about, column in zip(cursor.description, columns, strict=True)}
    finally:
        cursor.execute(f"DROP TABLE {_quoted(name)}")


def run_duckdb(model, table, name="rows"):
    with duckdb.connect(config={"threads": 1}) as connection:
        return run_sql(connection, model, table, "duckdb", name)


def run_sqlite(model, table, name="rows"):
    with closing(sqlite3.connect(":memory:")) as connection:
        return run_sql(connection, model, table, "sqlite", name)


def _tensor(column):
    if column.dtype.kind == "M":
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    if column.dtype.kind == "O":
        return column.fillna("").to_numpy(dtype=object)[:, None]
    return column.to_numpy(dtype=float, na_value=np.nan)[:, None]


def run_onnx(model, table):
    graph = to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    results = session.run(None, {given.name: _tensor(table[given.name]) for given in session.get_inputs()})
    assert all(result.shape == (len(table), 1) for result in results)
    # An output gives way to a column of the same name.
    names = [out.name.removesuffix("_") for out in session.get_outputs()]
    return {name: result[:, 0] for name, result in zip(names, results, strict=True)}
