"""The plain array kernels on a GPU. Arrays go through in pieces of rows, so any size fits."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from scipy import sparse

from feat.backends.cuda.card import Address, Card

PIECE_BYTES = 2**26


class CudaArrays:
    def __init__(self, index: int = 0) -> None:
        self._index = index

    def exp(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            flat = np.asarray(x, np.float32).ravel()
        return self._map("array_exp", [flat], flat.shape).reshape(np.shape(x))

    def multiply(self, matrix: Any, row_weights: np.ndarray) -> Any:
        weights = np.asarray(row_weights, np.float32)
        if not sparse.issparse(matrix):
            dense, width = np.asarray(matrix, np.float32), np.int64(matrix.shape[1])
            return self._map("multiply_dense", [dense, weights], dense.shape, lambda first: (width,))
        stored = [matrix.data.astype(np.float32), matrix.indices.astype(np.int64)]
        values = self._map("multiply_sparse", stored, matrix.data.shape, table=weights)
        return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)

    def one_hot(self, codes: np.ndarray, depth: int, on: float = 1.0, off: float = 0.0) -> np.ndarray:
        scalars = (np.int64(depth), np.float32(on), np.float32(off))
        return self._map("one_hot", [codes.astype(np.float64)], (len(codes), depth), lambda first: scalars)

    def arange(self, start: float, step: float, count: int) -> np.ndarray:
        line = (np.float64(start), np.float64(step))
        return self._map("range", [], (count,), lambda first: (np.int64(first), *line))

    def _map(
        self,
        kernel: str,
        inputs: Sequence[np.ndarray],
        shape: tuple[int, ...],
        scalars: Callable[[int], tuple[Any, ...]] = lambda first: (),
        table: np.ndarray | None = None,
    ) -> np.ndarray:
        """Runs `kernel(*inputs, output, its size, [table], *scalars(first row))` on each piece of rows."""
        output = np.empty(shape, np.float32)
        if not output.size:
            return output
        with closing(Card(self._index)) as card, card.current():
            whole = [] if table is None else [_upload_whole(card, table)]
            rows, addresses = _allocate_piece(card, [*inputs, output])
            for first in range(0, len(output), rows):
                for address, array in zip(addresses, inputs, strict=False):
                    card.upload(address, array[first : first + rows])
                piece = output[first : first + rows]
                arguments = (*addresses, np.int64(piece.size), *whole, *scalars(first))
                card.launch_threads(kernel, piece.size, *arguments)
                card.download(addresses[-1], piece)
        return output


def _upload_whole(card: Card, array: np.ndarray) -> Address:
    address = card.allocate(array.nbytes)
    if address is None:
        raise card.too_full(array.nbytes)
    card.upload(address, array)
    return address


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
