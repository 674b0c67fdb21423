"""The evaluator for a GPU: a warp to an individual, or to an individual and a chunk of rows."""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from feat.backends.cuda.card import Card
from feat.backends.cuda.memory import Address, Block
from feat.backends.cuda.sources import (
    CELLS,
    LANES,
    NORMAL_BYTES,
    REQUEST,
    RESULT,
    STATE_BYTES,
    TRIANGLE_BYTES,
)
from feat.backends.evaluator import Batch, Evaluator, Scores, Wait, pad_columns
from feat.backends.values import Stored
from feat.program.genome import GENE, MAX_GENES, Genomes

CHUNK_ROWS = 2048
ENOUGH_CHUNKS = 1024  # for a few individuals to fill a card; beyond that, longer chunks cost less to add
LONGEST_CHUNK = 8 * CHUNK_ROWS  # a chunk is summed in float32
HEAD_ROWS = 2 * LANES  # the start of a batch, which holds the cases and gives the centres
ALIGNMENT = 256
MOST_BYTES = 2**30  # of workspace. That fills any card many times over
# NumPy copies records field by field, but these whole.
GENOME = np.dtype((np.void, MAX_GENES * GENE.itemsize))


class Workspace(NamedTuple):
    """Room for a group of individuals. A fused launch keeps no state, so it lacks the last three."""

    genes: Address
    requests: Address
    results: Address
    normals: Address
    states: Address
    totals: Address
    partials: Address


class CudaEvaluator(Evaluator):
    portion = 2048  # more warps than an H100 holds at once

    def __init__(self, card: Card, upload: Callable[[np.ndarray], Stored], columns: np.ndarray) -> None:
        self._card, self._upload = card, upload
        self._columns = upload(pad_columns(columns))

    def over(self, columns: np.ndarray) -> Evaluator:
        return CudaEvaluator(self._card, self._upload, columns)

    def aim(self, goals: Stored) -> None:
        self._goals = goals

    def begin(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, scores: Scores) -> Wait:
        batch, steps, cases = Batch(int(batch.start), int(batch.stop)), int(steps), scores.errors.shape[1]
        card, count, rows = self._card, len(bar), batch.stop - batch.start
        if not count:
            return lambda: None
        with card.current():
            borrowed = [card.borrow(count, kind) for kind in (GENOME, REQUEST, RESULT)]
            genes, requests, results = (array for _, array in borrowed)
            genes[:] = genomes.genes.view(GENOME)[:, 0]
            requests["bar"], requests["length"] = bar * rows, genomes.length
            _block, space, group = self._workspace(count, -(-rows // _chunk_rows(rows)))
            launch = self._launch_fused if rows <= CHUNK_ROWS else self._launch_split
            for first in range(0, count, group):
                part = slice(first, first + group)
                card.send(space.genes, genes[part])
                card.send(space.requests, requests[part])
                launch(space, len(genes[part]), batch, steps, cases)
                card.fetch(space.results, results[part])
                if steps:
                    card.fetch(space.genes, genes[part])
            done = card.mark()

        def wait() -> None:
            with card.current():
                done.synchronize()
            if steps:
                genomes.genes.view(GENOME)[:, 0] = genes
            scores.loss[:], scores.coef[:] = results["loss"] / rows, results["coef"]
            scores.importance[:] = results["importance"] / np.float32(rows)
            scores.errors[:] = results["errors"][:, :cases]
            borrowed.clear()

        return wait

    def _workspace(self, individuals: int, chunks: int) -> tuple[Block, Workspace, int]:
        """For as many of the individuals as the card has room for, and that number."""
        split = [STATE_BYTES, TRIANGLE_BYTES, chunks * TRIANGLE_BYTES] if chunks > 1 else [0, 0, 0]
        each = [GENOME.itemsize, REQUEST.itemsize, RESULT.itemsize, NORMAL_BYTES, *split]
        individuals = max(min(individuals, MOST_BYTES // sum(each)), 1)
        while True:
            *starts, size = accumulate(
                (-(-individuals * own // ALIGNMENT) * ALIGNMENT for own in each), initial=0
            )
            pool = self._card.pool
            if block := pool.try_scratch(size) if individuals > 1 else pool.scratch(size):
                return block, Workspace(*(block.address + start for start in starts)), individuals
            individuals = -(-individuals // 2)

    def _rows(self, start: int, stop: int) -> tuple[Address, Address, int, int]:
        """The first four arguments of every kernel that runs programs."""
        columns, goals = (Address(each.address + 4 * start) for each in (self._columns, self._goals))
        return columns, goals, self._columns.pitch, stop - start

    def _launch_fused(self, space: Workspace, count: int, batch: Batch, steps: int, cases: int) -> None:
        memory = *self._rows(*batch), space.genes, space.requests, space.normals, space.results
        self._card.launch_warps("tune", count, *memory, self._goals.lines - 1, steps, cases)

    def _launch_split(self, space: Workspace, count: int, batch: Batch, steps: int, cases: int) -> None:
        """Nothing comes back between steps: the warps of an individual that is done return at once."""
        card, states, head = self._card, space.states, self._rows(batch.start, batch.start + HEAD_ROWS)
        chunk = _chunk_rows(batch.stop - batch.start)
        chunks = -(-(batch.stop - batch.start) // chunk)
        card.launch_warps("begin", count, *head, space.genes, space.requests, states, self._goals.lines - 1)
        for step in range(steps + 1):
            derive, memory = step < steps, (states, space.partials)
            card.launch_warps("chunks", count * chunks, *self._rows(*batch), *memory, count, chunk, derive)
            card.launch_threads("gather", count * CELLS, *memory, space.totals, count, chunks, derive)
            card.launch_warps("solve", count, space.requests, space.totals, states, space.normals, not derive)
        card.launch_warps("finish", count, *head, states, space.genes, space.results, cases)


def _chunk_rows(rows: int) -> int:
    """The rows that one warp sums. Nothing but the batch's length decides it, so results repeat."""
    return min(max(rows // (CHUNK_ROWS * ENOUGH_CHUNKS), 1) * CHUNK_ROWS, LONGEST_CHUNK)
