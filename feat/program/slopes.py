"""A formula's derivatives as formulas, for a device to evaluate. They are traced from the node table."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from feat.program.derive import derivatives
from feat.program.expression import Expr, apply, column, constant
from feat.program.nodes import Op

# Those of NumPy's functions that the node table calls. It takes logarithms, roots and powers of sizes only.
_OPS = {
    **{"add": Op.ADD, "subtract": Op.SUB, "multiply": Op.MUL, "divide": Op.DIV, "power": Op.POW},
    **{"exp": Op.EXP, "sin": Op.SIN, "cos": Op.COS, "tanh": Op.TANH, "log": Op.LOG, "sqrt": Op.SQRT},
    **{"expit": Op.LOGIT, "sign": Op.SIGN, "square": Op.SQUARE, "equal": Op.EQ},
    **{"less": Op.LT, "less_equal": Op.LE, "greater": Op.GT, "greater_equal": Op.GE},
}
_ONE = constant(1.0)


def slope_formulas(feature: Expr) -> list[Expr]:
    """By each free weight. They mix bools with numbers, so they are not for printing or for a model."""
    columns: Any = {index: _Traced(column(index)) for index in feature.columns}
    return [_formula(each) for each in derivatives(feature, columns)]


class _Traced(NDArrayOperatorsMixin):
    """Stands for an array, and writes down what is done to it."""

    def __init__(self, formula: Expr) -> None:
        self.formula = formula

    def __array_ufunc__(self, function: Any, method: str, *given: Any, **options: Any) -> "_Traced":
        name, operands = function.__name__, [_formula(each) for each in given]
        if name == "multiply" and _ONE in operands:
            return _Traced(operands[operands[0] == _ONE])
        if name == "negative":
            return _Traced(apply(Op.MUL, *operands, constant(-1.0)))
        if name == "absolute":
            return _Traced(apply(Op.XOR, *operands, constant(0.0)))
        if name == "maximum":  # with 0
            return _Traced(apply(Op.RELU, operands[0]))
        return _Traced(apply(_OPS[name], *operands))

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        return _Traced(apply(Op.ITE, *map(_formula, given))) if function is np.where else NotImplemented


def _formula(value: Any) -> Expr:
    return value.formula if isinstance(value, _Traced) else constant(float(value))
