"""Sums over the rows on every device, against NumPy."""

from contextlib import closing

import numpy as np
import pytest

from feat.backends import open_device
from feat.backends.cpu import device as cpu
from feat.backends.cuda import device as cuda
from feat.backends.rows import DeviceRows
from feat.backends.values import ONE, formula
from feat.data.inputs import Kind
from feat.inference import losses
from feat.program.derive import derivatives
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column, constant
from feat.program.nodes import EVOLVED, Op
from feat.scoring.design import Block, products
from feat.threads import Threads
from tests.programs import every_node, random_columns
from tests.stand_in import stand_in

LENGTH = 1300


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that the rows are several of each, and the last is ragged."""
    for module, name, value in (
        *((cuda, "SEGMENT_CELLS", 4000), (cuda, "SUM_ROWS", 256), (cuda, "PARTS_CELLS", 600)),
        *((cpu, "TILE_CELLS", 1000), (cpu, "THREAD_WORK", 1000), (cpu, "MOST_PARTS", 2)),
    ):
        monkeypatch.setattr(module, name, value)


@pytest.fixture
def rows(device):
    with closing(open_device(device, Threads(1))) as own:
        yield DeviceRows(own, LENGTH)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=(*shape, LENGTH))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_formulas_and_their_derivatives_are_as_numpy_evaluates_them(rows, dtype):
    rng = np.random.default_rng(0)
    rows, columns = rows.first(70), random_columns(rng, 70).astype(dtype)
    uploaded = list(map(rows.upload, columns))
    for feature in every_node(rng):
        expected = evaluate(feature, columns, 70)
        valid, slopes = np.isfinite(expected), derivatives(feature, columns)
        found = rows.download(
            [formula(feature, uploaded), *(derivatives(feature, uploaded) if slopes else ())]
        )
        np.testing.assert_array_equal(np.isfinite(found[0]), valid)
        for mine, theirs in zip(found, np.broadcast_arrays(expected, *slopes), strict=True):
            np.testing.assert_allclose(mine[valid], theirs[valid], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("order", "CF")
def test_every_node_is_computed_as_numpy_evaluates_it(rows, dtype, order):
    rng, length = np.random.default_rng(0), 503
    numbers = rng.normal(size=(2, length)) * 10 ** rng.uniform(-4, 2, (2, length))
    numbers[:, :200] = rng.integers(-2, 3, (2, 200))
    table = np.array(
        [*numbers, *rng.integers(2, size=(2, length)), *rng.integers(4, size=(2, length))], dtype, order=order
    )
    columns, features = table[:, :-2], []
    for node in EVOLVED[Op.ADD :]:
        leaves = [column(2 * kind + at % 2, kind) for at, kind in enumerate(node.inputs)]
        features.append(apply(node.op, *leaves))
        if node.inputs[-1] == Kind.FLOAT:
            w0 = 0.1 if node.inputs[-2:][0] == Kind.FLOAT else 1.0
            features.append(apply(node.op, *leaves, w0=w0, w1=-0.1))
            features.append(apply(node.op, *leaves[:-1], apply(Op.DIV, constant(1.0), column(1, shift=1.0))))
    uploaded = list(map(rows.upload, columns))
    for feature in features:
        found = rows.first(length - 2).download(formula(feature, uploaded))[0]
        expected = evaluate(feature, columns.astype(float), length - 2)
        found, expected = (np.where(abs(each) < 1e300, each, np.nan) for each in (found, expected))
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-300, err_msg=str(feature))


def test_no_node_hides_an_operand_that_is_not_finite(rows):
    rows, pole = rows.first(3), apply(Op.DIV, column(0), column(1))
    columns = [rows.upload(np.ones(3)), rows.upload(np.array([1.0, 0.0, 2.0]))]
    hidden = [
        formula(apply(op, pole, w0=-1.0), columns) for op in (Op.EXP, Op.TANH, Op.RELU, Op.SPLIT, Op.SIGN)
    ]
    assert np.isfinite(rows.download(hidden)).tolist() == [[True, False, True]] * 5


def test_a_deep_formula_needs_only_a_shallow_stack(rows):
    x, total, expected = rows.upload(values := normal()), 0.0, 0.0
    for number in range(60):
        total, expected = np.sin(x * number) - total, np.sin(values * number) - expected
    assert total.depth == 2
    np.testing.assert_allclose(rows.first(40).download(total)[0], expected[:40], atol=1e-11)


@pytest.mark.parametrize(
    "loss",
    [
        *(losses.SquaredError(), losses.Huber(np.array([[0.5], [2.0]])), losses.Pinball(0.8, 0.1)),
        *(losses.Logistic(), losses.Multinomial(3), *map(losses.Tweedie, (1.0, 1.5, 2.0))),
    ],
    ids=lambda loss: type(loss).__name__,
)
def test_every_loss_is_the_same_on_a_device_as_in_numpy(rows, loss):
    rng, rows = np.random.default_rng(0), rows.first(50)
    y, linear = rng.integers(getattr(loss, "power", 0) == 2, 3, (2, 50)) / 2, rng.uniform(0.01, 0.99, (2, 50))
    for method in (loss.value, loss.gradient, loss.curvature, loss.weight):
        found = rows.download([method(rows.upload(y), rows.upload(linear))])
        np.testing.assert_allclose(found, np.broadcast_to(method(y, linear), found.shape), atol=1e-12)


@pytest.mark.parametrize("length", [1, 33, 512, LENGTH])
def test_sums_ranges_products_and_combinations(rows, length):
    given, roots, coef = normal(5), abs(normal()), normal(3)[:, :6]
    stored, rows = rows.upload(given), rows.first(length)
    values, expected = [ONE, 2 * stored - 1], np.vstack([np.ones(LENGTH), 2 * given - 1])[:, :length]
    weighted = expected * roots[:length]
    np.testing.assert_allclose(rows.sums(values), expected.sum(axis=1))
    np.testing.assert_array_equal(rows.ranges(values), [expected.min(axis=1), expected.max(axis=1)])
    for first in (None, 2):
        found = rows.products(values, rows.upload(roots), first)
        np.testing.assert_allclose(found, weighted[:first] @ weighted.T, atol=1e-11)
    np.testing.assert_allclose(rows.download(rows.combine(coef, values)), coef @ expected, atol=1e-13)


def test_ranges_pass_over_what_is_not_finite(rows):
    values = normal(2)
    values[0, [0, 700]], values[0, -1], values[1] = (np.inf, np.nan), -np.inf, np.nan
    finite = values[0, np.isfinite(values[0])]
    assert rows.ranges([rows.upload(values)]).tolist() == [[finite.min(), np.inf], [finite.max(), -np.inf]]


def test_a_sum_does_not_depend_on_what_is_summed_beside_it(rows):
    values = rows.upload(normal(9))
    assert rows.sums(values)[4] == rows.sums(values[4])[0]


@pytest.mark.parametrize("cuts", [0, 1, 2, 7, 63])
def test_bins_and_lookups(rows, cuts):
    values, table = normal().round(1), normal(2)[:, :cuts]
    edges = np.sort(values[:cuts])
    bins, expected = (
        rows.store(rows.upload(values).bin(edges), np.uint8),
        np.searchsorted(edges, values, "right"),
    )
    np.testing.assert_array_equal(rows.download(bins)[0], expected)
    np.testing.assert_array_equal(
        rows.download((bins - 1).lookup(table)), np.pad(table, ((0, 0), (1, 0)))[:, expected]
    )


def test_histograms_and_sums_by_fold(rows):
    values, keys = normal(3), 4 * normal()
    keys[5] = np.nan
    found = rows.histograms([rows.upload(keys), rows.arange(5)], [6, 5], rows.upload(values))
    members = [
        *(np.floor(keys) == bin for bin in range(6)),
        *(np.arange(LENGTH) % 5 == fold for fold in range(5)),
    ]
    np.testing.assert_allclose(found, np.array(members) @ values.T)


def test_two_way_histograms(rows):
    values, sizes = normal(2), [3, 5, 2]
    keys = [np.random.default_rng(size).integers(-1, size, LENGTH) for size in sizes]
    pairs = [(0, 1), (2, 0)]
    found = rows.cross_tables([rows.upload(key) for key in keys], sizes, pairs, rows.upload(values))
    for table, (a, b) in zip(found, pairs, strict=True):
        down, across = keys[a] == np.c_[: sizes[a]], keys[b] == np.c_[: sizes[b]]
        np.testing.assert_allclose(table, np.einsum("an,bn,ln->abl", down, across, values))


def test_exp_and_one_hot(rows):
    values, codes = normal(2), np.arange(LENGTH) % 5 - 1
    np.testing.assert_allclose(rows.download(rows.exp(rows.upload(values))), np.exp(values), rtol=1e-14)
    np.testing.assert_array_equal(rows.download(rows.one_hot(rows.upload(codes), 3)), codes == np.c_[:3])


def with_effects(rows, first):
    """The products of lines and levels, and the same from a matrix that is written out."""
    rng, roots = np.random.default_rng(0), abs(normal())
    lines, codes = normal(3), [rng.integers(-1, levels, LENGTH) for levels in (4, 7, 3)]
    effects = [Block(rows.upload(each), each.max() + 1) for each in codes]
    levels = [each == np.c_[: each.max() + 1] for each in codes]
    blocks = [effects[0], Block(rows.upload(lines[:2])), effects[1], Block(rows.upload(lines[2])), effects[2]]
    matrix = np.vstack([levels[0], lines[:2], levels[1], lines[2], levels[2]]) * roots
    width = sum(block.width for block in blocks[:first])
    return products(rows, rows.upload(roots), blocks, first), matrix[:width] @ matrix.T


@pytest.mark.parametrize("first", [1, 3, 5])
def test_products_with_the_levels_of_effects(rows, first):
    np.testing.assert_allclose(*with_effects(rows, first), atol=1e-11)


def test_threads_change_no_bit():
    with closing(Threads(3)) as threads:
        alone, shared = (
            with_effects(DeviceRows(open_device("cpu", own), LENGTH), 5)[0] for own in (Threads(1), threads)
        )
    np.testing.assert_array_equal(alone, shared)


def test_only_what_does_not_fit_stays_on_the_host_and_no_bit_changes():
    found, table = [], normal(40)
    for memory in (2**30, 490_000):
        with stand_in(memory=memory) as cupy, closing(open_device("cuda:0", None)) as device:
            rows, runtime = DeviceRows(device, LENGTH), cupy.cuda.runtime
            columns = list(map(rows.upload, table))
            on_host = sum(card is None for card, _ in runtime.held.values())
            runtime.copies.clear()
            found.append([rows.sums(columns) for _ in range(2)])
            assert max(size for _, size in runtime.copies) < table[0].nbytes
    assert 0 < on_host <= 4
    np.testing.assert_array_equal(*found)


def test_many_lines_need_no_more_scratch_space_than_few(monkeypatch):
    monkeypatch.setattr(cuda, "SEGMENT_CELLS", 256 * 60)
    with stand_in(memory=200_000), closing(open_device("cuda:0", None)) as device:
        rows = DeviceRows(device, LENGTH)
        np.testing.assert_allclose(rows.sums(rows.upload(normal()) * np.ones((60, 1))), normal().sum())
