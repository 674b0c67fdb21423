"""Whole models' sums on every backend, against a design matrix that is written out."""

from contextlib import closing

import numpy as np
import pytest

from feat.backends import open_sums
from feat.backends.cpu import matrix as cpu_matrix
from feat.backends.cpu import sums as cpu_sums
from feat.backends.cpu.sums import CpuSums
from feat.backends.cuda import segments
from feat.backends.cuda import sums as cuda_sums
from feat.backends.cuda.card import CardMemoryError
from feat.backends.cuda.sums import CudaSums
from feat.backends.lines import ONES, Line
from feat.backends.sums import Binned, Effect, Terms
from feat.backends.threads import Threads
from feat.data.inputs import Kind
from feat.program.evaluate import evaluate
from feat.program.expression import apply, column, constant
from feat.program.nodes import EVOLVED, Op
from tests.stand_in import stand_in

PARENTS = constant(1.0), column(1, shift=0.5), apply(Op.RELU, column(2))


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that 700 rows are several of each, and the last is ragged."""
    monkeypatch.setattr(cuda_sums, "LEAST_ROWS", 0)
    monkeypatch.setattr(segments, "SEGMENT_ROWS", 300)
    monkeypatch.setattr(segments, "CHUNK_ROWS", 128)
    monkeypatch.setattr(segments, "PARTS_CELLS", 4000)
    monkeypatch.setattr(cpu_matrix, "KEPT_CELLS", 400)
    monkeypatch.setattr(cpu_matrix, "TILE_CELLS", 1000)
    monkeypatch.setattr(cpu_matrix, "TILE_ROWS", 64)
    monkeypatch.setattr(cpu_matrix, "MOST_PARTS", 4)
    monkeypatch.setattr(cpu_sums, "PART_ROWS", 1100)


@pytest.fixture
def sums(device):
    with closing(Threads(1)) as threads, closing(open_sums(device, threads)) as sums:
        yield sums


def make_terms(rows, formulas, levels):
    """The terms, and their matrix."""
    rng = np.random.default_rng(rows)
    columns = np.array([*rng.normal(size=(4, rows)), *(rng.integers(-1, count, rows) for count in levels)])
    features = [apply(Op.SIN, column(index % 4, shift=index), w0=index + 1) for index in range(formulas)]
    lines, effects = [ONES, *(Line.of(each, 0.5, 2.0) for each in features)], []
    matrix = [np.ones(rows), *(2 * (evaluate(each, columns, rows) - 0.5) for each in features)]
    for index, count in enumerate(levels, 4):
        effects.append(Effect(index, len(matrix)))
        matrix += [columns[index] == level for level in range(count)]
    return Terms(lines, effects, columns, len(matrix)), np.array(matrix)


def make_binned(rows):
    rng, counts = np.random.default_rng(rows), [32, 2, 70, 256]
    bins = np.array([rng.integers(count, size=rows) for count in counts], np.uint8)
    binned = Binned(rng.normal(size=(4, rows)), rng.normal(size=4), bins, np.cumsum([0, *counts]))
    return binned, [Line.of(each) for each in PARENTS]


def everything(sums, terms):
    """Each result, and what was given for it."""
    rng, matrix = np.random.default_rng(0), sums.matrix(terms)
    weights, squares = rng.random((2, terms.rows))
    vectors, coef = rng.normal(size=(terms.rows, 7)).T, rng.normal(size=(11, terms.width))
    inverse = np.linalg.inv((gram := matrix.gram(weights)) + np.eye(terms.width))
    found = (
        gram,
        matrix.products(vectors, weights),
        matrix.combine(coef),
        matrix.spreads(inverse, weights, squares, 0.02),
    )
    return found, (weights, squares, vectors, coef, inverse)


@pytest.mark.parametrize(
    ("rows", "formulas", "levels"), [(1, 0, []), (33, 5, [3]), (700, 13, []), (700, 2, [40, 1, 5])]
)
def test_a_design_matrix(sums, rows, formulas, levels):
    terms, matrix = make_terms(rows, formulas, levels)
    found, (weights, squares, vectors, coef, inverse) = everything(sums, terms)
    pull = inverse[: 1 + formulas] @ matrix
    leverage = np.clip((pull * matrix[: 1 + formulas]).sum(axis=0) * weights, 0, 0.02)
    spreads = [pull**2 @ (squares / (1 - leverage) ** 2), pull**2 @ weights, pull**4 @ weights**2]
    expected = matrix * weights @ matrix.T, vectors * weights @ matrix.T, coef @ matrix, spreads
    for mine, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(mine, theirs, rtol=1e-11, atol=1e-12)
    assert sums.matrix(terms).products(np.empty((0, rows)), weights).shape == (0, terms.width)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("order", "CF")
def test_every_node_is_written_out_as_numpy_evaluates_it(sums, dtype, order):
    rng, rows = np.random.default_rng(0), 1203
    numbers = rng.normal(size=(2, rows)) * 10 ** rng.uniform(-4, 2, (2, rows))
    numbers[:, :200] = rng.integers(-2, 3, (2, 200))
    table = np.array(
        [*numbers, *rng.integers(2, size=(2, rows)), *rng.integers(4, size=(2, rows))], dtype, order=order
    )
    columns, features = table[:, :-2], []
    for node in EVOLVED[Op.ADD :]:
        leaves = [column(2 * kind + at % 2, kind) for at, kind in enumerate(node.inputs)]
        features.append(apply(node.op, *leaves))
        if node.inputs[-1] == Kind.FLOAT:
            w0 = 0.1 if node.inputs[-2:][0] == Kind.FLOAT else 1.0
            features.append(apply(node.op, *leaves, w0=w0, w1=-0.1))
            features.append(apply(node.op, *leaves[:-1], apply(Op.DIV, constant(1.0), column(1, shift=1.0))))
    for feature in features:
        with np.errstate(all="ignore"):
            found = sums.matrix(Terms([Line.of(feature)], [], columns, 1)).combine(np.ones((1, 1)))[0]
        expected = evaluate(feature, columns.astype(float), rows - 2)
        found, expected = (np.where(abs(each) < 1e300, each, np.nan) for each in (found, expected))
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-300, err_msg=str(feature))


@pytest.mark.parametrize("rows", [1, 700])
def test_ranges_pass_over_what_is_not_finite(sums, rows):
    columns = np.random.default_rng(0).integers(-500, 500, (1, rows)).astype(float)
    columns[0, rows // 2 :: 200] = 0
    features = column(0), apply(Op.DIV, constant(1.0), column(0))
    values = np.array([evaluate(each, columns, rows) for each in features])
    expected = [
        f(values, axis=1, where=np.isfinite(values), initial=end)
        for f, end in ((np.min, np.inf), (np.max, -np.inf))
    ]
    found = sums.matrix(Terms([*map(Line.of, features)], [], columns, 2)).ranges()
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("rows", [1, 1300])
def test_histograms(sums, rows):
    (binned, parents), (residual, weights) = make_binned(rows), np.random.default_rng(0).random((2, rows))
    found = sums.histograms(binned, parents, residual, weights)
    for histogram, parent in zip(found, PARENTS, strict=True):
        p = evaluate(parent, binned.columns, rows)
        for index, x in enumerate(binned.columns - binned.centres[:, None]):
            start, stop = binned.starts[index : index + 2]
            moments = [
                p != 0,
                *(weights * p * each for each in (p, p * x, p * x * x, residual, x * residual)),
            ]
            expected = [np.bincount(binned.bins[index], each, stop - start) for each in moments]
            np.testing.assert_allclose(histogram[start:stop].T, expected, rtol=1e-11, atol=1e-12)


def all_results(sums):
    histograms = sums.histograms(*make_binned(700), *np.random.default_rng(0).random((2, 700)))
    return [each.tobytes() for each in (histograms, *everything(sums, make_terms(700, 13, [4])[0])[0])]


def test_threads_change_no_bit():
    with closing(Threads(3)) as threads:
        assert all_results(CpuSums(threads)) == all_results(CpuSums())


def test_the_memory_at_hand_changes_no_bit(card):
    results = []
    for memory in (None, 175_000):
        with closing(CudaSums(0, CpuSums(), memory)) as sums:
            results.append(all_results(sums))
    assert results[0] == results[1]


def test_too_little_memory_is_one_clear_error_and_leaks_nothing():
    with stand_in(memory=20_000) as cupy:
        with closing(CudaSums(0, CpuSums())) as sums, pytest.raises(CardMemoryError, match="too little free"):
            all_results(sums)
        assert not cupy.cuda.runtime.held


def test_the_columns_go_up_once_and_leave_the_card_with_their_array():
    (terms, _), weights = make_terms(3000, 13, []), np.ones(3000)
    with stand_in() as cupy, closing(CudaSums(0, CpuSums())) as sums:
        runtime = cupy.cuda.runtime
        sums.matrix(terms).gram(weights)
        held, runtime.copies = len(runtime.held), []
        sums.matrix(terms._replace(lines=terms.lines[::-1], columns=terms.columns[:, :])).gram(weights)
        up = sum(size for kind, size in runtime.copies if kind == runtime.memcpyHostToDevice)
        assert weights.nbytes < up < 1.7 * weights.nbytes  # the steps too, for each of these tiny segments
        del terms
        terms, matrix = make_terms(300, 2, [])
        np.testing.assert_allclose(sums.matrix(terms).gram(weights[:300]), matrix @ matrix.T)
        assert len(runtime.held) < held - 5


def test_few_rows_stay_on_the_host(monkeypatch):
    monkeypatch.setattr(cuda_sums, "LEAST_ROWS", 701)
    with stand_in() as cupy, closing(CudaSums(0, CpuSums())) as sums:
        assert all_results(sums) == all_results(CpuSums()) and not cupy.launches


def test_after_closing_the_host_does_the_work(device):
    with closing(Threads(2)) as threads, closing(open_sums(device, threads)) as sums:
        sums.matrix(make_terms(40, 1, [])[0]).gram(np.ones(40))
    assert all_results(sums) == all_results(CpuSums())
