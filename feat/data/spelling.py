"""How a column's cells are written. A model records it, and `predict` and every export follow it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

GAPS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null")
# Among text these can be real answers. Among numbers and dates they cannot, in any letter case.
NUMBER_GAPS = frozenset(
    {"", "none", "?", "-", "--", ".", "\\n", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
    | {gap.lower() for gap in GAPS}
)
ANSWERS = (("yes", "no"), ("y", "n"), ("true", "false"), ("t", "f"))  # ways to write the same two values
UTC = "UTC"
FIRST_YEAR = 1940  # of the century in which a year of two digits lies

Mark = Literal["", ".", ","]  # a decimal mark; empty while it is not known
Order = Literal["ymd", "dmy", "mdy"]  # of a date; "ymd" reads only dates that have one meaning


class Holds(StrEnum):
    NUMBERS = "numbers"
    BOOLS = "bools"
    DATES = "dates"
    TEXT = "text"


@dataclass(frozen=True)
class Spelling:
    holds: Holds = Holds.NUMBERS
    missing: tuple[str, ...] = ()  # values that are gaps, beside NUMBER_GAPS in a column that is not text
    decimal: Mark | None = None  # None: only plain numbers, as Python writes them
    unit: str = ""  # the currency or per cent sign that a number may have
    order: Order | None = None  # None: only ISO 8601
    first_year: int = FIRST_YEAR
    aliases: tuple[tuple[str, str], ...] = ()  # another spelling of a value, and that value
    any_case: bool = False  # text matches a level that has the same `key`
    zone: str = UTC  # whose clock a time that has a zone is read by; empty for its own

    def is_gap(self, text: str) -> bool:
        text = text.strip()
        return (
            not text or text in self.missing or (self.holds is not Holds.TEXT and text.lower() in NUMBER_GAPS)
        )


def key(text: str) -> str:
    """Without letter case, spaces around it or a full stop. SQL and spreadsheets can compute this too."""
    return text.strip().rstrip(".").lower()


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def spellings(levels: Sequence[str | float], spelling: Spelling | None) -> dict[str, int]:
    """Each text that stands for a level, with the level's position. The levels themselves come first."""
    found = {level: k for k, level in enumerate(levels) if isinstance(level, str)}
    if spelling is None:
        return found
    for alias, level in spelling.aliases:
        if level in found:
            found.setdefault(alias, found[level])
    for text, k in _other_answers(found).items():
        found.setdefault(text, k)
    for text, k in list(found.items()):
        found.setdefault(unicodedata.normalize("NFD", text), k)
        if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", text):  # a database may hold the code 02134 as a number
            number = repr(float(text))
            found.setdefault(number, found.setdefault(number.removesuffix(".0"), k))
    return found


def _other_answers(levels: dict[str, int]) -> dict[str, int]:
    """Where the levels include yes and no, the other ways to write those. One may be too rare to name."""
    keys = {key(text): k for text, k in levels.items()}
    is_lone_word = len(keys) == 1 and len(next(iter(keys))) > 1
    for pair in ANSWERS:
        if keys.keys() >= set(pair) or (is_lone_word and keys.keys() < set(pair)):
            sides = zip(pair, zip(*ANSWERS, ("1", "0"), strict=True), strict=True)
            return {
                text: keys[own] for own, texts in sides if own in keys for text in texts if text not in keys
            }
    return {}
