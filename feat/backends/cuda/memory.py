"""A GPU's memory. What is let go is kept for the next request, since freeing it would wait for the card."""

from collections import defaultdict
from typing import Any

from feat.errors import MachineError

OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
RESERVE = 0.2  # of the memory that was free at first, for scratch space and for other users of the card
MOST_RESERVED = 2**31
SMALLEST = 2**12


class CardMemoryError(MachineError):
    """The GPU has too little free memory even for the smallest piece of the work."""


class Address(int):
    """A place that the GPU can read, which a kernel takes as a pointer."""

    def __add__(self, offset: int) -> "Address":
        return Address(int(self) + int(offset))


class Block:
    """Memory that goes back to its pool when nothing refers to it. Work on a stream runs in order, so a
    kernel that still reads it is done before any later one writes to it."""

    def __init__(self, address: Address, spare: list[Address]) -> None:
        self.address = address
        self._spare = spare

    def __del__(self) -> None:
        self._spare.append(self.address)


class Pool:
    """Every method is called with the card current."""

    def __init__(self, runtime: Any, index: int) -> None:
        self._runtime = runtime
        self._index = index
        self._reserve = min(RESERVE * runtime.memGetInfo()[0], MOST_RESERVED)
        self._on_card: set[Address] = set()
        self._on_host: set[Address] = set()
        # Blocks by size. Those that the host writes to are apart, as a kernel may still read the others.
        self._spare, self._spilled, self._pinned = (defaultdict[int, list[Address]](list) for _ in range(3))

    def scratch(self, size: int) -> Block:
        if (block := self.try_scratch(size)) is None:
            raise CardMemoryError(
                f"cuda:{self._index} has too little free memory: the smallest piece of this work needs "
                f"{size / 1e6:.3g} MB. Stop other programs that use the card, choose another with "
                "device='cuda:N', or use device='cpu'."
            )
        return block

    def try_scratch(self, size: int) -> Block | None:
        """None if the card has no room."""
        size = _rounded(size)
        return self._reused(size) or self._allocated(size) or self._after_freeing(size)

    def lasting(self, size: int) -> Block:
        """What does not fit on the card stays in pinned host memory, which kernels read across the bus.
        Nothing is ever evicted, so a table that is 5% too large sends only that 5%."""
        size = _rounded(size)
        if block := self._reused(size):
            return block
        has_room = self._runtime.memGetInfo()[0] - size > self._reserve
        return (has_room and self._allocated(size)) or self._in_host_memory(size, self._spilled[size])

    def pinned(self, size: int) -> Block:
        """Host memory, which the card also copies to and from while the host goes on."""
        return self._in_host_memory(_rounded(size), self._pinned[_rounded(size)])

    def close(self) -> None:
        while self._on_card:
            self._runtime.free(int(self._on_card.pop()))
        while self._on_host:
            self._runtime.freeHost(int(self._on_host.pop()))

    def _in_host_memory(self, size: int, spare: list[Address]) -> Block:
        if not spare:
            spare.append(Address(self._runtime.hostAlloc(size, 0)))
            self._on_host.add(spare[-1])
        return Block(spare.pop(), spare)

    def _reused(self, size: int) -> Block | None:
        spare = self._spare[size]
        return Block(spare.pop(), spare) if spare else None

    def _allocated(self, size: int) -> Block | None:
        try:
            address = Address(self._runtime.malloc(size))
        except self._runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            return None
        self._on_card.add(address)
        return Block(address, self._spare[size])

    def _after_freeing(self, size: int) -> Block | None:
        self._runtime.deviceSynchronize()
        for spare in list(self._spare.values()):
            while spare:
                self._on_card.remove(address := spare.pop())
                self._runtime.free(int(address))
        return self._allocated(size)


def _rounded(size: int) -> int:
    """Up to one of four sizes in each octave, so that blocks can be used again."""
    unit = max(1 << int(size).bit_length() >> 3, SMALLEST)
    return -(-max(int(size), 1) // unit) * unit
