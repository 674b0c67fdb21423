"""Numbers as people write them: decimal commas, grouped thousands, and what only looks like a number."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: a thousand, or a little over one?

_DIGITS = r"\d+(?:[.,' ]\d{2,3})*(?:[.,]\d+)?"
_BEFORE = r"[<>~≤≥]? ?[(+-]?(?:[$€£¥₹]|USD|EUR|GBP|CHF)? ?-?"
_DRESSED = re.compile(rf"{_BEFORE}{_DIGITS}\)? ?(?P<unit>(?:[^\d\s]{{1,8}}|[ck]?m[23])?)")


def _spelling(decimal: str | None) -> re.Pattern[str]:
    """Until the decimal mark is known, a point is one and no comma is accepted."""
    marks = {None: " '", ".": " ',", ",": " '."}[decimal]
    point = re.escape(decimal or ".")
    # The middle groups have two digits in India.
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?P<mark>[{marks}])(?:\d{{3}}(?P=mark))*\d{{3}}"
    whole += r"|[1-9]\d?(?:,\d\d)+,\d{3})" if decimal == "." else ")"
    finite = rf"(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{finite}|inf|infinity)", re.IGNORECASE | re.ASCII)


_SPELLINGS = {decimal: _spelling(decimal) for decimal in (None, ".", ",")}


def _plain(text: str) -> str:
    """Full-width digits, no-break spaces and typographic signs as their ASCII forms."""
    if text.isascii() or "²" in text or "³" in text:
        return text
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")


def parse_number(text: str, decimal: str | None) -> float:
    """NaN if the text is not a number."""
    text = _plain(text)
    if not (match := _SPELLINGS[decimal].fullmatch(text)):
        return np.nan
    if match["mark"]:
        text = text.replace(match["mark"], "")
    return float(text.replace(",", "." if decimal == "," else ""))


def proven_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cells make sense only with it and none only with the other."""
    proven = set()
    for cell in {cell.strip() for cell in cells if "." in cell or "," in cell}:
        fitting = [mark for mark in ".," if not np.isnan(parse_number(cell, mark))]
        if len(fitting) == 1:
            proven.add(fitting[0])
    return proven.pop() if len(proven) == 1 else None


def dressed_numbers(texts: pd.Series) -> pd.Series:
    """Which texts are numbers in a spelling that is not read, or with the column's usual unit or currency."""
    matches = [_DRESSED.fullmatch(_plain(text)) for text in texts]
    units = pd.Series([match and match["unit"] for match in matches], index=texts.index, dtype=object)
    return units.isin(["", *units.mode()[:1]])
