"""What an export needs to know of how a column is written, and what it says where it cannot read one."""

import warnings
from collections.abc import Collection

from feat.data.cells import describe
from feat.data.inputs import DATE_VIEWS, Input
from feat.data.spelling import NUMBER_GAPS, Holds, key, spellings
from feat.model.fitted import Model

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # all that `str.strip` removes
_NOT_FINITE = ("nan", "inf", "-inf", "infinity", "-infinity")


def holds_text(item: Input) -> bool:
    return any(isinstance(level, str) for level in item.levels)


def in_any_case(item: Input) -> bool:
    return holds_text(item) and item.spelling is not None and item.spelling.any_case


def is_dressed(item: Input) -> bool:
    """Whether training had numbers such as $1,200, or dates that are not ISO 8601."""
    return item.spelling is not None and (item.spelling.decimal is not None or bool(item.spelling.order))


def gap_words(item: Input) -> tuple[str, ...]:
    """Beside the empty text."""
    return item.spelling.missing if item.spelling else ()


def number_gaps(item: Input) -> list[str]:
    """The texts, in lower case, that are a gap among numbers, bools or dates."""
    words = NUMBER_GAPS if item.spelling else {""}
    return sorted(words if item.view in DATE_VIEWS else {*words, *_NOT_FINITE})


def level_keys(item: Input) -> dict[str | float, int]:
    """Each value that stands for a level, in the form that cells are matched in, with its position."""
    if not holds_text(item):
        return {level: k for k, level in enumerate(item.levels)}
    keys: dict[str | float, int] = {}
    for text, position in spellings(item.levels, item.spelling).items():
        keys.setdefault(_lowered(key(text)) if in_any_case(item) else text, position)
    return keys


def capitals(item: Input) -> dict[str, str]:
    """The letters beyond ASCII that a level may be written with, each with its form in `level_keys`."""
    texts = " ".join(spellings(item.levels, item.spelling))
    letters = sorted(letter for letter in {*texts, *texts.upper(), *texts.lower()} if not letter.isascii())
    return {letter: _lowered(letter) for letter in letters if _lowered(letter) != letter}


def _lowered(text: str) -> str:
    """Letter by letter: Python lowers a capital sigma differently at the end of a word."""
    return text.lower().replace("\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}")


def conversions(model: Model, export: str, reads: Collection[Holds] = ()) -> list[str]:
    """A sentence for each column whose text in training the export cannot read, given as a warning too."""
    used = {model.inputs[number].column for number in model.used}
    sentences = {}
    for item in model.inputs:
        spelling = item.spelling
        if item.column in used and spelling and spelling.holds not in reads and is_dressed(item):
            form = "dates, or text such as 2024-03-31" if spelling.order else "plain numbers, such as 1234.5"
            share = " (0.12 for 12%)" if spelling.unit == "%" else ""
            sentences[item.column] = (
                f"The {export} export needs column {item.column!r} as {form}{share}. "
                f"In training a cell was {describe(spelling)}, which it cannot read as text."
            )
    for sentence in sentences.values():
        warnings.warn(sentence, stacklevel=4)
    return list(sentences.values())
