"""One GPU through CuPy: memory, copies and launches."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from feat.backends.cache import cache_folder
from feat.backends.cuda.sources import LANES, compile_options, kernel_source
from feat.errors import MachineError

OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
THREADS = 256  # to a block, for kernels that give a thread to each element
USABLE = 0.8  # of the free memory; the rest is for the driver and for other users of the card


class CardMemoryError(MachineError):
    """The GPU has too little free memory even for the smallest piece of the work."""


class Address(int):
    """A place in the GPU's memory, which a kernel takes as a pointer."""

    def __add__(self, offset: int) -> "Address":
        return Address(int(self) + int(offset))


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
        self._held: set[Address] = set()
        self._pinned: dict[int, int] = {}  # the size of each piece of pinned host memory
        self._lent: set[int] = set()
        self._lock = threading.RLock()
        with self._chosen():
            self._stream = self._cupy.cuda.Stream(non_blocking=True)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Makes this the calling thread's card, and its stream the one that launches go to."""
        with self._lock, self._chosen(), self._stream:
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

    def usable_bytes(self) -> int:
        return int(USABLE * self._runtime.memGetInfo()[0])

    def allocate(self, size: int) -> Address | None:
        """None if the card has no room. CuPy's pool is bypassed: it would keep the memory after a fit."""
        try:
            address = Address(self._runtime.malloc(max(int(size), 1)))
        except self._runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            return None
        self._held.add(address)
        return address

    def too_full(self, size: int) -> CardMemoryError:
        return CardMemoryError(
            f"cuda:{self.index} has too little free memory: the smallest piece of this work needs "
            f"{size / 1e6:.3g} MB. Stop other programs that use the card, choose another with "
            "device='cuda:N', or use device='cpu'."
        )

    def release(self, address: Address) -> None:
        self._held.remove(address)
        self.wait()
        self._runtime.free(int(address))

    def borrow(self, count: int, dtype: np.dtype) -> np.ndarray:
        """An array in pinned host memory, which the card copies to and from while the host goes on."""
        size = 1 << (count * dtype.itemsize - 1).bit_length()
        free = (at for at, room in self._pinned.items() if room >= size and at not in self._lent)
        place = min(free, key=self._pinned.__getitem__, default=None)
        if place is None:
            place = self._runtime.hostAlloc(size, 0)
            self._pinned[place] = size
        self._lent.add(place)
        return np.frombuffer(memoryview((ctypes.c_char * size).from_address(place)), dtype, count)

    def give_back(self, *arrays: np.ndarray) -> None:
        self._lent -= {array.ctypes.data for array in arrays}

    def close(self) -> None:
        with self.current():
            self.wait()
            while self._held:
                self._runtime.free(int(self._held.pop()))
            while self._pinned:
                self._runtime.freeHost(self._pinned.popitem()[0])

    def send(self, address: Address, array: np.ndarray) -> None:
        """Queues a copy of a contiguous array, which must stay as it is until the card is waited for."""
        kind = self._runtime.memcpyHostToDevice
        self._runtime.memcpyAsync(int(address), array.ctypes.data, array.nbytes, kind, self._stream.ptr)

    def fetch(self, address: Address, into: np.ndarray) -> None:
        """Like `send`, the other way."""
        kind = self._runtime.memcpyDeviceToHost
        self._runtime.memcpyAsync(into.ctypes.data, int(address), into.nbytes, kind, self._stream.ptr)

    def clear(self, address: Address, size: int) -> None:
        self._runtime.memsetAsync(int(address), 0, size, self._stream.ptr)

    def wait(self) -> None:
        self._stream.synchronize()

    def mark(self) -> Any:
        """An event, whose `synchronize` waits for what has been queued so far."""
        return self._stream.record()

    def upload(self, address: Address, array: np.ndarray) -> None:
        array = np.ascontiguousarray(array)
        self.send(address, array)
        self.wait()

    def download(self, address: Address, into: np.ndarray) -> None:
        array = into if into.flags.c_contiguous else np.empty(into.shape, into.dtype)
        self.fetch(address, array)
        self.wait()
        if array is not into:
            into[...] = array

    def launch_warps(self, name: str, warps: int, *arguments: Any) -> None:
        self._launch(name, warps, LANES, arguments)

    def launch_threads(self, name: str, threads: int, *arguments: Any) -> None:
        self._launch(name, -(-threads // THREADS), THREADS, arguments)

    def _launch(self, name: str, blocks: int, threads: int, arguments: tuple[Any, ...]) -> None:
        kernel = load_kernel(self._cupy, self.index, name)
        kernel((int(blocks),), (threads,), tuple(_scalar(argument) for argument in arguments))


def _scalar(argument: Any) -> np.generic:
    """CuPy passes a scalar's bytes unchecked. A Python int or bool is a C `int` here."""
    if isinstance(argument, Address):
        return np.uint64(int(argument))
    return argument if isinstance(argument, np.generic) else np.int32(argument)
