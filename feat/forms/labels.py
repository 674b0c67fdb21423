"""Of the numbers that give one and the same curve, those that are labelled as the start is.

Like terms can trade their constants, a squared width can be negative, and a phase can go round. Without a
start, like terms are in rising order, and constants are positive and phases small where they can be.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, combinations, islice, product

import numpy as np

from feat.forms.equation import constants_in
from feat.forms.least_squares import FULL, LeastSquares, is_better, unit_lines
from feat.program.expression import Expr
from feat.program.nodes import Op

MOST_CHANGED, MOST_IMAGES = 3, 5000  # constants that change together, and such changes that are tried
TEST_ROWS = 32


def relabelled(problem: LeastSquares, numbers: np.ndarray, start: np.ndarray) -> np.ndarray:
    loss = problem.loss(numbers)
    few = problem.first(TEST_ROWS)

    def is_same(image: np.ndarray) -> bool:
        is_inside = ((problem.low <= image) & (image <= problem.high)).all()
        return bool(is_inside) and not is_better(loss, problem.loss(image), 1e-6)

    for _ in range(len(numbers)):
        images = _images(problem, numbers, np.nan_to_num(start))
        values = few.values(numbers)
        is_near = (abs(few.values(images) - values) <= 1e-6 * abs(values).max()).all(axis=1)
        better = chain(images[is_near], _swaps(problem, numbers, start), _mirrored(problem, numbers, start))
        if (image := next(filter(is_same, better), None)) is None:
            break
        numbers = image
    return numbers


def _own_numbers(problem: LeastSquares, place: int) -> np.ndarray:
    return np.flatnonzero((problem.owners == place) & problem.free)


def _images(problem: LeastSquares, numbers: np.ndarray, start: np.ndarray) -> np.ndarray:
    """With some signs or phases changed; only those that are nearer to the start, the nearest first."""
    waves = (node for node in problem.equation.expression.walk() if node.op in (Op.SIN, Op.COS))
    angles = frozenset[int]().union(*map(constants_in, waves))
    options = []
    for place in dict.fromkeys(problem.owners[problem.free].tolist()):
        own = _own_numbers(problem, place)
        values = [-numbers[own]]
        if place in angles:
            turned = (sign * numbers[own] + half for sign in (1, -1) for half in (0, np.pi))
            values += [(each - start[own] + np.pi) % (2 * np.pi) - np.pi + start[own] for each in turned]
        options.append([(own, each) for each in values])
    changes = (
        change
        for count in range(1, MOST_CHANGED + 1)
        for some in combinations(options, count)
        for change in product(*some)
    )
    images = [numbers]
    for change in islice(changes, MOST_IMAGES):
        images.append(numbers.copy())
        for own, values in change:
            images[-1][own] = values
    found = np.array(images)
    is_angle = np.isin(problem.owners, list(angles))
    # A phase may have either sign, but an amplitude or a frequency should not.
    is_phase = is_angle & _may_become(problem, numbers, numbers + 2 * np.pi)
    distances = (((found < 0) != (start < 0)) & ~is_phase).sum(axis=1) + 1e-3 * np.tanh(
        abs(found - start) @ is_phase / 100
    )
    order = np.argsort(distances, kind="stable")
    return found[order[distances[order] < distances[0] - 1e-12]]


def _mirrored(problem: LeastSquares, numbers: np.ndarray, start: np.ndarray) -> Iterator[np.ndarray]:
    """With one sign as the start has it, where the linear numbers make up for that: a logistic curve with
    its slope turned is the same curve, once its top and its bottom are exchanged."""

    def against(each: np.ndarray) -> np.ndarray:
        return (each < 0) != (start < 0)

    for place in np.flatnonzero(against(numbers) & problem.free & ~problem.linear):
        image = problem.projected(np.where(np.arange(len(numbers)) == place, -numbers, numbers))
        is_as_good = not is_better(problem.loss(numbers), problem.loss(image), 1e-6)
        if is_as_good and against(image).sum() < against(numbers).sum():
            yield problem.descend(image, FULL)


def _may_become(problem: LeastSquares, numbers: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each number alone can take its other value, and leave the curve as it is."""
    few = problem.first(TEST_ROWS)
    free = np.flatnonzero(problem.free)
    values = few.values(numbers)
    found = np.zeros(len(numbers), bool)
    changed = np.where(np.arange(len(numbers)) == free[:, None], others, numbers)
    found[free] = (abs(few.values(changed) - values) <= 1e-6 * abs(values).max()).all(axis=1)
    return found


def _swaps(problem: LeastSquares, numbers: np.ndarray, start: np.ndarray) -> Iterator[np.ndarray]:
    """With the constants of two like terms exchanged, where that brings them into their starts' order. The
    constant that tells the terms apart most clearly decides."""
    alike = defaultdict(list)
    for node in problem.equation.expression.walk():
        alike[_skeleton(node)].append([~part.column for part in node.walk() if part.column < 0])
    is_size = _may_become(problem, numbers, -numbers)
    sizes, start = (np.where(is_size, abs(each), each) for each in (numbers, start))
    sensitivity = np.zeros(len(numbers))
    sensitivity[problem.free] = unit_lines(problem.linearised(numbers, problem.free)[1])[1]
    for first, second in (pair for terms in alike.values() for pair in combinations(terms, 2)):
        places = ([_own_numbers(problem, each) for each in pair] for pair in zip(first, second, strict=True))
        pairs = [(a, b) for a, b in places if len(a) == len(b) and (a != b).any()]
        if not pairs:
            continue
        a, b = map(np.concatenate, zip(*pairs, strict=True))
        clarity = (sizes[a] - sizes[b]) * np.sqrt(sensitivity[a] * sensitivity[b])
        clarity *= np.where(problem.linear[a], 1e-6, 1)
        order = np.nan_to_num(np.sign(start[a] - start[b]))
        if (clarity @ order if order.any() else np.sign(a - b)[0] * clarity[abs(clarity).argmax()]) < 0:
            image = numbers.copy()
            image[a], image[b] = numbers[b], numbers[a]
            yield image


def _skeleton(node: Expr) -> Expr:
    return node._replace(children=tuple(map(_skeleton, node.children)), column=max(node.column, -1))
