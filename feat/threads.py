"""A plain thread pool for compiled loops. Numba's own abort after a fork or under concurrent fits."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Threads:
    """No result may depend on which thread computes it."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(
            max(count - 1, 1), "feat"
        )  # it starts threads only when they have work

    def share(self, work: Callable[[int, np.ndarray], None], most: int | None = None) -> None:
        """Runs `work(thread number, ticket counter)` here, and on the threads that join in before it is done.

        `most` is the number of threads that the work is worth waking.
        """
        counter = np.zeros(1, np.int64)
        count = self.count if most is None else min(most, self.count)
        others = [self._pool.submit(work, thread, counter) for thread in range(1, count)]
        try:
            work(0, counter)
        finally:
            errors = [other.exception() for other in others if not other.cancel()]
        for error in filter(None, errors):
            raise error

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """`function` of each item, in order."""
        results: list[Any] = list(items)
        if min(self.count, len(results)) == 1:
            return list(map(function, results))
        unclaimed = iter(range(len(results)))

        def work(thread: int, counter: np.ndarray) -> None:
            for index in unclaimed:
                results[index] = function(results[index])

        self.share(work, len(results))
        return results

    def close(self) -> None:
        """Any later work runs on the caller's thread."""
        self.count = 1
        self._pool.shutdown()


ALONE = Threads(1)
