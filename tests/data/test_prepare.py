import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from feat import FeatClassifier, FeatRegressor
from feat.data import screen
from feat.data.inputs import Input, View
from feat.data.prepare import Examples, prepare
from feat.data.table import as_table
from feat.data.targets import class_target, number_target
from feat.threads import Threads


def prepared(X, y, weights=None, target=number_target, class_weights=None, **options):
    table = as_table(X)
    examples = Examples(table, target(y, weights, len(table)), weights, class_weights)
    return prepare(examples, **options)


def assert_same(first, second):
    assert first.inputs == second.inputs
    for name in ("columns", "y", "weights"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.fixture
def frame(generator):
    size = np.where(generator.random(100) < 0.1, np.nan, generator.normal(size=100))
    return pd.DataFrame({"size": size, "tree": generator.choice(["oak", "elm"], 100), "y": np.arange(100.0)})


def test_the_order_of_rows_changes_nothing(frame):
    moved = frame.sample(frac=1, random_state=0)
    assert_same(prepared(frame, frame.y).training, prepared(moved, moved.y).training)


def test_rows_keep_their_own_targets_and_weights(frame):
    given = prepared(frame, frame.y, frame.y.to_numpy() + 0.5)
    assert given.training.columns[-1].tolist() == given.training.y[:, 0].tolist() == given.rows.tolist()
    assert given.training.weights == pytest.approx((given.rows + 0.5) / 50)


def test_whole_weights_are_repeated_rows(frame, generator):
    counts = generator.integers(0, 4, 100)
    repeated = frame.loc[frame.index.repeat(counts)]
    assert_same(prepared(frame, frame.y, 1.0 * counts).training, prepared(repeated, repeated.y).training)


def test_rows_without_weight_leave_no_trace(frame):
    junk = pd.concat([frame, frame.assign(size="junk", tree="yew", y=np.nan)])
    weights = np.repeat([0.3, 0.0], 100)
    assert_same(prepared(junk, junk.y, weights).training, prepared(frame, frame.y).training)


def test_class_weights_multiply_the_rows_and_zero_drops_a_class(frame):
    y = np.repeat(["a", "b", "c"], [40, 40, 20])
    training = prepared(frame, y, target=class_target, class_weights=np.array([1.0, 0.0, 2.0])).training
    assert training.classes == ("a", "c")
    assert np.bincount(training.y, training.weights) == pytest.approx([30, 30])


def test_columns_that_are_left_out_are_named(frame):
    notes = prepared(frame.assign(one=1, who=[f"p{i}" for i in range(100)]), frame.y).schema.notes
    assert notes == ("Left out as constant or empty: 'one'.", "Left out as identifiers or free text: 'who'.")


def test_there_is_always_an_input():
    assert prepared(np.ones((3, 2)), [1, 2, 3]).training.inputs == (Input("x0"),)
    assert prepared([["a"], ["b"]], [1, 2]).training.inputs == (Input("x0", View.MISSING),)


@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_a_long_table_is_sampled_without_being_copied(generator, form):
    X = generator.random((200_000, 20))
    table = form(X)
    given, peak = peak_bytes(lambda: prepared(table, X[:, 0], max_rows=2000))
    assert len(given.training) == 2000
    assert given.training.columns[0].tolist() == given.training.y[:, 0].tolist()
    assert "2,000 of the 200,000 rows" in given.schema.notes[0]
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_table_is_kept_once_in_float32(monkeypatch, generator, weighted):
    monkeypatch.setattr("feat.data.compact.COMPACT_CELLS", 0)
    X, weights = generator.random((210_000, 30)), np.arange(210_000) / 7 if weighted else None
    given, peak = peak_bytes(
        lambda: prepared(X, X[:, 0], weights=weights, max_rows=len(X), threads=Threads(2))
    )
    assert len(given.training) == len(X) - weighted and peak < 0.9 * X.nbytes
    assert (given.training.columns == X[given.rows].T.astype(np.float32)).all()
    low, high = given.training.inputs[1].span
    assert low <= X[given.rows, 1].min() and X[given.rows, 1].max() <= high


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e6), (1e40, 0), (1e-40, 0)])
def test_a_column_that_float32_would_blur_keeps_the_table_in_float64(monkeypatch, generator, scale, shift):
    monkeypatch.setattr("feat.data.compact.COMPACT_CELLS", 0)
    X = generator.random((210_000, 2)) * [1, scale] + [0, shift]
    given = prepared(X, X[:, 0], max_rows=len(X))
    assert (given.training.columns == X[given.rows].T).all()


@pytest.mark.parametrize("target", [number_target, class_target])
def test_a_sparse_table_is_screened_without_being_made_dense(monkeypatch, generator, target):
    monkeypatch.setattr(screen, "MAX_INPUTS", 40)
    X = sparse.random_array((10_000, 2000), density=0.003, format="csr", rng=generator)
    y = 1 * (X[:, [7, 1900]].sum(axis=1) > 0)
    given, peak = peak_bytes(lambda: prepared(X * 1e30, y, target=target))
    assert {"x7", "x1900"} < {source.column for source in given.training.inputs}
    assert given.schema.notes[0].startswith("Of 2,000 columns, the search saw the 40 inputs")
    assert peak < 10_000 * 2000 * 8 / 10


def test_a_wide_table_keeps_lines_parabolas_gaps_levels_and_what_is_wanted(monkeypatch, generator):
    monkeypatch.setattr(screen, "MAX_INPUTS", 32)
    X = pd.DataFrame(generator.normal(size=(400, 300))).add_prefix("c")
    X["tree"] = generator.choice(["oak", "elm", "yew"], 400)
    absent = generator.random(400) < 0.5
    y = X.c250 + X.c260**2 + 2 * absent + 2 * (X.tree == "oak")
    X["c270"] = X.c270.mask(absent)
    inputs = prepared(X, y, wanted={"c299"}).training.inputs
    assert len(inputs) == 32
    assert {"c250", "c260", "tree", "c299"} < {source.column for source in inputs}
    assert Input("c270", View.MISSING) in inputs


@pytest.mark.parametrize("kind", ["numbers", "flags", "classes", "gaps", "very wide"])
def test_two_columns_that_matter_only_as_a_product_pass_the_screen(generator, kind, monkeypatch):
    X = generator.normal(size=(500, 2000))
    X = np.sign(X) if kind == "flags" else X
    y = X[:, 700] * X[:, 1900] + 0.3 * generator.normal(size=500)
    if kind == "gaps":
        X[generator.random(X.shape) < 0.05] = np.nan
    if kind == "very wide":  # so that there is no time to try every pair
        monkeypatch.setattr("feat.data.screen.PAIR_WORK", 500 * 100**2)
    fit = FeatClassifier if kind == "classes" else FeatRegressor
    model = fit(gens=0, n_jobs=1).fit(X, y > 0 if kind == "classes" else y)
    assert {"x700", "x1900"} <= {source.column for source in model._fit.model.inputs}
