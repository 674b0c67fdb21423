"""The time that a fit has used and has left. One-off compilation does not count."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from feat.backends.jit import seconds_compiling
from feat.runs import interrupts

GRACE = 0.03  # the share of `max_time` by which a fit may run over, rather than leave its front thin
PATIENCE = 1.0  # seconds after an interrupt, from which the finish does only what a usable model needs


class Clock:
    def __init__(self, limit: float | None, spent: float = 0.0) -> None:
        self.limit = math.inf if limit is None else limit
        self.is_finishing = False  # until then an interrupt cuts no step short, so a search resumes exactly
        self._began = time.perf_counter() - seconds_compiling() - spent

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - seconds_compiling() - self._began

    @property
    def left(self) -> float:
        return self.limit - self.elapsed

    def extend(self, seconds: float) -> None:
        """For the last steps, of whose time a late finish takes nothing."""
        self._began += max(-self.left, 0.0) + seconds

    @contextmanager
    def keeping(self, share: float) -> Iterator[None]:
        """Holds back this share of what is left, for the steps after these."""
        kept = share * max(self.left, 0.0) if self.limit < math.inf else 0.0
        self._began -= kept
        yield
        self._began += kept

    def spare(self) -> float:
        """The seconds that a step may still take."""
        if self.is_finishing and interrupts.seconds_waiting() >= PATIENCE:
            return 0.0
        return self.left + GRACE * self.limit

    def in_time(self) -> bool:
        return self.spare() > 0
