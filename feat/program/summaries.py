"""How a formula names a summary of a series: `mean(spend, 30)`, `count(kind == "refund", 90)`."""

import json
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from feat.data.inputs import SERIES_VIEWS, Input, View
from feat.data.series import LEVEL_VIEWS
from feat.data.spelling import key
from feat.errors import InputError
from feat.program.text import column_name, input_name
from feat.program.tokens import Token, Tokens, unquoted

_NAMES = {view.value for view in SERIES_VIEWS}


def named_summaries(text: str, more_signs: str = "") -> Iterator[Input]:
    """What may be summaries in a formula. `max(a, 30)` is one only if `a` turns out to be a series."""
    with suppress(InputError):  # the parser says what is wrong
        tokens = Tokens(text, more_signs)
        while (name := tokens.take()).kind != "end":
            if tokens.accept("(") and (found := summary_ahead(name, tokens)):
                yield found[0]


def ratio_texts(
    found: Iterable[tuple[Input, ...]], inputs: Sequence[Input], columns: np.ndarray
) -> list[str]:
    """A formula for each pair of `inputs`. Where an empty window would give 0/0, a little is added below."""
    by_name, texts = dict(zip(map(input_name, inputs), columns, strict=True)), []
    pairs = (list(map(input_name, own)) for own in found if len(own) == 2)
    for above, below in (pair for pair in pairs if set(pair) <= by_name.keys()):
        values = by_name[below]
        if values.min() == 0 < values.max():
            below = f"({below} + 1e{math.floor(math.log10(values[values > 0].min())) - 2})"
        texts.append(f"{above}/{below}")
    return texts


def summary_ahead(name: Token, tokens: Tokens) -> tuple[Input, int] | None:
    """The summary that the tokens after `name(` spell, if they do, and how many they are. None is taken."""
    if name.text not in _NAMES or tokens.peek().kind != "name":
        return None
    view, level, window, at = View(name.text), None, 0.0, 1
    if tokens.peek(at).text == "==" and tokens.peek(at + 1).kind == "text" and view in LEVEL_VIEWS:
        level = key(unquoted_text(tokens.peek(at + 1)))
        at += 2
    if tokens.peek(at).text == "," and tokens.peek(at + 1).kind == "number":
        window = float(tokens.peek(at + 1).text)
        at += 2
        if tokens.peek(at).text == "/" and tokens.peek(at + 1).kind == "number":
            window /= float(tokens.peek(at + 1).text) or math.nan
            at += 2
        if not 0 < window < math.inf:
            return None
    if tokens.peek(at).text != ")" or (view is View.LAG and not window):
        return None
    return Input(_column(tokens.peek().text), view, window=window, level=level), at + 1


def _column(name: str) -> str:
    """A name in backticks may be as the table spells it, or with the escapes that formulas print."""
    bare = unquoted(name)
    with suppress(UnicodeError), warnings.catch_warnings(action="ignore"):
        unescaped = bare.encode("latin-1", "backslashreplace").decode("unicode_escape")
        if column_name(unescaped) == name:
            return unescaped
    return bare


def unquoted_text(token: Token) -> str:
    try:
        return json.loads(token.text)
    except ValueError:  # in single quotes, or with a backslash that escapes nothing
        return token.text[1:-1]
