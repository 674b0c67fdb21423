"""Running an export on a DataFrame. Each function gives a dict of columns, named as in the SQL."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager

import duckdb
import numpy as np
import onnx
import onnxruntime
import openpyxl
import pandas as pd
import sqlglot
from openpyxl.formula.translate import Translator
from sqlglot import exp

from feat.data.encode import filled, read
from feat.export.excel import to_excel
from feat.export.onnx import to_onnx
from feat.export.python import to_python
from feat.export.sql import to_sql

SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "O": "TEXT"}


def _named(model, predictions, probabilities, features):
    names = [f"prediction_{target}" for target in model.targets] if len(model.targets) > 1 else ["prediction"]
    columns = dict(zip(names, predictions.reshape(len(features), len(names)).T, strict=True))
    columns |= {f"probability_{label}": probabilities[:, k] for k, label in enumerate(model.classes)}
    return columns | {f"feat{k}": column for k, column in enumerate(features.T)}


def run_model(model, table, lenient=()):
    """What the estimators' `predict`, `predict_proba` and `transform` give."""
    used = {i: model.inputs[i] for i in model.used}
    columns = {
        i: filled(read(table[item.column], item, item.column in lenient), item.fill)
        for i, item in used.items()
    }
    with np.errstate(all="ignore"):
        response = model.respond(model.linear(columns, len(table)))
    predictions = np.array(model.classes)[response.argmax(axis=1)] if model.classes else response
    return _named(model, predictions, response, model.transform(columns, len(table)))


def load_python(model, lenient=()):
    module = {}
    exec(compile(to_python(model, (), lenient).encode(), "exported.py", "exec"), module)
    return module


def run_python(model, table, lenient=()):
    module = load_python(model, lenient)
    probabilities = module["predict_proba"](table) if model.classes else None
    return _named(model, module["predict"](table), probabilities, module["transform"](table))


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _cells(column, dialect):
    if column.dtype == np.float64:
        return column.tolist()  # NaN is stored as it is, by the engines that can
    cells = [None if pd.isna(cell) else cell for cell in column.tolist()]
    if column.dtype.kind == "M" and dialect == "sqlite":
        return [cell and cell.isoformat() for cell in cells]
    return cells


@contextmanager
def temporary_table(connection, table, dialect, name):
    types = [SQL_TYPES[dtype.kind] + ("TZ" if hasattr(dtype, "tz") else "") for dtype in table.dtypes]
    declared = ", ".join(f"{_quoted(column)} {kind}" for column, kind in zip(table, types, strict=True))
    cells = [cell for row in zip(*(_cells(table[c], dialect) for c in table), strict=True) for cell in row]
    mark = "?" if dialect == "sqlite" else "$"
    numbers = 1 + np.arange(table.size).reshape(table.shape)
    marks = ", ".join("(" + ", ".join(f"{mark}{k}" for k in row) + ")" for row in numbers)
    cursor = connection if isinstance(connection, duckdb.DuckDBPyConnection) else connection.cursor()
    cursor.execute(f"CREATE TEMP TABLE {_quoted(name)} ({declared})")
    try:
        cursor.execute(f"INSERT INTO {_quoted(name)} VALUES {marks}", cells)
        yield cursor
    finally:
        cursor.execute(f"DROP TABLE {_quoted(name)}")


def run_sql(connection, model, table, dialect, name="rows", keep=(), lenient=(), times=()):
    with temporary_table(connection, table, dialect, name) as cursor:
        query = to_sql(model, name, dialect, keep, lenient, times)
        cursor.execute(_for_duckdb(query) if dialect == "tsql" else query)
        columns = zip(*cursor.fetchall(), strict=True)
        return {about[0]: np.array(column) for about, column in zip(cursor.description, columns, strict=True)}


def run_duckdb(model, table, name="rows", keep=(), lenient=()):
    with duckdb.connect(config={"threads": 1}) as connection:
        return run_sql(connection, model, table, "duckdb", name, keep, lenient)


def _for_duckdb(query):
    """There is no free SQL Server, so its query is translated. DuckDB would carry on with an infinity where
    SQL Server stops, so here every operation that can overflow raises an error if it does."""

    def translated(node):
        if isinstance(node, exp.Collate):
            return node.this
        if isinstance(node, exp.HexString):
            return exp.Literal.string(bytes.fromhex(node.this).decode("utf-16-le"))
        if isinstance(node, exp.TryCast) and node.to.is_type("float", "double"):  # only DuckDB reads 1_2
            return exp.Anonymous(this="as_float", expressions=[node.this])
        if isinstance(node, exp.Convert):  # to text, in the style of ISO 8601
            return exp.cast(node.expression, "text")
        if isinstance(node, exp.DataType) and node.is_type("float"):
            return exp.DataType.build("double")
        return node

    tree = sqlglot.parse_one(query, read="tsql")
    assert not tree.find(exp.Boolean, exp.Greatest, exp.Least, exp.Tanh)
    for case in tree.find_all(exp.Case):
        depth = 0
        while case:
            depth, case = depth + 1, case.find_ancestor(exp.Case)
        assert depth <= 9  # of SQL Server's 10, as an IIF counts too
    for node in reversed(list(tree.walk())):
        if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Pow | exp.Exp):
            node.replace(call := exp.Anonymous(this="checked"))
            call.set("expressions", [node])
        elif (other := translated(node)) is not node:
            node.replace(other)
    return tree.sql("duckdb")


def run_tsql(model, table, name="rows", keep=(), lenient=()):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute(
            "CREATE MACRO checked(v) AS "
            "list_transform([v], lambda x: CASE WHEN NOT isfinite(x) THEN error('overflow') ELSE x END)[1]"
        )
        connection.execute(
            "CREATE MACRO as_float(v) AS CASE WHEN NOT contains(v::TEXT, '_') THEN TRY_CAST(v AS DOUBLE) END"
        )
        connection.execute("CREATE MACRO sql_variant_property(v, what) AS lower(typeof(v))")
        table = table.astype({c: "Float64" for c in table if table[c].dtype.kind == "f"})
        found = run_sql(
            connection, model, table.replace([np.inf, -np.inf], pd.NA), "tsql", name, keep, lenient
        )
    return {
        name: column.astype(float) if None in column.tolist() else column for name, column in found.items()
    }


def recalculated(office, path):
    """A workbook's values, as LibreOffice computes them."""
    program, profile = office
    command = [program, f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", "xlsx"]
    subprocess.run([*command, "--outdir", path.parent / "out", path], check=True, capture_output=True)
    return openpyxl.load_workbook(path.parent / "out" / path.name, data_only=True)


def filled_in(path, table):
    """Types the table into the workbook as its user would, and leaves just as many rows of formulas."""
    book = openpyxl.load_workbook(path)
    sheet = book["Model"]
    names, first = [cell.value for cell in sheet[1]], [cell.value for cell in sheet[2]]
    sheet.delete_rows(2, sheet.max_row)
    for k, (name, formula) in enumerate(zip(names, first, strict=True), 1):
        copy = formula and Translator(formula, sheet.cell(2, k).coordinate)
        for row, value in enumerate([None] * len(table) if formula else table[name].tolist(), 2):
            cell = sheet.cell(row, k)
            if formula:
                cell.value = copy.translate_formula(cell.coordinate)
            elif not pd.isna(value) and value not in ("", np.inf, -np.inf):
                cell.value = value
                cell.data_type = "s" if isinstance(value, str) else cell.data_type
    book.save(path)
    return names[: names.index("unread") + 1], first.count(None)


def run_excel(office, folder, model, table, lenient=()):
    to_excel(model, folder / "model.xlsx", "", lenient)
    names, inputs = filled_in(folder / "model.xlsx", table)
    rows = recalculated(office, folder / "model.xlsx")["Model"].iter_rows(2, len(table) + 1, values_only=True)
    columns = list(zip(names, zip(*rows, strict=True), strict=False))[inputs:]
    return {name: np.array(column) for name, column in columns}


def run_sqlite(model, table, name="rows", keep=(), lenient=()):
    with closing(sqlite3.connect(":memory:")) as connection:
        return run_sql(connection, model, table, "sqlite", name, keep, lenient)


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
