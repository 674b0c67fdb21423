"""Long tables at a small scale: the first sample has 500 rows."""

import numpy as np
import pytest

from feat.search import rules
from tests.fits import noise, regress, table

ROWS = 16_000
X = table(ROWS)
Y = X.x0 + 0.1 * X.x1 * X.x2 + 4 * noise(ROWS)  # the product is worth a deviance of 3 on 500 rows


@pytest.fixture(autouse=True)
def short_sample(monkeypatch):
    monkeypatch.setattr(rules, "SAMPLE", 500)


def sampling_notes(model):
    return [note for note in model._schema.notes if "were chosen on" in note]


def test_a_term_that_only_all_the_rows_can_show_is_found():
    model = regress(X, Y, gens=200)
    assert sorted(model.features_.formula) == ["x0", "x1*x2"] and not sampling_notes(model)


def test_a_search_that_ends_early_says_how_many_rows_it_saw():
    model = regress(X, Y, gens=2)
    assert "a random 500 of the 16,000 rows" in sampling_notes(model)[0]
    assert model.coef_ == pytest.approx([np.polyfit(X.x0, Y, 1)[0]], abs=0.01)


def test_threads_and_resuming_do_not_change_the_model(tmp_path):
    straight = regress(X, Y, gens=120)
    regress(X, Y, gens=70, checkpoint=tmp_path)
    assert regress(X, Y, gens=120, checkpoint=tmp_path, n_jobs=2).get_model() == straight.get_model()
