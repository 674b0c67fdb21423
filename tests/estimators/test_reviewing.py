import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import feat
from tests.fits import classify, noise, regress, table


def test_a_rows_reasons_add_up_to_its_prediction(regressor, problem):
    X = problem[0].iloc[::-7]
    reasons = regressor.explain(X)
    assert reasons.columns.tolist() == ["baseline", *regressor.features_.name]
    assert reasons.index.equals(X.index) and reasons.baseline.nunique() == 1
    np.testing.assert_allclose(reasons.sum(axis=1), regressor.predict(X), atol=1e-9)


def test_several_classes_have_reasons_effects_and_terms_each():
    X = table(300)
    y = np.array(list("abc"))[np.digitize(X.x0 + 2 * noise(300), [-1, 1])]
    model = classify(X, y, gens=1)
    sums = model.explain(X).T.groupby(level=1).sum().T
    np.testing.assert_allclose(sums[list("abc")], model.decision_function(X), atol=1e-9)
    assert model.effects().output.nunique() == model.summary(X, y).output.nunique() == 3


def test_a_summary_is_least_squares_on_the_given_rows_and_says_when_it_is_valid():
    X, y = table(), 2 * table().x0 + noise()
    model = regress(X[:300], y[:300], gens=1)
    summary = model.summary(X[300:].filter(items=model.effects().column.unique()), y[300:])
    expected = sm.OLS(y[300:], sm.add_constant(model.transform(X[300:]), prepend=False)).fit(cov_type="HC0")
    np.testing.assert_allclose(summary[["coefficient", "std_error"]].T, [expected.params, expected.bse])
    assert summary.formula.tolist() == [*model.features_.formula, "1"]
    assert "the search did not see" in repr(summary) and "the search did not see" in summary._repr_html_()


def test_a_saved_model_has_effects_and_a_constant_has_none(regressor, problem, tmp_path):
    regressor.save(tmp_path / "model.json")
    loaded, (X, y) = feat.load(tmp_path / "model.json"), problem
    pd.testing.assert_frame_equal(loaded.effects(X), regressor.effects(X))
    assert loaded.effects().query("column == 'a'").value.agg(["min", "max"]).tolist() == [
        X.a.min(),
        X.a.max(),
    ]
    constant = regressor.select(0)
    assert constant.effects().empty and constant.summary(X, y).coefficient.tolist() == [
        pytest.approx(y.mean())
    ]
