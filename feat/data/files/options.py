"""The `read` settings: what a user can say about a file where it does not speak for itself."""

import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from feat.data.spelling import Mark
from feat.errors import InputError, did_you_mean


@dataclass(frozen=True)
class ReadOptions:
    """`None` means that the file's first rows decide."""

    separator: str | None = None
    decimal: Mark | None = None
    day_first: bool | None = None
    encoding: str = "utf-8-sig"  # UTF-8, with or without a byte-order mark
    skip_rows: int | tuple[int, ...] = 0  # so many lines at the top, or these lines
    sheet: str | int | None = None
    missing: tuple[str, ...] = ()  # further words for a gap
    text: tuple[str, ...] = ()  # columns to take as text, as written

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "ReadOptions":
        given = {key: value for key, value in settings.items() if value is not None}
        for key, value in given.items():
            if key not in _RULES:
                hint = did_you_mean(key, _RULES) or f" The settings are {', '.join(_RULES)}."
                raise InputError(f"read.{key} is not a setting.{hint}")
            is_valid, wanted = _RULES[key]
            if not is_valid(value):
                raise InputError(f"read.{key} must be {wanted}, not {value!r}.")
        if given.get("separator") in _TAB_NAMES:
            given["separator"] = "\t"
        if isinstance(given.get("skip_rows"), list):
            given["skip_rows"] = tuple(given["skip_rows"])
        if codecs.lookup(given.get("encoding", "ascii")).name == "utf-8":
            del given["encoding"]
        for key in {"missing", "text"} & given.keys():
            given[key] = tuple(map(str, _as_list(given[key])))
        return cls(**given)

    def skips(self, line: int) -> bool:
        return line <= self.skip_rows if isinstance(self.skip_rows, int) else line in self.skip_rows


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_separator(value: Any) -> bool:
    is_character = isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n\0'
    return is_character or value in _TAB_NAMES


def _is_encoding(value: Any) -> bool:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def _are_words(value: Any) -> bool:
    return all(type(item) in (str, int, float) for item in _as_list(value))


def _are_counts(value: Any) -> bool:
    return all(type(item) is int and item >= 0 for item in _as_list(value))


_TAB_NAMES = ("tab", "\\t")
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "separator": (_is_separator, "one character, or tab"),
    "decimal": (lambda value: value in (".", ","), "'.' or ','"),
    "day_first": (lambda value: isinstance(value, bool), "true or false"),
    "encoding": (_is_encoding, "the name of an encoding, such as cp1252 or utf-16"),
    "skip_rows": (_are_counts, "a number of lines, or a list of line numbers"),
    "sheet": (lambda value: type(value) in (str, int), "a sheet's name, or its position from 1"),
    "missing": (_are_words, "a list of words"),
    "text": (_are_words, "a list of column names"),
}
