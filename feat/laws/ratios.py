"""Fits a warped target by a short sum of products, or by a ratio of two such sums.

`z = above/(1 + below)` is linear in its coefficients when it is written `z = above - z*below`. A beam search
picks its terms from a list of the plainest products, and then again from the neighbours of the best.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from feat.laws.products import Product, as_formula
from feat.laws.smaller import Smaller, weighted_sum
from feat.laws.warps import Warp
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op
from feat.program.ranges import STRAIGHT

PRODUCTS, PLAIN, NEAR = 2500, 300, 150  # that are listed at first; then as they are, and times the best terms
BEAM, BRANCHES, MOST_TERMS = 60, 3, 6
BEST, FEW_TERMS = 3, 3  # the choices that are tuned; and so are short ones that hold a `1 + u`
COUNTED = 15  # the rows that count against the price of the terms
TERM = 3.0  # in nats, like the prices of the powers
POWERS = {1: 1.0, 2: 1.6, 3: 2.6, 4: 3.0, 5: 4.0, 0.5: 2.5, 1.5: 3.5}
MOST_ANGLE = 1e4


class Choice(NamedTuple):
    score: float
    terms: tuple[int, ...]  # from the number of products on, they are below the line
    coef: np.ndarray


class Products:
    """`powers` has a row for each product, the plainest first, and a column for each of the `bases`."""

    def __init__(self, variables: np.ndarray, functions: frozenset[Op]) -> None:
        rows = variables.shape[1]
        plain: list[list[tuple[Product, float]]] = [
            [
                ({column(i): sign * k}, nats)
                for k, nats in POWERS.items()
                for sign in (1, -1)
                if k % 1 == 0 or own.min() >= 0
            ]
            for i, own in enumerate(variables)
        ]
        waves = list(_waves(variables, functions))
        others = list(_other_factors(variables, functions))
        self.bases = list(
            dict.fromkeys(base for own in (*plain, waves, others) for product, _ in own for base in product)
        )
        values = np.array([evaluate(each, variables, rows) for each in self.bases])
        self._logs = np.log(abs(values) + 1e-300)
        self._is_negative = 1.0 * (values < 0)
        self.powers = np.zeros((1, len(self.bases)))
        self.nats = np.zeros(1)
        for options in (*plain, waves, waves, others):
            powers = np.array(
                [[product.get(base, 0.0) for base in self.bases] for product, _ in [({}, 0.0), *options]]
            )
            self.powers, self.nats = _plainest(
                self.powers, self.nats, powers, np.array([0, *(nats for _, nats in options)])
            )
        self.is_plain = ~self.powers[:, [base.op == Op.ADD for base in self.bases]].any(axis=1)

    def values(self, powers: np.ndarray) -> np.ndarray:
        logs = powers @ self._logs
        return np.exp(logs.clip(-300, 300)) * (1 - 2 * ((powers % 2 == 1) @ self._is_negative % 2))

    def formula(self, powers: np.ndarray) -> Expr:
        return as_formula(
            {base: power for base, power in zip(self.bases, powers.tolist(), strict=True) if power}
        )


def _plainest(
    powers: np.ndarray, nats: np.ndarray, more: np.ndarray, prices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the products of one from each list."""
    totals = np.add.outer(nats, prices).ravel()
    first, second = np.divmod(order := np.argsort(totals, kind="stable")[: 2 * PRODUCTS], len(prices))
    found = powers[first] + more[second]
    keys = found @ np.sqrt(np.arange(found.shape[1]) + np.pi)
    distinct = np.sort(np.unique(keys.round(9), return_index=True)[1])[:PRODUCTS]
    return found[distinct], totals[order[distinct]]


def _waves(variables: np.ndarray, functions: frozenset[Op]) -> Iterator[tuple[Product, float]]:
    """Of each variable that could be an angle, and of the difference and the product of two."""
    own = [
        column(i)
        for i, each in enumerate(variables)
        if np.ptp(each) > 2 * STRAIGHT and abs(each).max() < MOST_ANGLE
    ]
    angles = dict.fromkeys(own, 2.5)
    for a, b in combinations(own, 2):
        angles |= {apply(Op.ADD, a, b, w1=-1.0): 3.5, apply(Op.MUL, a, b): 3.5}
    for angle, nats in angles.items():
        yield from (({apply(op, angle): 1.0}, nats) for op in (Op.COS, Op.SIN) if op in functions)


def _other_factors(variables: np.ndarray, functions: frozenset[Op]) -> Iterator[tuple[Product, float]]:
    """A logarithm; and for a variable that could be a ratio, 1 plus or minus it or its square."""
    for i, own in enumerate(variables):
        if own.min() > 0 and Op.LOG in functions:
            yield {apply(Op.LOG, column(i)): 1.0}, 3.0
        for power, sign in (
            ((1, 1), (1, -1), (2, -1), (-2, -1), (2, 1)) if 1e-2 < np.median(abs(own)) < 1e2 else ()
        ):
            base = apply(Op.ADD, constant(1.0), as_formula({column(i): power}), w1=float(sign))
            yield from (({base: k}, 1.5 + POWERS[abs(k)]) for k in (1, -1, -2, 0.5, -0.5))


def ratios(smaller: Smaller, warp: Warp, products: Products, is_thorough: bool) -> Iterator[Expr]:
    """Formulas of the variables. A search that is not thorough has only the plainest products."""
    z, roots = smaller.warped(warp)
    listed = products.is_plain & (np.cumsum(products.is_plain) <= PLAIN) | is_thorough
    powers = products.powers[listed]
    nats = products.nats[listed]
    best = np.inf
    for _ in range(1 + is_thorough):
        found = sorted(
            _beam(products.values(powers), nats, z, roots, smaller.floor), key=lambda each: each.score
        )
        if not found or found[0].score > best - 1:
            return
        best = found[0].score
        for rank, (_, chosen, coef) in enumerate(found):
            own = powers[np.array(chosen) % len(powers)]
            is_below = np.array(chosen) >= len(powers)
            features = list(map(products.formula, own))
            if rank < BEST:
                yield _formula(features, is_below, coef, warp)
            if len(chosen) <= FEW_TERMS and (loose := list(map(_loosened, features))) != features:
                yield _formula(loose, is_below, coef, warp)
        leaders = list(dict.fromkeys(term % len(powers) for each in found[:6] for term in each.terms))
        near = _plainest(powers[leaders], nats[leaders] * 0.7, products.powers[:NEAR], products.nats[:NEAR])
        joined = np.vstack([products.powers[:PLAIN], near[0]]), np.r_[products.nats[:PLAIN], near[1]]
        powers, nats = _plainest(*joined, 0 * powers[:1], np.zeros(1))


def _loosened(node: Expr) -> Expr:
    """`1 + u` stands for `1 + k*u`. A weight of exactly 1 would not be tuned."""
    node = node._replace(children=tuple(map(_loosened, node.children)))
    is_offset = node.op == Op.ADD and node.children[0].op == Op.CONSTANT
    return node._replace(w1=node.w1 * 0.999) if is_offset else node


def _formula(features: list[Expr], is_below: np.ndarray, coef: np.ndarray, warp: Warp) -> Expr:
    above, below = ([features[i] for i in np.flatnonzero(side)] for side in (~is_below, is_below))
    total = apply(
        Op.DIV,
        weighted_sum(above, coef[~is_below]),
        weighted_sum([constant(1.0), *below], np.r_[1, coef[is_below]]),
    )
    return warp.undo(total, float(coef[~is_below][0]))


def _beam(
    values: np.ndarray, nats: np.ndarray, z: np.ndarray, roots: np.ndarray, floor: float
) -> Iterator[Choice]:
    count = len(values)
    target = z * roots
    lines = np.vstack([values * roots, values * -target])
    lines[count] = 0  # the 1 below the line is there already
    lines[~np.isfinite(lines).all(axis=1)] = 0
    largest = abs(lines).max(axis=1) + 1e-300
    lines /= largest[:, None]
    lengths = np.maximum(np.linalg.norm(lines, axis=1), 1)
    lines /= lengths[:, None]
    prices = np.tile(nats, 2) + TERM
    chosen: np.ndarray = np.empty((1, 0), int)
    residuals = target[None]
    left = np.ones((1, len(lines)))
    for size in range(1, min(MOST_TERMS, len(z) // 4) + 1):
        # The share of each fit's error that each term would leave, and then the fits that promise most.
        kept = 1 - np.square(residuals @ lines.T) / (
            left.clip(1e-13) * np.square(residuals).sum(axis=1)[:, None]
        )
        promise = np.where(
            left > 1e-13, COUNTED * np.log(kept.clip(1e-9), dtype=np.float32) + 2 * prices, np.inf
        )
        sides = promise.reshape(len(chosen), 2, count)[:, : 1 + (size > 1)]
        width = min(BRANCHES if size > 1 else BEAM, count - 1)
        added = (
            np.argpartition(sides, width)[..., :width] + count * np.arange(sides.shape[1])[:, None]
        ).reshape(len(chosen), -1)
        parents = np.repeat(np.arange(len(chosen)), added.shape[1])
        is_new = np.isfinite(promise[parents, added.ravel()])
        trials = np.column_stack([chosen[parents], added.ravel()])[is_new]
        distinct = np.unique(np.sort(trials, axis=1), axis=0, return_index=True)[1]
        trials = trials[distinct]
        parents = parents[is_new][distinct]
        if not len(trials):
            return
        design = lines[trials]
        basis, upper = np.linalg.qr(design.swapaxes(1, 2))
        along = target @ basis
        coef = np.linalg.solve(upper + 1e-300 * np.eye(size), along[..., None])[..., 0]
        errors = target - (basis @ along[..., None])[..., 0]
        below = 1 - np.einsum("ct,ctr->cr", coef * (trials >= count), design) / np.where(
            target, target, np.inf
        )
        losses = np.nan_to_num(np.square(errors / below).mean(axis=1), nan=np.inf)
        scores = COUNTED * np.log(losses + floor) + 2 * prices[trials].sum(axis=1)
        best = np.argsort(scores, kind="stable")[:BEAM]
        for each in best[:2].tolist():
            own = coef[each] / (lengths * largest)[trials[each]]
            if np.isfinite([scores[each], *own]).all() and own.all():
                yield Choice(float(scores[each]), tuple(trials[each].tolist()), own)
        if losses[best[0]] < floor:
            return
        chosen = trials[best]
        residuals = errors[best]
        left = left[parents[best]] - np.square(basis[best, :, -1] @ lines.T)
