import pickle
import re

import numpy as np
import pytest

import feat
from feat.errors import InputError
from tests.fits import classify, noise, table


def page_of(model, folder, *rows):
    model.report(folder / "report.html", *rows)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_after_a_fit_the_report_says_that_its_rows_are_training_rows(regressor, problem, tmp_path):
    page = page_of(regressor.select(-1), tmp_path)
    assert f"<b>{regressor.select(-1).score(*problem):.3f}</b> on 500 training rows" in page
    assert "flatters the formula" in page and "boosting" in page and "pop_size=32" in page
    assert "this formula, which has seen them" in page and "ridge, cross-validated" in page


def test_the_baselines_have_the_fit_s_class_weights_and_its_order(tmp_path):
    X = table(600).assign(week=np.arange(600))
    model = classify(X, X.x0 + 2 * noise(600) > 4, gens=0, class_weight="balanced", order="week")
    page = page_of(model, tmp_path)
    balanced = re.search(r"<td>logistic regression.*>([\d.]+)</td></tr>", page)[1]
    assert float(balanced) > 0.62  # without the weights it hardly ever predicts the rare class
    assert "each period from those before" in page and "450 training rows" in page


def test_a_saved_model_holds_no_rows_until_it_is_given_some(regressor, problem, tmp_path):
    regressor.save(tmp_path / "model.json")
    loaded, (X, y) = feat.load(tmp_path / "model.json"), problem
    page = page_of(loaded, tmp_path)
    assert "holds no rows" in page and "<math" in page and "Residuals" not in page
    assert f"<b>{loaded.score(X[:99], y[:99]):.3f}</b> on 99 given" in page_of(
        loaded, tmp_path, X[:99], y[:99]
    )
    assert pickle.loads(pickle.dumps(regressor))._sample is None
    with pytest.raises(InputError, match="both X and y"):
        loaded.report(tmp_path / "report.html", X)


def test_a_notebook_shows_the_formula_once_there_is_one(regressor):
    assert "<math" in regressor._repr_html_() and "<math" in regressor._repr_mimebundle_()["text/html"]
    assert "<math" not in feat.FeatRegressor()._repr_mimebundle_()["text/html"]
