"""SIGINT and SIGTERM as a request to stop, which the work takes up at points where its state is whole."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

INSISTING = 1.0  # seconds. A second Ctrl-C sooner than this is an echo, as `timeout` and wrappers send

# Signals belong to the process, and so does this state.
_received: signal.Signals | None = None
_received_at = math.inf
_abrupt = False


def received() -> signal.Signals | None:
    """The signal that has asked the work to stop, if any."""
    return _received


def seconds_waiting() -> float:
    """How long ago the request came; 0 without one."""
    return max(time.monotonic() - _received_at, 0.0)


def check() -> None:
    """Marks a point where the work can stop. Any thread may call it."""
    if _received is not None:
        raise KeyboardInterrupt


@contextmanager
def deferred(*numbers: signal.Signals) -> Iterator[None]:
    """Within the block, these signals only leave a request. A later second Ctrl-C raises as usual."""
    global _received, _received_at
    if not _in_main_thread():
        numbers = ()
    earlier = {number: signal.signal(number, _request) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if _received in earlier:
            _received, _received_at = None, math.inf


@contextmanager
def abruptly() -> Iterator[None]:
    """For a wait, or work that holds nothing yet: a request raises `KeyboardInterrupt` as it comes."""
    global _abrupt
    if not _in_main_thread():
        check()
        yield
        return
    earlier, _abrupt = _abrupt, True
    try:
        check()
        yield
    finally:
        _abrupt = earlier
        check()  # some libraries swallow the exception, or turn it into one of their own


@contextmanager
def during_fit(has_checkpoint: bool) -> Iterator[None]:
    """Defers the signals that the program does not handle itself. SIGTERM still ends the process, but
    only once the checkpoint is written."""
    defaults: dict[signal.Signals, Any] = {signal.SIGINT: signal.default_int_handler}
    if has_checkpoint:
        defaults[signal.SIGTERM] = signal.SIG_DFL
    numbers = [number for number, default in defaults.items() if signal.getsignal(number) == default]
    terminated = False
    try:
        with deferred(*numbers):
            try:
                yield
            finally:
                terminated = _received == signal.SIGTERM and _received in numbers
    finally:
        if terminated and _in_main_thread():
            signal.raise_signal(signal.SIGTERM)


def _request(number: int, frame: Any) -> None:
    global _received, _received_at
    first = _received is None
    if first:
        _received_at = time.monotonic()
    if first or number == signal.SIGTERM:
        _received = signal.Signals(number)
    if (first and _abrupt) or (number == signal.SIGINT and seconds_waiting() > INSISTING):
        raise KeyboardInterrupt


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
