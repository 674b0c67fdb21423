"""A required effect is not shrunk."""

import numpy as np
import pandas as pd
import pytest

from tests.fits import classify, regress

random, ROWS = np.random.default_rng(0), 1500
X = pd.DataFrame(
    {
        "area": random.choice(list("abcdef"), ROWS, p=[0.4, 0.3, 0.2, 0.05, 0.03, 0.02]),
        "use": random.choice(["work", "home", "both", None], ROWS),
        "age": random.uniform(18, 80, ROWS),
        "years": random.uniform(0.2, 1, ROWS),
    }
)
MEAN = np.exp(0.1 * (X.area == "b") + 0.4 * X.use.isna() - (X.age - 50) / 40)
COUNTS = random.poisson(MEAN * X.years)
COSTS = random.gamma(COUNTS + 1e-9, 100) * (COUNTS > 0)
REQUIRED = ["effect(area)", "effect(use)"]


def ratios(actual, expected, weights=1.0):
    totals = pd.DataFrame({"actual": actual * weights, "expected": expected * weights})
    sums = pd.concat([totals.groupby(X[name].fillna("gap")).sum() for name in ("area", "use")])
    return sums.actual / sums.expected


@pytest.mark.parametrize(
    ("y", "given"),
    [
        (COUNTS, {"loss": "poisson", "offset": "log(years)"}),
        (COSTS, {"loss": "tweedie"}),
        (COSTS + 20, {"loss": "gamma"}),
        (COSTS, {}),
    ],
)
def test_actual_equals_expected_in_each_level(y, given):
    model = regress(X, y, required_features=REQUIRED, gens=1, **given)
    assert ratios(y, model.predict(X)).to_numpy() == pytest.approx(1, abs=1e-3)
    again = model.refit(X, y, sample_weight=X.years)
    assert ratios(y, again.predict(X), X.years).to_numpy() == pytest.approx(1, abs=1e-3)


def test_so_do_events():
    model = classify(X, COUNTS > 0, required_features=REQUIRED, gens=1)
    assert ratios(COUNTS > 0, model.predict_proba(X)[:, 1]).to_numpy() == pytest.approx(1, abs=1e-3)


def test_a_new_level_gets_the_mean_and_one_with_no_claims_stays_finite():
    y = np.where(X.area == "f", 0, COUNTS)
    model = regress(X, y, loss="poisson", required_features=["effect(area)"], gens=0)
    new, none = model.predict(X[:3].assign(area=["new", "f", "a"]))[:2]
    assert new == pytest.approx(y.mean(), rel=0.05) and 0 < none < 0.01


def test_a_refit_shrinks_the_effects_that_were_not_required():
    y = random.normal(size=ROWS) + 0.5 * (X.area == "b") + 0.3 * (X.area == "c")
    model = regress(X, y, required_features=["effect(area)"], gens=0)
    shrunk = model.set_params(required_features=None).refit(X, y)
    assert np.ptp(shrunk.predict(X)) < np.ptp(y.groupby(X.area).mean()) - 0.005


def test_claims_on_short_covers_do_not_hide_an_effect():
    """By Pearson's plain estimate of the dispersion, the three claims would leave the rest no evidence."""
    years = np.where(X.index < 3, 1e-4, X.years)
    counts = np.where(X.index < 3, 1, COUNTS)
    model = regress(X[["age"]], counts / years, years, loss="poisson", gens=1)
    young, old = model.predict(pd.DataFrame({"age": [30, 70]}))
    assert young / old == pytest.approx(np.e, rel=0.15)
