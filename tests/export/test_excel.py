"""A workbook gives the model's own values, once LibreOffice has recalculated it."""

import numpy as np
import openpyxl
import pandas as pd

from feat.data.inputs import DATE_VIEWS, Input, Kind, View
from feat.export.excel import to_excel
from feat.model.fitted import Link
from feat.program.expression import apply, column, effect
from feat.program.nodes import Op
from tests.export.engines import recalculated, run_excel
from tests.export.test_executable import assert_same, random_table
from tests.programs import ODD_TEXTS, as_float, every_node, model_of


def assert_recalculates(office, folder, model, table, unread):
    def run(model, table):
        found = run_excel(office, folder, model, table)
        assert [set((names or "").split()) for names in found.pop("unread")] == unread
        return found

    assert_same(run, model, table)


def test_every_node_on_rows_with_gaps_new_levels_poles_and_overflow(office, tmp_path):
    rng = np.random.default_rng(0)
    formulas = [*every_node(rng, depth=1), *every_node(rng, depth=3), effect(4, [1.5, -2, 0.25])]
    model = model_of(formulas, rng.normal(size=len(formulas)), 0.5, bounds=(-50.0, 60.0), link=Link.LOG)
    table = random_table(rng, 60, [720, -800])
    assert_recalculates(
        office, tmp_path, model, table, [{"town"} if t == "new" else set() for t in table.town]
    )


def test_dates_numbered_levels_and_names_that_look_like_formulas(office, tmp_path):
    levels = ("=1+1", "*", "?", "Oak", "oak", "007", "#N/A", '")&("', *ODD_TEXTS)
    inputs = [
        Input("=A1", View.CATEGORY, levels=levels),
        Input("=A1", View.MISSING),
        Input("=SUM(1)", fill=3.0),
    ]
    inputs += [
        Input("zip", View.CATEGORY, levels=(0.0, 2.5)),
        *(Input("day", view, 2.0) for view in DATE_VIEWS),
    ]
    rng, rows = np.random.default_rng(1), len(levels) + 3
    formulas = [effect(0, rng.normal(size=len(levels))), apply(Op.C2F, column(3, Kind.CATEGORY))]
    formulas += [as_float(column(k, item.kind)) for k, item in enumerate(inputs) if not item.levels]
    table = pd.DataFrame(
        {
            "=A1": [*levels, "OAK", "new", None],
            "=SUM(1)": rng.choice([1.5, -2, np.nan], rows),
            "zip": rng.choice([0, 2.5, 7, np.nan], rows),
            "day": [*pd.to_datetime(rng.integers(0, 1e6, rows - 1), unit="h"), pd.NaT],
        }
    )
    coef = rng.normal(size=(3, len(formulas))) * [
        1e-5 if "days" in str(inputs[min(f.columns)]) else 1 for f in formulas
    ]
    model = model_of(formulas, coef, inputs=inputs, link=Link.SOFTMAX, classes=("=2+2", "b", "@c"))
    is_new = pd.DataFrame({"=A1": table["=A1"].isin(["OAK", "new"]), "zip": table.zip == 7})
    assert_recalculates(office, tmp_path, model, table, [set(row.index[row]) for _, row in is_new.iterrows()])


def test_as_written_it_computes_and_names_a_cell_that_it_cannot_read(office, tmp_path):
    to_excel(model_of([column(0)], [2.0], 1.0), tmp_path / "m.xlsx", "=y")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx")
    book["Model"]["A2"], book["Model"]["A3"] = 4, "tall"
    book.save(tmp_path / "m.xlsx")
    book = recalculated(office, tmp_path / "m.xlsx")
    rows = list(book["Model"].iter_rows(max_col=4, values_only=True))
    assert rows[:3] == [
        ("x0", "prediction", "feat0", "unread"),
        (4, 9, 4, None),
        ("tall", "#N/A", "#N/A", "x0"),
    ]
    assert rows[1000] == (None, 1.5, 0.25, None)
    assert book["About"]["A1"].value == "=y"


def test_cells_for_text_levels_keep_what_is_typed(tmp_path):
    inputs = [Input("band", View.CATEGORY, levels=("007", "10-14")), Input("age")]
    to_excel(model_of([effect(0, [1, 2]), column(1)], inputs=inputs), tmp_path / "m.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "m.xlsx")["Model"]
    assert [sheet[cell].number_format for cell in ("A2", "A1001", "B2")] == ["@", "@", "General"]
    assert sheet.column_dimensions["A"].number_format == "@"


def test_a_large_model_keeps_within_excels_limits_on_a_formula(tmp_path):
    rng = np.random.default_rng(2)
    formulas = [formula for _ in range(12) for formula in every_node(rng, depth=2)]
    to_excel(model_of(formulas, rng.normal(size=len(formulas))), tmp_path / "m.xlsx")
    row = next(
        openpyxl.load_workbook(tmp_path / "m.xlsx", read_only=True)["Model"].iter_rows(2, values_only=True)
    )
    assert max(len(text) for text in row if text) <= 8192
    assert max(text.count(",") for text in row if text) < 255
