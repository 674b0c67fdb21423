"""Every kernel compiles with the real NVRTC, which needs no GPU."""

import ctypes
import re
from importlib import metadata

import pytest

from feat.backends.cuda.sources import compile_options, kernel_folder, kernel_source

KERNELS = sorted(path.stem for path in kernel_folder().glob("*.cu"))
CUPYS_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")
SHARED_MEMORY = 228 * 1024  # of an H100's multiprocessor, where each block also takes 1 KB


@pytest.fixture(scope="module")
def nvrtc():
    for package in ("nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"):
        for found in metadata.distributions(name=package):
            for file in found.files:
                if re.fullmatch(r"libnvrtc\.so\.\d+", file.name):
                    return ctypes.CDLL(str(file.locate()))
    pytest.skip('NVRTC is not installed. On Linux: pip install ".[test]"')


def compile_kernel(nvrtc, name, *more_options):
    """The compiler's log."""
    options = [option.encode() for option in (*compile_options(), *CUPYS_OPTIONS, *more_options)]
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    source = kernel_source(name).encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None) == 0
    failure = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert not failure, log.value.decode()
    return log.value.decode()


@pytest.mark.parametrize("name", KERNELS)
def test_compiles_for_an_h100_without_warnings_or_spills(nvrtc, name):
    log = compile_kernel(nvrtc, name, "-arch=sm_90", "--ptxas-options=-v")
    assert f"entry function '{name}'" in log and "warning" not in log, log
    assert "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in log, log
    shared = sum(int(size) for size in re.findall(r"(\d+) bytes smem", log))
    assert 12 * (shared + 1024) <= SHARED_MEMORY
