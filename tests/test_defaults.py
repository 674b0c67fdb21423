"""Ordinary data that must get the right answer with no option set."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from benchmarks import ordinary
from tests.fits import classify, noise, regress

pytestmark = pytest.mark.filterwarnings("error")
SLICE = list(ordinary.cases([400], range(1)))[::3]


@pytest.mark.parametrize("case", SLICE, ids=lambda case: f"{case.target}-{case.loss}")
def test_a_fit_is_not_behind_a_constant_or_a_line_and_its_total_balances(case):
    outcome = ordinary.measure(case, gens=4, pop_size=32, n_jobs=1, device="cpu")
    assert not outcome.is_wrong, outcome


@pytest.mark.parametrize("seed", range(4))
def test_a_target_of_mostly_zeros_gets_its_mean(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(3000, 3)), columns=list("abc"))
    y = 100 * np.maximum(0, 2 * X.a + X.b + random.normal(size=3000) - 2)
    predicted = regress(X[:1000], y[:1000]).predict(X)
    assert predicted[:1000].mean() == pytest.approx(y[:1000].mean(), rel=0.01)
    assert r2_score(y[1000:], predicted[1000:]) > 0.62


@pytest.mark.parametrize("seed", range(4))
def test_counts_with_small_exposures_get_their_two_terms(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(3000, 4)), columns=list("abcd"))
    exposure = np.exp(random.uniform(np.log(0.003), 0, 3000))
    counts = random.poisson(exposure * np.exp(0.5 + 0.5 * X.a - 0.3 * X.b))
    model = regress(X, counts / exposure, exposure, loss="poisson")
    assert set(model.features_.formula[model.features_.importance > 0.06]) == {"a", "b"}


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_one_wild_value_among_eight_leaves_the_line(loss):
    X = pd.DataFrame({"x": np.arange(1.0, 9)})
    y = (2 * X.x + 5) * np.r_[np.ones(7), 100]
    np.testing.assert_allclose(regress(X, y, loss=loss, gens=40).predict(X), 2 * X.x + 5, rtol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_no_term_rests_on_a_row_or_two(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.lognormal(size=(37, 4)), columns=list("abcd"))
    y = X.sum(axis=1) + 0.01 * random.normal(size=37) + 0.5 * (np.arange(37) < 2)
    model = regress(X, y, gens=60)
    for name, values in zip(
        model.features_.formula, np.transpose(np.asarray(model.transform(X))), strict=True
    ):
        squares = np.sort(np.square(values - np.median(values)))
        assert name in X or squares[:-2].sum() > 0.02 * squares.sum(), name


@pytest.mark.parametrize("few", [4, 5, 200, 20_000])
def test_counts_as_weights_are_evidence(few):
    X, y, counts = pd.DataFrame({"treated": [0, 0, 1, 1]}), [1, 0, 1, 0], [few, 4 * few, 4 * few, few]
    chances = classify(X, y, counts).predict_proba(X)[::2, 1]
    np.testing.assert_allclose(chances, [0.2, 0.8], atol=0.08 if few < 100 else 0.005)


def test_the_intervals_of_weighted_cells_are_those_of_their_rows():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.integers(4, size=20_000)})
    rows["y"] = 10 * rows.x + random.normal(0, 2, 20_000).round()
    cells = rows.value_counts().reset_index()
    low, high = np.transpose(
        regress(cells[["x"]], cells.y, cells["count"]).predict_interval(rows[["x"]], 0.5)
    )
    assert (
        np.mean((low < rows.y - 0.3) & (rows.y + 0.3 < high))
        < 0.5
        < np.mean((low <= rows.y + 0.3) & (rows.y - 0.3 <= high))
        < 0.65
    )


def test_an_interval_far_beyond_the_data_allows_for_another_form():
    X = pd.DataFrame({"t": np.linspace(0, 5, 60)})
    model = regress(X, 100 / (1 + np.exp(6.5 - X.t)) + 0.2 * noise(60), gens=60)
    (near_low, near_high), (low, high) = model.predict_interval(pd.DataFrame({"t": [4.0, 15.0]}))
    assert near_high - near_low < 1.5 and low < 100 < high


def test_the_interval_of_an_exact_law_stays_narrow_beyond_the_data():
    X = pd.DataFrame({"r": np.linspace(1, 5, 60)})
    np.testing.assert_allclose(regress(X, 3 * X.r**2).predict_interval(X[-1:] * 3), [[675, 675]], rtol=1e-6)


@pytest.mark.parametrize("function", [np.log, np.sqrt, lambda x: x**0.3])
def test_a_negative_number_is_never_mirrored(function):
    X = pd.DataFrame({"balance": np.geomspace(100, 20_000, 200)})
    model = regress(X, 10 * function(X.balance), gens=30)
    assert model.predict(pd.DataFrame({"balance": [-5000.0]})) == pytest.approx(10 * function(100), rel=1e-3)


def test_one_level_does_not_let_the_others_blow_up():
    X = pd.DataFrame({"year": np.tile(np.arange(1.0, 6), 60), "kind": np.repeat(list("abc"), 100)})
    steep = 'exp(0.3*year*((kind == "c") + 2))'
    y = np.exp(0.3 * X.year * ((X.kind == "c") + 2)) + 15 * noise(300)
    model = regress(X, y, required_features=[steep], gens=0)
    edge, later = model.predict(pd.DataFrame({"year": [5.0, 7.0], "kind": "a"}))
    assert later == edge


def test_years_beside_a_trend_give_no_warning():
    X = pd.DataFrame({"year": np.arange(1950.0, 2020), "other": noise(70)})
    assert (
        regress(X, 1.03 ** (X.year - 1950) * (1 + 0.02 * noise(70, 2))).score(X, 1.03 ** (X.year - 1950))
        > 0.99
    )
