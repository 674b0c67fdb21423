# mypy: allow-untyped-defs
"""How an exported Python model reads a table. All below the import is copied into each export."""

import numpy as np


def _rows(table):
    return (
        len(next(iter(table.values())))
        if hasattr(table, "items") and not hasattr(table, "shape")
        else len(table)
    )


def _stack(rows, columns):
    return np.column_stack([np.empty((rows, 0)), *(np.broadcast_to(column, rows) for column in columns)])


def _column(table, name, places, width):
    """By name, or by its place in an array that is as wide as the fitted table."""
    keys = {str(key): key for key in getattr(table, "keys", list)()}
    if name in keys:
        column = table[keys[name]]
        return np.array(column, dtype=object) if isinstance(column, list | tuple) else np.asarray(column)
    if not any(isinstance(key, str) for key in keys.values()) and np.ndim(array := np.asarray(table)) == 2:
        if array.shape[1] != width:
            raise ValueError(f"An array needs all {width} columns of the fit, but has {array.shape[1]}.")
        return array[:, places[name]]
    raise KeyError(f"The model needs a column called {name!r}.")


def _is_gap(cell):
    if isinstance(cell, str):
        return cell == ""
    if isinstance(cell, float | np.floating):
        return not np.isfinite(cell)
    return cell is None or str(cell) in ("<NA>", "NaT")


def _blank(column, words=None):
    """With `words`, text that is one of them or only spaces is a gap too."""
    gaps = () if words is None else ("", *words)
    return np.array([_is_gap(cell) or _text(cell).strip() in gaps for cell in column], dtype=bool)


def _text(cell):
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _respelled(column, read, *spelling):
    if column.dtype.kind not in "OU":
        return column
    return np.array(
        [read(cell, *spelling) if isinstance(cell, str) else cell for cell in column], dtype=object
    )


def _to_number(cell):
    if isinstance(cell, np.datetime64):
        return np.nan
    if hasattr(cell, "total_seconds"):
        return cell.total_seconds() / 86400
    try:
        return np.nan if isinstance(cell, str) and "_" in cell else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _number(column):
    """NaN for a gap and for text that is no number. A duration is in days."""
    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "D")
    if column.dtype.kind in "biuf":
        return column.astype(float)
    return np.array([_to_number(cell) for cell in column], dtype=float)


def _checked(values, column, name, gaps, own_gaps):
    """Refuses a cell that gave no value, unless it means a gap."""
    for cell in column[np.isnan(values) & (np.isfinite(column) if column.dtype.kind == "f" else True)]:
        if not (_is_gap(cell) or _text(cell).strip().lower() in gaps or _text(cell).strip() in own_gaps):
            raise ValueError(
                f"Column {name!r} holds {str(cell)!r}, which cannot be read. Correct or empty it."
            )
    return values


def _shares(values, column, name, largest):
    """For a column that had per cents in training."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if len(sizes) and np.median(sizes) > largest and not any("%" in str(cell) for cell in column):
        raise ValueError(f"Column {name!r} needs shares, such as 0.125 or '12.5%', and not 12.5.")
    return values


def _given(is_accepted, value, cause):
    if not np.all(is_accepted):
        row = np.argmin(is_accepted)
        raise ValueError(f"{cause} at row {row} (counting from 0). Correct it, or leave it out.")
    return value


def _truth(column, words):
    if column.dtype.kind in "biuf":
        return column.astype(float)
    return np.array([words.get(str(cell).strip().lower(), _to_number(cell)) for cell in column], dtype=float)


def _to_time(cell):
    """A date or ISO 8601 text: what its clock shows, and the seconds that it is ahead of UTC, or NaN."""
    text, ahead = str(getattr(cell, "start_time", cell)).strip(), np.nan
    text = text[:-1] + "+00" if text.endswith("Z") else text
    try:
        sign = max(text.rfind("+"), text.rfind("-"))
        if sign > len("2024-03-31"):
            zone = text[sign + 1 :].replace(":", "")
            ahead = int(text[sign] + "1") * (
                3600 * int(zone[:2]) + 60 * int(zone[2:4] or 0) + int(zone[4:] or 0)
            )
            text = text[:sign].strip()
        return np.datetime64(text if text.count("-") == 2 else "NaT", "us"), ahead
    except ValueError:
        return np.datetime64("NaT", "us"), ahead


def _clock(column):
    """Seconds since 1970, by each cell's own clock."""
    times = column if column.dtype.kind == "M" else [_to_time(cell)[0] for cell in column]
    return (np.array(times, dtype="datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _ahead(column):
    return np.array(
        np.nan if column.dtype.kind == "M" else [_to_time(cell)[1] for cell in column], dtype=float
    )


def _zoned(column):
    return np.isfinite(_ahead(column))


def _seconds(column):
    """In UTC, where a cell has a zone."""
    return _clock(column) - np.nan_to_num(_ahead(column))


def _key(text):
    return text.strip().rstrip(".").lower()


def _code(column, levels, others=(), any_case=False):
    """Each cell's position in `levels`, or -1. The cells 1, 1.0 and "1" are the same level."""
    by_text = {level: k for k, level in enumerate(levels) if isinstance(level, str)} | dict(others)
    by_key = {_key(text): k for text, k in reversed(by_text.items())} if any_case else {}
    by_number = {_to_number(level): k for k, level in enumerate(levels)}

    def find(cell):
        found = by_text.get(_text(cell), by_key.get(_key(_text(cell)), -1))
        if found >= 0 or (by_text and isinstance(cell, str)):
            return found
        return by_number.get(_to_number(cell), -1)

    return np.array([-1 if _is_gap(cell) else find(cell) for cell in column], dtype=float)


def _effect(column, effects, *spelling):
    """Each cell's number in `effects`, or 0."""
    return np.array([*effects.values(), 0.0])[_code(column, list(effects), *spelling).astype(int)]
