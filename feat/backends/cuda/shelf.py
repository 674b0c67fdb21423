"""Memory on the card for whole models' sums: copies of host arrays that are used again, and scratch space."""

import weakref
from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from feat.backends.cuda.card import Address, Card


class _Item(NamedTuple):
    address: Address
    size: int
    source: "weakref.ref[np.ndarray] | None"
    turn: int  # in which it was last used


class Shelf:
    """What a turn uses stays until the next begins. When room is short, what was used longest ago goes."""

    def __init__(self, card: Card, room: int) -> None:
        self._card, self._room = card, room
        self._items: OrderedDict[object, _Item] = OrderedDict()
        self._turn = 0
        self._sent: list[np.ndarray] = []  # kept alive until the card has them

    def next_turn(self) -> None:
        self._card.wait()
        self._sent.clear()
        self._turn += 1
        for key in [key for key, item in self._items.items() if item.source and item.source() is None]:
            self._drop(key)

    def copy_of(self, array: np.ndarray, rows: slice) -> Address:
        """`array[..., rows]`, which goes up only if it is not there already, as a part of any view."""
        piece, array = array[..., rows], array.base if isinstance(array.base, np.ndarray) else array
        item = self._items.get(key := (piece.ctypes.data, piece.shape, piece.strides))
        if item is not None and item.source is not None and item.source() is array:
            return self._place(key, item.size, item.source)
        address = self._place(key, piece.nbytes, None)
        self._card.upload(address, piece)
        self._items[key] = self._items[key]._replace(source=weakref.ref(array))
        return address

    def put(self, name: str, array: np.ndarray) -> Address:
        """Scratch space that holds a small array. The host does not wait for it."""
        address = self.scratch(name, array.nbytes)
        self._sent.append(np.array(array, order="C"))
        self._card.send(address, self._sent[-1])
        return address

    def scratch(self, name: str, size: int) -> Address:
        return self._place(name, size, None)

    def _place(self, key: object, size: int, source: "weakref.ref[np.ndarray] | None") -> Address:
        if key in self._items and self._items[key].size < size:
            self._drop(key)
        item = self._items.pop(key, None) or _Item(self._allocate(size), size, None, 0)
        self._items[key] = item._replace(source=source, turn=self._turn)
        return item.address

    def _allocate(self, size: int) -> Address:
        while size > self._room or (address := self._card.allocate(size)) is None:
            if not self._items or next(iter(self._items.values())).turn == self._turn:
                raise self._card.too_full(size + sum(item.size for item in self._items.values()))
            self._drop(next(iter(self._items)))
        self._room -= size
        return address

    def _drop(self, key: object) -> None:
        item = self._items.pop(key)
        self._card.release(item.address)
        self._room += item.size
