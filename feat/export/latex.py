"""The linear predictor as LaTeX, for math mode with amsmath."""

import math
from collections.abc import Sequence
from itertools import pairwise
from unicodedata import lookup

import sympy as sp
from sympy.core.parameters import distribute
from sympy.printing.latex import LatexPrinter

from feat.data.inputs import Input, View
from feat.export.constants import named, tidy
from feat.export.symbolic import Converter, as_double, number
from feat.forms.fitted import with_names
from feat.model.fitted import Model
from feat.model.tables import cell_label, shown_cells
from feat.model.text import reading_order, short_coefficients
from feat.program.expression import Expr
from feat.program.labels import MISSING, axis_labels
from feat.program.nodes import NODES, Op
from feat.program.numbers import as_meant
from feat.program.tables import table_of
from feat.program.text import (
    COMPARISONS,
    OPPOSITE,
    PLAIN_VIEWS,
    added,
    length_text,
    weighted_children,
    without_backticks,
)
from feat.program.text import number as digits
from feat.program.waves import shown_period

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


TABLE_ROWS, TABLE_COLUMNS = 20, 4  # a table gets another column past these rows, up to so many
MOST_CELLS = 250  # about as many as a page holds

_SIGNS = {"<": "<", "<=": r"\leq", ">": ">", ">=": r"\geq", "==": "=", "!=": r"\neq"}
_MIRRORED = str.maketrans("<>", "><")
_COMMANDS = ("sin", "cos", "tanh", "arcsin", "arctan")  # LaTeX has these, and any other is an operator's name
_CALLED = [
    node for node in NODES if node.call and node.op not in (Op.EXP, Op.LOG, Op.SQRT, Op.C2F, Op.EFFECT)
]
_WRITTEN = {
    node.op: (rf"\{node.call}" if node.call in _COMMANDS else rf"\operatorname{{{{{node.call}}}}}")
    + rf"\left({', '.join(['{}'] * len(node.inputs))}\right)"
    for node in _CALLED
}
# SymPy's arithmetic for these would be hard to read. A condition stands in Iverson's brackets.
_WRITTEN |= {
    Op.BAND: "{0}",
    Op.RELU: r"\max\left(0, {0}\right)",
    Op.STEP: r"\left[{0} > 0\right]",
    Op.NOT: r"\left[\text{{not }} {0}\right]",
    Op.ITE: r"\operatorname{{if}}\left({0} \text{{ then }} {1} \text{{ else }} {2}\right)",
} | {op: rf"\left[{{0}} \text{{{{ {NODES[op].name} }}}} {{1}}\right]" for op in (Op.AND, Op.OR, Op.XOR)}


def to_latex(model: Model) -> str | list[str]:
    """The linear predictor with the digits of `get_model`, and its tables; a list for several."""
    if model.form:
        named_form, typesetter = to_latex(with_names(model)), Typesetter(model.inputs)
        values = (
            f"{typesetter.text(each.name, 'column')} = {typesetter.printer.doprint(number(each.shown))}"
            for each in model.form.estimates
        )
        return r",\quad ".join([str(named_form), *values])
    typesetter, outputs = Typesetter(model.inputs), []
    for output, coef in enumerate(model.coef):
        used = (model.features[i].expression for i in reading_order(model) if coef[i])
        tables = [typesetter.table(each) for each in used if each.is_table]
        outputs.append(
            r",\quad ".join([added(typesetter.terms(model, output)).replace(" -  ", " - "), *tables])
        )
    return outputs if len(outputs) > 1 else outputs[0]


class Typesetter(Converter):
    """Writes formulas as feat prints them. SymPy lays out only the sums, products and powers.

    Every other part is typeset at once, and stands in SymPy as a symbol of its own. The symbols are numbered
    in order, so SymPy neither reorders nor merges them.
    """

    exponential = "e^{{{}}}"

    def __init__(self, inputs: Sequence[Input], most_digits: int = 15) -> None:
        super().__init__(inputs)
        self.printer = _Printer(most_digits)

    def text(self, text: str, role: str) -> str:
        """A user's text. `role` is "column" or "level"."""
        return r"\text{" + "".join(_ESCAPES.get(c, c if c.isprintable() else " ") for c in text) + "}"

    def feature(self, expression: Expr, weight: sp.Expr = sp.S.One) -> str:
        with distribute(False):  # or 2*(year - 2010) would become 2*year - 4020
            return self._latex(weight * self.convert(expression))

    def terms(self, model: Model, output: int) -> list[str]:
        """Each with its coefficient, and then the intercept."""
        coef, intercept = short_coefficients(model, output)
        terms = [
            self.feature(model.features[i].expression, _weight(model.coef[output, i], coef[i]))
            for i in reading_order(model)
            if coef[i]
        ]
        last = self._latex(_weight(model.intercept[output], intercept))
        return [*terms, last] if intercept or not terms else terms

    def table(self, term: Expr) -> str:
        """A curve's numbers are those at its knots. A long table shows its ends."""
        node, write = table_of(term), _Printer(6).doprint
        if node.op == Op.CURVE:
            labels = [[rf"\textit{{at }} {self._level(knot)}" for knot in node.knots]]
        else:
            labels = list(map(self._labels, node.children))
        shown = shown_cells(node.table, MOST_CELLS)
        cells = [f"{write(number(node.table[cell]))} & {cell_label(labels, cell)}" for cell in shown]
        if hidden := len(node.table) - len(shown):
            cells.insert(len(shown) // 2, rf"\vdots & \textit{{{hidden:,} more}}")
        if any(axis.op == Op.CATEGORY_COLUMN for axis in node.children):
            cells.append(r"0 & \textit{otherwise}")
        across = min(TABLE_COLUMNS, math.ceil(len(cells) / TABLE_ROWS))
        rows = r" \\ ".join(
            " & ".join(cells[start : start + across]) for start in range(0, len(cells), across)
        )
        array = rf"\begin{{array}}{{{'rl' * across}}} {rows} \end{{array}}"
        return rf"{self.feature(node)} = \left\{{{array}\right."

    def _labels(self, axis: Expr) -> list[str]:
        if axis.op != Op.BAND:
            return axis_labels(axis, self.inputs, self._level)
        edges = [r"-\infty", *map(self._level, axis.knots), r"\infty"]
        labels = [rf"\left[{low}, {high}\right)" for low, high in pairwise(edges)]
        return [*labels, rf"\textit{{{MISSING}}}"] if len(axis.children) == 2 else labels

    def convert(self, node: Expr) -> sp.Expr:
        test = node.children[0] if node.op == Op.NOT else node
        if node.columns and test.op in (*COMPARISONS, Op.SPLIT, Op.SPLIT_C):
            left, sign, right = self._comparison(test)
            return self._typeset(
                rf"\left[{left} {_SIGNS[sign if test is node else OPPOSITE[sign]]} {right}\right]"
            )
        if period := shown_period(node, self.inputs):
            time = self.feature(leaf := node.children[0])
            time = rf"\left({time}\right)" if leaf.w1 else time
            angle = rf"\frac{{2 \pi \cdot {time}}}{{{self._level(period)}}}"
            return self._typeset(_WRITTEN[node.op].format(angle))
        if node.columns and node.op in _WRITTEN:
            operands = (self.feature(child, number(weight)) for weight, child in weighted_children(node))
            return self._typeset(_WRITTEN[node.op].format(*operands))
        return super().convert(node)

    def effect(self, node: Expr) -> sp.Expr:
        if len(node.children) == 1 and node.children[0].op != Op.BAND:
            return self._symbol(node)
        return self._typeset(
            rf"\operatorname{{effect}}\left({', '.join(map(self.feature, node.children))}\right)"
        )

    def _comparison(self, node: Expr) -> tuple[str, str, str]:
        if node.op == Op.SPLIT_C:
            levels = self.inputs[min(node.columns)].levels
            if node.w1 in range(len(levels)):
                return self.feature(node.children[0]), "==", self._level(levels[int(node.w1)])
            return self.feature(Expr(Op.C2F, node.children)), "==", digits(node.w1)
        sides = [number(weight) * self.convert(child) for weight, child in weighted_children(node)]
        left, right = [*sides, number(node.w1)][:2]
        sign = COMPARISONS.get(node.op, "<")
        if node.w0 < 0 and right.is_number:
            left, sign, right = -left, sign.translate(_MIRRORED), -right
        threshold = self.printer.doprint if right.is_number else self._latex  # it keeps the data's digits
        return self._latex(left), sign, threshold(right)

    def _level(self, level: str | float) -> str:
        return self.text(level, "level") if isinstance(level, str) else self.printer.doprint(number(level))

    def _symbol(self, node: Expr) -> sp.Symbol:
        item = self.inputs[min(node.columns)]
        name = self.text(item.column, "column")
        call = NODES[node.op].call or (None if item.view in PLAIN_VIEWS else item.view.value)
        if item.view is View.GROUP:
            call = "mean" if item.mean_of else "count"
            name = f"{self.text(without_backticks(item.mean_of), 'column')}, {name}" if item.mean_of else name
        if item.level is not None:
            name += f" = {self._level(item.level)}"
        if item.window:
            name += f", {length_text(item.window)}"
        return self._typeset(rf"\operatorname{{{call}}}({name})" if call else name)

    def _exp(self, argument: sp.Expr) -> sp.Expr:
        return self._typeset(self.exponential.format(self._latex(argument)))

    def _latex(self, expression: sp.Expr) -> str:
        return self.printer.doprint(tidy(expression, halves=False))

    def _typeset(self, latex: str) -> sp.Symbol:
        symbol = sp.Symbol(f"s{len(self.printer.names):08}")
        self.printer.names[symbol] = latex
        return symbol


def _weight(whole: float, short: float) -> sp.Expr:
    """Shortening would hide that a number is, say, 2*pi."""
    return (short and named(float(whole))) or number(short)


class _Printer(LatexPrinter):
    def __init__(self, most_digits: int) -> None:
        self.names: dict[sp.Symbol, str] = {}
        self.most_digits = most_digits
        super().__init__({"symbol_names": self.names, "mul_symbol": "dot"})

    def _print_Float(self, value: sp.Float) -> str:
        """Rounding stops at the first decimal, so that a large shift or threshold keeps its meaning."""
        exact = as_meant(as_double(value))
        whole_digits = len(str(int(abs(exact)))) if abs(exact) < 1e12 else 0
        rounded = float(f"{exact:.{max(self.most_digits, whole_digits + 1)}g}")
        mantissa, _, exponent = digits(rounded).partition("e")
        return rf"{mantissa} \cdot 10^{{{int(exponent)}}}" if exponent else mantissa

    def _print_Mul(self, product: sp.Mul) -> str:
        """25 - x, for -(x - 25)."""
        factor, rest = product.as_coeff_Mul()
        if factor == -1 and rest.is_Add and rest.as_coeff_Add()[0] < 0:
            return self._print(sp.Add(*(-each for each in rest.args)))
        return super()._print_Mul(product)
