"""Which rows a fit learns from, and in what order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feat.threads import Threads

MAX_ROWS = 200_000  # a table of up to this many is never sampled
HASHED_ROWS = 65_536  # at a time, to stay in the cache
RARE_CLASS_ROWS = 200  # a sample keeps this many rows of each class that has them
MAX_MEAN_REPEATS = 10
MAX_REPEATED_ROWS = 20_000
CHANCE_PAIRS = 0.6  # just over the equal rows that two continuous columns would give by chance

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


def repeated(
    rows: np.ndarray, weights: np.ndarray, columns: Callable[[], list[Any]]
) -> tuple[np.ndarray, np.ndarray]:
    """Whole weights as that many copies of each row, with the copies' weights.

    Whether copies are evidence is for `first_copies` to say, so large weights that would be none stay as they
    are. Beyond MAX_ROWS in all, a copy stands for several.
    """
    if (weights % 1).any():
        return rows, weights
    total = weights.sum()
    if total > min(MAX_REPEATED_ROWS, MAX_MEAN_REPEATS * len(rows)) and not _are_counts(weights, columns()):
        return rows, weights
    copies = np.ceil(weights * min(MAX_ROWS / total, 1)).astype(np.intp)
    return np.repeat(rows, copies), np.repeat(weights / copies, copies)


def _are_counts(weights: np.ndarray, columns: list[np.ndarray]) -> bool:
    """Whether they count the rows that coincide. Then the rarest rows were seen once, or else the table lists
    most of its possible rows, each of them once. A survey's weights do neither."""
    distinct = np.unique(row_hashes(columns, Threads(1)), return_index=True)[1]
    pairs = _chance_pairs(columns, distinct)
    is_cross_table = len(distinct) == len(weights) and pairs > len(distinct) / 4
    return pairs > CHANCE_PAIRS and (weights.min() == 1 or is_cross_table)


def content_order(hashes: np.ndarray, seed: int) -> np.ndarray:
    """A shuffle that puts the same rows in the same order, however they came."""
    # Sorting alone would leave equal rows side by side, and a run of rows would not be a fair sample.
    order = _ascending(hashes)[0]
    np.random.default_rng([seed, 1]).shuffle(order)
    return order


def _ascending(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`argsort`, and the places in it whose hashes may equal a neighbour's. NumPy sorts numbers many times
    faster than it finds their order, so each row's number takes the place of its hash's lowest bits."""
    bits = np.uint64(len(hashes).bit_length())
    packed = hashes >> bits << bits
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    tied = np.flatnonzero((packed[1:] ^ packed[:-1]) >> bits == 0)
    tied = np.union1d(tied, tied + 1)
    packed &= (np.uint64(1) << bits) - np.uint64(1)
    order = packed.view(np.intp)
    order[tied] = order[tied][np.argsort(hashes[order[tied]], kind="stable")]
    return order, tied


def first_copies(hashes: np.ndarray, columns: Sequence[np.ndarray]) -> np.ndarray | None:
    """For each row, the first that equals it. None if none is repeated, or if chance could have done that.

    Rows of a few yes/no answers often coincide, and each is evidence. Rows of measurements do not.
    """
    order, tied = _ascending(hashes)
    _, first, kind = np.unique(hashes[rows := order[tied]], return_index=True, return_inverse=True)
    if len(first) == len(rows):
        return None
    found = np.arange(len(hashes))
    found[rows] = rows[first][kind]
    return (
        None
        if _chance_pairs(columns, np.flatnonzero(found == np.arange(len(found)))) > CHANCE_PAIRS
        else found
    )


def _chance_pairs(columns: Sequence[np.ndarray], distinct: np.ndarray) -> float:
    """The pairs of equal rows that independent columns would give, among `distinct` rows and one more."""
    pairs = (len(distinct) + 1) ** 2 / 2
    for column in columns:
        if pairs > CHANCE_PAIRS:
            pairs *= np.square(np.unique(column[distinct], return_counts=True)[1] / len(distinct)).sum()
    return pairs


def row_hashes(
    columns: Sequence[np.ndarray], threads: Threads, so_far: np.ndarray | None = None
) -> np.ndarray:
    """`so_far` are the hashes of earlier columns."""
    every = np.zeros(len(columns[0]), np.uint64) if so_far is None else so_far.copy()

    def add(first: int) -> None:
        hashes = every[first : first + HASHED_ROWS]
        scratch = np.empty_like(hashes)
        for column in columns:
            np.add(column[first : first + HASHED_ROWS], 0.0, out=scratch.view(float))  # -0.0 becomes 0.0
            hashes ^= scratch
            hashes ^= np.right_shift(hashes, np.uint64(32), out=scratch)
            hashes *= _ODD
            hashes ^= np.right_shift(hashes, np.uint64(29), out=scratch)

    threads.map(add, range(0, len(every), HASHED_ROWS))
    return every
