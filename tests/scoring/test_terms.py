"""Features on more rows than the sample that they are first measured on."""

import tracemalloc

import numpy as np
import pytest

from feat.data.inputs import Input
from feat.program.evaluate import evaluate
from feat.program.parse import parse
from feat.scoring import tuning
from tests.problems import judged, make_problem, uniform_columns

ROWS = 20_000


@pytest.fixture
def problem():
    columns = uniform_columns(ROWS, 3, 1, 3)
    columns[1, -1], columns[2, -20:] = 0, 5000
    y = 2 * np.sin(3 * columns[0]) + 7 * (columns[2] > 10) + np.random.default_rng(0).normal(0, 0.1, ROWS)
    spans = [(each.min(), each.max()) for each in columns]
    return make_problem(
        columns, y, sample=1000, inputs=tuple(Input(f"x{i}", span=span) for i, span in enumerate(spans))
    )


@pytest.mark.parametrize("text", ["log(x1)", "tanh(x0/x1)", "exp(x2)", "x0 - x0"])
def test_a_feature_that_fails_on_a_late_row_makes_no_model(problem, text):
    assert judged(problem, "x0", text) is None


@pytest.mark.parametrize("text", ["sin(3*x0)", "x2", "relu(x2 - 10)", "x2**20"])
def test_a_feature_is_fitted_however_far_its_late_rows_are_from_the_sample(problem, text):
    table, features = problem.table.training, [parse(each, problem.space.inputs) for each in ("x1", text)]
    values = np.array([evaluate(each, table.columns, ROWS) for each in features])
    design = np.vstack([np.ones(ROWS), values / abs(values).max(axis=1)[:, None]]).T
    least = np.linalg.lstsq(design, table.y)[1].item() / ROWS
    assert judged(problem, "x1", text).shown_loss == pytest.approx(least, rel=1e-3)


def test_a_model_uses_every_row(problem):
    model = judged(problem, "sin(3*x0)", "relu(x2 - 10)")
    assert model.shown_loss == pytest.approx(0.01, rel=0.05)


def test_numbers_and_thresholds_are_tuned_to_all_the_rows(monkeypatch):
    columns = uniform_columns(ROWS, 2)
    y = np.sin(2.5 * columns[0]) + (columns[1] < 1) + np.random.default_rng(0).normal(0, 0.5, ROWS)
    found = []
    for sample in (ROWS, 1000):
        monkeypatch.setattr(tuning, "SAMPLE", sample)
        problem = make_problem(columns, y, sample=sample)
        model = tuning.retuned(problem, judged(problem, "sin(2.4*x0)", "x1 < 1.15"), 6)
        found.append([model.features[0].w0, model.features[1].children[0].w1])
    assert found[1] == pytest.approx(found[0], abs=5e-4) and found[0] == pytest.approx([2.5, 1], abs=0.01)


def test_terms_keep_no_rows(problem):
    features = [parse(f"sin({2 + index}*x0)", problem.space.inputs) for index in range(21)]
    problem.term(features.pop())
    tracemalloc.start()
    kept = problem.terms(features)
    problem.known_terms.find_sharpness(kept)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(kept) == 20 and held < 8 * ROWS
