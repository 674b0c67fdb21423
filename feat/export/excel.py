"""A model as a workbook whose cells compute it. An invalid value is one of a spreadsheet's errors."""

import os
from collections.abc import Collection, Sequence
from typing import Any

from openpyxl.cell import WriteOnlyCell
from openpyxl.formatting.rule import FormulaRule
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from feat.atomic import replacing
from feat.data.files.workbook import MAX_TEXT, check_size, text_cell, workbook
from feat.data.inputs import Input
from feat.data.spelling import Holds, Spelling
from feat.export.cells import RawCells
from feat.export.columns import SPACES, conversions, holds_text
from feat.export.lowering import Engine, lower
from feat.export.primitives import STANDARD, Lowered, Value, unknown
from feat.model.fitted import Model
from feat.program.text import number

FORMULA_CELLS = 30_000  # the rows that come filled in have about this many cells in all
COMPARISONS = 5_000_000  # and make about this many with the cells of the sheet 'Levels'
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
    "clip": "MIN(MAX({0},{1}),{2})",
    "given": "IF(IFERROR({0},FALSE),{1},NA())",
    "text": 'IF(ISLOGICAL({0}),IF({0},"True","False"),IFERROR({0}&"",""))',
    "unless": 'IF({0},"",{1})',
    "has_digit": "(SUMPRODUCT(--ISNUMBER(FIND({{0,1,2,3,4,5,6,7,8,9}},{0})))>0)",
    # Only ISO 8601 text means the same in every country.
    "seconds": 'ROUND((IF(ISNUMBER({0}),{0},IF(MID({0},5,1)&MID({0},8,1)="--",'
    'VALUE(SUBSTITUTE({0},"T"," ")),NA()))' + f"-{EPOCH})*86400,3)",
}
_SAME_NAME = STANDARD | {"abs", "sqrt", "sum", "max", "min", "or", "not", "lower"}
_REPEATING = ("pow", "strip", "unstop", "number")  # their formulas name an operand several times
_SPACES = '"' + "".join(space for space in SPACES if space >= " ") + '"&CHAR(9)&CHAR(10)&CHAR(13)'
_TEXT = "@"  # the format under which Excel leaves 007 and 10-14 as they are typed
_MOST_OPERANDS = 30
_HOW_TO = (
    "Type or paste rows into the first columns of the sheet 'Model'. An empty cell is a gap.",
    "The formulas are filled in down to row {last}. For more, copy that whole row down.",
    "The column 'unread' names each cell of the row that is no number, no date or no known level.",
    "A row that the model refuses, such as one with text for a number or with no exposure, gives #N/A.",
    "The columns after the features are working steps, and the sheet 'Levels' holds what they look up.",
)


def to_excel(
    model: Model,
    path: str | os.PathLike[str],
    about: str = "",
    lenient: Collection[str] = (),
    times: Any = (),
) -> None:
    """`about` is the model as text, for a sheet of its own."""
    grid = _Grid(
        lower(model, Engine("Excel", _SheetCells, has_infinity=False, names_unread=True), lenient, times)
    )
    needs = conversions(model, "Excel", reads=[Holds.NUMBERS])
    levels, width = len(grid.levels) + 1, len(grid.headings)
    check_size(
        levels, width, "This model's tables or terms need more; choose a smaller one from its archive."
    )
    last = 1 + max(FEWEST_ROWS, min(MOST_ROWS, FORMULA_CELLS // width, COMPARISONS // levels))
    with replacing(path) as draft, workbook(draft) as book:
        texts = {item.column for item in model.inputs if holds_text(item)}
        _write_model(book.create_sheet("Model"), grid, last, [name in texts for name in grid.inputs])
        sheet = book.create_sheet("About")
        for line in [*about.splitlines(), "", *(text.format(last=last) for text in _HOW_TO), *needs]:
            sheet.append([text_cell(sheet, line[:MAX_TEXT])])
        sheet = book.create_sheet("Levels")
        for row in [("column", "value", "number"), *grid.levels]:
            sheet.append([text_cell(sheet, cell) if isinstance(cell, str) else cell for cell in row])


def _write_model(sheet: Any, grid: "_Grid", last: int, are_texts: list[bool]) -> None:
    inputs, width = len(grid.inputs), len(grid.headings)
    sheet.freeze_panes = "A2"
    for position, heading in enumerate(grid.headings[: grid.shown], 1):
        sheet.column_dimensions[get_column_letter(position)].width = min(40, max(13, len(heading) + 3))
    blanks = [WriteOnlyCell(sheet) if is_text else None for is_text in are_texts]
    for position, blank in enumerate(blanks, 1):
        if blank is not None:
            blank.number_format = sheet.column_dimensions[get_column_letter(position)].number_format = _TEXT
    if width > grid.shown:
        sheet.column_dimensions.group(
            get_column_letter(grid.shown + 1), get_column_letter(width), hidden=True
        )
    if inputs:  # a row with no inputs still has a prediction, so it is shown faintly
        unused = FormulaRule([f"COUNTA($A2:${get_column_letter(inputs)}2)=0"], font=Font(color="D9D9D9"))
        sheet.conditional_formatting.add(f"A2:{get_column_letter(width)}{last}", unused)
    sheet.append([text_cell(sheet, heading, bold=True) for heading in grid.headings])
    for row in map(str, range(2, last + 1)):
        sheet.append(blanks + ["=" + text.replace(ROW, row) for text in grid.formulas[inputs:]])


class _SheetCells(RawCells):
    def time(self, item: Input) -> Value:
        """A spreadsheet's times have no zone."""
        return self.of_time("seconds", item)


class _Grid:
    """One row's columns: the inputs, the outputs, and the values that are used more than once.

    No text of the user's is in a formula. Levels, labels and names are in cells that formulas refer to.
    """

    def __init__(self, lowered: Lowered) -> None:
        self.inputs = [value.data.column for value in lowered.values if value.op == "cell"]
        self.headings = [*self.inputs, *lowered.outputs, "unread"]
        self.shown = len(self.headings)
        self.formulas = [""] * self.shown
        self.levels: list[tuple[str, Any, Any]] = []
        self.written: dict[Value, str] = {}
        self.reads: dict[Value, list[str]] = {}  # the columns behind each
        inlined = lowered.inlined(
            (o for value in lowered.values if value.op in _REPEATING for o in value.operands), 5
        )
        for value in lowered.values:
            behind = (name for operand in value.operands for name in self.reads[operand])
            self.reads[value] = [value.data.column] if value.op == "cell" else list(dict.fromkeys(behind))
            text = self._define(value)
            is_short = value.op == "cell" or (value in inlined and len(text) < LONGEST)
            self.written[value] = text if is_short else self._step(text)
        for position, (name, value) in enumerate(lowered.outputs.items(), len(self.inputs)):
            self.formulas[position] = self.written[value]
            if lowered.labels and name in lowered.predictions:
                labels, _ = self._table(name, [(label, k) for k, label in enumerate(lowered.labels)])
                self.formulas[position] = f"INDEX({labels},{self.written[value]}+1)"
        unread = [
            f'IF({self.written[value]},"",{self._letter(name)}$1&" ")'
            for name, value in lowered.recognised.items()
        ]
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

    def _letter(self, column: str) -> str:
        return get_column_letter(self.inputs.index(column) + 1)

    def _define(self, value: Value) -> str:
        operands = [self.written[operand] for operand in value.operands]
        match value.op:
            case "constant":
                text = number(value.data).upper()
                return f"({text})" if value.data < 0 else text
            case "cell":
                return self._letter(value.data.column) + ROW
            case "number":
                return self._number(operands[0], value.data)
            case "among" | "lookup" | "band":
                return self._matched(value, operands[0])
            case "replace":
                return 'SUBSTITUTE({},"{}","{}")'.format(*operands, *value.data)
            case "unstop":
                return _without_end(operands[0], '"."')
            case "strip":
                text = self._step(_without_end(operands[0], _SPACES))
                return (
                    f"RIGHT({text},SUMPRODUCT(MAX({_others(text, _SPACES)}*(LEN({text})+1-{_places(text)}))))"
                )
        if value.op in _TEMPLATES:
            return _TEMPLATES[value.op].format(*operands)
        if value.op not in _SAME_NAME:
            raise unknown(value.op, "Excel")
        return self._gathered(value.op.upper(), operands)

    def _gathered(self, function: str, operands: list[str]) -> str:
        if len(operands) > _MOST_OPERANDS or (len(operands) > 2 and sum(map(len, operands)) > 2 * LONGEST):
            half = len(operands) // 2
            operands = [
                self._step(self._gathered(function, part)) for part in (operands[:half], operands[half:])
            ]
        return f"{function}({','.join(operands)})"

    def _matched(self, value: Value, subject: str) -> str:
        rows = list(zip(value.data, value.table or [1] * len(value.data), strict=True))
        keys, numbers = self._table(", ".join(self.reads[value]), rows)
        is_text = bool(rows) and isinstance(rows[0][0], str)  # MATCH would read * and ? as wildcards
        sign = "<=" if value.op == "band" else "="
        matches = f"EXACT({keys},{subject})" if is_text else f"({keys}{sign}{subject})"
        found = f"IFERROR(SUMPRODUCT({matches}*{numbers}),0)"
        return f"({found}>0)" if value.op == "among" else found

    def _number(self, cell: str, spelling: Spelling | None) -> str:
        """Text is read as it was in training, whatever the spreadsheet's own country.

        NUMBERVALUE alone would also make numbers of 1 2, 1,2, 3/4 and 10-14.
        """
        point, mark = (",", ".") if spelling and spelling.decimal == "," else (".", ",")
        text, allowed = f"TRIM({cell})", f"0123456789E+-{point}"
        if spelling:
            currency = spelling.unit.replace("%", "").replace('"', "")
            text = _replaced(cell, {currency: "", "\xa0": " ", " %": "%", "(": "-", ")": ""})
            text = _replaced(f"TRIM({text})", {"- ": "-", " ": mark, "'": mark})
            allowed += (mark if spelling.decimal else "") + ("%" if spelling.unit == "%" else "")
        text = self._step(f"UPPER({text})")
        whole = f'LEFT({text},FIND("{point}",SUBSTITUTE({text},"%","{point}")&"{point}")-1)'
        tests = [
            f'{text}<>""',
            "SUMPRODUCT(--{})=0".format(_others(text, f'"{allowed}"')),
            f'ISERROR(FIND("-",SUBSTITUTE({text},"E-","E"),2))',
            f'OR(ISERROR(FIND("{mark}",{text})),LEFT(RIGHT({whole},4))="{mark}")',
        ]
        parsed = f'IF(AND({",".join(tests)}),_xlfn.NUMBERVALUE({text},"{point}","{mark}"),NA())'
        return f"IF(ISNUMBER({cell}),{cell},{parsed})"


def _replaced(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        text = f'SUBSTITUTE({text},"{old}","{new}")' if old else text
    return text


def _places(text: str) -> str:
    """An array of 1, 2... up to the text's length."""
    return f"ROW(Levels!$A$1:INDEX(Levels!$A:$A,MAX(LEN({text}),1)))"


def _others(text: str, characters: str) -> str:
    """An array that is true at each place where the text has none of these characters."""
    return f"ISERROR(FIND(MID({text},{_places(text)},1),{characters}))"


def _without_end(text: str, characters: str) -> str:
    return f"LEFT({text},SUMPRODUCT(MAX({_others(text, characters)}*{_places(text)})))"
