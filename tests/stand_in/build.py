"""Compiles CUDA sources for the host with g++, once for each state of the sources."""

import ctypes
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from feat.backends.cuda.sources import definitions, kernel_folder

HERE = Path(__file__).parent
BUILT = HERE.parents[1] / "build" / "stand-in"
AVAILABLE = sys.platform == "linux" and shutil.which("g++") is not None

COMMON = (
    "g++",
    "-std=c++17",
    "-fPIC",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",
    "-U_FORTIFY_SOURCE",
    f"-I{HERE}",
)
CHECKS = ("-fsanitize=thread,bounds-strict,alignment", "--param=tsan-instrument-func-entry-exit=0")
KERNEL = re.compile(r"^(?:\w+_KERNEL|extern \"C\" __global__ void) (\w+)\(", re.MULTILINE)


@cache
def library():
    """The product's kernels, the benchmark's and the faulty one, which all share the cards' memory."""
    folders = (kernel_folder(), HERE.parents[1] / "benchmarks", HERE)
    sources = [path.read_text() for folder in folders for path in sorted(folder.glob("*.cu"))]
    unit = "\n".join(('#include "cuda.h"', *sources))
    unit += "".join(f"\nEXPORT_KERNEL({name})" for name in KERNEL.findall(unit))
    files = [*sorted(kernel_folder().glob("*.cuh")), HERE / "cuda.h", HERE / "scheduler.cpp", Path(__file__)]
    recipe = "".join((unit, *definitions(), *(path.read_text() for path in files)))
    path = BUILT / f"{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.so"
    if not path.exists():
        _compile(unit, path)
    loaded = ctypes.PyDLL(str(path))  # which keeps the GIL: the scheduler runs one launch at a time
    address, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    loaded.allocate.argtypes, loaded.allocate.restype = [size], address
    loaded.release.argtypes = [address]
    loaded.holds.argtypes, loaded.holds.restype = [address, size], ctypes.c_bool
    loaded.launch.argtypes = [address, ctypes.c_char_p, number, number, number, size, ctypes.c_bool]
    loaded.launch.restype = ctypes.c_char_p
    return loaded


def _compile(unit, path):
    BUILT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILT) as folder:
        Path(folder, "kernels.cpp").write_text(unit)
        for command in (
            (*COMMON, "-O1", *CHECKS, f"-I{kernel_folder()}", *definitions(), "-c", "kernels.cpp"),
            (
                *COMMON,
                "-O2",
                "-shared",
                "-Wl,-Bsymbolic,-z,defs",
                "kernels.o",
                HERE / "scheduler.cpp",
                "-o",
                "all.so",
            ),
        ):
            subprocess.run(command, cwd=folder, check=True)
        os.replace(Path(folder, "all.so"), path)
