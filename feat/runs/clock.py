"""The time that a fit has used and has left. One-off compilation does not count."""

import math
import time

from feat.backends.jit import seconds_compiling


class Clock:
    def __init__(self, limit: float | None, spent: float = 0.0) -> None:
        self.limit = math.inf if limit is None else limit
        self._began = time.perf_counter() - seconds_compiling() - spent

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - seconds_compiling() - self._began

    @property
    def left(self) -> float:
        return self.limit - self.elapsed
