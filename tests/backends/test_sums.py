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
from feat.backends.sums import Binned, Effect, Line, Terms
from feat.backends.threads import Threads
from tests.stand_in import stand_in


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that 700 rows are several of each, and the last is ragged."""
    monkeypatch.setattr(cuda_sums, "LEAST_ROWS", 0)
    monkeypatch.setattr(segments, "SEGMENT_ROWS", 300)
    monkeypatch.setattr(segments, "CHUNK_ROWS", 128)
    monkeypatch.setattr(segments, "PARTS_CELLS", 4000)
    monkeypatch.setattr(cpu_matrix, "KEPT_ROWS", 100)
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
    lines = [Line(None, 1.0), *(Line(rng.normal(size=rows), index % 2 * 0.5) for index in range(formulas))]
    matrix = [np.ones(rows), *(values + shift for values, shift in lines[1:])]
    effects = []
    for count in levels:
        effects.append(Effect(rng.integers(-1, count, rows).astype(float), len(matrix)))
        matrix += [effects[-1].codes == level for level in range(count)]
    return Terms(lines, effects, rows, len(matrix)), np.array(matrix)


def make_binned(rows):
    rng, counts = np.random.default_rng(rows), [32, 2, 70, 256]
    bins = np.array([rng.integers(count, size=rows) for count in counts], np.uint8)
    binned = Binned(rng.normal(size=(4, rows)), rng.normal(size=4), bins, np.cumsum([0, *counts]))
    return binned, [
        Line(None, 1.0),
        Line(rng.normal(size=rows), 0.5),
        Line(rng.integers(2, size=rows) - 3.0, 3),
    ]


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


@pytest.mark.parametrize("rows", [1, 1300])
def test_histograms(sums, rows):
    (binned, parents), (residual, weights) = make_binned(rows), np.random.default_rng(0).random((2, rows))
    found = sums.histograms(binned, parents, residual, weights)
    for histogram, (values, shift) in zip(found, parents, strict=True):
        p = np.zeros(rows) + shift + (0 if values is None else values)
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


def test_a_term_goes_up_once_and_leaves_the_card_with_its_array():
    (terms, _), weights = make_terms(3000, 13, []), np.ones(3000)
    with stand_in() as cupy, closing(CudaSums(0, CpuSums())) as sums:
        runtime = cupy.cuda.runtime
        sums.matrix(terms).gram(weights)
        held, runtime.copies = len(runtime.held), []
        sums.matrix(terms._replace(lines=terms.lines[::-1])).gram(weights)
        up = sum(size for kind, size in runtime.copies if kind == runtime.memcpyHostToDevice)
        assert weights.nbytes < up < 1.2 * weights.nbytes
        del terms
        terms, matrix = make_terms(300, 2, [])
        np.testing.assert_allclose(sums.matrix(terms).gram(weights[:300]), matrix @ matrix.T)
        assert len(runtime.held) < held / 10


def test_few_rows_stay_on_the_host(monkeypatch):
    monkeypatch.setattr(cuda_sums, "LEAST_ROWS", 701)
    with stand_in() as cupy, closing(CudaSums(0, CpuSums())) as sums:
        assert all_results(sums) == all_results(CpuSums()) and not cupy.launches


def test_after_closing_the_host_does_the_work(device):
    with closing(Threads(2)) as threads, closing(open_sums(device, threads)) as sums:
        sums.matrix(make_terms(40, 1, [])[0]).gram(np.ones(40))
    assert all_results(sums) == all_results(CpuSums())
