"""Sums over the rows on a GPU: design matrices, and the scan's histograms."""

import math
from collections.abc import Sequence

import numpy as np

from feat.backends.cuda.card import Card
from feat.backends.cuda.matrix import CudaMatrix
from feat.backends.cuda.segments import Segment, Segments
from feat.backends.cuda.shelf import Shelf
from feat.backends.cuda.sources import LANES, WINDOW
from feat.backends.lines import Line, Program
from feat.backends.sums import MOMENTS, Binned, Matrix, RowSums, Terms

LEAST_ROWS = 32_768  # on fewer, the host should have its sums before the card's would come back
SHARE = 0.5  # of the usable memory, at most


class CudaSums:
    def __init__(self, index: int, host: RowSums, memory: int | None = None) -> None:
        """`memory` caps the bytes taken on the card. It changes the speed, never a result."""
        self._card, self._host, self._least_rows = Card(index), host, float(LEAST_ROWS)
        with self._card.current():
            room = int(SHARE * self._card.usable_bytes()) if memory is None else memory
        self._segments = Segments(self._card, Shelf(self._card, room))

    def matrix(self, terms: Terms) -> Matrix:
        return (
            self._host.matrix(terms) if terms.rows < self._least_rows else CudaMatrix(terms, self._segments)
        )

    def histograms(
        self, binned: Binned, parents: Sequence[Line], residual: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        if len(weights) < self._least_rows:
            return self._host.histograms(binned, parents, residual, weights)
        total, program = np.zeros((len(parents), binned.starts[-1], MOMENTS)), Program.of(parents)
        with self._segments(len(weights)) as segments:
            for segment in segments:
                windows, parts = _windows(binned, segment), segment.parts(total.shape)
                vectors = segment.put("vectors", (residual, weights))
                self._card.launch_warps(
                    "histogram",
                    parts.chunks * len(parents) * len(windows),
                    *(segment.shelf.put("windows", windows), len(windows)),
                    *(
                        segment.table_at("terms", segment.written(program, binned.columns), len(parents)),
                        len(parents),
                    ),
                    *(vectors, vectors + 8 * segment.count, segment.count, parts.chunk_rows),
                    *(total.shape[1], binned.columns.itemsize, parts.address),
                )
                total += segment.total(parts)
        return total

    def close(self) -> None:
        self._least_rows = math.inf
        self._card.close()


def _windows(binned: Binned, segment: Segment) -> np.ndarray:
    """Each column's bins, a warp's worth at a time."""
    values = segment.shelf.copy_of(binned.columns, segment.rows)
    bins, records = segment.shelf.copy_of(binned.bins, segment.rows), []
    for index, centre in enumerate(binned.centres):
        start, stop = binned.starts[index : index + 2]
        column = (
            values + binned.columns.itemsize * segment.count * index,
            bins + segment.count * index,
            centre,
        )
        records += [(*column, at - start, min(stop - at, LANES), at) for at in range(start, stop, LANES)]
    return np.array(records, WINDOW)
