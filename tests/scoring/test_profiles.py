"""Features on more rows than the sample that they are first measured on."""

import tracemalloc

import numpy as np
import pytest

from feat.data.inputs import Input
from feat.program.evaluate import evaluate
from feat.program.parse import parse
from feat.scoring import profiles, tuning
from tests.problems import judged, make_problem, uniform_columns

ROWS = 20_000


@pytest.fixture(params=[True, False], ids=["spans", "no spans"])
def problem(request, monkeypatch):
    monkeypatch.setattr(profiles, "SAMPLE_ROWS", 1000)
    columns = uniform_columns(ROWS, 3, 1, 3)
    columns[1, -1], columns[2, -20:] = 0, 5000
    y = 2 * np.sin(3 * columns[0]) + 7 * (columns[2] > 10) + np.random.default_rng(0).normal(0, 0.1, ROWS)
    spans = [(each.min(), each.max()) if request.param else None for each in columns]
    return make_problem(columns, y, inputs=tuple(Input(f"x{i}", span=span) for i, span in enumerate(spans)))


@pytest.mark.parametrize("text", ["log(x1)", "tanh(x0/x1)", "exp(x2)", "x0 - x0"])
def test_a_feature_that_fails_on_a_late_row_has_no_scale(problem, text):
    assert problem.profile(parse(text, problem.survey.inputs)).scale == 0


@pytest.mark.parametrize("text", ["sin(3*x0)", "x2", "relu(x2 - 10)"])
def test_the_scale_allows_for_late_rows(problem, text):
    profile = problem.profile(feature := parse(text, problem.survey.inputs))
    values = evaluate(feature, problem.columns, ROWS)
    assert profile.scale == pytest.approx(values.std(), rel=0.05)
    np.testing.assert_allclose(profile.values * profile.scale + profile.mean, values, atol=1e-9)
    assert np.isfinite(profile.numbers[0]).all()


def test_a_model_uses_every_row(problem):
    model = judged(problem, "sin(3*x0)", "relu(x2 - 10)")
    assert model.reported_loss == pytest.approx(0.01, rel=0.05)


def test_numbers_and_thresholds_are_tuned_to_all_the_rows(monkeypatch):
    columns = uniform_columns(ROWS, 2)
    y = np.sin(2.5 * columns[0]) + (columns[1] < 1) + np.random.default_rng(0).normal(0, 0.5, ROWS)
    found = []
    for sample in (ROWS, 1000):
        monkeypatch.setattr(profiles, "SAMPLE_ROWS", sample)
        monkeypatch.setattr(tuning, "SAMPLE", sample)
        problem = make_problem(columns, y)
        model = tuning.retuned(problem, judged(problem, "sin(2.4*x0)", "x1 < 1.15"), 6)
        found.append([model.features[0].w0, model.features[1].children[0].w1])
    assert found[1] == pytest.approx(found[0], abs=5e-4) and found[0] == pytest.approx([2.5, 1], abs=0.01)


def test_profiles_keep_no_rows(problem):
    features = [parse(f"sin({2 + index}*x0)", problem.survey.inputs) for index in range(21)]
    problem.profile(features.pop())
    tracemalloc.start()
    kept = [problem.profile(each).numbers for each in features]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(kept) == 20 and held < 8 * ROWS
