import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.pipeline import make_pipeline

import feat
from feat import FeatRegressor, FeatTransformer, attach_series
from feat.errors import InputError

ROWS = 600


@pytest.fixture(scope="module")
def tables():
    generator, size = np.random.default_rng(0), 60 * ROWS
    rows = pd.DataFrame({"id": range(ROWS), "now": generator.integers(500, 700, ROWS)})
    events = pd.DataFrame(
        {
            "id": generator.integers(ROWS, size=size),
            "day": generator.integers(0, 800, size),
            "spend": generator.lognormal(size=size),
            "kind": generator.choice(["sale", "refund"], size),
        }
    )
    return rows, events


@pytest.fixture(scope="module")
def X(tables):
    return attach_series(*tables, before="now")[["spend", "kind"]]


@pytest.fixture(scope="module")
def total(tables):
    rows, events = tables
    ages = rows.now.to_numpy()[events.id] - events.day
    return lambda values, days: np.bincount(events.id, values * ages.between(1, days), ROWS)


def noisy(y, share=0.1):
    return y + share * y.std() * np.random.default_rng(1).normal(size=len(y))


def test_a_fit_finds_a_round_window_and_tunes_another(X, tables, total, quick):
    events = tables[1]
    y = noisy(total(events.spend, 45) - 3 * total(events.kind == "refund", 90))
    model = FeatRegressor(**quick).fit(X, y)
    assert set(model.features_.formula) == {"sum(spend, 45)", 'count(kind == "refund", 90)'}


def test_a_fit_finds_a_ratio_of_windows(X, tables, total, quick):
    spend = tables[1].spend
    model = FeatRegressor(**quick).fit(X, noisy(total(spend, 30) / total(spend, 365)))
    assert model.features_.formula.tolist() == ["sum(spend, 30)/sum(spend, 365)"]


def test_noise_earns_no_window(X, quick):
    model = FeatRegressor(**quick).fit(X, np.random.default_rng(2).normal(size=ROWS))
    assert not [item for item in model._fit.model.inputs if item.window]


def test_a_fit_finds_the_lag_of_one_series_in_hours(quick):
    times = pd.date_range("2024-03-20", periods=700, freq="h", tz="Europe/Berlin")
    load = np.random.default_rng(0).normal(size=700)
    X = attach_series(
        pd.DataFrame({"at": times}), pd.DataFrame({"at": times, "load": load}), None, "at", "at"
    )
    model = FeatRegressor(**quick).fit(X[["load"]][100:], noisy(load[95:-5]))
    assert model.features_.formula.tolist() == ["lag(load, 5/24)"]


@pytest.fixture(scope="module")
def named(X, tables, total, quick):
    formulas = ["max(spend, 17)", 'count(kind == "Refund", 3.5)', "since(spend)", "lag(spend, 40)"]
    return FeatRegressor(**quick | {"gens": 0}, required_features=formulas).fit(X, total(tables[1].spend, 17))


def test_formulas_may_name_any_window_and_it_is_stored_refitted_and_typeset(named, X, tmp_path):
    named.save(tmp_path / "model.json")
    for twin in feat.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(named)):
        np.testing.assert_array_equal(twin.transform(X), named.transform(X))
        assert twin.to_sql() == named.to_sql()
    assert named.refit(X, named.predict(X)).features_.formula.tolist() == named.features_.formula.tolist()
    assert 'count(kind == "refund", 3.5)' in map(str, named.to_sympy().free_symbols)
    assert r"\operatorname{lag}" in named.to_latex() and ", 40)" in named.to_latex()
    assert "max(spend, 17)" in set(named.effects().column)


def test_predict_refuses_series_unlike_those_of_the_fit(named, tables):
    rows, events = tables
    with pytest.raises(InputError, match="needs each row's cutoff"):
        named.predict(attach_series(rows, events))
    dated = (
        rows.assign(now=pd.to_datetime(rows.now, unit="D")),
        events.assign(day=pd.to_datetime(events.day, unit="D")),
    )
    with pytest.raises(InputError, match="were numbers in training, and are now dates"):
        named.predict(attach_series(*dated, before="now"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("sum(kind, 7)", "holds text"),
        ("lag(spend)", r"lag\(load, 7\)"),
        ("sum(spend, 0)", "a length above 0"),
        ('count(kind == "refnud", 7)', "no level 'refnud'. Did you mean 'refund'"),
    ],
)
def test_a_bad_summary_names_its_cause(formula, message, X, quick):
    with pytest.raises(InputError, match=message):
        FeatRegressor(**quick | {"gens": 0}, required_features=[formula]).fit(X, np.arange(ROWS))


@pytest.mark.parametrize("base", [None, LGBMRegressor(n_estimators=30, n_jobs=1, verbose=-1)])
def test_a_transformer_turns_series_into_features_for_boosting(base, X, tables, total, quick):
    y = noisy(total(tables[1].spend, 90))
    transformer = FeatTransformer(base, cv=3, **quick)
    pipeline = make_pipeline(transformer, LGBMRegressor(n_estimators=50, n_jobs=1, verbose=-1))
    assert pipeline.fit(X[:450], y[:450]).score(X[450:], y[450:]) > 0.85
    assert transformer.features_.formula[0] == "sum(spend, 90)"
    assert transformer.transform(X).spend.tolist() == [cell.values[-1] for cell in X.spend]
    assert X.spend.dtype == object
