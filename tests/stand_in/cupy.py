"""The part of CuPy that feat uses, over the host build of the kernels. It is strict where a GPU is."""

import ctypes
import threading
from collections import deque
from types import SimpleNamespace
from weakref import WeakValueDictionary

import numpy as np

from tests.stand_in.build import library


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class KernelFault(AssertionError):
    """What compute-sanitizer would report."""


class Stream:
    """Nothing runs until it is waited for, so a missing wait gives a wrong result."""

    def __init__(self, runtime):
        self._runtime, self.card, self.ptr = runtime, runtime.card, id(self)
        self.queue, self._done = deque(), 0
        runtime.streams[self.ptr] = self

    def __enter__(self):
        assert self.card == self._runtime.card
        self._runtime.thread.streams.append(self)

    def __exit__(self, *error):
        self._runtime.thread.streams.pop()

    def record(self):
        position = self._done + len(self.queue)
        return SimpleNamespace(synchronize=lambda: self._run_to(position))

    def synchronize(self):
        self.record().synchronize()

    def _run_to(self, position):
        self._runtime.waits += self._done < position
        while self._done < position:
            self._done += 1
            self.queue.popleft()()


class _Thread(threading.local):
    def __init__(self):
        self.card, self.streams = None, []


class Runtime:
    """`cupy.cuda.runtime`, and the state of the cards."""

    CUDARuntimeError = CUDARuntimeError
    memcpyDefault = 4

    def __init__(self, compiled, cards, memory):
        self._compiled, self._cards = compiled, cards
        self.thread, self.streams = _Thread(), WeakValueDictionary()
        self.memory = memory
        self.contexts = set()  # the cards that have one
        self.held = {}  # the card and the size of each allocation; the card is None for pinned memory
        self.copies = []  # whether each went up, and its size
        self.waits = 0  # of the host for a card that had work left
        self.single_to_double = 2

    @property
    def card(self):
        assert self.thread.card is not None, "no card was chosen"
        return self.thread.card

    def getDevice(self):
        return self.thread.card or 0

    def setDevice(self, device):
        if device >= self._cards:
            raise CUDARuntimeError(101)
        self.thread.card = device
        self.contexts.add(device)

    def getDeviceCount(self):
        if not self._cards:
            raise CUDARuntimeError(100)
        return self._cards

    def getDeviceProperties(self, device):
        return {"name": b"Host stand-in %d" % device, "major": 9, "minor": 0}

    def deviceGetAttribute(self, attribute, device):
        return {16: 132, 87: self.single_to_double}[attribute]

    def deviceSynchronize(self):
        for stream in list(self.streams.values()):
            stream.synchronize()

    def deviceGetPCIBusId(self, device):
        return f"0000:{device:02x}:00.0"

    def memGetInfo(self):
        used = sum(size for card, size in list(self.held.values()) if card == self.card)
        return max(self.memory - used, 0), self.memory

    def malloc(self, size):
        if size > self.memGetInfo()[0]:
            raise CUDARuntimeError(2)
        address = self._compiled.allocate(size)
        self.held[address] = (self.card, size)
        return address

    def free(self, ptr):
        self.deviceSynchronize()
        assert self.held.pop(ptr)[0] == self.card
        self._compiled.release(ptr)

    def hostAlloc(self, size, flags):
        """Kernels can read pinned memory."""
        address = self._compiled.allocate(size)
        self.held[address] = (None, size)
        return address

    def freeHost(self, ptr):
        assert not any(stream.queue for stream in self.thread.streams) and self.held.pop(ptr)[0] is None
        self._compiled.release(ptr)

    def memsetAsync(self, ptr, value, size, stream):
        assert self._compiled.holds(ptr, size)
        self.streams[stream].queue.append(lambda: ctypes.memset(ptr, value, size))

    def memcpyAsync(self, dst, src, size, kind, stream):
        """As CUDA does, it stages an array that is not pinned before it returns."""
        to_card, from_card = (self._compiled.holds(each, size) for each in (dst, src))
        assert kind == self.memcpyDefault and (to_card or from_card)
        is_pinned = any(card is None and at <= dst < at + room for at, (card, room) in self.held.items())
        self.copies.append((not from_card or (to_card and not is_pinned), size))
        source = src if from_card else ctypes.string_at(src, size)
        self.streams[stream].queue.append(lambda: ctypes.memmove(dst, source, size))


class Blas:
    """`cupy.cuda.cublas`, whose matrices are column-major."""

    def __init__(self, cupy, runtime):
        self._cupy, self._runtime, self.streams = cupy, runtime, {}

    def create(self):
        self.streams[handle := max(self.streams, default=0) + 1] = None
        return handle

    def destroy(self, handle):
        del self.streams[handle]

    def setStream(self, handle, stream):
        self.streams[handle] = self._runtime.streams[stream]

    def dgemmStridedBatched(self, handle, transa, transb, m, n, k, alpha, *rest):
        a, b, beta, c, count = rest[:3], rest[3:6], rest[6], rest[7:10], rest[10]
        assert (transb, *(ctypes.c_double.from_address(each).value for each in (alpha, beta))) == (0, 1, 0)

        def matrices(address, leading, stride, rows, columns):
            length = (count - 1) * stride + (columns - 1) * leading + rows
            assert leading >= rows > 0 < columns and self._cupy.compiled.holds(int(address), 8 * length)
            memory = (ctypes.c_double * length).from_address(address)
            return np.ndarray((count, rows, columns), float, memory, 0, (8 * stride, 8, 8 * leading))

        def run():
            left = matrices(*a, k, m).swapaxes(1, 2) if transa else matrices(*a, m, k)
            with np.errstate(all="ignore"):
                matrices(*c, m, n)[:] = left @ matrices(*b, k, n)

        self._cupy.launches.append("gemm")
        self.streams[handle].queue.append(run)


class Kernel:
    def __init__(self, cupy, name):
        self._cupy, self._name = cupy, name
        self._card = cupy.cuda.runtime.card

    def compile(self):
        signature = self._cupy.compiled[f"signature_{self._name}"]
        signature.restype = ctypes.c_char_p
        self._types = [np.dtype(code) for code in signature().decode()]

    def __call__(self, grid, block, args, shared_mem=0):
        cupy, (blocks,), (threads,) = self._cupy, grid, block
        assert self._card == cupy.cuda.runtime.card
        assert 0 < blocks < 2**31 and 0 < threads <= 1024 and threads % 32 == 0 and shared_mem <= 48 * 1024
        assert [argument.dtype for argument in args] == self._types, f"the arguments of {self._name}"
        cupy.launches.append(self._name)
        slots = b"".join(argument.tobytes().ljust(8, b"\0") for argument in args)
        body = ctypes.cast(cupy.compiled[f"run_{self._name}"], ctypes.c_void_p)

        def run():
            if fault := cupy.compiled.launch(
                body, slots, len(args), blocks, threads, shared_mem, cupy.reverse
            ):
                raise KernelFault(f"{self._name}: {fault.decode()}")

        cupy.cuda.runtime.thread.streams[-1].queue.append(run)


class StandInCupy:
    def __init__(self, cards=1, memory=2**30, reverse=False):
        """`reverse` runs lanes and blocks from last to first."""
        self.compiled = library()
        self.reverse = reverse
        self.launches = []
        runtime = Runtime(self.compiled, cards, memory)
        self.cuda = SimpleNamespace(
            runtime=runtime,
            cublas=Blas(self, runtime),
            Stream=lambda non_blocking: Stream(runtime),
            driver=SimpleNamespace(
                get_build_version=lambda: 12090, ctxGetCurrent=lambda: int(runtime.thread.card is not None)
            ),
            nvrtc=SimpleNamespace(getVersion=lambda: (12, 9)),
        )

    def RawKernel(self, code, name, options):
        assert f" {name}(" in code and isinstance(options, tuple)
        return Kernel(self, name)
