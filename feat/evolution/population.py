"""A scored population, as arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feat.backends.evaluator import Scores
from feat.program.genome import Genomes


class Population(NamedTuple):
    genomes: Genomes
    size: np.ndarray  # (individuals,) int64
    scores: Scores

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return *self.genomes, self.size, *self.scores

    @classmethod
    def of(cls, *arrays: np.ndarray) -> "Population":
        """The inverse of `arrays`."""
        return cls(Genomes(*arrays[:2]), arrays[2], Scores(*arrays[3:]))

    def take(self, indices: np.ndarray) -> "Population":
        return Population.of(*(_as_bytes(np.take, array, indices, axis=0) for array in self.arrays))

    def join(self, other: "Population") -> "Population":
        pairs = zip(self.arrays, other.arrays, strict=True)
        return Population.of(*(_as_bytes(np.append, a, b.view(_plain(b)), axis=0) for a, b in pairs))


def _plain(array: np.ndarray) -> np.dtype:
    return np.dtype(np.uint8) if array.dtype.names else array.dtype


def _as_bytes(
    function: Callable[..., np.ndarray], array: np.ndarray, other: np.ndarray, axis: int
) -> np.ndarray:
    """NumPy copies records field by field, which is many times slower."""
    return function(array.view(_plain(array)), other, axis=axis).view(array.dtype)
