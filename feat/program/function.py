"""A user's own function, composed from built-in nodes."""

import re
from dataclasses import dataclass, field

from feat.data.inputs import Input
from feat.errors import InputError
from feat.program.expression import Expr
from feat.program.nodes import FUNCTIONS
from feat.program.parse import CALLS, VIEWS, Parser
from feat.program.tables import has_table
from feat.program.text import IDENTIFIER, KEYWORDS
from feat.program.tokens import Tokens


@dataclass(frozen=True)
class Function:
    """A new function for the search, written as a formula of its arguments.

    The search expands it to built-in nodes, so it has a derivative, runs on every device and exports.

    Parameters
    ----------
    name : str
        What `starting_features` calls it.
    formula : str
        Such as ``"sqrt(a**2 + b**2)"``. Its names, in alphabetical order, are the arguments.
    """

    name: str
    formula: str
    # Column leaf i stands for argument i, and is never shifted.
    template: Expr = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(IDENTIFIER, self.name):
            raise InputError(f"A function's name is one word, such as 'hypot', not {self.name!r}.")
        if self.name in {*FUNCTIONS, *CALLS, *VIEWS, *KEYWORDS}:
            raise InputError(f"{self.name!r} is built in. Give your function another name.")
        inputs = [Input(name) for name in _arguments(self.formula)]
        template = Parser(self.formula, inputs, shifts=False).formula()
        if not inputs or not template.children:
            raise InputError(
                f"Function {self.name!r} must compute something from its arguments, as 'a*b + a' does."
            )
        if has_table(template):
            raise InputError(
                f"Function {self.name!r} has an effect() or a curve() in it, which can only be a whole term. "
                "Give that in starting_features."
            )
        object.__setattr__(self, "template", template)

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """A pickle names no inner class."""
        return type(self), (self.name, self.formula)


def _arguments(formula: str) -> list[str]:
    tokens, names = Tokens(formula), set()
    while (token := tokens.take()).kind != "end":
        if token.kind == "name" and token.text != "pi" and tokens.peek().text != "(":
            names.add(token.text.strip("`"))
    return sorted(names)
