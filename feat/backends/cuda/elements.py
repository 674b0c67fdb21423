"""The plain array kernels, on arrays that are on the card. They only queue work, so they can be chained."""

import math
from typing import Any, NamedTuple

import numpy as np

from feat.backends.cuda.card import Address, Card


class DeviceArray(NamedTuple):
    """Contiguous and row-major. It is float32 unless a kernel says otherwise."""

    address: Address
    shape: tuple[int, ...]


def exp(card: Card, x: DeviceArray, out: DeviceArray) -> None:
    _launch(card, "array_exp", [x], out)


def multiply(card: Card, matrix: DeviceArray, row_weights: DeviceArray, out: DeviceArray) -> None:
    _launch(card, "multiply_dense", [matrix, row_weights], out, np.int64(math.prod(matrix.shape[1:])))


def multiply_sparse(
    card: Card, values: DeviceArray, rows: DeviceArray, out: DeviceArray, row_weights: DeviceArray
) -> None:
    """For a CSC matrix's stored values. `rows` is int64."""
    _launch(card, "multiply_sparse", [values, rows], out, row_weights.address)


def one_hot(card: Card, codes: DeviceArray, out: DeviceArray, on: float = 1.0, off: float = 0.0) -> None:
    """`codes` is float64, and `out` is (rows, depth)."""
    _launch(card, "one_hot", [codes], out, np.int64(out.shape[1]), np.float32(on), np.float32(off))


def arange(card: Card, out: DeviceArray, start: float, step: float, first: int = 0) -> None:
    """The range from its element `first` on."""
    _launch(card, "range", [], out, np.int64(first), np.float64(start), np.float64(step))


def _launch(card: Card, kernel: str, inputs: list[DeviceArray], out: DeviceArray, *scalars: Any) -> None:
    if size := math.prod(out.shape):
        card.launch_threads(
            kernel, size, *(each.address for each in (*inputs, out)), np.int64(size), *scalars
        )
