"""The LaTeX of a formula as MathML, which browsers draw with no script, font or network.

A user's text never passes through LaTeX: a number stands for it there, and is replaced afterwards.
"""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, fromstring, tostring

from latex2mathml.converter import convert
from markupsafe import Markup

from feat.data.inputs import Input
from feat.export.latex import Typesetter
from feat.forms.fitted import with_names
from feat.model.fitted import Model
from feat.model.text import output_names
from feat.program.expression import Expr
from feat.program.text import level_name, without_backticks

DIGITS = 6
LONGEST = 48  # characters. A longer fraction, root or power is written along the line, where it can wrap
MINUS = "\u2212"
_BREAKS = frozenset({"+", MINUS, "·", "/", "<", "≤", ">", "≥", "=", "≠"})  # a line may begin with these


def feature(expression: Expr, inputs: Sequence[Input]) -> Markup:
    page = _Page(inputs)
    return page.mathml(page.feature(expression))


def equation(model: Model, output: int) -> list[Markup]:
    """One output's name, and each of its terms."""
    model = with_names(model)
    page = _Page(model.inputs)
    name = page.text(without_backticks(output_names(model)[output]), "output")
    first, *rest = page.terms(model, output)
    signed = (term if term.startswith("-") else f"+ {term}" for term in rest)
    return [
        page.mathml(f"{name} ="),
        page.mathml(first),
        *(page.mathml(term, follows=True) for term in signed),
    ]


class _Page(Typesetter):
    exponential = r"\exp\left({}\right)"  # an exponent would be too small to read

    def __init__(self, inputs: Sequence[Input]) -> None:
        super().__init__(inputs, DIGITS)
        self.texts: list[tuple[str, str]] = []

    def text(self, text: str, role: str) -> str:
        self.texts.append((level_name(text) if role == "level" else text, role))
        return rf"\text{{{len(self.texts) - 1}}}"

    def mathml(self, latex: str, follows: bool = False) -> Markup:
        """MathML does not break lines, so this is a row of elements, between which the page can."""
        root = fromstring(convert(latex, xmlns=""))
        self._restyle(root, follows)
        pieces: list[Element] = []
        for part in _along_the_line(root):
            if not pieces or (part.text in _BREAKS and part.get("form") == "infix"):
                pieces.append(Element("math", displaystyle="true"))
            pieces[-1].append(part)
        return Markup("".join(tostring(piece, encoding="unicode") for piece in pieces))

    def _restyle(self, parent: Element, follows: bool) -> None:
        """Fixes each sign's spacing, which would otherwise depend on where the line is broken."""
        for element in parent:
            text = element.text or ""
            self._restyle(element, follows and element.tag == "mrow" and element is parent[0])
            if element.tag == "mtext" and text.isdecimal():
                element.text, role = self.texts[int(text)]
                element.tag, element.attrib = "mi", {"mathvariant": "normal", "class": role}
            elif element.tag == "mo" and text.isalpha():
                element.tag = "mi"
            elif element.tag == "mo" and text in _BREAKS and follows:
                element.attrib = {"form": "infix", "lspace": "0.2em", "rspace": "0.2em"}
            elif element.tag == "mo" and text != ",":  # without a mathematical font, fences stretch badly
                element.attrib = _operator(text).attrib
            follows = element.tag not in ("mo", "mtext") or text in (")", "]")


def _operator(sign: str) -> Element:
    element = Element("mo", stretchy="false", lspace="0", rspace="0")
    element.text = sign
    return element


def _along_the_line(element: Element) -> Iterator[Element]:
    rows = (list(part.itertext()) for part in element)
    is_long = any(len("".join(row)) > LONGEST and not _BREAKS.isdisjoint(row) for row in rows)
    if element.tag in ("math", "mrow") or (is_long and element.tag == "msqrt"):
        parts = [each for part in element for each in _along_the_line(part)]
        yield from [fromstring("<mi>sqrt</mi>"), *_fenced(parts)] if element.tag == "msqrt" else parts
    elif is_long and element.tag == "mfrac":
        above, below = (_fenced(_along_the_line(part)) for part in element)
        yield from [*above, fromstring('<mo form="infix">/</mo>'), *below]
    elif is_long and element.tag == "msup":
        *first, element[0] = _along_the_line(element[0])
        yield from [*first, element]
    else:
        yield element


def _fenced(parts: Iterable[Element]) -> list[Element]:
    return [_operator("("), *parts, _operator(")")]
