"""How a formula names a summary of a series: `mean(spend, 30)`, `count(kind == "refund", 90)`."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from feat.data.inputs import SERIES_VIEWS, Input, View
from feat.data.series import LEVEL_VIEWS
from feat.data.spelling import key
from feat.errors import InputError
from feat.program.text import input_name
from feat.program.tokens import Token, Tokens, unquoted

_NAMES = {view.value for view in SERIES_VIEWS}


def named_summaries(text: str) -> Iterator[Input]:
    """What may be summaries in a formula. `max(a, 30)` is one only if `a` turns out to be a series."""
    with suppress(InputError):  # the parser says what is wrong
        tokens = Tokens(text)
        while (name := tokens.take()).kind != "end":
            if tokens.accept("(") and (found := summary_ahead(name, tokens)):
                yield found[0]


def ratio_texts(
    found: Iterable[tuple[Input, ...]], inputs: Sequence[Input], columns: np.ndarray
) -> list[str]:
    """A formula for each pair. An empty window gives 0/0, so a little is added below where there is one."""
    by_name, texts = dict(zip(map(input_name, inputs), columns, strict=True)), []
    for above, below in (map(input_name, pair) for pair in found if len(pair) == 2):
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
    return Input(unquoted(tokens.peek().text), view, window=window, level=level), at + 1


def unquoted_text(token: Token) -> str:
    try:
        return json.loads(token.text)
    except ValueError:  # in single quotes, or with a backslash that escapes nothing
        return token.text[1:-1]
