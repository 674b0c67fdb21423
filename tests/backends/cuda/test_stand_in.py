"""The stand-in catches what it claims to, and takes only calls that the real CuPy takes."""

import importlib.util
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from feat.backends.cuda import card as card_module
from feat.backends.cuda.card import Card
from tests.stand_in import stand_in
from tests.stand_in.build import HERE
from tests.stand_in.cupy import KernelFault


def run(name, values, *arguments, reverse=False):
    with stand_in(reverse=reverse), closing(Card(0)) as card, card.current():
        block = card.sent(values)
        kernel = card_module.import_cupy().RawKernel((HERE / f"{name}.cu").read_text(), name, ())
        kernel.compile()
        kernel((1,), (32,), (np.uint64(int(block.address)), *arguments))
        return card.fetched(block.address, values.shape, values.dtype)


def run_faulty(fault, reverse):
    return run("faulty", np.zeros(32, np.int32), fault, reverse=reverse)


def test_it_has_the_hardwares_errors_and_flushes_to_zero_only_in_kernels():
    x = np.r_[2e-38, np.linspace(-3, 3, 31)].astype(np.float32)
    found = run("rough", x.copy())
    assert found[0] == 0 < x[0] * np.float32(0.25)
    assert 2e-7 < abs(found - np.sin(x.astype(float))).max() < 4e-7


def test_a_copy_that_is_not_waited_for_has_not_happened():
    with stand_in(), closing(Card(0)) as card, card.current():
        block, values = card.pool.scratch(4), np.zeros(1, np.int32)
        card.fetch(block.address, values)
        done = card.mark()
        assert values[0] == 0
        done.synchronize()
        assert values[0] == -1  # what new memory holds


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("fault", "message"),
    [(1, "out of bounds"), (2, "a race"), (3, "diverge|a race"), (4, "outside allocated"), (5, "misaligned")],
)
def test_faults_are_caught(fault, message, reverse):
    with pytest.raises(KernelFault, match=message):
        run_faulty(np.int32(fault), reverse)
    assert run_faulty(np.int32(0), reverse).tolist() == list(range(31, -1, -1))


def test_an_argument_of_the_wrong_type_is_caught():
    with pytest.raises(AssertionError, match="the arguments of faulty"):
        run_faulty(np.int64(0), False)


@pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="CuPy is not installed")
def test_every_name_that_feat_takes_from_cupy_exists():
    source = "".join(path.read_text() for path in Path(card_module.__file__).parent.glob("*.py"))
    names = set(
        re.findall(
            r"cupy\.([\w.]*\w)",
            source.replace("_runtime.", "cupy.cuda.runtime.").replace("_blas.", "cupy.cuda.cublas."),
        )
    )
    assert {"RawKernel", "cuda.runtime.malloc", "cuda.nvrtc.getVersion"} <= names
    for name in [*names, "RawKernel.compile", "cuda.Stream.record", "cuda.Event.synchronize"]:
        found = card_module.import_cupy()
        for part in name.split("."):
            found = getattr(found, part)
