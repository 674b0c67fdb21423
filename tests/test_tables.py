"""Curves, cross tables, slopes and folds, as a fit finds them."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from tests.fits import classify, noise, regress, table


def wiggle(x):
    return np.interp(x, [-3, -2, -1, 0.2, 1, 2, 3], [0, 2, -1, -0.5, 2.5, 1, 1.5])


def formulas(model):
    return list(model.features_.formula)


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson", "quantile"])
def test_a_column_s_shape_is_one_curve_with_few_knots(loss):
    X, new = table(3000, 3), table(500, 3, seed=5)
    random = np.random.default_rng(0)
    link = (lambda linear: np.exp(linear / 2 + 1)) if loss == "poisson" else (lambda linear: linear)
    mean, truth = (link(wiggle(each.x0) + 0.5 * each.x1) for each in (X, new))
    model = regress(X, random.poisson(mean) if loss == "poisson" else random.normal(mean), loss=loss, gens=1)
    assert [each for each in formulas(model) if "x0" in each] == ["curve(x0)"]
    curve = model._result.model.features[formulas(model).index("curve(x0)")].expression
    assert 6 <= len(curve.knots) <= 16 and model.score(new, truth) > 0.97
    beyond = model.predict(new[:3].assign(x0=[3.1, 10, 1e6], x1=0.0, x2=0.0))
    assert beyond[0] == beyond[1] == beyond[2]


def test_a_short_formula_that_fits_as_well_is_no_curve():
    X = table(3000, 2) + 3.2
    assert formulas(regress(X, 2 * np.log(X.x0) + noise(3000), gens=1)) == ["log(x0)"]


def test_without_the_function_there_is_no_curve():
    X = table(1500, 2)
    model = regress(X, wiggle(X.x0) + noise(1500), functions=["add", "mul", "relu"], gens=1)
    assert "curve" not in " ".join(model.archive_.formula)


def test_a_curve_of_a_ratio():
    X = table(4000, 3) + 4
    y = wiggle(6 * np.tanh(np.log(X.x0 / X.x1)) / 1.5) + 0.5 * noise(4000)
    model = regress(X, y, gens=4)
    assert formulas(model)[0] in ("curve(x0/x1)", "curve(x1/x0)") and model.score(X, y) > 0.78


def test_a_cross_table_and_a_slope_for_each_level():
    random, rows = np.random.default_rng(0), 6000
    X = pd.DataFrame({name: random.choice(list("abcdef"), rows) for name in ("line", "shift", "town")})
    X["area"] = random.normal(50, 10, rows)
    line, shift, town = (X[name].map(ord).to_numpy() - ord("a") for name in ("line", "shift", "town"))
    truth = random.normal(size=(6, 6))[line, shift] + np.linspace(-0.15, 0.15, 6)[town] * (X.area - 50)
    model = regress(X, truth + noise(rows), gens=1)
    assert {"effect(line, shift)", "effect(town)*(area - 50)"} <= set(formulas(model))
    assert len(formulas(model)) <= 5 and model.score(X, truth) > 0.98


def test_two_wide_categories_are_fitted_as_ridge_regression_fits_them():
    random, rows = np.random.default_rng(0), 12_000
    codes = random.integers(0, [[700], [300]], (2, rows))
    X = pd.DataFrame({"teacher": codes[0], "school": codes[1]}).astype("category")
    truth = random.normal(size=700)[codes[0]] + random.normal(size=300)[codes[1]]
    y, columns = truth + noise(rows), OneHotEncoder().fit_transform(X)
    model = regress(X, y, gens=1)
    assert sorted(formulas(model)) == ["effect(school)", "effect(teacher)"]
    assert model.score(X, truth) > Ridge().fit(columns, y).score(columns, truth) - 0.003


def test_one_column_under_two_names_is_one_term():
    codes = np.random.default_rng(0).integers(5, size=800)
    X = pd.DataFrame({"gears": np.array(list("abcde"))[codes], "gears_text": np.array(list("vzxyw"))[codes]})
    assert formulas(regress(X, codes % 3 + noise(800))) == ["effect(gears)"]


def test_a_curve_keeps_a_monotone_constraint():
    X = table(3000, 2)
    y = np.interp(X.x0, [-3, -2, -1.5, 0, 0.5, 1.5, 2, 3], [0, 0, 2, 1.8, 4, 3.9, 6, 6]) + noise(3000)
    model = regress(X, y, monotonic_cst={"x0": 1}, gens=1)
    predicted = model.predict(pd.DataFrame({"x0": np.linspace(-9, 9, 999), "x1": 0.0}))
    assert formulas(model) == ["curve(x0)"] and (np.diff(predicted) >= 0).all() and model.score(X, y) > 0.78


@pytest.mark.parametrize("size", [12, 25, 60])
def test_max_size_counts_the_numbers_in_tables(size):
    X = table(2000, 2).assign(town=np.arange(2000) % 20).astype({"town": "category"})
    model = regress(
        X, wiggle(X.x0) + wiggle(-X.x1) + np.arange(2000) % 20 % 3 + noise(2000), max_size=size, gens=1
    )
    assert model.archive_.nodes.max() <= size


def test_classes_get_curves():
    X = table(3000, 2)
    scores = np.column_stack([wiggle(X.x0), wiggle(-X.x0), X.x1]) + np.random.default_rng(0).gumbel(
        size=(3000, 3)
    )
    assert Counter(formulas(classify(X, scores.argmax(axis=1), gens=1)))["curve(x0)"] == 3


def test_conditions_on_whole_numbers_are_written_in_whole_numbers():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"visits": random.poisson(2, 2000), "rooms": random.integers(1, 9, 2000)})
    model = regress(X, 1.8 * (X.visits == 0) + 2 * (X.rooms > 4) + 0.3 * noise(2000), gens=1)
    assert set(formulas(model)) in ({"visits == 0", "rooms > 4"}, {"visits == 0", "rooms < 5"})


@pytest.mark.parametrize(("rows", "error"), [(300, 2.0), (300, 0.01), (40_000, 2.0)])
def test_a_true_term_is_stable_and_an_idle_one_is_not(rows, error):
    X = table(rows, 3)
    y = X.x0 * X.x1 + error * noise(rows)
    assert regress(X, y, gens=1).features_.set_index("formula").stability["x0*x1"] == 1
    given = regress(X, y, required_features=["x0*x1", "x2"], gens=0).features_.set_index("formula")
    assert given.stability["x0*x1"] == 1 and given.stability["x2"] < 0.5


def subjects(count, seed):
    """Ten visits each. Two columns are fixed for a subject and mean nothing; the subject has an effect."""
    random, who = np.random.default_rng(seed), np.repeat(np.arange(count), 10)
    X = pd.DataFrame(random.normal(size=(count, 2))[who], columns=["height", "income"])
    X["dose"] = random.normal(size=len(who))
    return X, X.dose + 2 * random.normal(size=count)[who] + 0.5 * random.normal(size=len(who)), who


@pytest.mark.parametrize("seed", range(3))
def test_with_groups_no_term_memorises_a_subject(seed):
    (X, y, who), (new, y_new, _) = subjects(60, seed), subjects(500, 9)
    model = regress(X, y, gens=0).set_params(gens=12).fit(X, y, groups=who)
    assert model.score(new, y_new) > 0.12 and len(model.features_) <= 3


def test_with_groups_the_intervals_are_for_new_subjects():
    (X, y, who), (new, y_new, _) = subjects(150, 0), subjects(500, 9)
    model = regress(X, y, gens=0).set_params(gens=1).fit(X.assign(ward=[f"w{i}" for i in who]), y, groups=who)
    low, high = np.transpose(model.predict_interval(new.assign(ward="w0").assign(ward=None), 0.9))
    assert 0.85 < np.mean((low <= y_new) & (y_new <= high)) < 0.96


def test_a_curve_that_is_a_line_is_written_as_one():
    X = table(3000, 2)
    model = regress(X, 2 * X.x0 + noise(3000), starting_features=["curve(x0)"], gens=0)
    for row in model.archive_.index:
        assert "curve" not in model.select(row).get_model()


def test_what_scales_with_a_level_is_one_table_and_not_a_term_for_each():
    random, rows = np.random.default_rng(0), 4000
    X = pd.DataFrame({"shop": random.choice(list("abcde"), rows), "weekday": random.integers(7, size=rows)})
    X["promo"] = random.random(rows) < 0.1
    size = X.shop.map(dict(zip("abcde", [100, 40, 250, 70, 500], strict=True)))
    truth = size * (1 + 0.3 * (X.weekday >= 5) + 0.4 * X.promo)
    model = regress(X, random.poisson(truth), gens=30)
    assert len(formulas(model)) <= 5 and not any("shop ==" in each for each in formulas(model))
    assert model.score(X, truth) > 0.9995


def test_a_new_level_is_an_average_one_beside_another_table_s_odd_level():
    random, rows = np.random.default_rng(0), 1500
    X = pd.DataFrame({name: random.choice(list("abcd"), rows) for name in ("roof", "garage")})
    X.loc[:3, "roof"] = ["w", "x", "y", "z"]
    y = X.roof.map(ord).clip(upper=101).replace(101, 90) + X.garage.map(ord) / 4 + noise(rows)
    model = regress(X, y, gens=1)
    new, *known = model.predict(pd.DataFrame({"roof": "a", "garage": ["new", *"abcd"]}))
    assert new == pytest.approx(np.mean(known), abs=0.05) and np.ptp(known) > 0.5


def test_a_month_and_a_day_are_not_divided():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"month": random.integers(1, 13, 3000), "day": random.integers(1, 32, 3000)})
    y = np.minimum(X.month / X.day, 2) + noise(3000)
    assert not any("/" in each for each in formulas(regress(X, y, gens=30)))
    assert any("/" in each for each in formulas(regress(X.set_axis(["a", "b"], axis=1), y, gens=30)))
