"""The CUDA sources, the options they are compiled with, and the records they share with the launcher."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from feat.backends import evaluator, values
from feat.program import genome

LANES = 32
SIDE = genome.MAX_TERMS + genome.MAX_OUTPUTS
CELLS = SIDE * (SIDE + 1) // 2

# `kernels/warp.cuh` has the same records.
REQUEST = np.dtype([("bar", "f8"), ("length", "i8")])
RESULT = np.dtype(
    [
        ("loss", "f8"),
        ("coef", "f4", genome.MAX_FEATURES),
        ("importance", "f4", genome.MAX_FEATURES),
        ("errors", "f4", evaluator.CASES),
    ],
    align=True,
)
STATE_BYTES = 16 * genome.MAX_GENES + 1024
NORMAL_BYTES = 8 * genome.MAX_TERMS * LANES
TRIANGLE_BYTES = 8 * CELLS

COMPUTE_THREADS, THREAD_ROWS = 128, 4  # in a block of `kernels/compute.cu`, and in each of its threads

_LIMITS = ("MAX_GENES", "MAX_FEATURE_GENES", "MAX_FEATURES", "MAX_TERMS", "MAX_OUTPUTS")
_METHOD = (
    "CASES",
    "FIRST_DAMPING",
    "DAMPING_DOWN",
    "DAMPING_UP",
    "ALIASED",
    "FLAT",
    "ROUNDING",
    "CONVERGED",
    "OPTIMISM",
)


def kernel_folder() -> Path:
    return Path(str(files("feat.kernels")))


def kernel_source(name: str) -> str:
    """The file that defines the kernel of this name."""
    return (kernel_folder() / f"{name}.cu").read_text(encoding="utf-8")


def definitions() -> tuple[str, ...]:
    given = {name: getattr(genome, name) for name in _LIMITS}
    given |= {name: getattr(evaluator, name) for name in _METHOD}
    given |= {"STATE_BYTES": STATE_BYTES, "COMPUTE_THREADS": COMPUTE_THREADS, "THREAD_ROWS": THREAD_ROWS}
    given |= {"LOAD": values.LOAD, "LOOKUP": values.LOOKUP}
    return tuple(f"-D{name}={value!r}" for name, value in given.items())


@cache
def compile_options() -> tuple[str, ...]:
    """For NVRTC. CuPy's cache does not see an included file change, so their hash is an option too."""
    headers = b"".join(path.read_bytes() for path in sorted(kernel_folder().glob("*.cuh")))
    return (
        "--std=c++17",
        "--prec-div=false",
        "--prec-sqrt=false",
        f"-I{kernel_folder()}",
        f"-DHEADERS_HASH=0x{hashlib.sha256(headers).hexdigest()[:16]}",
        *definitions(),
    )
