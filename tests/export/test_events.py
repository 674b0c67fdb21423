import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from feat import attach_series
from feat.data.series import with_horizon
from feat.errors import InputError
from feat.export.onnx import to_onnx
from feat.export.sql import to_sql
from feat.model.fitted import Feature, Link, Model
from feat.program.expression import column
from tests.data.events import SUMMARIES, hourly, on_clock, with_another_future
from tests.export import engines


def model_of(X, items=SUMMARIES):
    inputs = tuple(replace(item, fill=-1.0, join=X[item.column].iloc[0].measurements.join) for item in items)
    features = tuple(Feature(column(k), 0.0, 0.0, 1.0, None, 0.0) for k in range(len(inputs)))
    return Model(inputs, features, np.ones((1, len(inputs))), np.zeros(1), Link.IDENTITY, ("y",), (), 1, 0, 1)


def features(found):
    return np.array([values for name, values in found.items() if name.startswith("feat")], dtype=float)


def queried(connection, dialect, model, rows, events):
    with engines.temporary_table(connection, events, dialect, "events"):
        return features(engines.run_sql(connection, model, rows, dialect))


@pytest.fixture(params=["python", "sqlite", "duckdb", "postgres"])
def export(request):
    """A function of a model, its rows and their events, which gives the features."""
    if request.param == "python":
        yield lambda model, rows, events: engines.load_python(model)["transform"](rows, events).T
    elif request.param == "postgres":
        yield lambda *given: queried(request.getfixturevalue("postgres"), "postgres", *given)
    else:
        with closing((sqlite3 if request.param == "sqlite" else duckdb).connect(":memory:")) as connection:
            yield lambda *given: queried(connection, request.param, *given)


@pytest.mark.parametrize(("clock", "horizon"), [("numbers", 0), ("autumn", 0), ("plain", 3 / 24)])
def test_an_export_gives_the_features_of_predict_and_no_future_changes_them(export, clock, horizon):
    rows, events = hourly(0)
    X = attach_series(*on_clock(rows, events, clock), before="now")
    model = model_of(X := X.assign(**{name: with_horizon(X[name], horizon) for name in ("spend", "kind")}))
    wanted = features(engines.run_model(model, X))
    changed = with_another_future(events, 0, rows.now[5], 0)
    found = export(model, *on_clock(rows, changed, clock))
    is_shielded = (rows.id != 0) | (rows.now <= rows.now[5])
    np.testing.assert_allclose(found[:, is_shielded], wanted[:, is_shielded], rtol=1e-7, atol=1e-9)
    assert not np.allclose(found, wanted)


@pytest.mark.parametrize(("on", "before"), [("id", None), (None, "now")])
def test_no_cutoff_or_no_id_and_events_of_truth_values(export, on, before):
    rows, events = hourly(1)
    events = events.assign(spend=events.spend > 1)[["day", "spend", *filter(None, [on])]]
    X = attach_series(rows, events, on, before=before)
    model = model_of(X, [item for item in SUMMARIES if item.column == "spend" and not item.window][:-1])
    np.testing.assert_allclose(export(model, rows, events), features(engines.run_model(model, X)), atol=1e-9)


def test_python_reads_attached_cells_and_refuses_what_predict_does():
    rows, events = on_clock(*hourly(0), "spring")
    X = attach_series(rows, events, before="now")
    transform = engines.load_python(model := model_of(X))["transform"]
    np.testing.assert_allclose(transform(X).T, features(engines.run_model(model, X)), rtol=1e-7, atol=1e-9)
    with pytest.raises(ValueError, match="Give the events"):
        transform(rows)
    with pytest.raises(ValueError, match="its time zone"):
        transform(rows.assign(now=rows.now.dt.tz_localize(None)), events)
    with pytest.raises(ValueError, match="'now' needs a date"):
        transform(rows.assign(now=pd.NaT), events)


def test_sql_gives_null_for_a_row_with_no_cutoff():
    rows, events = hourly(0)
    model = model_of(attach_series(rows, events, before="now"), SUMMARIES[:3])
    with closing(sqlite3.connect(":memory:")) as connection:
        found = queried(connection, "sqlite", model, rows.assign(now=rows.now.mask(rows.index == 2)), events)
    assert np.isnan(found).all(axis=0).tolist() == (rows.index == 2).tolist()


def test_each_series_may_have_its_table_and_other_exports_refuse():
    model = model_of(attach_series(*hourly(0), before="now"))
    query = sqlglot.parse_one(
        to_sql(model, dialect="tsql", events={"spend": "a.b", "kind": "c'"}), read="tsql"
    )
    assert {"b", "c'", "data"} <= {table.name for table in query.find_all(sqlglot.exp.Table)}
    with pytest.raises(InputError, match="no table for the series 'kind'"):
        to_sql(model, events={"spend": "sales"})
    with pytest.raises(InputError, match="Export it as Python or SQL"):
        to_onnx(model)
