"""The backend: it owns everything that has a value for each row, and gives the host only sums over them.

No result depends on the number of threads, or on the memory at hand.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from feat.backends.evaluator import Evaluator, padded_length
from feat.backends.values import Program, Stored, Values, as_values

Lines = Values | Sequence[Any]  # several arrays stand for their lines, one after another


class Device(Protocol):
    """What the CPU's threads and a GPU each provide. `DeviceRows` says what the methods mean."""

    name: str

    def upload(self, array: np.ndarray) -> Stored: ...

    def download(self, stored: Stored, rows: int) -> np.ndarray: ...

    def store(self, program: Program, rows: int, pitch: int, itemsize: int) -> Stored: ...

    def reduce(self, program: Program, rows: int, greatest: bool) -> np.ndarray:
        """Each line's sum, which does not depend on the other lines; or its greatest finite value."""

    def products(self, program: Program, rows: int, first: int) -> np.ndarray:
        """The last line is the roots of the weights."""

    def combine(self, program: Program, rows: int, coef: np.ndarray) -> Stored: ...

    def histograms(self, program: Program, rows: int, keys: int, layout: np.ndarray, bins: int) -> np.ndarray:
        """The first lines are the keys. A row of `layout` is one histogram: its first key, its second or -1,
        the number of bins of each, and its first place among all the `bins`."""

    def exp(self, stored: Stored, rows: int) -> Stored: ...

    def one_hot(self, codes: Stored, rows: int, depth: int) -> Stored: ...

    def arange(self, rows: int, period: int) -> Stored: ...

    def evaluator(self, columns: np.ndarray) -> Evaluator:
        """For populations, over these (inputs, rows)."""

    def close(self) -> None:
        """Gives back the device's memory and threads."""


class DeviceRows(NamedTuple):
    """The first `length` rows of whatever is on a device."""

    device: Device
    length: int

    def first(self, length: int) -> "DeviceRows":
        return DeviceRows(self.device, min(length, self.length))

    def upload(self, array: np.ndarray) -> Stored:
        """From (rows,) or (lines, rows). The array must not change while it is in use."""
        array = np.atleast_2d(array)
        if array.dtype not in (np.uint8, np.float32) or array.strides[1] != array.itemsize:
            array = np.ascontiguousarray(array, np.float32 if array.dtype == np.float32 else float)
        return self.device.upload(array)

    def download(self, values: Lines) -> np.ndarray:
        """(lines, rows). The search never needs this."""
        return self.device.download(self.store(values), self.length)

    def store(self, values: Lines, dtype: type = np.float64) -> Stored:
        """Computes values that will be read many times. Zeros pad each line to whole vectors."""
        pitch = padded_length(self.length)
        return self.device.store(_program(values), self.length, pitch, np.dtype(dtype).itemsize)

    def sums(self, values: Lines) -> np.ndarray:
        """(lines,)."""
        return self.device.reduce(_program(values), self.length, False)

    def ranges(self, values: Sequence[Values]) -> np.ndarray:
        """(2, lines): the least and the greatest finite value; inf and -inf for a line that has none."""
        program = _program([*(-each for each in values), *values])
        return self.device.reduce(program, self.length, True).reshape(2, -1) * [[-1], [1]]

    def products(self, values: Lines, roots: Values, first: int | None = None) -> np.ndarray:
        """(first, lines): the products of the first lines, or of all, with every line. `roots` are the
        square roots of the rows' weights."""
        program = _program([*_arrays(values), roots])
        return self.device.products(program, self.length, program.lines - 1 if first is None else first)

    def combine(self, coef: np.ndarray, values: Lines) -> Stored:
        """`coef @ values`."""
        return self.device.combine(_program(values), self.length, np.ascontiguousarray(coef, float))

    def mean_line(self, values: Values) -> Values:
        """Each row's mean over the lines."""
        return (
            values
            if values.lines == 1
            else self.combine(np.full((1, values.lines), 1 / values.lines), values)
        )

    def histograms(self, keys: Lines, sizes: Sequence[int], values: Lines) -> np.ndarray:
        """(all the keys' bins, lines): each line's sum in each bin, such as a level or a fold.

        A row's bin is its key rounded down. It counts nowhere unless that is from 0 to under the size.
        """
        program, starts = _program([*_arrays(keys), *_arrays(values)]), np.cumsum([0, *sizes])
        layout = np.array([(key, -1, size, 1, starts[key]) for key, size in enumerate(sizes)])
        return self.device.histograms(program, self.length, len(sizes), layout, int(starts[-1]))

    def cross_tables(
        self, keys: Sequence[Values], sizes: Sequence[int], pairs: Sequence[tuple[int, int]], values: Lines
    ) -> list[np.ndarray]:
        """For each pair of the keys, (its first's bins, its second's, lines): the two-way histogram."""
        program = _program([*keys, *_arrays(values)])
        cells = [sizes[a] * sizes[b] for a, b in pairs]
        starts = np.cumsum([0, *cells])
        layout = np.array([(a, b, sizes[a], sizes[b], at) for (a, b), at in zip(pairs, starts, strict=False)])
        sums = self.device.histograms(program, self.length, len(keys), layout, int(starts[-1]))
        return [sums[at : at + down * across].reshape(down, across, -1) for *_, down, across, at in layout]

    def exp(self, values: Lines) -> Stored:
        return self.device.exp(self.store(values), self.length)

    def one_hot(self, codes: Values, depth: int) -> Stored:
        """A line for each of `depth` codes, which is 1 on the rows that have it."""
        return self.device.one_hot(self.store(codes), self.length, depth)

    def arange(self, period: int) -> Stored:
        """The rows' numbers, starting again from 0 at each multiple of `period`."""
        return self.device.arange(self.length, period)


def _arrays(values: Lines) -> list[Values]:
    return [values] if isinstance(values, Values) else list(map(as_values, values))


def _program(values: Lines) -> Program:
    return Program.of(_arrays(values))
