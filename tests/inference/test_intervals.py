from pathlib import Path

import numpy as np
import pytest

import feat
from feat.errors import InputError
from tests.fits import law, noise, regress, table

NEW = table(4000, seed=9)


def covered(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("uneven", [0, 0.5])
@pytest.mark.parametrize(("rows", "tables"), [(200, 6), (1000, 2), (5000, 1)])
def test_ninety_percent_of_new_rows_are_covered(rows, tables, uneven):
    def target(X, seed):
        return law(X) + np.exp(uneven * X.x3) * noise(len(X), seed)

    fits = [regress(X := table(rows, seed=seed), target(X, 20 + seed)) for seed in range(tables)]
    inside = np.mean([covered(model, NEW, target(NEW, 99)) for model in fits], axis=0)
    assert 0.87 <= inside.mean() <= 0.93
    assert all(0.82 <= inside[rows].mean() <= 0.97 for rows in (NEW.x3 < -1, NEW.x3 > 1))


def test_they_are_saved_for_each_target_and_each_model_of_the_archive(tmp_path):
    X = table()
    model = regress(X, np.column_stack([X.x0 + noise(), 100 * X.x1 + 50 * noise(seed=2)]), gens=1)
    model.save(tmp_path / "model.json")
    ends = feat.load(tmp_path / "model.json").predict_interval(NEW)
    np.testing.assert_array_equal(ends, model.predict_interval(NEW))
    np.testing.assert_allclose(np.diff(ends).mean(axis=0)[:, 0], [3.29, 164], 0.12)
    assert np.diff(model.select(0).predict_interval(NEW)).mean() > 2 * np.diff(ends).mean()
    assert (np.diff(model.predict_interval(NEW, 0.999)) > np.diff(ends)).all()


def test_counts_get_whole_numbers_and_an_exact_law_no_width():
    X = table()
    ends = regress(X, np.random.default_rng(0).poisson(np.exp(X.x0)), loss="poisson").predict_interval(NEW)
    assert ends.min() == 0 and not (ends % 1).any()
    assert np.diff(regress(X, 2 * X.x0).predict_interval(NEW)).max() < 1e-9


def test_bad_requests():
    old = feat.load(Path(__file__).parents[1] / "released/061ee49/regressor.json")
    with pytest.raises(InputError, match=r"without intervals.*refit"):
        old.predict_interval(NEW)
    with pytest.raises(InputError, match="coverage must be a share"):
        old.predict_interval(NEW, 90)
