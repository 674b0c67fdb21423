"""Finds out whether a GPU works by running a kernel on it, and says what to do if it does not."""

import ctypes
import os
import sys
from contextlib import closing
from functools import cache
from typing import Any

from feat.backends.cuda.card import import_cupy
from feat.backends.cuda.device import CudaDevice
from feat.backends.cuda.memory import OUT_OF_MEMORY, CardMemoryError
from feat.backends.rows import DeviceRows
from feat.backends.values import ONE

OLDEST_CUDA = 12
FIRST_DRIVER = {12: 525, 13: 580}  # the first NVIDIA driver of each CUDA release
OLDEST_CARD = {13: (7, 5)}  # compute capability; CUDA 12 still has the V100 and those before it
NOT_INITIALISED, NO_DEVICE = 3, 100  # cudaErrorInitializationError, cudaErrorNoDevice
MULTIPROCESSORS, SINGLE_TO_DOUBLE = (
    16,
    87,
)  # cudaDevAttrMultiProcessorCount, ...SingleToDoublePrecisionPerfRatio
FLOAT_LANES = 128  # of a multiprocessor

FORKED = (
    "This process was forked after its parent had used CUDA, which CUDA does not allow. "
    "Start workers with the 'spawn' or 'forkserver' method."
)
_cuda_process: int | None = None  # the process that started CUDA


class Unusable(Exception):
    """Why a GPU cannot be used, and the way out."""


def driver_version() -> int | None:
    """The newest CUDA that the driver runs, such as 12040; None without a driver. It does not start CUDA."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    return None if driver.cuDriverGetVersion(ctypes.byref(version)) else version.value


def card_name(index: int) -> str:
    """The name of a card that works. Raises `Unusable` for any other."""
    if _cuda_process not in (None, os.getpid()):
        raise Unusable(FORKED)
    if problem := _installation_problem():
        raise Unusable(problem)
    return _try_card(index)


@cache
def _installation_problem() -> str | None:
    """The driver comes first, because importing CuPy is slow."""
    driver = driver_version()
    if driver is None:
        return (
            "No NVIDIA driver was found. On a machine with an NVIDIA GPU, install the driver "
            f"({FIRST_DRIVER[OLDEST_CUDA]} or newer); in a container, pass the GPU in "
            f"(docker run --gpus all, apptainer --nv). feat also needs CuPy. {_install(OLDEST_CUDA)}"
        )
    major = driver // 1000
    if major < OLDEST_CUDA:
        return f"{_too_old(driver, OLDEST_CUDA)}."
    try:
        cupy = import_cupy()
    except Exception as error:  # a broken installation can raise anything
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            # CUDA 12 runs on every newer driver, and on older cards than CUDA 13 does.
            return f"CuPy is not installed. {_install(OLDEST_CUDA)}"
        return f"CuPy cannot be imported ({_summary(error)}). Uninstall it. {_install(OLDEST_CUDA)}"
    built_for = _release(cupy)
    if major < built_for:
        return f"{_too_old(driver, built_for)}, or uninstall this CuPy. {_install(major)}"
    return None


@cache
def _try_card(index: int) -> str:
    """A failure is not cached: a card that is full now may have room for the next fit."""
    global _cuda_process
    cupy = import_cupy()
    _cuda_process = os.getpid()
    try:
        _check_index(cupy, index)
        _check_age(cupy, index)
        _check_libraries(cupy)
        with closing(CudaDevice(index)) as device:
            rows = DeviceRows(device, 4)
            if rows.products(rows.arange(4), ONE).item() != 0 + 1 + 4 + 9:
                raise Unusable(
                    f"cuda:{index} gave a wrong result on a test kernel. Check it with nvidia-smi."
                )
        return cupy.cuda.runtime.getDeviceProperties(index)["name"].decode()
    except Unusable:
        raise
    except Exception as error:  # the driver, the runtime and the compiler each have their own errors
        raise Unusable(_explain(error, index, _release(cupy))) from error


def _check_index(cupy: Any, index: int) -> None:
    count = cupy.cuda.runtime.getDeviceCount()
    if index >= count:
        choices = ", ".join(f"cuda:{card}" for card in range(count)) or "none"
        raise Unusable(f"There is no cuda:{index}. The GPUs that can be seen are: {choices}.{_visibility()}")


def _check_age(cupy: Any, index: int) -> None:
    card, release = cupy.cuda.runtime.getDeviceProperties(index), _release(cupy)
    if (card["major"], card["minor"]) < OLDEST_CARD.get(release, (0, 0)):
        raise Unusable(
            f"cuda:{index} ({card['name'].decode()}) is older than any card that CUDA {release} supports. "
            f"Uninstall this CuPy. {_install(OLDEST_CUDA)}"
        )


def _check_libraries(cupy: Any) -> None:
    for name, load in (
        ("NVRTC, which compiles the kernels,", lambda: cupy.cuda.nvrtc.getVersion()),
        ("cuBLAS", lambda: cupy.cuda.cublas),
    ):
        try:
            load()
        except Exception as error:
            raise Unusable(
                f"{name} cannot be loaded ({_summary(error)}). {_install(_release(cupy))}"
            ) from error


def _explain(error: Exception, index: int, release: int) -> str:
    status = getattr(error, "status", None)
    if isinstance(error, CardMemoryError) or status == OUT_OF_MEMORY:
        return f"cuda:{index} has no free memory. Stop other programs that use it, or choose another card."
    if status == NOT_INITIALISED:
        return f"CUDA did not start ({_summary(error)}). The usual cause: {FORKED}"
    if status == NO_DEVICE:
        return f"The NVIDIA driver sees no GPU. Check that nvidia-smi lists one.{_visibility()}"
    return (
        f"cuda:{index} could not run a test kernel ({_summary(error)}). Check that nvidia-smi works, "
        f"and that the driver and the card support CUDA {release}. {_install(release)}"
    )


def _release(cupy: Any) -> int:
    """The major CUDA release that this CuPy was built for. Asking the runtime would start CUDA."""
    return int(cupy.cuda.driver.get_build_version()) // 1000


def _too_old(driver: int, release: int) -> str:
    wanted = f"version {FIRST_DRIVER[release]} or newer" if release in FIRST_DRIVER else "a newer one"
    return (
        f"The NVIDIA driver is too old: it runs CUDA {driver // 1000}.{driver % 1000 // 10}, "
        f"and CUDA {release} is needed. Update the driver to {wanted}"
    )


def _install(release: int) -> str:
    return f'In a clone of feat-gpu, run: pip install ".[cuda{min(release, max(FIRST_DRIVER))}]"'


def _visibility() -> str:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return "" if visible is None else f" CUDA_VISIBLE_DEVICES is {visible!r}; what it lists counts from 0."


def _summary(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__


def double_rate(index: int) -> float:
    """The card's float64 multiply-adds in each clock cycle."""
    attribute = import_cupy().cuda.runtime.deviceGetAttribute
    return FLOAT_LANES * attribute(MULTIPROCESSORS, index) / attribute(SINGLE_TO_DOUBLE, index)


def card_count() -> int:
    """The cards that this process can see."""
    return import_cupy().cuda.runtime.getDeviceCount()
