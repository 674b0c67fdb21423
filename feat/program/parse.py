"""Text to formula, by the small grammar in docs/formulas.md. Nothing in the text is ever executed."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from feat.data.inputs import SERIES_VIEWS, Input, Kind, View
from feat.errors import did_you_mean
from feat.program import terms
from feat.program.expression import Expr, column
from feat.program.nodes import NODES, Op
from feat.program.summaries import summary_ahead, unquoted_text
from feat.program.tables import bands
from feat.program.terms import Term
from feat.program.text import PLAIN_VIEWS, Binding, column_name, input_name, level_name, weighted_children
from feat.program.tokens import Token, Tokens, unquoted

MAX_DEPTH = 64
MAX_NODES = 1_000
F, B = Kind.FLOAT, Kind.BOOL


class Composed(Protocol):
    """What the parser needs of a `feat.Function`."""

    @property
    def name(self) -> str: ...
    @property
    def template(self) -> Expr: ...


class Rule(NamedTuple):
    """The kinds of an operator's or function's operands, and how to build its result from them."""

    kinds: tuple[Kind, ...]
    build: Callable[..., Term]


def _rule(op: Op) -> Rule:
    return Rule(NODES[op].inputs, partial(terms.node, op))


_PRINTED_OTHERWISE = Op.RELU, Op.SQUARE, Op.CUBE, Op.GAUSS2D, Op.B2F, Op.IF
CALLS = {name: _rule(node.op) for node in NODES if node.call for name in (node.call, node.name)}
CALLS |= {NODES[op].name: _rule(op) for op in _PRINTED_OTHERWISE} | {
    "log": Rule((F,), lambda a: terms.node(Op.LOG, terms.without_abs(a))),
    "sqrt": Rule((F,), lambda a: terms.node(Op.SQRT, terms.without_abs(a))),
    "gauss": Rule((F,), partial(terms.node, Op.GAUSS, w1=0.0)),
    "abs": Rule((F,), terms.absolute),
    "pow": Rule((F, F), terms.power),
    "max": Rule((F, F), terms.maximum),
    "min": Rule((F, F), terms.minimum),
}
VIEWS = {view.value for view in View if view not in (*PLAIN_VIEWS, View.GROUP)}
_SUMMARY_FORMS = (
    ' A series may also have a length above 0 or a level, as in lag(load, 7) and count(kind == "refund", 90).'
)
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDINGS = {"or": Binding.OR, "and": Binding.AND} | dict.fromkeys(_COMPARISONS, Binding.COMPARISON)
_BINDINGS |= {"+": Binding.SUM, "-": Binding.SUM, "*": Binding.PRODUCT, "/": Binding.PRODUCT}
_BINDINGS |= {"**": Binding.POWER, "^": Binding.POWER}
_WANTED = {
    F: 'a number, not a category. Test for a level, as in town == "Bath"',
    B: "a condition, such as x > 0",
    Kind.CATEGORY: "a categorical column. See categorical_features",
}


def parse(text: str, inputs: Sequence[Input], functions: Iterable[Composed] = ()) -> Expr:
    """The float formula that `text` stands for, over these inputs. It may call the `functions` by name."""
    return Parser(text, inputs, functions).formula()


class Parser:
    """Precedence climbing. With `shifts` off, a number added to a column stays a node of its own."""

    more_signs = ""

    def __init__(
        self, text: str, inputs: Sequence[Input], functions: Iterable[Composed] = (), shifts: bool = True
    ) -> None:
        self.tokens = Tokens(text, self.more_signs)
        self.inputs = inputs
        self.positions = {input_name(item): i for i, item in reversed(list(enumerate(inputs)))}
        self.nesting = 0
        self.calls = CALLS | {function.name: _composed(function.template) for function in functions}
        add = partial(terms.add, shifts=shifts)
        self.operators = {sign: Rule((F, F), partial(terms.compare, sign)) for sign in _COMPARISONS} | {
            "or": _rule(Op.OR),
            "and": _rule(Op.AND),
            "+": Rule((F, F), add),
            "-": Rule((F, F), lambda a, b: add(a, terms.scale(b, -1))),
            "*": Rule((F, F), terms.multiply),
            "/": Rule((F, F), terms.divide),
            "**": CALLS["pow"],
            "^": CALLS["pow"],
        }

    def formula(self) -> Expr:
        first = self.tokens.peek()
        whole = self._expression()
        self.tokens.expect("")
        if whole.kind is Kind.CATEGORY:
            raise self.tokens.error(first, f"A formula must give {_WANTED[F]}.")
        return self._checked(first, Term(terms.settle(whole))).expression

    def _expression(self, weakest: int = Binding.OR) -> Term:
        self.nesting += 1
        if self.nesting > 3 * MAX_DEPTH:  # a printed node nests up to three times, as in log(abs(-x))
            raise self.tokens.error(self.tokens.peek(), "The formula is nested too deeply. Simplify it.")
        left = self._operand()
        while (binding := _BINDINGS.get(self.tokens.peek().text, 0)) >= weakest:
            sign = self.tokens.take()
            if left.kind is Kind.CATEGORY and sign.text in ("==", "!="):
                left = self._level_test(left, sign)
            else:
                right = self._expression(binding if binding == Binding.POWER else binding + 1)
                left = self._apply(sign, self.operators[sign.text], [left, right])
            if sign.text in _COMPARISONS and self.tokens.peek().text in _COMPARISONS:
                raise self.tokens.error(self.tokens.peek(), "Join two comparisons with 'and'.")
        self.nesting -= 1
        return left

    def _operand(self) -> Term:
        token = self.tokens.take()
        if token.kind == "number":
            return self._checked(token, terms.literal(float(token.text)))
        if token.kind == "name":
            return self._call(token) if self.tokens.accept("(") else self._column(token)
        if token.text in ("-", "+"):
            signed = Rule((F,), partial(terms.scale, factor=float(f"{token.text}1")))
            return self._apply(token, signed, [self._expression(Binding.POWER)])
        if token.text == "not":
            return self._apply(token, _rule(Op.NOT), [self._expression(Binding.NOT)])
        if token.text in ("True", "False"):
            return Term(Expr(Op.BOOL_CONSTANT, w1=float(token.text == "True")))
        if token.text != "(":
            hint = " (odd column names go in `backticks`)" if token.kind == "text" else ""
            raise self.tokens.unexpected(token, f"a column, a number or a function{hint}")
        inner = self._expression()
        self.tokens.expect(")")
        return inner

    def _call(self, name: Token) -> Term:
        if summary := self._summary(name):
            return summary
        one_name = self.tokens.peek().kind == "name" and self.tokens.peek(1).text == ")"
        if name.text in VIEWS and (one_name or name.text not in self.calls):  # `max` is a summary too
            if not one_name or name.text == View.LAG:
                more = _SUMMARY_FORMS if View(name.text) in SERIES_VIEWS else ""
                raise self.tokens.error(name, f"{name.text}() takes the name of one column.{more}")
            viewed = self._column(self.tokens.take(), name.text)
            self.tokens.take()
            return viewed
        if name.text not in self.calls:
            hint = did_you_mean(name.text, [*self.calls, *VIEWS]) or f" There are: {', '.join(self.calls)}."
            raise self.tokens.error(name, f"There is no function {name.text!r}.{hint}")
        arguments = [self._expression()]
        while self.tokens.accept(","):
            arguments.append(self._expression())
        self.tokens.expect(")")
        if name.text == "effect" and len(arguments) <= 2:  # the fit chooses the bands of a number
            axes = (
                each.expression if each.kind is Kind.CATEGORY else bands(terms.settle(each))
                for each in arguments
            )
            return self._checked(name, Term(Expr(Op.EFFECT, tuple(axes))))
        return self._apply(name, self.calls[name.text], arguments)

    def _summary(self, name: Token) -> Term | None:
        if (found := summary_ahead(name, self.tokens)) is None:
            return None
        item, length = found
        if (position := self.positions.get(input_name(item))) is None:
            return None
        for _ in range(length):
            self.tokens.take()
        return Term(column(position, F))

    def _column(self, token: Token, view: str = "") -> Term:
        bare = unquoted(token.text)
        for name in (token.text, column_name(bare)):  # as we print it; as the table spells it
            if (position := self.positions.get(f"{view}({name})" if view else name)) is not None:
                return Term(column(position, self.inputs[position].kind))
        if token.text == "pi" and not view:
            return terms.literal(math.pi)
        if forms := [input_name(item) for item in self.inputs if item.column == bare]:
            raise self.tokens.error(token, f"Column {bare!r} can only be used as {' or '.join(forms)}.")
        hint = did_you_mean(bare, (column_name(item.column) for item in self.inputs))
        raise self.tokens.error(token, f"There is no column {bare!r} to build features from.{hint}")

    def _level_test(self, category: Term, sign: Token) -> Term:
        item = self.inputs[category.expression.column]
        negative = self.tokens.accept("-")
        token = self.tokens.take()
        if token.kind not in ("number", "text") or (negative and token.kind == "text"):
            raise self.tokens.unexpected(token, f"a level of {item.column!r}, in quotes if it is text")
        level = _level(token, negative)
        if level not in item.levels:  # that of a float32 column is printed short
            level = next((each for each in item.levels if level_name(each) == level_name(level)), level)
        if level not in item.levels:
            names = [level_name(known) for known in item.levels]
            hint = did_you_mean(token.text, names) or f" Its levels include {', '.join(names[:5])}."
            raise self.tokens.error(token, f"Column {item.column!r} has no level {level!r}.{hint}")
        test = terms.node(Op.SPLIT_C, category, w1=float(item.levels.index(level)))
        return test if sign.text == "==" else terms.node(Op.NOT, test)

    def _apply(self, token: Token, rule: Rule, operands: list[Term]) -> Term:
        if len(operands) != len(rule.kinds):
            wanted = f"{len(rule.kinds)} argument{'s' if len(rule.kinds) > 1 else ''}"
            raise self.tokens.error(token, f"{token.text}() takes {wanted}, not {len(operands)}.")
        for operand, kind in zip(operands, rule.kinds, strict=True):
            if operand.kind is not kind and (operand.kind, kind) != (B, F):
                raise self.tokens.error(token, f"{token.text!r} takes {_WANTED[kind]}.")
        return self._checked(token, rule.build(*operands))

    def _checked(self, token: Token, term: Term) -> Term:
        parts = list(term.expression.walk())
        if len(parts) > MAX_NODES or term.expression.depth > MAX_DEPTH:
            limits = f"{MAX_NODES:,} nodes or {MAX_DEPTH} levels"
            raise self.tokens.error(token, f"The formula passes {limits}. Split it into several.")
        if not all(map(math.isfinite, [term.weight, *(w for part in parts for w in (part.w0, part.w1))])):
            raise self.tokens.error(token, "This gives a number too large for a float.")
        return term


def _level(token: Token, negative: bool) -> str | float:
    if token.kind == "number":
        return -float(token.text) if negative else float(token.text)
    return unquoted_text(token)


def _composed(template: Expr) -> Rule:
    return Rule((F,) * (max(template.columns) + 1), lambda *arguments: _substitute(template, arguments))


def _substitute(template: Expr, arguments: Sequence[Term]) -> Term:
    if template.op == Op.COLUMN:
        return terms.as_float(arguments[template.column])
    if not template.children:
        return Term(template)
    operands = [(_substitute(child, arguments), weight) for weight, child in weighted_children(template)]
    scaled = [term if weight == 1 else terms.scale(term, weight) for term, weight in operands]
    return terms.node(template.op, *scaled, w1=template.w1)
