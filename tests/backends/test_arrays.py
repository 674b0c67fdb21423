"""The plain array kernels on every backend, against scalar references."""

import math

import numpy as np
import pytest
from scipy import sparse

from feat.backends import array_kernels
from feat.backends.cuda import arrays as cuda_arrays

pytestmark = pytest.mark.parametrize("length", [0, 1, 31, 33, 255, 257, 1031])


@pytest.fixture
def arrays(device, monkeypatch):
    monkeypatch.setattr(cuda_arrays, "PIECE_BYTES", 3001)  # so that the longer arrays go in several pieces
    return array_kernels(device)


def assert_close(result, expected, rtol=1e-6):
    assert result.dtype == np.float32 and result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, rtol=rtol)


def test_exp(arrays, length):
    x = np.linspace(-87, 88, 2 * length, dtype=np.float32)
    assert_close(arrays.exp(x[::2]), [math.exp(value) for value in x[::2]])
    expected = np.reshape([math.exp(value) for value in x], (2, length))
    assert_close(arrays.exp(x.astype(float).reshape(2, length).T), expected.T)


def test_exp_out_of_range(arrays, length):
    x = np.resize([-np.inf, -1e300, -200, 0, 89, 1e300, np.nan], length)
    assert_close(arrays.exp(x), np.resize([0, 0, 0, 1, np.inf, np.inf, np.nan], length))


@pytest.mark.parametrize(("width", "order"), [(1, "C"), (3, "C"), (5, "F")])
def test_multiply_dense(arrays, length, width, order):
    rng = np.random.default_rng(length)
    matrix, weights = np.asarray(rng.normal(size=(length, width)), order=order), rng.random(length)
    expected = [value * weight for row, weight in zip(matrix, weights, strict=True) for value in row]
    assert_close(arrays.multiply(matrix, weights), np.reshape(expected, (length, width)))


@pytest.mark.parametrize("kind", [sparse.csc_matrix, sparse.csc_array])
def test_multiply_sparse(arrays, length, kind):
    rng = np.random.default_rng(length)
    dense = rng.normal(size=(length, 4)) * (rng.random((length, 4)) < [0.9, 0, 0.1, 0.5])
    matrix, weights = kind(dense), rng.random(length)
    result = arrays.multiply(matrix, weights)
    expected = [value * weight for row, weight in zip(dense, weights, strict=True) for value in row]
    assert type(result) is kind and result.nnz == matrix.nnz
    assert_close(result.toarray(), np.reshape(expected, (length, 4)))
    np.testing.assert_array_equal(matrix.toarray(), dense)


@pytest.mark.parametrize(("depth", "dtype"), [(1, np.int8), (7, np.int64), (3, float)])
def test_one_hot(arrays, length, depth, dtype):
    codes = np.random.default_rng(length).integers(-2, depth + 2, length).astype(dtype)
    hits = np.reshape([code == level for code in codes for level in range(depth)], (length, depth))
    assert_close(arrays.one_hot(codes, depth), np.where(hits, 1, 0))
    assert_close(arrays.one_hot(codes, depth, on=0.9, off=-2.5), np.where(hits, 0.9, -2.5))


@pytest.mark.parametrize(("start", "step"), [(0, 1), (3.0, -0.1), (1e6, 0.01)])
def test_arange(arrays, length, start, step):
    expected = [np.float32(start + i * step) for i in range(length)]
    assert_close(arrays.arange(start, step, length), expected, rtol=0)
