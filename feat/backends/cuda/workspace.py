"""Memory for the individuals that are tuned together, sized to what the card has free."""

from typing import NamedTuple

from feat.backends.cuda.card import Address, Card
from feat.backends.cuda.sources import NORMAL_BYTES, REQUEST, RESULT, STATE_BYTES, TRIANGLE_BYTES
from feat.program.genome import GENE, MAX_GENES

ALIGNMENT = 256
MOST_BYTES = 2**30  # fills any card many times over, so more would only crowd out other programs


class Group(NamedTuple):
    """Room for `individuals`, and for the Gram matrices of `chunks` chunks of each."""

    individuals: int
    chunks: int
    genes: Address
    requests: Address
    results: Address
    normals: Address
    states: Address
    totals: Address
    partials: Address


def _bytes_each(chunks: int) -> list[int]:
    """In the order of `Group`. A single fused launch takes no chunks, and keeps no state."""
    split = [STATE_BYTES, TRIANGLE_BYTES, chunks * TRIANGLE_BYTES] if chunks else [0, 0, 0]
    return [MAX_GENES * GENE.itemsize, REQUEST.itemsize, RESULT.itemsize, NORMAL_BYTES, *split]


def _bytes(individuals: int, chunks: int) -> list[int]:
    return [-(-individuals * size // ALIGNMENT) * ALIGNMENT for size in _bytes_each(chunks)]


class Workspace:
    """One allocation, which grows on demand and is reused by every generation."""

    def __init__(self, card: Card, room: int) -> None:
        self._card = card
        self._room = min(room, MOST_BYTES)
        self._address: Address | None = None
        self._size = 0

    def group(self, individuals: int, chunks: int) -> Group:
        """Room for as much of this as the card can spare."""
        while not self._reserve(size := sum(_bytes(individuals, chunks))):
            if individuals > 1:
                individuals = -(-individuals // 2)
            elif chunks > 1:
                chunks = -(-chunks // 2)
            else:
                raise self._card.too_full(size)
        assert self._address is not None
        sizes = _bytes(individuals, chunks)
        return Group(individuals, chunks, *(self._address + sum(sizes[:part]) for part in range(len(sizes))))

    def _reserve(self, size: int) -> bool:
        if size <= self._size:
            return True
        if size > self._room:
            return False
        if self._address is not None:
            self._card.release(self._address)
        self._address, self._size = None, 0
        self._address = self._card.allocate(size)
        if self._address is None:  # another program has taken memory since the fit began
            self._room = size - 1
            return False
        self._size = size
        return True
