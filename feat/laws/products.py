"""Products of powers of formulas."""

from collections.abc import Container, Mapping

from feat.program import terms
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.terms import Term

Product = Mapping[Expr, float]  # the power of each factor


def times(first: Product, second: Product, power: float = 1.0) -> Product:
    """`first * second**power`."""
    powers = {each: first.get(each, 0.0) + power * second.get(each, 0.0) for each in {**first, **second}}
    return {each: own for each, own in powers.items() if abs(own) > 1e-9}


def as_formula(product: Product, never_negative: Container[Expr] = ()) -> Expr:
    """A whole power keeps its factor's sign."""

    def raised(base: Expr, power: float) -> Term:
        if power > 3 and base in never_negative:
            return terms.node(Op.POW, Term(base), terms.literal(power))
        return Term(base) if power == 1 else terms.power(Term(base), terms.literal(power))

    def side(sign: float) -> Term:
        own = {each: sign * power for each, power in product.items() if sign * power > 0}
        if len(roots := [each for each, power in own.items() if power == 0.5]) > 1:
            own = {each: power for each, power in own.items() if power != 0.5}
            own[terms.product_of(list(map(Term, roots))).expression] = 0.5
        return terms.product_of([raised(*pair) for pair in own.items()])

    return terms.settle(terms.divide(side(1.0), side(-1.0)))
