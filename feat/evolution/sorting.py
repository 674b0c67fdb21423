"""Sorting and searching for compiled code, which cannot call NumPy's: they allocate."""

from typing import Any

import numpy as np

from feat.backends.jit import copy_items, inlined, inner

DIGIT_BITS = 8
DIGITS = 2**DIGIT_BITS


@inlined
def float_key(value: float) -> int:
    """For values that are not negative, a key that sorts as they do in float32."""
    return int(np.float32(value).view(np.int32))


@inner
def sort_by(keys: Any, order: Any, spare: Any, tally: Any) -> None:
    """A stable radix sort of the indices in `order`, by keys that are not negative."""
    bits = shift = 0
    for i in order:
        bits |= keys[i]
    while bits >> shift:
        for digit in range(DIGITS):
            tally[digit] = 0
        for i in order:
            tally[keys[np.uint64(i)] >> shift & DIGITS - 1] += 1
        start = 0
        for digit in range(DIGITS):
            tally[digit], start = start, start + tally[digit]
        for i in order:
            digit = keys[np.uint64(i)] >> shift & DIGITS - 1
            spare[np.uint64(tally[digit])] = i
            tally[digit] += 1
        copy_items(order, spare, len(order))
        shift += DIGIT_BITS


@inlined
def count_up_to(keys: Any, order: Any, count: int, limit: int) -> int:
    """How many of the first `count` in `order`, whose keys rise, have a key of at most `limit`."""
    found = 0
    while count:  # a bisection with no branch to mispredict
        half = count >> 1
        found += (count - half) * (keys[np.uint64(order[np.uint64(found + half)])] <= limit)
        count = half
    return found
