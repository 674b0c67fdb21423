import numpy as np
import openpyxl
import pandas as pd
import pytest

import feat


def test_a_run_s_scorecard_is_a_workbook_with_the_risk_for_each_total(command, houses):
    houses.assign(dear=houses.price > 200).drop(columns="price").to_csv("h.csv", index=False)
    settings = ["--set=model.terms=bands", "--set=model.interaction_cst=[[age, town]]"]
    ran = command("run", "h.csv", "--target", "dear", "--output", "run", *settings)
    assert ran.status == 0 and "20 more points double the odds that dear is True" in ran.out
    assert command("export", "run", "--to", "scorecard", "-o", "card.xlsx").status == 0
    model, sheets = feat.load("run/model.json"), pd.read_excel("card.xlsx", None)
    pd.testing.assert_frame_equal(sheets["Scorecard"], model.scorecard(), check_dtype=False)
    assert [int(line.split()[-1]) for line in ran.out.split("\n\n")[0].splitlines()[1:]] == list(
        model.scorecard().points
    )
    assert all(
        cell.data_type != "f" for row in openpyxl.load_workbook("card.xlsx")["Scorecard"] for cell in row
    )
    totals = np.round(model.decision_function(houses) * 20 / np.log(2))
    risks = sheets["Totals"].set_index("total")["probability of True"][totals]
    assert risks.to_numpy() == pytest.approx(model.predict_proba(houses)[:, 1], abs=1e-5)

    command("export", "run", "--to", "scorecard", "-o", "card.xlsx", "--points-to-double", "2")
    assert pd.read_excel("card.xlsx").points.tolist() == model.scorecard(2).points.tolist()


def test_a_model_of_formulas_has_no_scorecard(refused, house_run, tmp_path):
    assert "terms: bands" in refused("export", house_run[0], "--to", "scorecard", "-o", "card.xlsx")
    assert not (tmp_path / "card.xlsx").exists()
