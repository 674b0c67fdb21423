"""The plain array kernels for host arrays. They go through the card in pieces of rows, so any size fits."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from feat.backends.cuda import elements
from feat.backends.cuda.card import Address, Card
from feat.backends.cuda.elements import DeviceArray

PIECE_BYTES = 2**26


class CudaArrays:
    def __init__(self, index: int = 0) -> None:
        self._index = index

    def exp(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            flat, out = np.asarray(x, np.float32).ravel(), np.empty(np.size(x), np.float32)
        with self._card() as card:
            for _, piece in _pieces(card, flat, out):
                elements.exp(card, *piece)
        return out.reshape(np.shape(x))

    def multiply(self, matrix: Any, row_weights: np.ndarray) -> Any:
        weights = np.asarray(row_weights, np.float32)
        with self._card() as card:
            if not sparse.issparse(matrix):
                out = np.empty(matrix.shape, np.float32)
                for _, piece in _pieces(card, np.asarray(matrix, np.float32), weights, out):
                    elements.multiply(card, *piece)
                return out
            out, whole = np.empty(matrix.data.shape, np.float32), _upload_whole(card, weights)
            for _, piece in _pieces(
                card, matrix.data.astype(np.float32), matrix.indices.astype(np.int64), out
            ):
                elements.multiply_sparse(card, piece[0], piece[1], piece[2], whole)
        return type(matrix)((out, matrix.indices, matrix.indptr), matrix.shape)

    def one_hot(self, codes: np.ndarray, depth: int, on: float = 1.0, off: float = 0.0) -> np.ndarray:
        out = np.empty((len(codes), depth), np.float32)
        with self._card() as card:
            for _, piece in _pieces(card, codes.astype(np.float64), out):
                elements.one_hot(card, piece[0], piece[1], on, off)
        return out

    def arange(self, start: float, step: float, count: int) -> np.ndarray:
        out = np.empty(count, np.float32)
        with self._card() as card:
            for first, (piece,) in _pieces(card, out):
                elements.arange(card, piece, start, step, first)
        return out

    @contextmanager
    def _card(self) -> Iterator[Card]:
        with closing(Card(self._index)) as card, card.current():
            yield card


def _pieces(card: Card, *arrays: np.ndarray) -> Iterator[tuple[int, list[DeviceArray]]]:
    """Each piece's first row, and its part of every array. The last is the output, and is brought back."""
    if not arrays[-1].size:
        return
    rows, addresses = _allocate_piece(card, arrays)
    for first in range(0, len(arrays[-1]), rows):
        parts = [array[first : first + rows] for array in arrays]
        for address, part in zip(addresses[:-1], parts, strict=False):
            card.upload(address, part)
        yield (
            first,
            [DeviceArray(address, part.shape) for address, part in zip(addresses, parts, strict=True)],
        )
        card.download(addresses[-1], parts[-1])


def _upload_whole(card: Card, array: np.ndarray) -> DeviceArray:
    address = card.allocate(array.nbytes)
    if address is None:
        raise card.too_full(array.nbytes)
    card.upload(address, array)
    return DeviceArray(address, array.shape)


def _allocate_piece(card: Card, arrays: Sequence[np.ndarray]) -> tuple[int, list[Address]]:
    """Room for the same number of rows of each array, and that number."""
    row_bytes = [array[:1].nbytes for array in arrays]
    rows = min(len(arrays[0]), max(PIECE_BYTES // sum(row_bytes), 1))
    while True:
        sizes = [-(-rows * size // 8) * 8 for size in row_bytes]
        if (address := card.allocate(sum(sizes))) is not None:
            return rows, [address + sum(sizes[:part]) for part in range(len(sizes))]
        if rows == 1:
            raise card.too_full(sum(sizes))
        rows //= 2
