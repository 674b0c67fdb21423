"""The linear predictor in SymPy, in its most compact natural form.

Conditions are numbers, 0 or 1, as they are in the model.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
import sympy as sp

from feat.data.inputs import Input
from feat.export.constants import LARGEST_INTEGER, tidy
from feat.model.fitted import Model
from feat.program.evaluate import evaluate
from feat.program.expression import Expr
from feat.program.nodes import NODES, Op
from feat.program.ranges import shows_abs, spans_of
from feat.program.text import PLAIN_VIEWS, formula, weighted_children

DIGITS = 17
# SymPy turns exp(x - c) into exp(-c)*exp(x). For a larger c that is prevented, as a factor could overflow.
LARGEST_OFFSET = 20

_FUNCTIONS: dict[Op, Callable[..., sp.Expr]] = {n.op: getattr(sp, n.standard) for n in NODES if n.standard}
_FUNCTIONS |= {
    Op.ADD: lambda a, b: a + b,
    Op.SUB: lambda a, b: a - b,
    Op.MUL: lambda a, b: a * b,
    Op.DIV: lambda a, b: a / b,
    Op.RELU: lambda a: sp.Max(0, a, evaluate=False),
    Op.LOG: sp.log,
    Op.SQRT: sp.sqrt,
    Op.SQUARE: lambda a: a**2,
    Op.CUBE: lambda a: a**3,
    Op.POW: lambda a, b: a ** tidy(b, is_exponent=True),
    Op.STEP: lambda a: _step(a, 0),
    Op.SIGN: lambda a: sp.sign(a, evaluate=a.is_number),
    Op.B2F: lambda a: a,
    Op.AND: lambda a, b: a * b,
    Op.OR: lambda a, b: sp.Max(a, b, evaluate=False),
    Op.XOR: lambda a, b: _abs(a - b),
    Op.NOT: lambda a: _step(-a.args[0], 1 - a.args[1]) if isinstance(a, sp.Heaviside) else 1 - a,
    Op.LT: lambda a, b: _step(b - a, 0),
    Op.LE: lambda a, b: _step(b - a, 1),
    Op.GT: lambda a, b: _step(a - b, 0),
    Op.GE: lambda a, b: _step(a - b, 1),
    Op.EQ: lambda a, b: 1 - sp.sign(_exact(a - b), evaluate=(a - b).is_number) ** 2,
    Op.IF: lambda a, b: a * b,
    Op.ITE: lambda c, a, b: _choose(c, a, b),
}


def to_sympy(model: Model) -> sp.Expr | list[sp.Expr]:
    """The linear predictor over raw columns; a list where there are several. Guards are left out."""
    converter = Converter(model.inputs)
    features = [converter.convert(feature.expression) for feature in model.features]
    outputs = [
        converter.finish(number(intercept) + _weighted_sum(coef, features))
        for coef, intercept in zip(model.coef, model.intercept, strict=True)
    ]
    return outputs if len(outputs) > 1 else outputs[0]


def number(value: float) -> sp.Expr:
    value = float(value)
    if value.is_integer() and abs(value) <= LARGEST_INTEGER:
        return sp.Integer(int(value))
    return sp.Float(repr(value), DIGITS)


def as_double(value: sp.Float) -> float:
    """Through its digits: `float` would round a second time, and make 0.46503099999999997 of 0.465031."""
    return float(str(value))


class Converter:
    """Turns formulas into SymPy. What SymPy must not expand is held by a placeholder until `finish`."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs, self.spans = inputs, spans_of(inputs)
        self.held: dict[sp.Dummy, sp.Expr] = {}

    def convert(self, node: Expr) -> sp.Expr:
        if not node.columns:
            return number(evaluate(node, {}, 1)[0])
        if not node.children:
            symbol = self._symbol(node._replace(w1=0.0))
            return symbol + number(node.w1) if node.op == Op.COLUMN else symbol
        if node.op in (Op.SPLIT_C, Op.C2F):
            return self._symbol(node)
        if node.op == Op.EFFECT:
            return self.effect(node)
        operands = [number(weight) * self.convert(child) for weight, child in weighted_children(node)]
        is_abs = node.op == Op.POW and tidy(operands[1]) == 1
        if is_abs or (node.op in (Op.LOG, Op.SQRT, Op.POW) and shows_abs(node, self.spans)):
            operands[0] = _abs(operands[0])
        match node.op:
            case Op.SPLIT:
                return _step(number(node.w1) - operands[0], 0)
            case Op.GAUSS:
                return self._exp(-((operands[0] - number(node.w1)) ** 2))
            case Op.GAUSS2D:
                return self._exp(-(operands[0] ** 2 + operands[1] ** 2) / 2)
            case Op.EXP:
                return self._exp(operands[0])
            case Op.LOGIT:
                return 1 / (1 + self._exp(-operands[0]))
            case Op.CURVE:
                return _hinges(operands[0], node.knots, node.table)
        if node.op not in _FUNCTIONS:
            raise NotImplementedError(f"Node {NODES[node.op].name} has no SymPy form.")
        return _FUNCTIONS[node.op](*operands)

    def effect(self, node: Expr) -> sp.Expr:
        """A sum of indicators, one for each level or band. In a cross table, each has a sum of its own."""
        *rows, columns = map(self._indicators, node.children)
        table = np.reshape(node.table, (-1, len(columns)))
        sums = [_weighted_sum(row, columns) for row in table]
        return sp.Add(*map(sp.Mul, rows[0], sums)) if rows else sums[0]

    def _indicators(self, axis: Expr) -> list[sp.Expr]:
        if axis.op != Op.BAND:
            levels = range(len(self.inputs[axis.column].levels))
            return [self._symbol(Expr(Op.SPLIT_C, (axis,), w1=float(k))) for k in levels]
        x = self.convert(axis.children[0])
        reached = [1, *(_step(x - number(edge), 1) for edge in axis.knots), 0]
        bands = [this - following for this, following in pairwise(reached)]
        if len(axis.children) == 1:
            return bands
        is_gap = self.convert(axis.children[1])
        return [*((1 - is_gap) * each for each in bands), is_gap]

    def finish(self, expression: sp.Expr) -> sp.Expr:
        return self._release(tidy(expression))

    def _release(self, expression: sp.Expr) -> sp.Expr:
        if not self.held:
            return expression
        with sp.evaluate(False):
            return expression.xreplace(self.held)

    def _symbol(self, node: Expr) -> sp.Symbol:
        item = self.inputs[min(node.columns)]
        if not node.children and item.view in PLAIN_VIEWS:
            name = item.column
        else:
            name = formula(node, self.inputs)
            while any(name == other.column for other in self.inputs):  # a column called "month(date)"
                name += "'"
        return sp.Symbol(name)

    def _exp(self, argument: sp.Expr) -> sp.Expr:
        offset, rest = argument.as_coeff_Add()
        if not offset.is_finite or abs(offset) <= LARGEST_OFFSET:
            return sp.exp(argument)
        rate, variable = rest.as_coeff_Mul()
        if variable.is_Symbol and rate != 1:
            shift = number(float(offset / rate))
            argument = sp.Mul(rate, variable + shift, evaluate=False)
        placeholder = sp.Dummy()
        self.held[placeholder] = self._release(argument)
        return sp.exp(placeholder)


def _weighted_sum(weights: Iterable[float], terms: Iterable[sp.Expr]) -> sp.Expr:
    """SymPy would examine every term of a long table before it multiplied that by 0."""
    pairs = zip(weights, terms, strict=False)
    return sp.Add(*(term if weight == 1 else number(weight) * term for weight, term in pairs if weight))


def _abs(a: sp.Expr) -> sp.Expr:
    """Left unevaluated: symbols may be complex to SymPy, which would write Abs(exp(x)) as exp(re(x))."""
    return abs(a) if a.is_Number else sp.Abs(-a if a.could_extract_minus_sign() else a, evaluate=False)


def _hinges(x: sp.Expr, knots: Sequence[float], table: Sequence[float]) -> sp.Expr:
    """A curve. Far beyond the last knot its hinges would cancel inexactly, so `x` stops there."""
    held = sp.Min(x, number(knots[-1]), evaluate=False)
    bends = np.diff(np.diff(table) / np.diff(knots), prepend=0)
    hinges = (sp.Max(0, held - number(knot), evaluate=False) for knot in knots)
    return number(table[0]) + _weighted_sum(bends, hinges)


def _exact(difference: sp.Expr) -> sp.Expr:
    """With its threshold as the very double that the model has, so that a tie stays a tie under `subs`."""
    offset, rest = difference.as_coeff_Add()
    return rest + sp.Float(as_double(offset), DIGITS) if offset.is_Float else difference


def _step(difference: sp.Expr, at_zero: int) -> sp.Expr:
    return sp.Heaviside(_exact(difference), at_zero)


def _choose(condition: sp.Expr, a: sp.Expr, b: sp.Expr) -> sp.Expr:
    if condition.is_Number or condition.has(sp.Piecewise):  # SymPy would multiply out the nested cases
        return condition * a + (1 - condition) * b
    test = (
        _inequality(condition) if isinstance(condition, sp.Heaviside) else sp.Gt(condition, 0, evaluate=False)
    )
    return sp.Piecewise((a, test), (b, True), evaluate=False)


def _inequality(step: sp.Heaviside) -> sp.Rel:
    """Where the step is 1, with the threshold on the right."""
    offset, rest = step.args[0].as_coeff_Add()
    if rest.could_extract_minus_sign():
        return (sp.Le if step.args[1] else sp.Lt)(-rest, offset, evaluate=False)
    return (sp.Ge if step.args[1] else sp.Gt)(rest, -offset, evaluate=False)
