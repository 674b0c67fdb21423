import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

from feat.data.inputs import Input
from feat.errors import InputError
from feat.export.sql import to_sql
from feat.program.expression import column
from feat.program.parse import parse
from tests.export.engines import run_duckdb, run_model, run_sql, run_sqlite, run_tsql
from tests.programs import INPUTS, model_of

LINE = model_of([column(0)], [2.0], 1.0)


@pytest.mark.parametrize("run_in", [run_duckdb, run_sqlite, run_tsql])
@pytest.mark.parametrize("name", ["select", 'my "best" rows; --', "step1", "source", "a]b"])
def test_a_tables_name_stays_text(run_in, name):
    assert run_in(LINE, pd.DataFrame({"x0": [3.0]}), name)["prediction"] == [7.0]


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "tsql"])
@pytest.mark.parametrize("formula", ["sin(x0)/x0", "2"])
def test_kept_columns_come_first_and_unchanged(dialect, formula, request):
    model, keep = model_of([parse(formula, INPUTS)]), ['my "key"]', "x0", "k0", "v0"]
    table = pd.DataFrame({"x0": [2.0, 3.0], keep[0]: ["007", "=1"], "k0": [2**60 + 1, 5], "v0": [1, 2]})
    if dialect == "postgres":
        found = run_sql(request.getfixturevalue("postgres"), model, table, dialect, keep=keep)
    else:
        found = {"sqlite": run_sqlite, "duckdb": run_duckdb, "tsql": run_tsql}[dialect](
            model, table, keep=keep
        )
    assert list(found) == [*keep, "prediction", "feat0"]
    assert [found[name].tolist() for name in keep] == [table[name].tolist() for name in keep]
    np.testing.assert_allclose(found["prediction"], run_model(model, table)["prediction"])


def test_keep_takes_one_name_and_refuses_one_that_hides_an_output():
    assert to_sql(LINE, keep="id") == to_sql(LINE, keep=["id", "id"])
    with pytest.raises(InputError, match="'Prediction' cannot be kept"):
        to_sql(LINE, keep=["Prediction"])
    with pytest.raises(InputError, match="names of columns, not 3"):
        to_sql(LINE, keep=3)


def test_a_table_in_a_schema():
    with duckdb.connect() as connection:
        connection.execute("CREATE SCHEMA sales; CREATE TABLE sales.houses AS SELECT 3 AS x0")
        assert connection.execute(to_sql(LINE, "sales.houses", "duckdb")).fetchall() == [(7.0, 3.0)]


def test_sqlite_reads_a_table_imported_from_csv_and_reports_a_missing_column():
    connection = sqlite3.connect(":memory:")
    connection.executescript("CREATE TABLE t (x0 TEXT); INSERT INTO t VALUES ('3'), (''), ('0'), ('1e1')")
    assert [row[1] for row in connection.execute(to_sql(LINE, "t", "sqlite"))] == [3.0, 0.25, 0.0, 10.0]
    with pytest.raises(sqlite3.OperationalError, match="x1"):
        connection.execute(to_sql(model_of([column(1)]), "t", "sqlite"))
    connection.close()


def test_a_wide_model_stays_under_postgresqls_limit_on_columns(postgres):
    texts = [f"sin(x0 + {k})*cos(x1 - {k})/((x2 + {k})*(x0 - {k}))" for k in range(1, 451)]
    model = model_of([parse(text, INPUTS) for text in texts])
    table = pd.DataFrame({"x0": [0.5], "x1": [1.5], "x2": [2.5]})
    found = run_sql(postgres, model, table, "postgres")
    np.testing.assert_allclose(found["prediction"], run_model(model, table)["prediction"], rtol=1e-12)


def many_terms(count):
    forms = "log(x0 + {})", "max(0, x1 - {})*x2", "(x0 < {})*x1", "x2/(x1 + {})"
    texts = [forms[k % 4].format(k / 100) for k in range(count)]
    return model_of([parse(text, INPUTS) for text in texts], np.linspace(1, 2, count), bounds=(-9.0, 9.0))


def test_postgresql_does_not_stop_to_compile_a_large_model_for_a_table_of_ordinary_length(postgres):
    postgres.execute("CREATE TEMP TABLE long AS SELECT g x0, g x1, g x2 FROM generate_series(1, 100000) g")
    postgres.execute("ANALYZE long")
    query = to_sql(many_terms(400), "long", "postgres")
    ((plan,),) = postgres.execute(f"EXPLAIN (FORMAT JSON) {query}").fetchone()
    (threshold,) = postgres.execute("SHOW jit_above_cost").fetchone()
    assert plan["Plan"]["Total Cost"] < float(threshold) and "JIT" not in plan
    assert postgres.execute(f"SELECT COUNT(*) FROM ({to_sql(LINE, 'long', 'postgres')}) q").fetchone() == (
        100000,
    )


def test_a_query_for_sql_server_is_within_its_limit_once_names_are_expanded_or_is_refused():
    tree, sizes = sqlglot.parse_one(to_sql(many_terms(200), "t", "tsql"), read="tsql"), {}
    for selected in (each for step in [*(cte.this for cte in tree.ctes), tree] for each in step.expressions):
        leaves = selected.find_all(exp.Column, exp.Literal, exp.National, exp.HexString)
        sizes[selected.alias_or_name] = sum(sizes.get(leaf.name, 1) for leaf in leaves)
    assert 200 < sizes["prediction"] == max(sizes.values()) <= 65_535
    with pytest.raises(InputError, match="too large for SQL Server"):
        to_sql(model_of([parse("tanh(" * 8 + "x0" + ")" * 8, INPUTS)]), "t", "tsql")


@pytest.mark.parametrize(
    ("model", "table", "dialect", "message"),
    [
        (LINE, "t", "postgress", "Did you mean 'postgres'"),
        (LINE, "t", None, "Choose from duckdb, sqlite, postgres"),
        (LINE, "", "sqlite", "not a table's name"),
        (LINE, pd.DataFrame(), "sqlite", "not a table's name"),
        (model_of([column(0)], inputs=[Input("a\0b")]), "t", "sqlite", "NUL character"),
    ],
)
def test_what_cannot_be_written_is_refused(model, table, dialect, message):
    with pytest.raises(InputError, match=message):
        to_sql(model, table, dialect)
