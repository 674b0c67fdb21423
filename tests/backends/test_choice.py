"""The choice of a device, and what it says when the GPU cannot be used."""

import multiprocessing
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from feat.backends import Diagnosis, choose_device, device_for, diagnose, open_device
from feat.backends.cuda import probe
from feat.errors import InputError
from feat.program.expression import column
from tests.backends.reference import problem_of, tune
from tests.stand_in import stand_in
from tests.stand_in.cupy import CUDARuntimeError

INSTALL_12 = 'pip install ".[cuda12]"'


def assert_refused(*words):
    """`auto` falls back to the CPU and can say why; `cuda` gives one error with the same words."""
    found = diagnose()
    assert found.device == choose_device("auto") == "cpu"
    assert device_for("auto", 10**6, 1, False) == "cpu"
    assert all(word in found.problem for word in words), found.problem
    with pytest.raises(InputError, match="device='cuda' cannot be used") as refusal:
        choose_device("cuda")
    assert str(refusal.value).endswith(found.problem)


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def test_a_working_card_is_chosen_and_probed_once():
    with stand_in() as cupy:
        assert diagnose() == Diagnosis("cuda:0", "Host stand-in 0", None)
        assert [choose_device(name) for name in ("auto", "cuda", "cuda:0")] == ["cuda:0"] * 3
        assert choose_device("cpu") == "cpu"
        assert cupy.launches.count("range") == cupy.launches.count("gemm") == 1 and not cupy.cuda.runtime.held


def test_auto_takes_a_card_only_where_it_should_be_quicker():
    with stand_in() as cupy:
        assert device_for("auto", 500, 16, False) == "cpu" and not cupy.launches
        assert device_for("auto", 500, 16, True) == device_for("cuda", 500, 16, False) == "cuda:0"
        assert device_for("auto", 10**7, 64, False) == "cuda:0"
        cupy.cuda.runtime.single_to_double = 64  # a consumer card
        assert device_for("auto", 10**7, 64, False) == "cpu"
        assert device_for("auto", 10**7, 4, False) == device_for("auto", 50_000, 64, False) == "cuda:0"


def test_no_cublas():
    with stand_in() as cupy:
        del cupy.cuda.cublas
        assert_refused("cuBLAS cannot be loaded", ".[cuda12]")


def test_no_driver_does_not_import_cupy():
    with stand_in(driver=None), pytest.MonkeyPatch.context() as patch:
        patch.setattr(probe, "import_cupy", lambda: pytest.fail("CuPy was imported"))
        assert_refused("No NVIDIA driver", "--gpus all", INSTALL_12)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (ModuleNotFoundError("No module named 'cupy'", name="cupy"), "CuPy is not installed"),
        (ImportError("\n====\nFailed to import CuPy.\n"), "cannot be imported (==== Failed to import CuPy.)"),
    ],
)
def test_no_cupy(error, words):
    with stand_in(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(probe, "import_cupy", raising(error))
        assert_refused(words, INSTALL_12)


def test_no_nvrtc():
    with stand_in() as cupy:
        cupy.cuda.nvrtc.getVersion = raising(RuntimeError('Failure finding "libnvrtc.so.12"'))
        assert_refused("NVRTC", "libnvrtc.so.12", INSTALL_12)


def test_a_driver_too_old_for_any_cupy():
    with stand_in(driver=11040):
        assert_refused("too old", "CUDA 11.4", "525")


def test_a_driver_too_old_for_this_cupy():
    with stand_in(driver=12040) as cupy:
        cupy.cuda.driver.get_build_version = lambda: 13000
        assert_refused("too old", "CUDA 12.4", "580", INSTALL_12)


def test_a_kernel_that_does_not_compile_or_load():
    with stand_in() as cupy:
        cupy.RawKernel = raising(RuntimeError("CUDA_ERROR_NO_BINARY_FOR_GPU"))
        assert_refused("could not run a test kernel", "NO_BINARY", INSTALL_12)
        assert not cupy.cuda.runtime.held


def test_a_full_card_is_tried_again():
    with stand_in(memory=0) as cupy:
        assert_refused("no free memory")
        cupy.cuda.runtime.memory = 2**20
        assert choose_device("auto") == "cuda:0"


def test_hidden_cards(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with stand_in(cards=0):
        assert_refused("sees no GPU", "CUDA_VISIBLE_DEVICES is ''")


def test_no_such_card(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    with stand_in(cards=2), pytest.raises(InputError, match=r"no cuda:5.*cuda:0, cuda:1.*'5,7'"):
        choose_device("cuda:5")


def test_work_goes_to_the_card_that_was_named_and_opens_no_other():
    with stand_in(cards=2) as cupy:
        assert choose_device("cuda:1") == "cuda:1"
        scores, _ = tune("cuda:1", problem_of([np.arange(40)], 3.0 * np.arange(40)), [[column(0)]])
        assert scores.coef[0, 0] == pytest.approx(3) and cupy.cuda.runtime.contexts == {1}


def test_a_thread_that_was_using_another_card_is_left_on_it():
    with stand_in(cards=3) as cupy:
        cupy.cuda.runtime.setDevice(2)
        assert choose_device("cuda:1") == "cuda:1" and cupy.cuda.runtime.getDevice() == 2


def test_a_card_too_old_for_this_cupy():
    with stand_in(driver=13000) as cupy:
        cupy.cuda.driver.get_build_version = lambda: 13000
        cupy.cuda.runtime.getDeviceProperties = lambda card: {"name": b"V100", "major": 7, "minor": 0}
        assert_refused("V100", "CUDA 13", INSTALL_12)


def test_a_fork_after_cuda_started_by_another_library():
    with stand_in() as cupy:
        cupy.cuda.runtime.getDeviceCount = raising(CUDARuntimeError(3))
        assert_refused("forked", "spawn")


def refuse_in_child():
    assert_refused("forked", "spawn")
    with pytest.raises(InputError, match="forked"):
        open_device("cuda:0", None)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_after_cuda_uses_the_cpu(card):
    assert choose_device("auto") == card
    child = multiprocessing.get_context("fork").Process(target=refuse_in_child)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert choose_device("auto") == card


def test_import_touches_neither_cuda_nor_numba():
    check = (
        "import sys, feat.backends; assert feat.backends.choose_device('cpu') == 'cpu';"
        "assert not {'cupy', 'numba'} & set(sys.modules);"
        "assert sys.platform != 'linux' or 'libcuda' not in open('/proc/self/maps').read()"
    )
    assert subprocess.run([sys.executable, "-c", check], cwd=Path(__file__).parents[2]).returncode == 0


@pytest.mark.gpu
def test_the_real_probe_answers_on_this_machine():
    found = diagnose()
    assert (found.device, found.problem is None) in (("cpu", False), ("cuda:0", True))
    assert found.name and (probe.driver_version() or "No NVIDIA driver" in found.problem)
