"""Settings of the whole process, changed so that fits in several threads leave them as they were."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import OpenBLASController, ThreadpoolController

_blas_lock, _warnings_lock = threading.Lock(), threading.RLock()
_blas_limit, _blas_users = ExitStack(), 0
_pools = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's rounding depends on its threads. The first fit to come sets the limit, and the last lifts it."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.callback(OpenBLASController.clear_controlling_thread)
            _blas_limit.callback(_pools().limit(limits=1, user_api="blas").restore_original_limits)
            OpenBLASController.clear_controlling_thread()  # or no other thread could lift the limit
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@contextmanager
def own_warning_filters() -> Iterator[None]:
    """`catch_warnings` restores what it found, so only one thread at a time may be inside it."""
    with _warnings_lock, warnings.catch_warnings():
        yield
