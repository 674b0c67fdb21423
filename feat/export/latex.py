"""The linear predictor as LaTeX, for math mode with amsmath."""

import math
from collections.abc import Sequence
from typing import Any
from unicodedata import lookup

import sympy as sp
from sympy.printing.latex import LatexPrinter

from feat.data.inputs import Input
from feat.export.constants import named
from feat.export.symbolic import Converter, as_double, inequality, number
from feat.model.fitted import Model
from feat.model.text import reading_order, short_coefficients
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


TABLE_ROWS, TABLE_COLUMNS = 20, 4  # an effect's table gets another column past these rows, up to so many


def to_latex(model: Model) -> str | list[str]:
    """The linear predictor with the digits of `get_model`, and its effects; a list for several."""
    converter = _Converter(model.inputs)
    expressions = [feature.expression for feature in model.features]
    features = list(map(converter.convert, expressions))
    printer = _Printer({symbol: _name(node, model.inputs) for symbol, node in converter.meanings.items()})
    outputs = []
    for output in range(len(model.intercept)):
        coef, intercept = short_coefficients(model, output)
        used = [i for i in reading_order(model) if coef[i]]
        terms = [_weight(model.coef[output, i], coef[i]) * features[i] for i in used]
        terms.append(_weight(model.intercept[output], intercept))
        written = [printer.doprint(converter.finish(term)) for term in terms if term != 0]
        tables = [
            _table(expressions[i], model.inputs, printer) for i in used if expressions[i].op == Op.EFFECT
        ]
        outputs.append(r",\quad ".join([added(written or ["0"]).replace(" -  ", " - "), *tables]))
    return outputs if len(outputs) > 1 else outputs[0]


def _weight(whole: float, short: float) -> sp.Expr:
    """Shortening would hide that a number is, say, 2*pi."""
    return (short and named(float(whole))) or number(short)


class _Converter(Converter):
    def effect(self, node: Expr) -> sp.Expr:
        return self._symbol(node)


def _table(node: Expr, inputs: Sequence[Input], printer: LatexPrinter) -> str:
    levels = zip(node.table, inputs[min(node.columns)].levels, strict=True)
    cells = [
        f"{printer.doprint(number(float(f'{effect:.6g}')))} & {_level(level)}" for effect, level in levels
    ]
    cells.append(r"0 & \textit{otherwise}")
    across = min(TABLE_COLUMNS, math.ceil(len(cells) / TABLE_ROWS))
    rows = r" \\ ".join(" & ".join(cells[start : start + across]) for start in range(0, len(cells), across))
    return rf"{_name(node, inputs)} = \left\{{\begin{{array}}{{{'rl' * across}}} {rows} \end{{array}}\right."


def _level(level: str | float) -> str:
    return _text(level if isinstance(level, str) else digits(level))


def _text(text: str) -> str:
    return r"\text{" + "".join(_ESCAPES.get(c, c if c.isprintable() else " ") for c in text) + "}"


def _name(node: Expr, inputs: Sequence[Input]) -> str:
    item = inputs[min(node.columns)]
    name = _text(item.column)
    if node.op == Op.SPLIT_C and node.w1 in range(len(item.levels)):
        return rf"\left[{name} = {_level(item.levels[int(node.w1)])}\right]"
    if node.op == Op.EFFECT:
        return rf"\operatorname{{effect}}({name})"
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
