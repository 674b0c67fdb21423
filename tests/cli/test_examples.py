import re
import runpy
from functools import partial

import pytest

import feat


@pytest.mark.parametrize(
    ("script", "estimator", "least"),
    [("quickstart.py", "FeatRegressor", 0.6), ("classification.py", "FeatClassifier", 0.85)],
)
def test_an_example_prints_a_formula_that_predicts(script, estimator, least, configs, monkeypatch, capsys):
    monkeypatch.setattr(feat, estimator, partial(getattr(feat, estimator), gens=3, pop_size=32, n_jobs=1))
    model = runpy.run_path(str(configs.parent / "examples" / script))["model"]
    printed = capsys.readouterr().out
    assert model.get_model() in printed
    assert float(re.search(r"Test \w+: (\S+)", printed)[1]) > least
