"""How a run stops on a signal. This is imported first, so it imports nothing slow."""

import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from feat.cli.terminal import note
from feat.runs import interrupts

KILLED = 128  # a shell's exit status for a signal is this plus its number


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """SIGINT and SIGTERM let the block save what it has, and then give the exit status 130 or 143."""
    with interrupts.deferred(signal.SIGINT, signal.SIGTERM):
        try:
            yield
        except KeyboardInterrupt:
            note("Interrupted before any results were written.")
            raise SystemExit(KILLED + (interrupts.received() or signal.SIGINT)) from None
        if number := interrupts.received():
            note("Interrupted. The best model so far is saved. To go on, repeat the command with --resume.")
            raise SystemExit(KILLED + number)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """A full disk or a lost cluster is one line for the user, with no source code in it."""

    def show(message: Any, *place: Any) -> None:
        note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield
