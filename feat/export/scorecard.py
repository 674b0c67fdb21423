"""A model of bands as a workbook to file: its table, what each total of points stands for, and notes."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter

from feat.atomic import replacing
from feat.data.files.workbook import MAX_TEXT, check_size, text_cell, workbook
from feat.inference.scorecard import scorecard_frame, scorecard_notes, totals_frame
from feat.model.fitted import Model

WIDTHS = 12, 60  # the least and the most, of a column
_FORMATS = {"rows": "#,##0", "factor": "0.000", "hazard ratio": "0.000"}


def to_scorecard(model: Model, path: str | os.PathLike[str], points_to_double: float) -> None:
    bands, totals = scorecard_frame(model, points_to_double), totals_frame(model, points_to_double)
    check_size(0 if totals is None else len(totals) + 1, 3, "Ask for fewer points to double.")
    formats = _FORMATS | dict.fromkeys(["effect", "low", "high"], _decimal_format(bands.effect))
    formats |= {f"probability of {each}": "0.00%" for each in model.classes}
    with replacing(path) as draft, workbook(draft) as book:
        _write(book.create_sheet("Scorecard"), bands, formats)
        if totals is not None:
            _write(book.create_sheet("Totals"), totals, formats)
        sheet = book.create_sheet("About")
        for line in scorecard_notes(model, points_to_double):
            sheet.append([text_cell(sheet, line[:MAX_TEXT])])


def _decimal_format(effects: pd.Series) -> str:
    return "#,##0.000" if effects.abs().max() > 0.1 else "General"


def _write(sheet: Any, frame: pd.DataFrame, formats: Mapping[str, str]) -> None:
    def cell(name: str, value: Any) -> Any:
        if isinstance(value, str):
            return text_cell(sheet, value)
        number = WriteOnlyCell(sheet, value)
        number.number_format = formats.get(name, "General")
        return number

    sheet.freeze_panes = "A2"
    for position, name in enumerate(frame, 1):
        longest = max(len(each) for each in (name, *frame[name]) if isinstance(each, str))
        sheet.column_dimensions[get_column_letter(position)].width = min(
            max(longest + 2, WIDTHS[0]), WIDTHS[1]
        )
    sheet.append([text_cell(sheet, name, bold=True) for name in frame])
    for row in frame.itertuples(index=False, name=None):
        sheet.append(list(map(cell, frame, row)))
