"""Offsets, and the losses for counts and costs."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_tweedie_deviance

import feat
from feat.errors import InputError
from tests.fits import by_sympy, classify, every_row, noise, regress, table

ROWS = 3000
X = table(ROWS, 3).assign(exposure=np.random.default_rng(5).uniform(0.1, 4, ROWS))
LINEAR = 0.3 * X.x0 - 0.1 * X.x1**2 + np.log(X.exposure)
TERMS = ["x0", "x1**2"]
OFFSET = {"offset": "log(exposure)"}


def amounts(power):
    rng, mean = np.random.default_rng(1), np.exp(LINEAR)
    if power != 1.5:
        return rng.poisson(mean) if power == 1 else rng.gamma(3, 1000 * mean)
    return rng.gamma(rng.poisson(2 * mean**0.5), 500 * mean**0.5)


@pytest.fixture(scope="module")
def claims():
    return regress(X, amounts(1), loss="poisson", **OFFSET)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_given_terms_get_the_glms_coefficients_and_the_search_finds_as_good(loss, power):
    y, family = amounts(power), sm.families.Tweedie(sm.families.links.Log(), power)
    given = regress(X, y, loss=loss, required_features=TERMS, gens=0, **OFFSET)
    design = sm.add_constant(given.transform(X)[:, :-1], prepend=False)
    glm = sm.GLM(y, design, sm.families.Poisson() if power == 1 else family, np.log(X.exposure)).fit()
    assert (abs([*given.coef_[:-1], given.intercept_] - glm.params) < 0.5 * glm.bse).all()
    np.testing.assert_allclose(given.summary(X, y).coefficient, glm.params, 1e-5)

    found = regress(X, y, loss=loss, **OFFSET)
    deviance = mean_tweedie_deviance(y, found.predict(X), power=power)
    assert found.archive_.query("chosen").loss.item() == pytest.approx(deviance)
    assert deviance < 1.005 * glm.deviance / ROWS and len(found.features_) <= 5
    np.testing.assert_allclose(found.ml_.predict(found.transform(X)), found.predict(X))


def test_twice_the_exposure_is_twice_the_claims_in_every_model(claims):
    for model in every_row(claims):
        np.testing.assert_allclose(model.predict(X.assign(exposure=2 * X.exposure)), 2 * model.predict(X))
    constant = claims.select(0)
    assert constant.features_.formula.tolist() == ["log(exposure)"]
    assert constant.predict(X).sum() == pytest.approx(amounts(1).sum(), rel=0.01)
    assert "exposure" not in {*claims.effects().column}


def test_the_offset_is_saved_exported_explained_and_reported(claims, tmp_path):
    claims.save(tmp_path / "model.json")
    exported, expected = {}, claims.predict(X)
    exec(claims.to_python(), exported)
    for predicted in [
        feat.load(tmp_path / "model.json").predict(X),
        pickle.loads(pickle.dumps(claims)).predict(X),
        exported["predict"](X),
        np.exp(by_sympy(claims, X)),
        np.exp(claims.explain(X).sum(axis=1)),
    ]:
        np.testing.assert_allclose(predicted, expected)
    claims.report(tmp_path / "report.html", X, amounts(1))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ["the GLM", "deviance", "Calibration", "is the offset"])


def test_another_models_prediction_is_an_offset_for_numbers_and_for_two_classes():
    rows = X.assign(other=100 + 3 * np.sin(5 * X.x2))
    y = rows.other + 2 * X.x0 + noise(ROWS)
    for more in [{}, {"loss": "huber"}, {"scorer": "r2"}]:
        model = regress(rows, y, offset="other", gens=1, **more)
        assert model.features_.formula.tolist() == ["x0", "other"]
        assert model.coef_.tolist() == [pytest.approx(2, abs=0.05), 1]
    y = np.random.default_rng(0).logistic(rows.other - 100 + X.x0) > 0
    model = classify(rows, y, offset="other", gens=1)
    assert model.coef_.tolist() == [[pytest.approx(1, abs=0.1), 1]]
    assert model.predict_proba(rows)[:, 1].mean() == pytest.approx(y.mean(), abs=0.005)


def test_an_exposure_that_never_varied_or_is_the_only_column():
    model = regress(X.assign(exposure=1.0), amounts(1), loss="poisson", gens=0, **OFFSET)
    np.testing.assert_allclose(model.predict(X), model.predict(X.assign(exposure=1.0)) * X.exposure)
    alone = regress(X[["exposure"]], amounts(1), loss="poisson", gens=1, **OFFSET)
    assert alone.features_.formula.tolist() == ["log(exposure)"]


@pytest.mark.parametrize(("cell", "shown"), [(0, "0"), (-1, "-1"), (np.nan, "missing")])
def test_an_offset_that_is_not_finite_is_refused(claims, cell, shown):
    bad, y = X.assign(exposure=X.exposure.mask(X.index == 7, cell)), amounts(1)
    for call in [
        lambda: regress(bad, y, **OFFSET),
        lambda: claims.predict(bad),
        lambda: claims.summary(bad, y),
    ]:
        with pytest.raises(
            InputError, match=f"offset is not finite in 1 of .* row 7 .* 'exposure' is {shown}"
        ):
            call()
    assert len(regress(bad, y, X.index != 7, loss="poisson", gens=0, **OFFSET).features_) > 1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"offset": "log(exposur)"}, "In the offset.*exposure"),
        ({"offset": X.exposure}, "offset must be a formula"),
        ({"offset": "x0", "ml": Ridge()}, "take no offset"),
        ({"loss": "gamma"}, "above 0"),
        ({"loss": "tweedie", "power": 3}, "power must be a number from 1 to 2"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(InputError, match=message):
        regress(X, pd.Series(amounts(1)), **params)
