"""Rows that add up other rows are left out, with a note."""

import numpy as np
import pandas as pd
import pytest

from feat.data.files import TableFile, reading
from feat.data.inputs import Input

rng = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "year": np.tile([2021, 2022, 2023], 8),
        "region": np.repeat(["North", "South", "East", "West"], 6),
        "units": rng.integers(10, 99, 24),
        "price": rng.uniform(5, 9, 24).round(2),
        "sales": rng.uniform(100, 999, 24).round(2),
    }
)
REGIONS = [rows for _, rows in SALES.groupby("region", sort=False)]


def total(rows, **labels):
    figures = {"units": rows.units.sum(), "price": rows.price.mean(), "sales": round(rows.sales.sum())}
    return pd.DataFrame([figures | labels])


GRAND = total(SALES, region="Grand Total")
BELOW = [part for rows in REGIONS for part in (rows, total(rows, region="Subtotal"))]
ABOVE = [part for rows in REGIONS for part in (total(rows, region=f"Total {rows.region.iloc[0]}"), rows)]
LAYOUTS = {
    "last": [SALES, GRAND],
    "first": [GRAND, SALES],
    "label among numbers": [SALES, total(SALES, year="TOTAL:")],
    "no label": [SALES, total(SALES).drop(columns="price")],
    "above a note": [SALES, GRAND, pd.DataFrame([{}, {"year": "Source: our books"}])],
    "subtotals": BELOW,
    "subtotals and a total": [*BELOW, GRAND],
    "a total first and subtotals": [GRAND, *BELOW],
    "subtotals above their rows": [*ABOVE, GRAND],
    "subtotals at the end": [
        SALES,
        *(total(rows, region=f"{rows.region.iloc[0]} total") for rows in REGIONS),
        GRAND,
    ],
}


def saved(parts, path):
    table = pd.concat([part.astype(object) for part in parts]).reindex(columns=SALES.columns)
    (table.to_csv if path.suffix == ".csv" else table.to_excel)(path, index=False)
    return TableFile(path)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_totals_are_left_out(tmp_path, name, layout):
    file = saved(LAYOUTS[layout], tmp_path / name)
    pd.testing.assert_frame_equal(file.read().reset_index(drop=True), SALES.astype({"region": object}))
    assert "as totals of other rows" in file.notes[0]
    assert file.read(["sales"]).sales.tolist() == SALES.sales.tolist()


def test_totals_of_money_in_a_long_file(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PIECE_CELLS", 100)
    parts = [
        part.assign(sales=part.sales.map("${:,.2f}".format)) for part in LAYOUTS["subtotals and a total"]
    ]
    assert saved(parts, tmp_path / "t.csv").read(["region", "sales"]).sales.tolist() == SALES.sales.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_a_name_with_total_in_it_is_a_row_like_any_other(tmp_path, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"surgery": rng.choice(["Total hip", "Partial knee", "All"], 300)})
    table = table.assign(days=rng.integers(1, 30, 300), smoker=rng.integers(0, 2, 300))
    table.to_csv(tmp_path / "t.csv", index=False)
    assert len(TableFile(tmp_path / "t.csv").read()) == 300


def test_at_predict_only_the_totals_at_the_end_go_so_that_rows_keep_their_places(tmp_path):
    file = saved([*BELOW, GRAND], tmp_path / "t.csv")
    assert len(file.whole(file.stream([Input("units")]))[0]) == 24 + 3
    assert file.left_out == ["Left out of t.csv as totals of other rows: lines 29, 30."]


def test_a_last_total_of_money_needs_no_label(tmp_path):
    parts = [part.assign(sales=part.sales.map("${:,.2f}".format)) for part in LAYOUTS["no label"]]
    file = saved([part.assign(units=None) for part in parts], tmp_path / "t.csv")
    assert file.read().sales.tolist() == SALES.sales.tolist()
