import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from sklearn.model_selection import cross_val_score

import feat
from feat.errors import InputError
from feat.report.rows import Rows
from feat.report.survival import kaplan_meier
from tests.fits import QUICK, by_sympy, table

X = table(1200)
RISK = 0.5 * X.x0 + 0.3 * X.x1 * X.x2
TIME, END = np.random.default_rng(0).exponential([10 * np.exp(-RISK), np.full(len(X), 20)])
Y = pd.DataFrame({"time": np.ceil(np.minimum(TIME, END)), "event": TIME < END})


def survive(y=Y, X=X, groups=None, **params):
    return feat.FeatSurvival(**QUICK | params).fit(X, y, groups=groups)


@pytest.fixture(scope="module")
def model():
    return survive()


def test_the_search_finds_the_risk(model):
    assert np.corrcoef(model.predict(X), RISK)[0, 1] > 0.995 and len(model.features_) <= 3
    assert model.score(X, Y) == pytest.approx(concordance_index(Y.time, -model.predict(X), Y.event))
    np.testing.assert_allclose(model.transform(X) @ model.coef_, model.predict(X))


def test_given_terms_and_ties_it_is_lifelines_model():
    given = survive(required_features=["x0", "x1*x2"], gens=0)
    terms = pd.DataFrame(given.transform(X), columns=["a", "b"])
    cox = CoxPHFitter().fit(terms.join(Y), "time", "event")
    assert (abs(given.coef_ - cox.params_) < 0.5 * cox.standard_errors_).all()
    np.testing.assert_allclose(given.summary(X, Y).coefficient, cox.params_, 1e-4)


def test_a_strong_risk_is_found_and_the_loss_is_the_partial_likelihood():
    rows, random = table(150), np.random.default_rng(1)
    times = random.exponential(np.exp(-2 * rows.x2 - rows.x0 * rows.x1))
    y = pd.DataFrame({"time": times, "event": True})
    strong = survive(y, rows)
    assert sorted(strong.features_.formula) == ["x0*x1", "x2"]
    cox = CoxPHFitter().fit(pd.DataFrame(strong.transform(rows), columns=["a", "b"]).join(y), "time", "event")
    loss = strong.archive_.query("chosen").loss.item()
    assert loss == pytest.approx(-cox.log_likelihood_ / len(y), rel=0.01)


def test_survival_probabilities_are_the_true_ones(model):
    times = np.array([0, 1, 5, 20])
    chances = model.predict_survival(X, times)
    assert (chances[:, 0] == 1).all() and abs(
        chances - np.exp(-np.outer(np.exp(RISK), times) / 10)
    ).mean() < 0.02
    expected = KaplanMeierFitter().fit(Y.time, Y.event).predict(times)
    np.testing.assert_allclose(kaplan_meier(Rows(X.T, Y.to_numpy(float), np.ones(len(X))), times), expected)
    np.testing.assert_allclose(model.select(0).predict_survival(X[:1], times)[0], expected, atol=0.01)


def test_it_is_saved_exported_and_reported(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded, exported = feat.load(tmp_path / "model.json"), {}
    np.testing.assert_array_equal(loaded.predict_survival(X, [3, 9]), model.predict_survival(X, [3, 9]))
    exec(loaded.to_python(), exported)
    np.testing.assert_allclose([exported["predict"](X), by_sympy(loaded, X)], [model.predict(X)] * 2)
    model.report(tmp_path / "report.html", X, Y)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Survival by risk group" in page and "The formula beats the linear Cox model: C better" in page


def test_scikit_survivals_array_groups_an_offset_and_cross_validation():
    y = np.array(list(zip(Y.event, Y.time, strict=True)), dtype=[("died", "?"), ("days", "f8")])
    fitted = survive(y, X.assign(known=0.5 * X.x0), np.arange(len(X)) // 3, offset="known")
    assert fitted.get_model().startswith("log_hazard_ratio(died) =") and "x0" not in fitted.get_model()
    assert cross_val_score(feat.FeatSurvival(**QUICK | {"gens": 0}), X, y, cv=2).min() > 0.65


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.assign(time=Y.time - 2), "'time' is negative"),
        (Y.assign(event=False), "no events"),
        (Y.assign(event=Y.event + 1), "'event' is 2"),
        (Y.assign(time=Y.time.mask(Y.index == 3)), "'time' is missing"),
        (Y.time, "columns 'time' and 'event'"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(InputError, match=message):
        survive(y)


def test_bad_times_and_one_event(model):
    with pytest.raises(InputError, match="times must be"):
        model.predict_survival(X, [-1])
    once = survive(Y.assign(event=Y.index == 0), groups=np.arange(len(X)), gens=1)
    assert np.isfinite(once.predict_survival(X, [5])).all()
