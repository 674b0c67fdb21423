"""The evaluator for the CPU: threads take individuals one at a time."""

import sys
from typing import NamedTuple

import numpy as np

from feat.backends.cpu.arrays import CpuArrays
from feat.backends.cpu.interpreter import ONES, TAPE_ROWS, TILE
from feat.backends.cpu.tune import WORKSPACE, tune_individuals
from feat.backends.evaluator import Batch, Evaluator, Scores, Wait, batch_weights, pad_columns, weighted_rows
from feat.backends.threads import Threads
from feat.program.genome import Genomes

CACHE_LINE = 64
PITCH = TILE + 16  # rows of the tape a power of two apart would compete for the same cache sets


class Data(NamedTuple):
    columns: np.ndarray  # (inputs, rows)
    roots: np.ndarray  # (1, rows): the roots of the row weights
    targets: np.ndarray  # (outputs, rows), times the roots


class CpuEvaluator(Evaluator):
    portion = sys.maxsize  # the threads that tune are those that breed

    def __init__(self, columns: np.ndarray, threads: Threads) -> None:
        self._columns = _aligned(pad_columns(columns))
        self._threads = threads
        blank_tape = np.zeros((TAPE_ROWS, PITCH), np.float32)
        blank_tape[ONES] = 1
        self._scratch = [(np.zeros(1, WORKSPACE), _aligned(blank_tape)) for _ in range(threads.count)]

    def aim(self, targets: np.ndarray, weights: np.ndarray) -> None:
        roots, scaled = weighted_rows(targets, weights, CpuArrays())
        self._data = Data(self._columns, _aligned(roots[None]), _aligned(scaled))
        self._weight_of = batch_weights(weights)

    def begin(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, scores: Scores) -> Wait:
        weight = self._weight_of(batch)
        arguments = (genomes, self._data, batch, steps, bar * weight, scores)
        self._threads.share(
            lambda thread, counter: tune_individuals(*arguments, *self._scratch[thread], counter)
        )
        scores.loss[:] /= weight
        scores.importance[:] /= weight
        return lambda: None

    def close(self) -> None:
        """NumPy frees its own arrays."""


def _aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, so that no vector load straddles two."""
    raw = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    copy = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
