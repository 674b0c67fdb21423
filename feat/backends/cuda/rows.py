"""The rows on the card: all of them, uploaded once, or a window on a table too large for it."""

from typing import NamedTuple

import numpy as np

from feat.backends.cuda.card import Address, Card
from feat.backends.cuda.elements import DeviceArray, multiply
from feat.program.genome import MAX_OUTPUTS

CHUNK_ROWS = 2048
ENOUGH_CHUNKS = 1024  # for a few individuals to fill a card; beyond that, longer chunks cost less to add
LONGEST_CHUNK = 8 * CHUNK_ROWS  # a chunk is summed in float32


def chunk_rows(rows: int) -> int:
    """The rows that one warp sums. Nothing but the batch's length decides it, so results repeat."""
    return min(max(rows // (CHUNK_ROWS * ENOUGH_CHUNKS), 1) * CHUNK_ROWS, LONGEST_CHUNK)


class Rows(NamedTuple):
    """The first four arguments of every kernel that runs programs."""

    columns: Address
    goals: Address
    pitch: int
    length: int


class RowStore:
    def __init__(self, card: Card, columns: np.ndarray, room: int) -> None:
        """Holds as many rows of the padded float32 `columns` as fit in `room` bytes."""
        self._card = card
        self._columns = columns
        self._goals = np.empty((0, columns.shape[1]), np.float32)
        self._loaded = range(0)
        self._goals_are_loaded = False
        rows = columns.shape[1]
        row_bytes = 4 * (len(columns) + 1 + MAX_OUTPUTS)
        least = min(rows, chunk_rows(rows))
        self.capacity = rows if rows * row_bytes <= room else room // (least * row_bytes) * least
        while (address := card.allocate(self.capacity * row_bytes) if self.capacity else None) is None:
            if self.capacity <= least:
                raise card.too_full(least * row_bytes)
            self.capacity = max(self.capacity // 2 // least, 1) * least
        self._address = address
        self.size = self.capacity * row_bytes

    def aim(self, goals: np.ndarray) -> None:
        """`goals` holds the roots of the row weights, then each target, which the card weights."""
        self._goals = goals
        self._goals_are_loaded = False

    def window(self, start: int, stop: int) -> Rows:
        """Up to `capacity` rows, uploaded unless they are there already. Valid until the next call."""
        goals = self._address + 4 * len(self._columns) * self.capacity
        if not self._loaded.start <= start < stop <= self._loaded.stop:
            first = min(start, self._columns.shape[1] - self.capacity)
            self._loaded, self._goals_are_loaded = range(0), False
            self._upload(self._address, self._columns, first)
            self._loaded = range(first, first + self.capacity)
        if not self._goals_are_loaded:
            self._upload(goals, self._goals, self._loaded.start)
            roots, *targets = (
                DeviceArray(goals + 4 * line * self.capacity, (self.capacity,))
                for line in range(len(self._goals))
            )
            for target in targets:
                multiply(self._card, target, roots, target)
            self._goals_are_loaded = True
        skip = 4 * (start - self._loaded.start)
        return Rows(self._address + skip, goals + skip, self.capacity, stop - start)

    def _upload(self, address: Address, table: np.ndarray, first: int) -> None:
        if self.capacity == table.shape[1]:
            self._card.upload(address, table)
            return
        for position, column in enumerate(table):  # one by one, the host makes no copy
            self._card.upload(address + 4 * position * self.capacity, column[first : first + self.capacity])
