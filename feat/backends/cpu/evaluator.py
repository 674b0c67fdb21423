"""The evaluator for the CPU: threads take individuals one at a time."""

import sys
from typing import NamedTuple

import numpy as np

from feat.backends.cpu.interpreter import ONES, TAPE_ROWS, TILE
from feat.backends.cpu.tune import WORKSPACE, tune_individuals
from feat.backends.evaluator import Batch, Evaluator, Scores, Wait, aligned, pad_columns
from feat.backends.values import Stored
from feat.program.genome import Genomes
from feat.threads import Threads

PITCH = TILE + 16  # rows of the tape a power of two apart would compete for the same cache sets


class Data(NamedTuple):
    columns: np.ndarray  # (inputs, rows)
    roots: np.ndarray  # (1, rows): the roots of the row weights
    targets: np.ndarray  # (outputs, rows), times the roots


class CpuEvaluator(Evaluator):
    portion = sys.maxsize  # the threads that tune are those that breed

    def __init__(self, columns: np.ndarray, threads: Threads) -> None:
        self._columns = pad_columns(columns)
        self._threads = threads
        self._scratch = [(np.zeros(1, WORKSPACE), aligned((TAPE_ROWS, PITCH))) for _ in range(threads.count)]
        for _, tape in self._scratch:
            tape[ONES] = 1

    def over(self, columns: np.ndarray) -> Evaluator:
        return CpuEvaluator(columns, self._threads)

    def aim(self, goals: Stored) -> None:
        lines = goals.memory[0]
        self._data = Data(self._columns, lines[:1], lines[1:])

    def begin(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, scores: Scores) -> Wait:
        weight = batch.stop - batch.start
        arguments = (genomes, self._data, batch, steps, bar * weight, scores)
        self._threads.share(
            lambda thread, counter: tune_individuals(*arguments, *self._scratch[thread], counter)
        )
        scores.loss[:] /= weight
        scores.importance[:] /= weight
        return lambda: None
