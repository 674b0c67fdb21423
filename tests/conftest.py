import os
from unittest import mock

import pytest

from feat.backends.cuda import probe
from tests.stand_in import forget_probe


def pytest_configure():
    """For the workers of `pytest -n`, whose OpenMP threads would wait for each other's cores."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Only a test marked `gpu` sees a card, so `device="auto"` is the CPU in others and their fixtures."""
    forget_probe()
    if item.get_closest_marker("gpu"):
        return (yield)
    with (
        mock.patch.object(probe, "driver_version", lambda: None),
        mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""),  # for the processes that it starts
    ):
        return (yield)
