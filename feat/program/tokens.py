"""The words of a formula's text, and errors that point at one."""

import re
from typing import NamedTuple

from feat.errors import InputError
from feat.program.text import IDENTIFIER, KEYWORDS

MAX_LENGTH = 10_000
_CONTEXT = 35  # characters shown on each side of an error
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>{IDENTIFIER}|`(?:[^`]|``)*`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'[^']*')
    |(?P<sign>\*\*|[<>=!]=|[-+*/^<>(),])
    |(?P<other>\S)""",
    re.VERBOSE,
)
_HINTS = {"=": " Compare with ==.", "&": " Write 'and'.", "|": " Write 'or'.", "~": " Write 'not'."}


class Token(NamedTuple):
    kind: str  # "number", "name", "text", "sign" or "end"
    text: str
    start: int


def unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


class Tokens:
    """A formula's tokens, read from left to right. A form has `more_signs` than a feature."""

    def __init__(self, source: str, more_signs: str = "") -> None:
        if not isinstance(source, str):
            raise InputError(f"A formula is text, such as 'weight / height**2', not {type(source).__name__}.")
        if len(source) > MAX_LENGTH:
            raise InputError(f"A formula has {len(source):,} characters. Shorten it to {MAX_LENGTH:,}.")
        self.source = source
        self._signs = KEYWORDS.union(more_signs)
        tokens = [self._token(match) for match in _TOKEN.finditer(source)]
        self._left = [Token("end", "", len(source)), *reversed(tokens)]

    def _token(self, match: re.Match[str]) -> Token:
        token = Token("sign" if match[0] in self._signs else str(match.lastgroup), match[0], match.start())
        if token.kind != "other":
            return token
        if token.text in "`\"'":
            raise self.error(token, f"This {token.text} is never closed.")
        hint = _HINTS.get(token.text, " Put a column name that has such characters in `backticks`.")
        raise self.error(token, f"{token.text!r} has no meaning in a formula.{hint}")

    def peek(self, ahead: int = 0) -> Token:
        return self._left[max(len(self._left) - 1 - ahead, 0)]

    def take(self) -> Token:
        return self._left.pop() if len(self._left) > 1 else self._left[0]

    def accept(self, text: str) -> bool:
        """Take the next token if it is this one."""
        found = self.peek().text == text
        if found:
            self.take()
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(self.peek(), repr(text) if text else "an operator")

    def unexpected(self, token: Token, wanted: str) -> InputError:
        if token.kind == "end":
            return self.error(token, f"Expected {wanted}, but the formula ends.")
        return self.error(token, f"Expected {wanted}, not {token.text[:_CONTEXT]!r}.")

    def error(self, token: Token, message: str) -> InputError:
        """The message, over the text around the token and a caret under it."""
        start = max(token.start - _CONTEXT, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.source[start : token.start + _CONTEXT])
        caret = " " * (token.start - start) + "^"
        return InputError(f"Formula, at character {token.start + 1}: {message}\n  {shown}\n  {caret}")
