"""A form's text: a formula that may also hold named constants, `V[state]` and `?(a, b)`."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import pairwise, takewhile
from typing import NamedTuple

from feat.data.inputs import Input, View
from feat.errors import InputError, did_you_mean
from feat.forms.equation import Constant, Equation, constants_in, named
from feat.program import terms
from feat.program.expression import Expr, column
from feat.program.function import Function
from feat.program.nodes import Op
from feat.program.parse import Composed, F, Parser, Rule
from feat.program.summaries import named_summaries
from feat.program.terms import Term
from feat.program.tokens import Token, Tokens, unquoted

UNKNOWN = "?"
_SIGNS = "?[]"
_TEXTBOOK = {
    "tan": "sin(a)/cos(a)",
    "sinh": "(exp(a) - exp(-a))/2",
    "cosh": "(exp(a) + exp(-a))/2",
    "arccos": "pi/2 - arcsin(a)",
    "asin": "arcsin(a)",
    "acos": "pi/2 - arcsin(a)",
    "atan": "arctan(a)",
    "ln": "log(a)",
    "log10": "log(a)/log(10)",
}


class Unknown(NamedTuple):
    """One `?(a, b)`. The equation has a constant in its place, after those that are named."""

    arguments: tuple[Expr, ...]
    start: int  # in the text
    stop: int


class Form(NamedTuple):
    text: str
    equation: Equation
    unknowns: tuple[Unknown, ...]
    functions: tuple[Function, ...]  # the user's own

    @property
    def named(self) -> tuple[Constant, ...]:
        return tuple(each for each in self.equation.constants if each.name != UNKNOWN)

    @property
    def used(self) -> list[int]:
        """The inputs that it reads."""
        formulas = [self.equation.expression, *(each for own in self.unknowns for each in own.arguments)]
        read = {number for each in formulas for number in each.columns if number >= 0}
        return sorted(read | {each.by for each in self.named if each.by is not None})


def tokens_of(text: str) -> list[Token]:
    """The last one is the end."""
    tokens = Tokens(text, _SIGNS)
    return [*takewhile(lambda token: token.kind != "end", iter(tokens.take, None)), tokens.take()]


def names_in(text: str) -> tuple[list[str], list[str]]:
    """The names that are no function's: those that stand alone, and those in square brackets."""
    names = [pair for pair in pairwise(tokens_of(text)) if pair[0].kind == "name" and pair[1].text != "("]
    alone = [unquoted(name.text) for name, after in names if after.text != "]"]
    return alone, [unquoted(name.text) for name, after in names if after.text == "]"]


def summaries_in(text: str) -> list[Input]:
    return list(named_summaries(text, _SIGNS))


def parse_form(
    text: str, inputs: Sequence[Input], constants: Sequence[Constant], functions: Sequence[Function] = ()
) -> Form:
    parser = _FormParser(text, inputs, constants, functions)
    expression = parser.formula()
    for place, each in enumerate(constants):
        if place not in constants_in(expression):
            raise InputError(f"constants names {each.name!r}, which the form lacks. Use it, or leave it out.")
    unknown = (Constant(UNKNOWN),) * len(parser.unknowns)
    return Form(
        text, Equation(expression, (*parser.constants, *unknown)), tuple(parser.unknowns), tuple(functions)
    )


@cache
def _textbook_functions() -> tuple[Function, ...]:
    """They are parsed when a form first is, and not by every import of an export."""
    return tuple(Function(name, formula) for name, formula in _TEXTBOOK.items())


def _power(base: Term, exponent: Term) -> Term:
    """Any `abs` that was written stays, as nothing else lets a base be negative."""
    if exponent.number is not None and exponent.number % 1 == 0:
        return terms.power(base, exponent)
    return terms.node(Op.SQRT, base) if exponent.number == 0.5 else terms.node(Op.POW, base, exponent)


class _FormParser(Parser):
    more_signs = _SIGNS

    def __init__(
        self, text: str, inputs: Sequence[Input], constants: Sequence[Constant], functions: Iterable[Composed]
    ) -> None:
        super().__init__(text, inputs, (*_textbook_functions(), *functions), shifts=False)
        self.constants = list(constants)
        self.unknowns = list[Unknown]()
        self._places = {each.name: place for place, each in enumerate(constants)}
        self._seen = set[int]()
        self.calls |= {op.name.lower(): Rule((F,), partial(terms.node, op)) for op in (Op.LOG, Op.SQRT)}
        self.calls["pow"] = self.operators["**"] = self.operators["^"] = Rule((F, F), _power)

    def _operand(self) -> Term:
        if self.tokens.peek().text != UNKNOWN:
            return super()._operand()
        mark = self.tokens.take()
        if not self.tokens.accept("(") or self.tokens.peek().text == ")":
            raise self.tokens.error(mark, "Name the columns that the unknown part may read, as in ?(a, b).")
        arguments = [self._expression()]
        while self.tokens.accept(","):
            arguments.append(self._expression())
        stop = self.tokens.peek().start + 1
        self.tokens.expect(")")
        if any(constants_in(each.expression) or not each.expression.columns for each in arguments):
            raise self.tokens.error(mark, "?() takes columns, or formulas of columns alone.")
        settled = (terms.settle(each) if each.kind is F else each.expression for each in arguments)
        self.unknowns.append(Unknown(tuple(dict.fromkeys(settled)), mark.start, stop))
        return Term(named(len(self.constants) + len(self.unknowns) - 1))

    def _call(self, name: Token) -> Term:
        if name.text in ("effect", "curve"):
            advice = "For a number at each level write c[town], and for an unknown shape ?(x)."
            raise self.tokens.error(name, f"A form takes no {name.text}(). {advice}")
        return super()._call(name)

    def _column(self, token: Token, view: str = "") -> Term:
        name = unquoted(token.text)
        if view or name not in self._places:
            columns = [item.column for item in self.inputs]
            if name not in (*columns, "pi"):
                hint = did_you_mean(name, [*columns, *self._places]) or " To fit it, add it to constants."
                if name == "e":
                    hint = " For a power of Euler's number, write exp(). To fit it, add it to constants."
                raise self.tokens.error(token, f"{name!r} is neither a column nor one of constants.{hint}")
            if self.tokens.peek().text == "[":
                raise self.tokens.error(token, f"Only a constant has levels, and {name!r} is none.")
            return super()._column(token, view)
        place = self._places[name]
        by = self._levels()
        if place in self._seen and by != self.constants[place].by:
            raise self.tokens.error(
                token, f"Write {name!r} alike wherever it stands: with one [column], or none."
            )
        self._seen.add(place)
        if by is not None:
            levels = len(self.inputs[by].levels) or 2
            self.constants[place] = self.constants[place]._replace(by=by, levels=levels)
        return Term(column(~place))

    def _levels(self) -> int | None:
        if not self.tokens.accept("["):
            return None
        token = self.tokens.take()
        if token.kind != "name":
            raise self.tokens.unexpected(token, "the name of a column")
        self.tokens.expect("]")
        name = unquoted(token.text)
        for number, item in enumerate(self.inputs):
            if item.column == name and item.view in (View.CATEGORY, View.BOOL):
                return number
        hint = did_you_mean(name, [item.column for item in self.inputs])
        raise self.tokens.error(token, f"There is no column {name!r} to take levels from.{hint}")
