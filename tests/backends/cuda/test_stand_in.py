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


def run_faulty(fault, reverse):
    out = np.empty(32, np.int32)
    with stand_in(reverse=reverse), closing(Card(0)) as card, card.current():
        address = card.allocate(out.nbytes)
        kernel = card_module.import_cupy().RawKernel((HERE / "faulty.cu").read_text(), "faulty", ())
        kernel.compile()
        kernel((1,), (32,), (np.uint64(int(address)), fault))
        card.download(address, out)
    return out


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
    names = set(re.findall(r"cupy\.([\w.]*\w)", source.replace("_runtime.", "cupy.cuda.runtime.")))
    assert {"RawKernel", "cuda.runtime.malloc", "cuda.nvrtc.getVersion"} <= names
    for name in [*names, "RawKernel.compile"]:
        found = card_module.import_cupy()
        for part in name.split("."):
            found = getattr(found, part)
