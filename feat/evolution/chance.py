"""Counter-based random numbers: each offspring's stream depends only on its key and its slot."""

import hashlib
import math
from typing import Any

import numpy as np

from feat.backends.jit import inner

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def make_key(*parts: int) -> np.uint64:
    """A key for one (seed, island, generation)."""
    digest = hashlib.blake2b(b"%d," * len(parts) % parts, digest_size=8).digest()
    return np.uint64(int.from_bytes(digest))


@inner
def _mix(z: Any) -> Any:
    """SplitMix64's finaliser."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inner
def start_stream(stream: Any, key: Any, slot: int) -> None:
    """`stream` is any record with a uint64 `state`."""
    stream.state = _mix(key + GOLDEN * np.uint64(slot))


@inner
def uniform(stream: Any) -> float:
    stream.state += GOLDEN
    return (_mix(stream.state) >> np.uint64(11)) * 2.0**-53


@inner
def below(stream: Any, limit: int) -> int:
    return int(uniform(stream) * limit)


@inner
def draw(stream: Any, menu: Any) -> int:
    return menu[below(stream, len(menu))]


@inner
def normal(stream: Any) -> float:
    return math.sqrt(-2 * math.log(1 - uniform(stream))) * math.cos(2 * math.pi * uniform(stream))


@inner
def either_sign(stream: Any) -> float:
    return 1.0 if uniform(stream) < 0.5 else -1.0
