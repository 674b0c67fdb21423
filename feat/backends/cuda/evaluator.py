"""The evaluator for a GPU: a warp to an individual, or to an individual and a chunk of rows."""

import numpy as np

from feat.backends.cuda.card import Card
from feat.backends.cuda.rows import Rows, RowStore, chunk_rows
from feat.backends.cuda.sources import CELLS, LANES, REQUEST, RESULT
from feat.backends.cuda.workspace import Group, Workspace
from feat.backends.evaluator import Batch, Evaluator, Scores, Wait, batch_weights, pad_columns, padded_goals
from feat.program.genome import GENE, MAX_GENES, Genomes

ROWS_SHARE = 0.75  # of the usable memory, at most
HEAD_ROWS = 2 * LANES  # the start of a batch, which holds the cases and gives the centres
GENOME = np.dtype(
    (np.void, MAX_GENES * GENE.itemsize)
)  # NumPy copies records field by field, but these whole


class CudaEvaluator(Evaluator):
    portion = 2048  # more warps than an H100 holds at once

    def __init__(self, columns: np.ndarray, index: int = 0, memory: int | None = None) -> None:
        """`memory` caps the bytes taken on the card. It changes the speed, never a result."""
        self._card = Card(index)
        with self._card.current():
            room = self._card.usable_bytes() if memory is None else memory
            self._rows = RowStore(self._card, pad_columns(columns), int(ROWS_SHARE * room))
        self._workspace = Workspace(self._card, room - self._rows.size)

    def aim(self, targets: np.ndarray, weights: np.ndarray) -> None:
        self._rows.aim(padded_goals(targets, weights))
        self._outputs = targets.shape[1]
        self._weight_of = batch_weights(weights)

    def begin(self, genomes: Genomes, batch: Batch, steps: int, bar: np.ndarray, scores: Scores) -> Wait:
        batch, steps, cases = Batch(int(batch.start), int(batch.stop)), int(steps), scores.errors.shape[1]
        card, count, weight = self._card, len(bar), self._weight_of(batch)
        if not count:
            return lambda: None
        with card.current():
            genes, requests, results = (card.borrow(count, kind) for kind in (GENOME, REQUEST, RESULT))
            genes[:] = genomes.genes.view(GENOME)[:, 0]
            requests["bar"], requests["length"] = bar * weight, genomes.length
            self._tune_in_groups(genes, requests, results, batch, steps, cases)
            done = card.mark()

        def wait() -> None:
            with card.current():
                done.synchronize()
                if steps:
                    genomes.genes.view(GENOME)[:, 0] = genes
                scores.loss[:], scores.coef[:] = results["loss"] / weight, results["coef"]
                scores.importance[:] = results["importance"] / np.float32(weight)
                scores.errors[:] = results["errors"][:, :cases]
                card.give_back(genes, requests, results)

        return wait

    def close(self) -> None:
        self._card.close()

    def _tune_in_groups(
        self,
        genes: np.ndarray,
        requests: np.ndarray,
        results: np.ndarray,
        batch: Batch,
        steps: int,
        cases: int,
    ) -> None:
        rows = batch.stop - batch.start
        chunk = chunk_rows(rows)
        chunks = -(-rows // chunk) if rows <= self._rows.capacity else self._rows.capacity // chunk
        fused = rows <= chunk
        group = self._workspace.group(len(genes), 0 if fused else chunks)
        for first in range(0, len(genes), group.individuals):
            part = slice(first, first + group.individuals)
            self._card.send(group.genes, genes[part])
            self._card.send(group.requests, requests[part])
            launch = self._launch_fused if fused else self._launch_split
            launch(group._replace(individuals=len(genes[part])), batch, steps, cases)
            self._card.fetch(group.results, results[part])
            if steps:
                self._card.fetch(group.genes, genes[part])

    def _launch_fused(self, group: Group, batch: Batch, steps: int, cases: int) -> None:
        memory = (*self._rows.window(*batch), group.genes, group.requests, group.normals, group.results)
        self._card.launch_warps("tune", group.individuals, *memory, self._outputs, steps, cases)

    def _launch_split(self, group: Group, batch: Batch, steps: int, cases: int) -> None:
        """Nothing comes back between steps: the warps of an individual that is done return at once."""
        launch, count, states = self._card.launch_warps, group.individuals, group.states
        launch("begin", count, *self._head(batch), group.genes, group.requests, states, self._outputs)
        for step in range(steps + 1):
            self._sum_chunks(group, batch, derive=step < steps)
            launch("solve", count, group.requests, group.totals, states, group.normals, step == steps)
        launch("finish", count, *self._head(batch), states, group.genes, group.results, cases)

    def _sum_chunks(self, group: Group, batch: Batch, derive: bool) -> None:
        """One pass over the batch into `group.totals`. The loop runs once unless memory is short."""
        card, count, chunk = self._card, group.individuals, chunk_rows(batch.stop - batch.start)
        for start in range(batch.start, batch.stop, group.chunks * chunk):
            rows = self._rows.window(start, min(start + group.chunks * chunk, batch.stop))
            chunks = -(-rows.length // chunk)
            memory = (group.states, group.partials)
            card.launch_warps("chunks", count * chunks, *rows, *memory, count, chunk, derive)
            first = start == batch.start
            card.launch_threads("gather", count * CELLS, *memory, group.totals, count, chunks, derive, first)

    def _head(self, batch: Batch) -> Rows:
        return self._rows.window(batch.start, batch.start + HEAD_ROWS)
