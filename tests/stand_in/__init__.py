"""A stand-in for a GPU: the real kernels and the real launcher, run on the host."""

from contextlib import contextmanager
from unittest import mock

import pytest

from feat.backends.cuda import card, probe
from tests.stand_in.build import AVAILABLE
from tests.stand_in.cupy import StandInCupy


def forget_probe():
    probe._installation_problem.cache_clear()
    probe._try_card.cache_clear()


@contextmanager
def stand_in(driver=12090, **options):
    """Makes `device="cuda"` use the stand-in in this process, and gives its `StandInCupy`."""
    if not AVAILABLE:
        pytest.skip("The stand-in for a GPU needs Linux and g++.")
    cupy = StandInCupy(**options)
    with (
        mock.patch.object(card, "import_cupy", lambda: cupy),
        mock.patch.multiple(
            probe, import_cupy=lambda: cupy, driver_version=lambda: driver, _cuda_process=None
        ),
    ):
        forget_probe()
        try:
            yield cupy
        finally:
            forget_probe()
