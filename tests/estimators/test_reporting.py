import pickle

import pytest

import feat
from feat.errors import InputError


def page_of(model, folder, *rows):
    model.report(folder / "report.html", *rows)
    return (folder / "report.html").read_text(encoding="utf-8")


def test_after_a_fit_the_report_says_that_its_rows_are_training_rows(regressor, problem, tmp_path):
    page = page_of(regressor.select(-1), tmp_path)
    assert f"<b>{regressor.select(-1).score(*problem):.3f}</b> on 500 training rows" in page
    assert "flatters the formula" in page and "boosting" in page and "pop_size=32" in page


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
