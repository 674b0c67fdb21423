"""Each loss, several targets, classes and the choice of linear model, end to end."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model as lm
from sklearn import metrics
from sklearn.base import clone

from tests.fits import assert_front, classify, every_row, law, noise, regress, table

pytestmark = pytest.mark.filterwarnings("error")
X, NEW = table(), table(2000, seed=9)
Y = law(X)


def assert_losses(model, recompute):
    assert_front(model)
    assert [recompute(row) for row in every_row(model)] == pytest.approx(list(model.archive_.loss), abs=1e-9)


@pytest.mark.parametrize("loss", ["huber", "quantile"])
@pytest.mark.parametrize("size", [100, -1e6])
def test_a_robust_loss_ignores_outliers(loss, size):
    y = Y + 0.1 * noise() + size * (np.arange(500) % 20 == 0)
    model = regress(X, y, loss=loss, gens=30)
    assert model.score(NEW, law(NEW)) > 0.98
    assert_front(model)


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_far_targets_that_a_column_explains_are_fitted(loss):
    data = X.assign(rare=np.arange(500) % 20 == 0)
    y = X.x0 * X.x1 + 1000 * data.rare + 0.1 * noise()
    assert abs(regress(data, y, loss=loss, gens=14).predict(data) - y).max() < 1


@pytest.mark.parametrize("level", [0.3, 5, 1e4])
def test_poisson_finds_the_rate(level):
    y = np.random.default_rng(0).poisson(level * np.exp(0.25 * X.x0 * X.x1))
    model = regress(X, y, loss="poisson", gens=14)
    assert (
        np.median(abs(np.log(model.predict(NEW) / level) - 0.25 * NEW.x0 * NEW.x1)) < 0.05 + 0.1 / level**0.5
    )
    assert_losses(model, lambda row: metrics.mean_poisson_deviance(y, row.predict(X)))


@pytest.mark.parametrize("rows", [400, 3000])
@pytest.mark.parametrize("quantile", [0.02, 0.5, 0.9])
def test_a_quantile_covers_its_share(rows, quantile):
    data = table(rows)
    y, new = (d.x0 * d.x1 + (2 + d.x2 / 2) * noise(len(d)) for d in (data, NEW))
    model = regress(data, y, loss="quantile", quantile=quantile, gens=14, pop_size=32)
    assert np.mean(y <= model.predict(data)) == pytest.approx(quantile, abs=0.02)
    assert np.mean(new <= model.predict(NEW)) == pytest.approx(quantile, abs=1.5 / rows**0.5)
    assert_losses(model, lambda row: metrics.mean_pinball_loss(y, row.predict(data), alpha=quantile))


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_a_robust_loss_fits_a_law_exactly(loss):
    model = regress(X, 2 * X.x0 * X.x1 + 1, loss=loss)
    np.testing.assert_allclose(model.predict(NEW), 2 * NEW.x0 * NEW.x1 + 1, atol=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_many_targets_on_different_scales(loss):
    parts = np.column_stack([X.x0 * X.x1, X.x2, X.x3**2, X.x0, X.x1 - X.x2, X.x3])
    y = (parts + 0.05 * np.random.default_rng(0).normal(size=parts.shape)) * np.logspace(-9, 9, 6)
    model = regress(X, np.column_stack([y, np.full(500, 4.0)]), loss=loss, gens=100, pop_size=32)
    predicted = model.predict(X)
    assert (metrics.r2_score(y, predicted[:, :6], multioutput="raw_values") > 0.99).all()
    np.testing.assert_allclose(predicted[:, 6], 4)
    assert_front(model)


def test_seven_targets_of_wildly_different_scales_and_levels():
    parts = np.column_stack([X.x0 * X.x1, X.x2, X.x3**2, np.sin(X.x0), X.x1 - X.x2, X.x3, X.x2 * X.x3])
    scales, levels = np.logspace(-30, 30, 7), np.array([0, 1e6, 0, -50, 0, 1e3, 0])
    noisy = parts + 0.05 * np.random.default_rng(0).normal(size=parts.shape)
    model = regress(X, (noisy + levels) * scales, gens=100, pop_size=32)
    found = model.predict(X) / scales - levels
    assert (metrics.r2_score(parts, found, multioutput="raw_values") > 0.995).all()
    assert_front(model)


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson", "quantile"])
def test_relative_weights_hold_in_the_search_and_the_fit(loss):
    weights = np.where(np.arange(500) % 2, 1.0, 1e-6)
    truth = np.exp(X.x0 * X.x1 / 9) if loss == "poisson" else X.x0 * X.x1 + 20
    model = regress(X, np.where(weights == 1, truth + 0.01 * noise(), 20 + 5 * X.x2), weights, loss=loss)
    assert model.score(X, truth) > 0.99


@pytest.mark.parametrize("classes", [2, 3, 8, 30])
def test_classes_that_a_formula_separates(classes):
    data = table(900)
    edges = np.quantile(data.x0 * data.x1, np.arange(1, classes) / classes)
    y, new = (np.digitize(d.x0 * d.x1, edges) for d in (data, NEW))
    model = classify(data, y, pop_size=32)
    assert np.mean(abs(model.predict(NEW) - new) <= classes // 30) > 0.9
    np.testing.assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)
    assert_losses(model, lambda row: -np.log(row.predict_proba(data)[np.arange(900), y]).mean())


def test_classes_with_nothing_to_learn_get_their_shares():
    y = np.arange(500) % 10 < 3
    np.testing.assert_allclose(classify(X, y).predict_proba(NEW)[:, 1], 0.3, atol=0.05)


def test_only_bools_and_categories():
    data = pd.DataFrame({"p": X.x0 > 0, "q": X.x1 > 0, "town": pd.cut(X.x2, 4, labels=list("abcd"))})
    y = (data.p ^ data.q) + 2.0 * ((data.town == "c") & data.p)
    assert regress(data, y, gens=14).score(data, y) > 1 - 1e-9
    assert classify(data, y.astype(int), gens=14).score(data, y) == 1


@pytest.mark.parametrize(
    "ml",
    [lm.Ridge(100), lm.Lasso(0.1), lm.LassoCV(), lm.Lars(), lm.HuberRegressor(), lm.GammaRegressor()],
    ids=repr,
)
def test_the_coefficients_are_those_of_ml(ml):
    y = Y + 20 + 0.3 * noise()
    model = regress(X, y, ml=ml)
    features = model.transform(X)
    np.testing.assert_allclose(model.predict(X), clone(ml).fit(features, y).predict(features), rtol=1e-3)
    np.testing.assert_allclose(model.predict(X), model.ml_.predict(features))
    assert_losses(model, lambda row: np.mean((row.predict(X) - y) ** 2))


def test_a_classifier_s_ml():
    y, ml = np.digitize(Y, [-1, 1]), lm.LogisticRegression(C=0.1)
    model = classify(X, y, ml=ml)
    features = model.transform(X)
    expected = clone(ml).fit(features, y).predict_proba(features)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-2)
