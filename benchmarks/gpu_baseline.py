"""A launch per node: the baseline of `gpu_speed.py`."""

from pathlib import Path

import numpy as np

from feat.backends.cuda import card as cuda
from feat.backends.cuda.sources import compile_options
from feat.program.genome import ARITY, MAX_GENES
from feat.program.nodes import COLUMN_OPS


class LaunchPerNode:
    """The arguments of every launch are made beforehand, so a run costs only CuPy's calls and the kernels."""

    def __init__(self, columns, genomes):
        self._rows = columns.shape[1]
        self._card = card = cuda.Card(0)
        with card.current():
            source = Path(__file__).with_suffix(".cu").read_text()
            self._kernel = cuda.import_cupy().RawKernel(source, "one_node", compile_options())
            self._kernel.compile()
            self._blocks = (
                card.sent(np.array(columns, np.float32, order="C")),
                card.pool.scratch(4 * MAX_GENES * self._rows),
            )
            self._columns, self._stack = (block.address for block in self._blocks)
        self._launches = [
            arguments
            for genes, length in zip(*genomes, strict=True)
            for arguments in self._program(genes[:length])
        ]

    def _program(self, genes):
        depth = 0
        for op, _, column, w0, w1 in genes.tolist():
            depth -= ARITY[op]
            children = [self._line(self._stack, depth + child) for child in range(ARITY[op])]
            operands = [self._line(self._columns, column)] if op in COLUMN_OPS else children[-2:]
            first, second, *_ = *operands, 0, 0
            pointers = first, second, children[0] if len(children) == 3 else 0, self._line(self._stack, depth)
            yield np.int32(op), *np.float32([w0, w1]), *np.uint64(pointers), np.int32(self._rows)
            depth += 1

    def _line(self, table, index):
        return int(table + 4 * int(index) * self._rows)

    def run(self):
        """Returns the last program's first feature on the first rows, and so waits for the card."""
        grid, block = (-(-self._rows // cuda.THREADS),), (cuda.THREADS,)
        with self._card.current():
            for arguments in self._launches:
                self._kernel(grid, block, arguments)
            return self._card.fetched(self._stack, (32,), np.float32)

    def close(self):
        self._card.close()
