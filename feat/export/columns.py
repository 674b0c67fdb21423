"""What an export needs to know of how a column is written, and what it says where it cannot read one."""

import string
import warnings
from collections.abc import Collection

from feat.data.cells import describe
from feat.data.inputs import Input
from feat.data.spelling import Holds, spellings
from feat.model.fitted import Model

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def holds_text(item: Input) -> bool:
    return any(isinstance(level, str) for level in item.levels)


def in_any_case(item: Input) -> bool:
    return holds_text(item) and item.spelling is not None and item.spelling.any_case


def gap_words(item: Input) -> tuple[str, ...]:
    """Beside the empty text."""
    return item.spelling.missing if item.spelling else ()


def level_keys(item: Input, stops: bool = False) -> dict[str, int]:
    """What an engine makes of each level's spellings, with the level's position.

    In any case, that is the text trimmed of spaces and in lower case, where SQLite lowers only ASCII. With
    `stops`, the engine leaves a full stop at the end.
    """
    texts = spellings(item.levels, item.spelling)
    if not in_any_case(item):
        return texts
    keys: dict[str, int] = {}
    for text, position in texts.items():
        bare = text.strip(" ").rstrip(".")
        for form in (bare.lower(), bare, bare.upper(), bare.capitalize(), bare.title()):
            if form.lower() == bare.lower():
                for stop in ("", ".")[: 1 + stops]:
                    keys.setdefault(form.translate(_ASCII_LOWER) + stop, position)
    return keys


def conversions(model: Model, export: str, reads: Collection[Holds] = ()) -> list[str]:
    """A sentence for each column whose text in training the export cannot read, given as a warning too."""
    used = {model.inputs[number].column for number in model.used}
    sentences = {}
    for item in model.inputs:
        spelling = item.spelling
        if (
            item.column in used
            and spelling
            and spelling.holds not in reads
            and (spelling.decimal or spelling.order)
        ):
            form = "dates, or text such as 2024-03-31" if spelling.order else "plain numbers, such as 1234.5"
            share = " (0.12 for 12%)" * (spelling.unit == "%")
            sentences[item.column] = (
                f"The {export} export needs column {item.column!r} as {form}{share}. "
                f"In training a cell was {describe(spelling)}, which it cannot read as text."
            )
    for sentence in sentences.values():
        warnings.warn(sentence, stacklevel=4)
    return list(sentences.values())
