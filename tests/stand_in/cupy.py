"""The part of CuPy that feat uses, over the host build of the kernels. It is strict where a GPU is."""

import ctypes
import threading
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np

from tests.stand_in.build import library


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class KernelFault(AssertionError):
    """What compute-sanitizer would report."""


class Runtime:
    """`cupy.cuda.runtime`, and the state of the cards."""

    CUDARuntimeError = CUDARuntimeError
    memcpyHostToDevice, memcpyDeviceToHost = 1, 2

    def __init__(self, compiled, cards, memory):
        self._compiled, self._cards = compiled, cards
        self._thread = threading.local()
        self.memory = memory
        self.held = {}  # the card and the size of each allocation
        self.copies = []  # the kind and the size of each

    @property
    def card(self):
        return self._thread.card  # an AttributeError means that the caller chose none

    @contextmanager
    def on(self, card):
        if card >= self._cards:
            raise CUDARuntimeError(101)
        before = dict(vars(self._thread))
        self._thread.card = card
        try:
            yield
        finally:
            del self._thread.card
            vars(self._thread).update(before)

    def getDeviceCount(self):
        if not self._cards:
            raise CUDARuntimeError(100)
        return self._cards

    def getDeviceProperties(self, device):
        return {"name": b"Host stand-in %d" % device}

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
        assert self.held.pop(ptr)[0] == self.card
        self._compiled.release(ptr)

    def memcpy(self, dst, src, size, kind):
        assert self._compiled.holds(dst if kind == self.memcpyHostToDevice else src, size)
        self.copies.append((kind, size))
        ctypes.memmove(dst, src, size)


class Kernel:
    def __init__(self, cupy, name):
        self._cupy, self._name = cupy, name
        self._card = cupy.cuda.runtime.card

    def compile(self):
        signature = self._cupy.compiled[f"signature_{self._name}"]
        signature.restype = ctypes.c_char_p
        self._types = [np.dtype(code) for code in signature().decode()]

    def __call__(self, grid, block, args):
        cupy, (blocks,), (threads,) = self._cupy, grid, block
        assert self._card == cupy.cuda.runtime.card
        assert 0 < blocks < 2**31 and 0 < threads <= 1024 and threads % 32 == 0
        assert [argument.dtype for argument in args] == self._types, f"the arguments of {self._name}"
        cupy.launches.append(self._name)
        slots = b"".join(argument.tobytes().ljust(8, b"\0") for argument in args)
        body = ctypes.cast(cupy.compiled[f"run_{self._name}"], ctypes.c_void_p)
        if fault := cupy.compiled.launch(body, slots, len(args), blocks, threads, cupy.reverse):
            raise KernelFault(f"{self._name}: {fault.decode()}")


class StandInCupy:
    def __init__(self, cards=1, memory=2**30, reverse=False):
        """`reverse` runs lanes and blocks from last to first."""
        self.compiled = library()
        self.reverse = reverse
        self.launches = []
        runtime = Runtime(self.compiled, cards, memory)
        self.cuda = SimpleNamespace(
            runtime=runtime,
            Device=runtime.on,
            Stream=SimpleNamespace(null=nullcontext()),
            driver=SimpleNamespace(get_build_version=lambda: 12090),
            nvrtc=SimpleNamespace(getVersion=lambda: (12, 9)),
        )

    def RawKernel(self, code, name, options):
        assert f" {name}(" in code and isinstance(options, tuple)
        return Kernel(self, name)
