"""Faults that users of formula-finding tools report, each with the right result."""

import gc
import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sympy

import feat
from feat.errors import InputError
from feat.program.expression import model_size
from feat.runs import clock
from tests.fits import (
    assert_formula_is_model,
    assert_front,
    classify,
    every_row,
    expressions,
    law,
    noise,
    regress,
    table,
)

pytestmark = pytest.mark.filterwarnings("error")
X = table()
Y = law(X)
NOISY = Y + 0.3 * noise()


@pytest.fixture(scope="module")
def noisy():
    return regress(X, NOISY + 5000, gens=30)


def test_the_formula_takes_raw_columns():
    data = pd.DataFrame({"a": 8000 + 40 * noise(seed=2), "b": 0.001 * noise(seed=3)})
    model = regress(data, 0.5 * data.a + 9000 * data.b - 7)
    formula = model.to_sympy()
    assert [float(formula.doit().diff(sympy.Symbol(name))) for name in data] == pytest.approx([0.5, 9000])
    assert model.predict(pd.DataFrame({"a": [0.0], "b": [0.0]})) == pytest.approx(-7)
    assert_formula_is_model(model, data)


def test_every_archived_formula_is_its_model_on_a_real_table():
    data = pd.read_csv(Path(__file__).parents[1] / "examples/data/concrete.csv")
    y = data.pop("compressive_strength")
    model = regress(data, y, gens=70, pop_size=32)  # long enough to grow in blocks
    assert model.score(data, y) > 0.85
    assert_front(model)
    for row in every_row(model)[::-3]:
        assert_formula_is_model(row, data)


def test_a_guard_is_printed_where_it_is_computed():
    model = regress(X, np.log(abs(X.x0) + 0.1), functions="add,log,sqrt")
    assert np.isfinite(model.predict(X[:3].assign(x0=[0, -2, 1e-12]))).all()
    text = " ".join(model.features_.formula)
    assert "abs(x0" in text and "abs(sqrt" not in text
    assert_formula_is_model(model, X)  # SymPy's logarithm and root would give NaN where an abs is missing


def test_one_bad_row_does_not_spoil_its_batch():
    x = np.linspace(1, 4, 500)[:, None]
    model = regress(x, 1 / x[:, 0], gens=20)
    predicted = model.predict(np.vstack([x, [[0], [-2], [1e6]]]))
    assert np.isfinite(predicted).all()
    np.testing.assert_array_equal(predicted[:500], model.predict(x))
    np.testing.assert_allclose(predicted[:500], 1 / x[:, 0], atol=1e-3)


@pytest.mark.parametrize("clip", ["auto", True, False])
def test_a_plain_column_extrapolates(clip):
    x = np.linspace(1, 4, 500)[:, None]
    assert regress(x, 3 * x[:, 0], clip=clip).predict([[40]]) == pytest.approx(120)


def test_each_archived_loss_and_size_can_be_recomputed(noisy):
    assert_front(noisy)
    assert len(noisy.archive_) >= 3
    for row, listed in zip(every_row(noisy), noisy.archive_.itertuples(), strict=True):
        assert np.mean((row.predict(X) - NOISY - 5000) ** 2) == pytest.approx(listed.loss)
        assert model_size(expressions(row)) == listed.nodes
        assert_formula_is_model(row, X)


def test_noise_gets_no_skill():
    model = regress(X, noise(), gens=30)
    assert model.score(X, noise()) < 0.02
    assert model.archive_.query("chosen").nodes.item() <= 4


@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson", "quantile"])
@pytest.mark.parametrize("value", [0.1, 7e20])
def test_a_constant_target_gives_a_constant(loss, value):
    model = regress(X, np.full(500, value), loss=loss)
    assert model.archive_.nodes.tolist() == [1] and not model.coef_.any()
    np.testing.assert_allclose(model.predict(X), value, rtol=1e-6)


@pytest.mark.parametrize("seed", [0, 8, 15])
def test_constant_and_repeated_columns_come_out_neither_constant_nor_twice(seed):
    data = X.assign(same=1.0, again=X.x0, nearly=X.x1 + 1e-3 * noise(seed=5))
    model = regress(data, NOISY + X.x0 + 300 * (data.nearly - X.x1), max_dim=6, gens=30, random_state=seed)
    for row in every_row(model)[1:]:
        features = row.transform(data)
        assert features.shape[1] <= 6 and (features.std(axis=0) > 0).all()
        assert (abs(np.triu(np.atleast_2d(np.corrcoef(features.T)), 1)) <= 0.999).all()


@pytest.mark.parametrize(
    ("columns", "target"), [(1, 1e22), (1, 1e-30), (1e40, 1), (1e-90, 1e90), (1e90, 1e-90), (1e90, 1e90)]
)
def test_units_do_not_matter(columns, target):
    y = target * (X.x0 * X.x1 * X.x2**2 + X.x3)
    model = regress(X * columns, y, functions="mul,square", gens=100)
    np.testing.assert_allclose(model.predict(X * columns) / target, y / target, atol=1e-6)
    assert_front(model)


@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_numbers_whose_squares_leave_float64_are_refused(size):
    with pytest.raises(InputError, match=r"Column 'x1'.*unit"):
        regress(X.assign(x1=X.x1 * size), Y)
    with pytest.raises(InputError, match=r"target 'y'.*unit"):
        regress(X, Y.to_numpy() * size)


def test_a_column_far_from_zero_keeps_its_detail():
    data = X.assign(x0=1.7e9 + X.x0)
    model = regress(data, X.x0**2 + X.x1, gens=20)
    assert model.score(data, X.x0**2 + X.x1) > 0.9999
    assert_formula_is_model(model, data)


def test_exp_of_a_large_column():
    data = X.assign(x0=150 * (X.x0 + 3))
    y = np.exp(data.x0 / 200) + X.x1
    assert regress(data, y, functions="add,mul,exp", gens=20).score(data, y) > 0.9999


@pytest.mark.parametrize("rows", [2, 3, 5, 12])
@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson", "quantile", "log_loss"])
def test_a_handful_of_rows(rows, loss):
    if loss == "log_loss":
        predicted = classify(X[:rows], np.arange(rows) % 3).predict_proba(X)
    else:
        predicted = regress(X[:rows], abs(Y[:rows]), loss=loss).predict(X)
    assert np.isfinite(predicted).all()


def test_names_that_look_like_code_stay_apart(tmp_path):
    names = ["a", "b", "a-b", "dose (mg/kg)", "größe", "E", "lambda"]
    data = table(columns=7).set_axis(names, axis=1)
    y = data @ np.arange(1, 8)
    regress(data, y).save(tmp_path / "model.json")
    model = feat.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(data), y, atol=1e-9)
    assert_formula_is_model(model, data)


def test_a_fit_ends_within_its_time(monkeypatch):
    """Each look at this clock takes 20 ms."""
    ticks = itertools.count()
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: 0.02 * next(ticks)))
    monkeypatch.setattr(clock, "seconds_compiling", lambda: 0.0)
    monkeypatch.setattr("feat.estimators.base.time", SimpleNamespace(perf_counter=lambda: 0.0))
    model = regress(X, NOISY, gens=None, max_time=3)
    assert model.stop_reason_ == "max_time"
    assert 2 < 0.02 * next(ticks) <= 3 * 1.1
    assert model.score(X, Y) > 0.9


def test_no_time_at_all_still_gives_the_linear_model():
    model = regress(X, 2 * X.x0 + 0.1 * noise(), gens=None, max_time=1e-9)
    assert model.stop_reason_ == "max_time" and model.score(X, 2 * X.x0) > 0.999


def test_fits_in_a_loop_keep_no_rows():
    data = table(5000)
    y = law(data) + noise(5000)
    regress(data, y, gens=1, pop_size=8)
    gc.collect()
    gc.disable()  # arrays are freed by reference count; a cycle would hold them until some later collection
    tracemalloc.start()
    try:
        for seed in range(3):
            regress(data, y, gens=1, pop_size=8, random_state=seed)
        arrays = tracemalloc.take_snapshot().filter_traces(
            [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
        )
    finally:
        tracemalloc.stop()
        gc.enable()
    assert sum(each.size for each in arrays.traces) < y.to_numpy().nbytes


@pytest.mark.parametrize("params", [{}, {"sel": "lexicase", "islands": 2}])
def test_threads_do_not_change_the_model(params):
    one, two = (regress(X, NOISY, n_jobs=threads, gens=14, **params) for threads in (1, 2))
    pd.testing.assert_frame_equal(one.archive_, two.archive_, check_exact=True)


def test_concurrent_fits_do_not_disturb_each_other():
    def archive(seed):
        return regress(X, NOISY, random_state=seed, n_jobs=2).archive_

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(archive, range(3)))
    for seed, found in enumerate(together):
        pd.testing.assert_frame_equal(found, archive(seed), check_exact=True)


def test_a_product_of_switches_is_not_clipped():
    both = (X.x0 > 0) & (X.x1 > 0)
    model = regress(
        X > 0, 3 * both + 0.1 * noise(), starting_features=["x0*x1"], functions=["mul"], clip=True
    )
    assert len(model.features_) == 1 and "Clipped" not in model.get_model(guards=True)
    numbers = regress(X, X.x0 * X.x1, functions=["mul"], clip=True)
    assert "Clipped" in numbers.get_model(guards=True)
