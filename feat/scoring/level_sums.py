"""Compiled sums over the levels of effects. `places` is (effects, rows): each row's column of the design."""

from typing import Any

from feat.backends.jit import entry


@entry
def add_by_level(vectors: Any, weights: Any, places: Any, sums: Any) -> None:
    for index in range(len(vectors)):
        for row in range(len(weights)):
            value = vectors[index, row] * weights[row]
            for effect in range(len(places)):
                sums[index, places[effect, row]] += value


@entry
def add_level_pairs(weights: Any, places: Any, gram: Any) -> None:
    for one in range(len(places)):
        for other in range(len(places)):
            for row in range(len(weights)):
                gram[places[one, row], places[other, row]] += weights[row]


@entry
def add_levels(coef: Any, places: Any, total: Any) -> None:
    for index in range(len(coef)):
        for effect in range(len(places)):
            for row in range(places.shape[1]):
                total[index, row] += coef[index, places[effect, row]]
