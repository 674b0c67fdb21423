"""A law as a textbook would write it: each sum gives up, or takes in, the factor that is shortest.

`c*(u/c + v/c)` becomes `u + v`, and `x*sqrt(1 + (y/x)**2)` becomes `sqrt(x**2 + y**2)`. Signs are taken
from the rows, so the result is the same function wherever they are.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from feat.laws.products import Product, as_formula, times
from feat.program import terms
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, constant
from feat.program.nodes import Op
from feat.program.terms import Term
from feat.program.text import weighted_children

ROUNDS, LONGEST = 3, 70
CORRECTION = 2.5  # nodes
_POWERS = {Op.SQUARE: 2.0, Op.CUBE: 3.0, Op.SQRT: 0.5}


class Monomial(NamedTuple):
    """In its product a factor stands for its size, and `sign` of it for its sign."""

    coef: float
    product: Product

    def times(self, other: "Monomial", power: float = 1.0, keeps_sign: bool = True) -> "Monomial":
        keeps_sign &= power % 1 == 0
        own = {each: k for each, k in other.product.items() if keeps_sign or each.op != Op.SIGN}
        product = {
            each: k % 2 if each.op == Op.SIGN else k for each, k in times(self.product, own, power).items()
        }
        coef = self.coef * np.float64(other.coef if keeps_sign else abs(other.coef)) ** power
        return Monomial(float(coef), {each: k for each, k in product.items() if k})


UNIT = Monomial(1.0, {})


def compact(feature: Expr, columns: np.ndarray) -> Expr:
    """Up to a factor."""
    if feature.size > LONGEST:
        return feature
    with np.errstate(all="ignore"):
        writer = _Writer(columns)
        whole = writer.shortest(writer.read(feature))
        return writer.formula(whole.product) if whole.coef and np.isfinite(whole.coef) else feature


class _Writer:
    def __init__(self, columns: np.ndarray) -> None:
        self._columns = columns
        self._sums: dict[Expr, list[Monomial]] = {}
        self._signs: dict[Expr, int] = {}
        self._formulas: dict[frozenset[tuple[Expr, float]], Expr] = {}

    def _sign(self, node: Expr) -> int:
        """0 if it changes."""
        if node not in self._signs:
            values = evaluate(node, self._columns, self._columns.shape[1])
            self._signs[node] = 1 if values.min() >= 0 else -1 if values.max() <= 0 else 0
        return self._signs[node]

    def _factor(self, node: Expr) -> Monomial:
        sign = self._sign(node)
        return Monomial(float(sign or 1), {node: 1.0} if sign else {node: 1.0, apply(Op.SIGN, node): 1.0})

    def read(self, node: Expr) -> Monomial:
        if node.op == Op.CONSTANT:
            return Monomial(node.w1, {})
        if node.op == Op.COLUMN and node.w1:
            return self._sum([self.read(node._replace(w1=0.0)), Monomial(node.w1, {})])
        if not node.children or node.is_table or any(each.kind is not node.kind for each in node.children):
            return self._factor(node)
        first, *rest = (
            Monomial(weight, {}).times(self.read(child)) for weight, child in weighted_children(node)
        )
        if node.op in (Op.MUL, Op.DIV):
            return first.times(rest[0], 1 if node.op == Op.MUL else -1)
        if node.op in (Op.ADD, Op.SUB):
            addends = first, Monomial(1 if node.op == Op.ADD else -1, {}).times(rest[0])
            return self._sum([self.shortest(each) if len(each.product) > 1 else each for each in addends])
        if node.op in _POWERS or (node.op == Op.POW and not rest[0].product):
            return UNIT.times(first, _POWERS.get(node.op) or rest[0].coef, keeps_sign=node.op == Op.CUBE)
        operands = (
            Term(self.formula(each.product), each.coef) for each in map(self.shortest, (first, *rest))
        )
        return self._factor(terms.node(node.op, *operands, w1=node.w1).expression)

    def _addends(self, whole: Monomial) -> list[Monomial]:
        """A sum's own, and otherwise just itself."""
        bases = [each for each in whole.product if each.op != Op.SIGN]
        if len(bases) != 1 or bases[0] not in self._sums or whole.product != self._factor(bases[0]).product:
            return [whole]
        return [
            each._replace(coef=each.coef * whole.coef * self._factor(bases[0]).coef)
            for each in self._sums[bases[0]]
        ]

    def _sum(self, addends: list[Monomial]) -> Monomial:
        """Positive if it has one sign, and over the coefficient that leaves it shortest."""
        coef: dict[frozenset[tuple[Expr, float]], float] = defaultdict(float)
        for each in (part for whole in addends for part in self._addends(whole)):
            coef[frozenset(each.product.items())] += each.coef
        parts = sorted(
            (Monomial(own, dict(key)) for key, own in coef.items() if own),
            key=lambda each: _order(each.product),
        )
        if len(parts) < 2:
            return parts[0] if parts else Monomial(0.0, {})
        sign = self._sign(self._added(parts)) or np.sign(parts[0].coef)
        options = []
        for lead in [each for each in parts if each.coef * sign > 0] or parts:
            over = [
                each._replace(coef=_near_one(each.coef / lead.coef)) for each in parts if each is not lead
            ]
            over.insert(0, lead._replace(coef=1.0))
            options.append((self._added(over), over, lead.coef))
        node, self._sums[node], factor = min(options, key=lambda option: option[0].size)
        return Monomial(factor, {}).times(self._factor(node))

    def _added(self, parts: list[Monomial]) -> Expr:
        total = self.formula(parts[0].product)
        weight = parts[0].coef
        for each in parts[1:]:
            total = apply(Op.ADD, total, self.formula(each.product), w0=weight, w1=each.coef)
            weight = 1.0
        return total

    def formula(self, product: Product) -> Expr:
        if (key := frozenset(product.items())) not in self._formulas:
            self._formulas[key] = self._written(product)
        return self._formulas[key]

    def _written(self, product: Product) -> Expr:
        powers = {}
        sign = 1.0
        for base in sorted(
            (each for each in product if each.op != Op.SIGN), key=lambda each: _order({each: 1})
        ):
            power = product[base]
            has_sign = apply(Op.SIGN, base) in product
            if base.op == Op.EXP:
                base = base._replace(w0=base.w0 * power)
                power = 1.0
            if self._sign(base):
                sign *= self._sign(base) ** (power % 2 == 1)
            if self._sign(base) or has_sign == (power % 2 == 1):
                powers[base] = power
            else:
                powers |= times(
                    {base: 1.0 * has_sign}, {apply(Op.POW, base, constant(1.0)): power - has_sign}
                )
        powers |= {each: 1.0 for each in product if each.op == Op.SIGN and each.children[0] not in product}
        return terms.settle(Term(as_formula(powers, [each for each in powers if self._sign(each) > 0]), sign))

    def shortest(self, whole: Monomial) -> Monomial:
        for _ in range(ROUNDS):
            before = whole
            for base in [each for each in whole.product if each in self._sums]:
                if base in whole.product:
                    addends = self._sums[base]
                    options = [whole, *self._refactored(whole, base, addends)]
                    if (flat := [part for each in addends for part in self._expanded(each)]) != addends:
                        options += self._refactored(whole, base, flat)
                    whole = min(options, key=self._length)
            if whole is before:
                break
        return whole

    def _length(self, whole: Monomial) -> float:
        """A sum like `1 - v/c` shows what is small, which is worth a few nodes. Fractions break a tie."""
        sums = [self._sums[each] for each in whole.product if each in self._sums]
        formula = self.formula(whole.product)
        corrections = sum(
            len(own) == 2 and not own[0].product and own[1].coef < 0 and self._sign(self._added(own)) > 0
            for own in sums
        )
        return (
            formula.size - CORRECTION * corrections + 0.1 * sum(each.op == Op.DIV for each in formula.walk())
        )

    def _expanded(self, whole: Monomial) -> list[Monomial]:
        """With the first sum among its factors multiplied out."""
        for base, power in whole.product.items():
            if power == 1 and base in self._sums:
                rest = whole.times(self._factor(base), -1)
                return [rest.times(each) for each in self._sums[base]]
        return [whole]

    def _refactored(self, whole: Monomial, base: Expr, addends: list[Monomial]) -> Iterator[Monomial]:
        """With each likely factor taken out of `base`, which is the sum of the `addends`."""
        power = whole.product[base]
        own = self._factor(base)
        keeps_sign = bool(self._sign(base)) or (apply(Op.SIGN, base) in whole.product) == (power % 2 == 1)
        rest = whole.times(own, -power, keeps_sign)
        products = [
            {each: k for each, k in addend.product.items() if each.op != Op.SIGN} for addend in addends
        ]
        powers = {each: sorted(own.get(each, 0.0) for own in products) for own in products for each in own}
        middle = {each: own[len(own) // 2] for each, own in powers.items()}
        taken_in = {each: -k / power for each, k in rest.product.items() if each.op != Op.SIGN}
        factors = [
            {},
            *products,
            middle,
            taken_in,
            {each: k for each, k in taken_in.items() if each in powers},
            {each: own[0] for each, own in powers.items()},
            {each: min(own[0], 0) for each, own in powers.items()},
            {each: float(np.clip(0, own[0], own[-1])) for each, own in powers.items()},
            *({each: k} for each, own in powers.items() for k in dict.fromkeys(own) if k),
        ]
        for product in {frozenset(each.items()): each for each in factors}.values():
            factor = UNIT
            for each, k in product.items():
                factor = factor.times(self._factor(each), k) if k else factor
            total = self._sum([each.times(factor, -1) for each in addends])
            yield rest.times(factor, power, keeps_sign).times(total, power, keeps_sign)


def _order(product: Product) -> tuple[bool, list[tuple[bool, list[int], int]]]:
    """A number comes first, then plain columns, each in the table's order."""
    return bool(product), sorted((bool(each.children), sorted(each.columns), each.size) for each in product)


def _near_one(coef: float) -> float:
    return float(np.sign(coef)) if abs(abs(coef) - 1) < 1e-9 else coef
