"""The probability of no event, in each export that gives it."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from feat.errors import InputError
from tests.estimators.test_entry_and_strata import X, Y, given
from tests.export import engines
from tests.fits import regress

TIMES = [0, 0.25, 100]
NAMES = ["survival_0", "survival_0.25", "survival_100"]
ROWS = X[:12].assign(age=[1e6, -1e6, np.nan, *X.age[3:12]])


@pytest.fixture(scope="module", params=[None, "centre"])
def model(request):
    return given(X, Y, strata=request.param)


def test_python(model):
    exec(model.to_python(times=TIMES), exported := {})
    np.testing.assert_allclose(
        exported["predict_survival"](ROWS), model.predict_survival(ROWS, TIMES), atol=1e-12
    )
    assert exported["TIMES"] == TIMES and "predict_survival" not in model.to_python()
    if model.strata:
        with pytest.raises(ValueError, match="'centre' has a new stratum"):
            exported["predict"](ROWS.assign(centre="Ely"))


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_sql(model, dialect, request):
    rows = pd.concat([ROWS, X[:1].assign(centre="Ely")])
    connect = {"sqlite": lambda: closing(sqlite3.connect(":memory:")), "duckdb": duckdb.connect}
    if dialect == "postgres":
        found = engines.run_sql(
            request.getfixturevalue("postgres"), model._fit.model, rows, dialect, times=TIMES
        )
    else:
        with connect[dialect]() as connection:
            found = engines.run_sql(connection, model._fit.model, rows, dialect, times=TIMES)
    found = np.column_stack([found[name] for name in NAMES]).astype(float)
    np.testing.assert_allclose(found[:-1], model.predict_survival(ROWS, TIMES), atol=1e-12)
    assert np.isnan(found[-1]).all() == bool(model.strata)


def test_excel(model, office, tmp_path):
    model.to_excel(tmp_path / "model.xlsx", times=TIMES)
    names, _ = engines.filled_in(tmp_path / "model.xlsx", ROWS)
    rows = engines.recalculated(office, tmp_path / "model.xlsx")["Model"].iter_rows(2, 13, values_only=True)
    found = [[row[names.index(name)] for name in NAMES] for row in rows]
    np.testing.assert_allclose(found, model.predict_survival(ROWS, TIMES), atol=1e-12)


def test_onnx_has_no_value_for_a_new_stratum(model):
    found = engines.run_onnx(model._fit.model, X[:2].assign(centre=["York", "Ely"]))["prediction"]
    assert np.isnan(found).ravel().tolist() == [False, bool(model.strata)]


def test_bad_times_are_refused(model):
    with pytest.raises(InputError, match="none of them negative"):
        model.to_sql(times=[-1])
    with pytest.raises(InputError, match="times is for a survival model"):
        regress(X, Y.time, gens=0).to_python(times=[1])
