"""The linear predictor as LaTeX, for math mode with amsmath."""

from collections.abc import Sequence
from typing import Any
from unicodedata import lookup

import sympy as sp
from sympy.printing.latex import LatexPrinter

from feat.data.inputs import Input
from feat.export.symbolic import Converter, as_double, inequality, number
from feat.model.fitted import Model
from feat.model.text import short_coefficients
from feat.program.expression import Expr
from feat.program.nodes import Op
from feat.program.text import PLAIN_VIEWS, added
from feat.program.text import number as digits

_ESCAPES = {letter: "\\" + letter for letter in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "-": "{-}",  # or two would become a dash
}
# pdfLaTeX reads accented Latin letters as they are, but not Greek ones.
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon"
_GREEK += " phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
for _command in _GREEK.split():
    _case = "capital" if _command[0].isupper() else "small"
    _ESCAPES[lookup(f"greek {_case} letter {_command.replace('mbda', 'mda')}")] = rf"\(\{_command}\)"


def to_latex(model: Model) -> str | list[str]:
    """The linear predictor with the digits of `get_model`; a list where there are several."""
    converter = Converter(model.inputs)
    features = [converter.convert(feature.expression) for feature in model.features]
    printer = _Printer({symbol: _name(node, model.inputs) for symbol, node in converter.meanings.items()})
    outputs = []
    for output in range(len(model.intercept)):
        coef, intercept = short_coefficients(model, output)
        terms = [*map(sp.Mul, map(number, coef), features), number(intercept)]
        written = [printer.doprint(converter.finish(term)) for term in terms if term != 0]
        outputs.append(added(written or ["0"]).replace(" -  ", " - "))
    return outputs if len(outputs) > 1 else outputs[0]


def _text(text: str) -> str:
    return r"\text{" + "".join(_ESCAPES.get(c, c if c.isprintable() else " ") for c in text) + "}"


def _name(node: Expr, inputs: Sequence[Input]) -> str:
    item = inputs[min(node.columns)]
    name = _text(item.column)
    if node.op == Op.SPLIT_C and node.w1 in range(len(item.levels)):
        level = item.levels[int(node.w1)]
        return rf"\left[{name} = {_text(level if isinstance(level, str) else digits(level))}\right]"
    if node.children:
        code = rf"\operatorname{{code}}({name})"
        return code if node.op == Op.C2F else rf"\left[{code} = {digits(node.w1)}\right]"
    return name if item.view in PLAIN_VIEWS else rf"\operatorname{{{item.view.value}}}({name})"


class _Printer(LatexPrinter):
    """Writes numbers in full but no longer, and a condition in Iverson's brackets."""

    def __init__(self, names: dict[sp.Symbol, str]) -> None:
        super().__init__({"symbol_names": names, "mul_symbol": "dot"})

    def _print_Float(self, value: sp.Float) -> str:
        mantissa, _, exponent = digits(as_double(value)).partition("e")
        return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa

    def _print_Heaviside(self, step: sp.Heaviside, exp: Any = None) -> str:
        written = rf"\left[{self._print(inequality(step))}\right]"
        return written if exp is None else f"{written}^{{{exp}}}"
