"""A column means the same in a DataFrame and in a file."""

import numpy as np
import pandas as pd
import pytest

from feat.data.choose import choose_inputs
from feat.data.encode import encode, read
from feat.data.files import TableFile
from feat.data.meaning import decide
from feat.data.table import as_table
from feat.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["frame", "file"])
def meaning(request, tmp_path):
    """Gives some cells' values as numbers, days since 1970 or levels; and the notes."""

    def of(cells):
        frame, notes = pd.DataFrame({"c": cells * 5, "other": 0}), []
        if request.param == "file":
            frame.to_csv(tmp_path / "t.csv", index=False)
            file = TableFile(tmp_path / "t.csv")
            frame, notes = file.read(), file.notes
            frame = frame.astype({"c": "category"}) if frame.c.dtype == object else frame
        offer = choose_inputs(column := as_table(frame).column("c"), "c")
        values, levels = read(column, offer.inputs[0])[: len(cells)].tolist(), offer.inputs[0].levels
        return [levels[int(k)] for k in values] if levels else values, " ".join([*notes, offer.note]).strip()

    return of


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$541,000", "$99,500", "-$2,000"], [541000, 99500, -2000]),
        (["$3.459", "$ 3.999", "4"], [3.459, 3.999, 4]),
        (["12%", "0.5 %", "-130%", "0"], [0.12, 0.005, -1.3, 0]),
        (["(1,200)", "3,400", "75"], [-1200, 3400, 75]),
        (["£(5.50)", "(£6)", "£1,234.5"], [-5.5, -6, 1234.5]),
        (["1.200,50 €", "1.200 €", "-3,00\u00a0€"], [1200.5, 1200, -3]),
        (["CHF 1'200.50", "CHF 7"], [1200.5, 7]),
    ],
)
def test_money_and_shares_are_numbers_with_a_note(meaning, cells, values):
    found, note = meaning(cells)
    assert found == values and "Column 'c' was read as numbers: " in note


@pytest.mark.parametrize("cells", [["$5", "€6", "$7"], ["5%", "$6"], ["5%", "6%", "70"]])
def test_a_column_that_mixes_units_is_refused(meaning, cells):
    with pytest.raises(InputError, match="where the column's other numbers"):
        meaning(cells)


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        (["2024-03", "2011-12"], ["2024-03-01", "2011-12-01"]),
        (["Mar 2024", "09/2024", "2024/11"], ["2024-03-01", "2024-09-01", "2024-11-01"]),
        (["31.01.2024", "01.02.2024"], ["2024-01-31", "2024-02-01"]),
        (["1/31/55", "2/1/39", "2/1/40"], ["1955-01-31", "2039-02-01", "1940-02-01"]),
        (["1/31/2024 12:00 AM", "2/1/2024 6:00:00 pm"], ["2024-01-31 00:00", "2024-02-01 18:00"]),
        (["Wed, 31 Jan 2024 06:00 +0600", "Sept 1st, 2024"], ["2024-01-31 06:00", "2024-09-01 00:00"]),
    ],
)
def test_dates_as_people_write_them(meaning, cells, dates):
    found, note = meaning(cells)
    assert found == ((pd.to_datetime(dates) - pd.Timestamp(0)) / pd.Timedelta(days=1)).tolist()
    assert ("read as 1940 to 2039" in note) == (cells[0] == "1/31/55")


@pytest.mark.parametrize(
    "cells", [["2010-11", "2011-12", "2012-13"], ["AA", "Aa", "aa"], ["5 kg", "6 kg"] * 3]
)
def test_seasons_genotypes_and_a_few_measures_are_levels(meaning, cells):
    assert meaning(cells)[0] == cells


def test_spellings_of_one_level_are_merged_with_a_note(meaning):
    found, note = meaning(["Oak", "Oak", "oak", "Oak. ", "Elm "])
    assert found == ["Oak"] * 4 + ["Elm"] and "'oak' and 'Oak' were read as one value" in note


def test_a_pandas_category_keeps_its_spellings_apart_and_says_so():
    table = as_table(pd.DataFrame({"c": pd.Categorical(["Oak", "oak", "Oak"] * 5)}))
    offer = choose_inputs(table.column("c"), "c")
    assert offer.inputs[0].levels == ("Oak", "oak") and "kept apart" in offer.note
    assert encode(as_table(pd.DataFrame({"c": ["oak", "Oak", "OAK"]})), offer.inputs[0]).tolist() == [
        1,
        0,
        -1,
    ]


@pytest.mark.parametrize(
    ("cells", "other"), [(["$5", "$6"], "€5"), (["31.01.2024", "01.02.2024"], "01/31/2024")]
)
def test_at_predict_another_currency_or_order_is_refused(cells, other):
    source = choose_inputs(pd.Series(cells), "c").inputs[0]
    assert np.isfinite(read(pd.Series(cells), source)).all()
    with pytest.raises(InputError, match=r"which is not a (number in \$|date with the day first)"):
        read(pd.Series([other]), source)


def test_numbers_with_leading_zeros_get_a_note_unless_they_are_known_as_codes(tmp_path):
    table = pd.DataFrame({"zip": ["02134", "10001"] * 5, "month": ["01", "12"] * 5})
    table.to_csv(tmp_path / "t.csv", index=False)
    plain, told = TableFile(tmp_path / "t.csv"), TableFile(tmp_path / "t.csv")
    plain.read(), told.read(labels=["zip"])
    assert plain.notes == [decide(table.zip, "zip").note] and "'02134' is a code" in plain.notes[0]
    assert not told.notes and not decide(table.zip, "zip", labels=True).note
