"""Curves, cross tables, slopes and long tables have `predict`'s value in every export."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from feat.data.inputs import Input, View
from feat.data.spelling import Holds, Spelling
from feat.errors import InputError
from feat.export.excel import to_excel
from feat.export.latex import to_latex
from feat.export.sql import to_sql
from feat.export.symbolic import to_sympy
from feat.model.fitted import Link
from feat.program.evaluate import evaluate
from feat.program.expression import effect
from feat.program.guards import edges_of, held_where_steep
from feat.program.parse import parse
from tests.export import engines
from tests.export.test_executable import assert_same
from tests.programs import INPUTS, every_table, model_of

TABLES = every_table()
VALUES = [-1e9, -1.5, -1.4999, -1e-9, 0.0, 0.45, 0.9999, 1.0, 1.3, 2.5, 3.0, 1e9, np.nan]
ROWS = pd.MultiIndex.from_product([VALUES, [-1.5, 0.0, 1.0], ["Ayr", "Cork", "new"]]).to_frame(
    index=False, name=["x0", "x1", "town"]
)
ROWS = ROWS.assign(x2=np.resize([0.5, np.nan, -4.0, 7.0], len(ROWS)), smoker=ROWS.index % 2 == 0)
ROWS.loc[::7, "town"], ROWS.loc[::5, "town"] = None, "Bath"


@pytest.fixture
def in_excel(office, tmp_path):
    def run(model, table):
        found = engines.run_excel(office, tmp_path, model, table)
        del found["unread"]
        return found

    return run


def for_each_class():
    coef = np.eye(3)[:, np.arange(len(TABLES)) % 3]
    return model_of(TABLES, coef, [0.1, 0.2, 0.3], link=Link.SOFTMAX, classes=("elm", "oak", "yew"))


def test_at_edges_gaps_poles_new_levels_and_beyond_the_ends(run):
    assert_same(run, for_each_class(), ROWS)


def test_in_a_workbook(in_excel):
    assert_same(in_excel, for_each_class(), ROWS)


def test_the_values_themselves():
    rows = pd.DataFrame({"x0": [-9, 0.0, 1.15, 9], "x1": 1.0, "town": ["Ayr", "Bath", "Cork", "new"]})
    found = engines.run_python(model_of(TABLES[:3]), rows)
    assert found["feat0"] == pytest.approx([2, -1, -0.15, 0.25])
    assert found["feat2"].tolist() == [TABLES[2].table[cell] for cell in (0, 4, 8)] + [0]


@pytest.mark.parametrize("table", TABLES)
def test_sympy_has_the_value_wherever_no_guard_acts(table):
    grid = np.meshgrid(VALUES[:-1], [-1.5, 1.0], [3.0], [0, 1], [-1, 0, 1, 2])
    columns = np.reshape(grid, (5, -1))
    expression = to_sympy(model_of([table], intercept=0.5))
    symbols = list(expression.free_symbols)
    values = [evaluate(parse(symbol.name, INPUTS), columns, columns.shape[1]) for symbol in symbols]
    expected = 0.5 + evaluate(table, columns, columns.shape[1])
    np.testing.assert_allclose(sp.lambdify(symbols, expression)(*values), expected, rtol=1e-12, atol=1e-12)
    for row in range(0, len(expected), 17):
        given = {symbol: float(each[row]) for symbol, each in zip(symbols, values, strict=True)}
        assert float(expression.subs(given)) == pytest.approx(expected[row])


def test_latex_has_each_table_and_the_ends_of_a_long_one(typeset):
    assert to_latex(model_of(TABLES[1:2])).endswith(
        r"\right) = \left\{\begin{array}{rl} -3 & \textit{at } 0 \\ 4 & \textit{at } 1 \end{array}\right."
    )
    assert rf"{TABLES[2].table[4]} & \text{{Bath}}, \left[0, 1\right)" in to_latex(model_of(TABLES[2:3]))
    long = to_latex(long_table(3000)[0])[0]
    assert "2,984 more" in long and len(long) < 2000
    assert typeset([*to_latex(for_each_class()), long]).startswith(b"%PDF")


def at_the_edge():
    inputs = [Input("a", fill=2.0, span=(0.5, 9.0)), Input("b", fill=2.0, span=(1.0, 3.0))]
    formulas = [parse(text, inputs) for text in ("log(a)", "sqrt(10 - a)", "a**-0.5", "a*exp(b)")]
    model, columns = model_of(formulas, inputs=inputs), np.array([[0.5, 9.0], [1.0, 3.0]])
    features = [replace(each, held=held_where_steep(each.expression, inputs)) for each in model.features]
    features = [replace(f, edges=edges_of(f.expression, inputs, columns, f.held)) for f in features]
    return replace(model, features=tuple(features)), pd.DataFrame({"a": [-5, 0, 0.25, 10, 20], "b": 50.0})


def assert_held(found):
    assert found["feat0"] == pytest.approx(np.log([0.5, 0.5, 0.25, 10, 20]))
    assert found["feat1"] == pytest.approx(np.sqrt([15, 10, 9.75, 0, 1]))
    assert found["feat2"] == pytest.approx(np.power([0.5, 0.5, 0.25, 10, 20], -0.5))
    assert found["feat3"] == pytest.approx(np.exp(3) * np.array([-5, 0, 0.25, 10, 20]))


def test_a_logarithm_a_root_and_a_power_are_held_at_the_edge_of_the_data(run):
    assert_held(run(*at_the_edge()))


def test_they_are_held_in_predict_and_in_a_workbook(in_excel):
    assert_held(engines.run_model(*at_the_edge()))
    assert_held(in_excel(*at_the_edge()))


def long_table(count):
    """A model of two targets, and rows in no order."""
    rng, shops = np.random.default_rng(0), tuple(f"Shop's {k}" for k in range(count))
    inputs = [
        Input("shop", View.CATEGORY, levels=shops, spelling=Spelling(Holds.TEXT, any_case=True)),
        Input("key", View.CATEGORY, levels=tuple(map(float, range(count)))),
    ]
    tables = [effect(number, rng.normal(size=count).round(1).tolist()) for number in (0, 0, 1)]
    rows = pd.DataFrame({"shop": rng.choice(shops, 40), "key": rng.integers(-9, count, 40).astype(float)})
    rows.loc[:3, "shop"], rows.loc[3:4, "key"] = [" SHOP'S 7.", "new", None, shops[-1]], [np.nan, 0.5]
    return model_of(tables, [[1, 0, 1], [0, 1, 0]], inputs=inputs, targets=("a", "b")), rows


def test_a_long_table_keeps_its_values_and_the_order_of_the_rows(run):
    assert_same(run, *long_table(600))


def test_sqlite_indexes_a_very_long_table():
    inputs = [Input("key", View.CATEGORY, levels=tuple(map(float, range(33_000))))]
    query = to_sql(model_of([effect(0, [1.0] * 33_000)], inputs=inputs))
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE data (key)")
        assert "AUTOMATIC" in str(connection.execute(f"EXPLAIN QUERY PLAN {query}").fetchall())


def test_onnx_divides_a_long_table_among_patterns():
    assert_same(engines.run_onnx, *long_table(12_000))


def test_a_format_that_cannot_hold_a_table_says_so(tmp_path, monkeypatch):
    inputs = [Input("key", View.CATEGORY, levels=tuple(map(float, range(33_000))))]
    model = model_of([effect(0, [1.0] * 33_000)], inputs=inputs)
    with pytest.raises(InputError, match=r"too large for SQL Server.*tables"):
        to_sql(model, dialect="tsql")
    monkeypatch.setattr("feat.data.files.workbook.MAX_ROWS", 50_000)
    with pytest.raises(InputError, match=r"at most 50,000 rows.*tables"):
        to_excel(model, tmp_path / "model.xlsx")
    assert not list(tmp_path.iterdir())
