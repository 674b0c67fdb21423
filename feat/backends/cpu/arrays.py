"""The plain array kernels on the CPU. NumPy's own loops are already vectorised."""

from typing import Any

import numpy as np
from scipy import sparse


class CpuArrays:
    def exp(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(x, dtype=np.float32)

    def multiply(self, matrix: Any, row_weights: np.ndarray) -> Any:
        if not sparse.issparse(matrix):
            return np.multiply(matrix, row_weights[:, None], dtype=np.float32)
        values = np.multiply(matrix.data, row_weights[matrix.indices], dtype=np.float32)
        return type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)

    def one_hot(self, codes: np.ndarray, depth: int, on: float = 1.0, off: float = 0.0) -> np.ndarray:
        return np.where(codes[:, None] == np.arange(depth), np.float32(on), np.float32(off))

    def arange(self, start: float, step: float, count: int) -> np.ndarray:
        return (start + step * np.arange(count)).astype(np.float32)
