"""One column of a table of events, sorted, which all the rows of a table share."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feat.data import cells
from feat.data.inputs import Join


@dataclass(frozen=True, eq=False)
class Measurements:
    """The subjects' series, laid end to end. Each is in order of time, then of value."""

    times: np.ndarray  # dates and durations are in days
    values: np.ndarray  # numbers, or positions in `levels`
    edges: np.ndarray  # series i is edges[i]:edges[i + 1]
    levels: tuple[str, ...] = ()  # of text, each as its `spelling.key`
    join: Join | None = None

    def count_before(self, starts: np.ndarray, stops: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """How many events of each run are earlier than its limit. All the runs are bisected together."""
        if len(starts) and (starts == starts[0]).all():  # one series, which NumPy searches faster
            return np.minimum(np.searchsorted(self.times[starts[0] : stops.max()], limits), stops - starts)
        found = starts.copy()
        for bit in reversed(range(int((stops - starts).max(initial=0)).bit_length())):
            further = found + (1 << bit)
            is_earlier = (further <= stops) & (self.times.take(further - 1, mode="clip") < limits)
            np.copyto(found, further, where=is_earlier)
        return found - starts

    def of_level(self, level: str) -> "Measurements":
        """The events that have this text. A column in which every code is a number was read as numbers."""
        if level not in self._by_level:
            code = cells.as_number(level)
            if self.levels:
                code = self.levels.index(level) if level in self.levels else None
            own = np.flatnonzero(self.values == (np.nan if code is None else code))
            self._by_level[level] = replace(
                self, times=self.times[own], values=self.values[own], edges=np.searchsorted(own, self.edges)
            )
        return self._by_level[level]

    @cached_property
    def _by_level(self) -> dict[str, "Measurements"]:
        return {}
