import pytest

from feat.backends import diagnose
from feat.backends.cuda import memory
from tests.stand_in import stand_in

CARDS = ["stand-in", "stand-in-reversed", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.fixture(autouse=True)
def exact_allocations(monkeypatch):
    """So that the stand-in and compute-sanitizer see an access just past the end of an array."""
    monkeypatch.setattr(memory, "_rounded", lambda size: max(int(size), 1))


def _device(kind):
    if kind == "cpu":
        yield "cpu"
    elif kind == "gpu":
        if problem := diagnose().problem:
            pytest.skip(problem)
        yield "cuda:0"
    else:
        with stand_in(reverse=kind.endswith("reversed")):
            yield "cuda:0"


@pytest.fixture(params=["cpu", *CARDS])
def device(request):
    """One test body runs on every backend."""
    yield from _device(request.param)


@pytest.fixture(params=CARDS)
def card(request):
    """Like `device`, without the CPU."""
    yield from _device(request.param)
