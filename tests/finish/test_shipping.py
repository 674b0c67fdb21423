"""Tables that are longer than the rows on which the front is fitted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from feat import FeatClassifier, FeatRegressor
from feat.data import compact
from feat.finish import shipping
from feat.search import rules

ROWS = 30_000
FORMULAS = ["a*b", "log(c)"]
GIVEN = {"required_features": FORMULAS, "gens": 0, "max_dim": 2, "device": "cpu", "random_state": 0}


@pytest.fixture(autouse=True)
def short_samples(monkeypatch):
    monkeypatch.setattr(rules, "SAMPLE", 500)
    monkeypatch.setattr(shipping, "FRONT_ROWS", 1000)
    monkeypatch.setattr(compact, "MAX_ROWS", 1000)
    monkeypatch.setattr(compact, "COMPACT_CELLS", 0)


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0.5, 2, (ROWS, 3)), columns=list("abc"))
    features = np.column_stack([X.a * X.b, np.log(X.c)])
    return rng, X, features, features @ [0.6, -1.1] - 0.5


def coefficients(model):
    by_formula = dict(zip(model.features_.formula, np.atleast_2d(model.coef_).T, strict=True))
    return np.array([by_formula[each] for each in FORMULAS]).T


@pytest.mark.parametrize("groups", [None, np.arange(ROWS) // 3], ids=["plain", "held out"])
def test_least_squares_and_ranges_are_those_of_all_the_rows(groups):
    rng, X, features, truth = table()
    y, weights = rng.normal(100 * truth, 100), rng.random(ROWS) * (np.arange(ROWS) > 0)
    model = FeatRegressor(**GIVEN).fit(X, y, weights, groups)
    expected = LinearRegression().fit(features, y, weights)
    assert coefficients(model)[0] == pytest.approx(expected.coef_, abs=0.5)  # 1000 rows err by 5 to 10
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=1)
    highs = sorted(each.high for each in model._fit.model.features)
    assert highs == pytest.approx(sorted(features[1:].max(axis=0)), rel=1e-6)
    assert not any("coefficients are from" in note for note in model._schema.notes)


def test_counts():
    rng, X, features, truth = table()
    y = rng.poisson(np.exp(truth))
    expected = PoissonRegressor(alpha=0).fit(features, y).coef_
    assert coefficients(FeatRegressor(loss="poisson", **GIVEN).fit(X, y))[0] == pytest.approx(
        expected, abs=0.005
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_classes(classes):
    rng, X, features, truth = table()
    y = (np.outer(truth, range(classes)) + rng.gumbel(size=(ROWS, classes))).argmax(axis=1)
    expected = LogisticRegression(C=1e6, tol=1e-8).fit(features, y).predict_proba(features)
    assert abs(FeatClassifier(**GIVEN).fit(X, y).predict_proba(X) - expected).mean() < 0.002


def test_a_note_says_when_time_ends_before_the_rows(monkeypatch):
    monkeypatch.setattr(compact, "CELLS_A_SECOND", 1e20)
    rng, X, _, truth = table()
    notes = FeatRegressor(**GIVEN, max_time=1e-6).fit(X, rng.normal(truth))._schema.notes
    assert "The coefficients are from a random 1,000 of the 30,000 rows." in notes
