"""A model as a workbook whose cells compute it. An invalid value is one of a spreadsheet's errors."""

import os
from collections.abc import Sequence
from typing import Any

from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from feat.atomic import replacing
from feat.data.files.workbook import MAX_TEXT, check_size, text_cell, workbook
from feat.data.inputs import Input
from feat.data.spelling import Holds
from feat.export.columns import conversions, gap_words, holds_text, in_any_case, level_keys
from feat.export.lowering import lower
from feat.export.primitives import Lowered, Value
from feat.model.fitted import Model
from feat.program.text import number

FORMULA_CELLS = 30_000  # the rows that come filled in have about this many cells in all
FEWEST_ROWS, MOST_ROWS = 20, 1000
LONGEST = 2000  # characters of a part that gets a column of its own; Excel allows a formula 8,192
ROW = "\0"  # stands for the row's number in a formula
EPOCH = 25_569  # the serial number of 1970-01-01

_TEMPLATES = {
    "add": "({0}+{1})",
    "sub": "({0}-{1})",
    "mul": "({0}*{1})",
    "term": "({0}*{1})",
    "div": "({0}/{1})",
    "pow": "IF({1}=0,1,IF(IFERROR({1}*LN({0})<-708,FALSE),0,POWER({0},{1})))",  # 0^0 and underflow are errors
    "neg": "(-{0})",
    "floor": "INT({0})",
    "log": "LN({0})",
    "where": "IF({0},{1},{2})",
    "lt": "({0}<{1})",
    "le": "({0}<={1})",
    "eq": "({0}={1})",
    "and": "IF({0},{1},FALSE)",  # the second may be an error where the first is false
    "xor": "({0}<>{1})",
    "finite": "ISNUMBER({0})",
}
_MOST_OPERANDS = 30
_HOW_TO = (
    "Type or paste rows into the first columns of the sheet 'Model'. An empty cell is a gap.",
    "The formulas are filled in down to row {last}. For more, copy that whole row down.",
    "The column 'unread' names each cell of the row that is no number or date, and so counted as a gap.",
    "The columns after the features are working steps, and the sheet 'Levels' holds what they look up.",
)


def to_excel(model: Model, path: str | os.PathLike[str], about: str = "") -> None:
    """`about` is the model as text, for a sheet of its own."""
    grid = _Grid(lower(model, "Excel", has_infinity=False))
    needs = conversions(model, "Excel", reads=[Holds.NUMBERS])
    check_size(0, len(grid.headings), "This model needs more; choose a smaller one from its archive.")
    last = 1 + min(MOST_ROWS, max(FEWEST_ROWS, FORMULA_CELLS // len(grid.headings)))
    with replacing(path) as draft, workbook(draft) as book:
        _write_model(book.create_sheet("Model"), grid, last)
        sheet = book.create_sheet("About")
        for line in [*about.splitlines(), "", *(text.format(last=last) for text in _HOW_TO), *needs]:
            sheet.append([text_cell(sheet, line[:MAX_TEXT])])
        sheet = book.create_sheet("Levels")
        for row in [("column", "value", "number"), *grid.levels]:
            sheet.append([text_cell(sheet, cell) if isinstance(cell, str) else cell for cell in row])


def _write_model(sheet: Any, grid: "_Grid", last: int) -> None:
    inputs, width = len(grid.inputs), len(grid.headings)
    sheet.freeze_panes = "A2"
    for position, heading in enumerate(grid.headings[: grid.shown], 1):
        sheet.column_dimensions[get_column_letter(position)].width = min(40, max(13, len(heading) + 3))
    if width > grid.shown:
        sheet.column_dimensions.group(
            get_column_letter(grid.shown + 1), get_column_letter(width), hidden=True
        )
    if inputs:  # a row with no inputs still has a prediction, so it is shown faintly
        unused = FormulaRule([f"COUNTA($A2:${get_column_letter(inputs)}2)=0"], font=Font(color="D9D9D9"))
        sheet.conditional_formatting.add(f"A2:{get_column_letter(width)}{last}", unused)
    sheet.append([text_cell(sheet, heading, bold=True) for heading in grid.headings])
    for row in map(str, range(2, last + 1)):
        sheet.append([None] * inputs + ["=" + text.replace(ROW, row) for text in grid.formulas[inputs:]])


class _Grid:
    """One row's columns: the inputs, the outputs, and the values that are used more than once.

    No text of the user's is in a formula. Levels, labels and names are in cells that formulas refer to.
    """

    def __init__(self, lowered: Lowered) -> None:
        leaves = [value for value in lowered.values if isinstance(value.data, Input)]
        self.inputs = list(dict.fromkeys(value.data.column for value in leaves))
        self.headings = [*self.inputs, *lowered.outputs, "unread"]
        self.shown = len(self.headings)
        self.formulas = [""] * self.shown
        self.levels: list[tuple[str, Any, Any]] = []
        self.written: dict[Value, str] = {}
        inlined = lowered.inlined(
            (o for value in lowered.values if value.op == "pow" for o in value.operands), 5
        )
        for value in lowered.values:
            text = self._define(value)
            self.written[value] = text if value in inlined and len(text) < LONGEST else self._step(text)
        for position, (name, value) in enumerate(lowered.outputs.items(), len(self.inputs)):
            self.formulas[position] = self.written[value]
            if lowered.labels and name in lowered.predictions:
                labels, _ = self._table(name, [(label, k) for k, label in enumerate(lowered.labels)])
                self.formulas[position] = f"INDEX({labels},{self.written[value]}+1)"
        unread = [self._unread(value) for value in leaves if value.op in ("number", "truth", "seconds")]
        self.formulas[self.shown - 1] = "TRIM(" + self._gathered("CONCATENATE", unread or ['""']) + ")"

    def _step(self, text: str) -> str:
        self.headings.append(f"step{len(self.headings) - self.shown + 1}")
        self.formulas.append(text)
        return get_column_letter(len(self.formulas)) + ROW

    def _table(self, name: str, rows: Sequence[tuple[Any, float]]) -> tuple[str, str]:
        """Where these values and their numbers now are."""
        first = len(self.levels) + 2
        self.levels += [(name, value, found) for value, found in rows or [("", 0)]]
        values, numbers = (f"Levels!${side}${first}:${side}${len(self.levels) + 1}" for side in "BC")
        return values, numbers

    def _letter(self, item: Input) -> str:
        return get_column_letter(self.inputs.index(item.column) + 1)

    def _unread(self, leaf: Value) -> str:
        letter = self._letter(leaf.data)
        is_fine = f'OR(ISNUMBER({self.written[leaf]}),IFERROR(TRIM({letter}{ROW}),"?")="")'
        return f'IF({is_fine},"",{letter}$1&" ")'

    def _define(self, value: Value) -> str:
        if value.op == "constant":
            text = number(value.data).upper()
            return f"({text})" if value.data < 0 else text
        if not value.operands:
            return self._read(value, self._letter(value.data) + ROW)
        operands = [self.written[operand] for operand in value.operands]
        if value.op in _TEMPLATES:
            return _TEMPLATES[value.op].format(*operands)
        return self._gathered(value.op.upper(), operands)

    def _gathered(self, function: str, operands: list[str]) -> str:
        if len(operands) > _MOST_OPERANDS or (len(operands) > 2 and sum(map(len, operands)) > 2 * LONGEST):
            half = len(operands) // 2
            operands = [
                self._step(self._gathered(function, part)) for part in (operands[:half], operands[half:])
            ]
        return f"{function}({','.join(operands)})"

    def _read(self, leaf: Value, cell: str) -> str:
        item, text = leaf.data, f'IFERROR({cell}&"","")'
        match leaf.op:
            case "number":
                return _number(cell, item)
            case "truth":
                words = f'IF(LOWER({text})="true",1,IF(LOWER({text})="false",0,{_number(cell, item)}))'
                return f"IF(ISLOGICAL({cell}),IF({cell},1,0),{words})"
            case "seconds":  # only ISO 8601 text means the same in every country
                iso = f'IF(MID({cell},5,1)="-",VALUE(SUBSTITUTE({cell},"T"," ")),NA())'
                return f"ROUND((IF(ISNUMBER({cell}),{cell},{iso})-{EPOCH})*86400,3)"
            case "blank" | "absent":
                words, _ = self._table(item.column, [(word, 1) for word in gap_words(item)])
                return f'OR(TRIM({text})="",SUMPRODUCT(--EXACT({words},TRIM({text})))>0)'
        numbers, other = (leaf.table, "") if leaf.op == "effect" else (range(1, len(item.levels) + 1), "-1")
        if not holds_text(item):
            levels, found = self._table(item.column, list(zip(item.levels, numbers, strict=True)))
            return f"IFERROR(SUMPRODUCT(({levels}={_number(cell, item)})*{found}),0){other}"
        keys = level_keys(item, stops=True)
        if in_any_case(item):  # TRIM also makes one space of several
            keys = {" ".join(filter(None, key.lower().split(" "))): k for key, k in keys.items()}
            text = f"LOWER(TRIM({text}))"
        levels, found = self._table(item.column, [(key, numbers[k]) for key, k in keys.items()])
        return f"SUMPRODUCT(EXACT({levels},{text})*{found}){other}"  # MATCH would read * and ? as wildcards


def _number(cell: str, item: Input) -> str:
    """Text is read as it was in training, whatever the spreadsheet's own country."""
    text, marks = cell, '"."," "'
    if (spelling := item.spelling) and spelling.decimal:
        currency = spelling.unit.replace("%", "").replace('"', "")
        for old, new in (currency, ""), ("(", "-"), (")", ""), ("'", ""), ("\xa0", ""):
            text = f'SUBSTITUTE({text},"{old}","{new}")' if old else text
        marks = '".",","' if spelling.decimal == "." else '",","."'
    return f'IF(ISNUMBER({cell}),{cell},IF(TRIM({cell})="",NA(),_xlfn.NUMBERVALUE({text},{marks})))'
