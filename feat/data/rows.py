"""Which rows a fit learns from, and in what order."""

from collections.abc import Sequence

import numpy as np

MAX_ROWS = 200_000  # a table of up to this many is never sampled
HASHED_ROWS = 16_000  # at a time, to stay in the cache
RARE_CLASS_ROWS = 200  # a sample keeps this many rows of each class that has them
MAX_MEAN_REPEATS = 10
MAX_REPEATED_ROWS = 20_000
LEAST_COPIED = 20  # fewer different rows are the cells of a table, which every sample repeats
CHANCE_PAIRS = (
    0.6  # the equal rows that independent columns would give; just over what two continuous ones do
)

_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: multiplying by it mixes bits upwards


def sample(count: int, limit: int, classes: np.ndarray | None, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """`limit` of `count` rows, and for each the number of rows that it stands for."""
    generator = np.random.default_rng([seed, 0])
    if classes is None:
        return np.sort(generator.choice(count, limit, replace=False, shuffle=False)), np.ones(limit)
    sizes = np.bincount(classes)
    floor = max(1, min(RARE_CLASS_ROWS, limit // (2 * len(sizes))))
    is_rare = sizes * (limit / count) < floor
    strata = [np.flatnonzero(classes == rare) for rare in np.flatnonzero(is_rare & (sizes > 0))]
    quotas = [min(floor, len(stratum)) for stratum in strata]
    strata.append(np.flatnonzero(~is_rare[classes]))
    quotas.append(limit - sum(quotas))
    drawn = [
        generator.choice(stratum, quota, replace=False) for stratum, quota in zip(strata, quotas, strict=True)
    ]
    rows, shares = np.concatenate(drawn), np.repeat(np.divide([*map(len, strata)], quotas), quotas)
    order = np.argsort(rows)
    return rows[order], shares[order]


def are_repeats(weights: np.ndarray) -> bool:
    """Whether the weights are small counts, so that repeating the rows is affordable."""
    most = min(MAX_REPEATED_ROWS, MAX_MEAN_REPEATS * len(weights))
    return bool(weights.max() <= most and weights.sum() <= most and not (weights % 1).any())


def content_order(columns: Sequence[np.ndarray], rows: int, seed: int) -> np.ndarray:
    """A shuffle that puts the same rows in the same order, however they came."""
    # Sorting alone would leave equal rows side by side, and a run of rows would not be a fair sample.
    order = np.argsort(_hashes(columns, rows))
    np.random.default_rng([seed, 1]).shuffle(order)
    return order


def copies(columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """For each row, the first that equals it. None if none is repeated, or if chance could have done that.

    Rows of a few yes/no answers often coincide, and each is evidence. Rows of measurements do not.
    """
    ordered = _hashes(columns, len(columns[0]))
    ordered.sort()
    if (ordered[1:] != ordered[:-1]).all():
        return None
    del ordered
    _, first, kind = np.unique(_hashes(columns, len(columns[0])), return_index=True, return_inverse=True)
    if len(first) < LEAST_COPIED:
        return None
    pairs = len(first) ** 2 / 2
    for column in columns:
        pairs *= np.square(np.unique(column[first], return_counts=True)[1] / len(first)).sum()
        if pairs < CHANCE_PAIRS:
            return first[kind]
    return None


def _hashes(columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
    every = np.zeros(rows, dtype=np.uint64)
    for first in range(0, rows, HASHED_ROWS):
        hashes = every[first : first + HASHED_ROWS]
        for column in columns:  # adding 0 turns -0.0 into 0.0
            hashes ^= np.add(column[first : first + HASHED_ROWS], 0.0, dtype=np.float64).view(np.uint64)
            hashes ^= hashes >> np.uint64(32)
            hashes *= _ODD
            hashes ^= hashes >> np.uint64(29)
    return every
