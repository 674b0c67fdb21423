"""One GPU through CuPy: copies, launches and cuBLAS."""

import ctypes
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from feat.backends.cache import cache_folder
from feat.backends.cuda.memory import Address, Block, Pool
from feat.backends.cuda.sources import LANES, compile_options, kernel_source

THREADS = 256  # to a block, for kernels that give a thread to each element
_ONE, _ZERO = np.ones(1), np.zeros(1)  # cuBLAS reads its factors from the host's memory
PLAIN, TRANSPOSED = 0, 1  # cublasOperation_t


def import_cupy() -> Any:
    """CuPy makes its cache folder as it is imported, which fails under a read-only home."""
    if "cupy" not in sys.modules:
        os.environ.setdefault("CUPY_CACHE_DIR", str(cache_folder() / "cuda"))
    return import_module("cupy")


@cache
def load_kernel(cupy: Any, index: int, name: str) -> Any:
    """The kernel, compiled for the current card, which is `index`, or read from CuPy's cache."""
    from feat.backends.jit import count_compiling  # imports Numba, which a machine without a GPU is spared

    began = time.perf_counter()
    kernel = cupy.RawKernel(kernel_source(name), name, compile_options())
    kernel.compile()
    count_compiling(time.perf_counter() - began)
    return kernel


class Card:
    """Work goes in order down a stream of its own. Every method but `close` is called inside `current()`."""

    def __init__(self, index: int) -> None:
        self.index = index
        self._cupy = import_cupy()
        self._runtime = self._cupy.cuda.runtime
        with self._chosen():
            self._stream = self._cupy.cuda.Stream(non_blocking=True)
            self.pool = Pool(self._runtime, index)
            self._blas = self._cupy.cuda.cublas
            self._handle = self._blas.create()
            self._blas.setStream(self._handle, self._stream.ptr)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Makes this the calling thread's card, and its stream the one that launches go to."""
        with self._chosen(), self._stream:
            yield

    @contextmanager
    def _chosen(self) -> Iterator[None]:
        """CuPy's `Device` always goes back to the thread's last card, so it opens a context on card 0."""
        before = self._runtime.getDevice()
        was_in_use = self._cupy.cuda.driver.ctxGetCurrent()
        self._runtime.setDevice(self.index)
        try:
            yield
        finally:
            if was_in_use and before != self.index:
                self._runtime.setDevice(before)

    def close(self) -> None:
        with self.current():
            self.wait()
            self.pool.close()
            if self._handle:
                self._blas.destroy(self._handle)
                self._handle = 0

    def borrow(self, count: int, dtype: np.dtype) -> tuple[Block, np.ndarray]:
        """An array in pinned host memory, which is valid while the block is held."""
        block = self.pool.pinned(size := count * dtype.itemsize)
        return block, np.frombuffer(memoryview((ctypes.c_char * size).from_address(block.address)), dtype)

    def send(self, address: Address, array: np.ndarray) -> None:
        """Queues a copy of a contiguous array. A pinned one must not change until the copy is done."""
        self._copy(address, array.ctypes.data, array.nbytes)

    def sent(self, array: np.ndarray) -> Block:
        """Scratch space that holds a copy of a small array."""
        block = self.pool.scratch(array.nbytes)
        self.send(block.address, array)
        return block

    def fetch(self, address: Address, into: np.ndarray) -> None:
        """Queues a copy the other way, which is whole once the card has been waited for."""
        self._copy(into.ctypes.data, address, into.nbytes)

    def _copy(self, to: int, origin: int, size: int) -> None:
        self._runtime.memcpyAsync(int(to), int(origin), size, self._runtime.memcpyDefault, self._stream.ptr)

    def fetched(self, address: Address, shape: tuple[int, ...], dtype: Any = float) -> np.ndarray:
        self.fetch(address, array := np.empty(shape, dtype))
        self.wait()
        return array

    def clear(self, address: Address, size: int) -> None:
        self._runtime.memsetAsync(int(address), 0, size, self._stream.ptr)

    def wait(self) -> None:
        self._stream.synchronize()

    def mark(self) -> Any:
        """An event, whose `synchronize` waits for what has been queued so far."""
        return self._stream.record()

    def gemm(
        self,
        how: int,
        shape: tuple[int, int, int],
        a: tuple[int, ...],
        b: tuple[int, ...],
        c: tuple[int, ...],
        count: int,
    ) -> None:
        """`c = a @ b` for column-major matrices, with `a` as `how` says. `shape` is m, n and k, and
        each matrix is its address, its leading dimension and its stride through the batch."""
        one, zero = _ONE.ctypes.data, _ZERO.ctypes.data
        self._blas.dgemmStridedBatched(self._handle, how, PLAIN, *shape, one, *a, *b, zero, *c, count)

    def launch_warps(self, name: str, warps: int, *arguments: Any) -> None:
        self.launch(name, warps, LANES, 0, *arguments)

    def launch_threads(self, name: str, threads: int, *arguments: Any) -> None:
        self.launch(name, -(-threads // THREADS), THREADS, 0, *arguments)

    def launch(self, name: str, blocks: int, threads: int, shared_bytes: int, *arguments: Any) -> None:
        kernel = load_kernel(self._cupy, self.index, name)
        kernel((int(blocks),), (threads,), tuple(map(_scalar, arguments)), shared_mem=shared_bytes)


def _scalar(argument: Any) -> np.generic:
    """CuPy passes a scalar's bytes unchecked. A Python int or bool is a C `int` here."""
    if isinstance(argument, Address):
        return np.uint64(int(argument))
    return argument if isinstance(argument, np.generic) else np.int32(argument)
