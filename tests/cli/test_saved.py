from pathlib import Path

import onnx
import pandas as pd
import pytest

import feat


@pytest.fixture
def model(house_run):
    return feat.load(house_run[0] / "model.json")


def test_show_gives_the_formula_the_features_and_the_front(house_run, model, command):
    shown = command("show", house_run[0]).out
    assert model.get_model() in shown
    assert all(f"{each.name} " in shown and each.formula in shown for each in model.features_.itertuples())
    assert all(f"{loss:.5g}" in shown for loss in model.archive_.loss)
    assert model.get_model(guards=True) not in shown
    assert command("show", house_run[0], "--guards").out.startswith(model.get_model(guards=True))
    other = command("show", house_run[0], "--row", 0).out
    assert other.startswith(model.select(0).get_model())
    assert ["*", "0"] in [line.split()[:2] for line in other.splitlines()]


def test_export_writes_what_the_methods_give(house_run, model, command, refused):
    folder = house_run[0]
    assert command("export", folder, "--to", "python").out.strip() == model.to_python().strip()
    assert command("export", folder, "--to", "latex", "--row", 0).out.strip() == model.select(0).to_latex()
    command("export", folder, "--to", "sql", "--table", "houses", "--dialect", "duckdb", "-o", "m.sql")
    assert Path("m.sql").read_text().strip() == model.to_sql("houses", "duckdb").strip()
    command("export", folder, "--to", "onnx", "-o", "m.onnx")
    assert onnx.load("m.onnx") == model.to_onnx()
    command("export", folder, "--to", "excel", "-o", "m.xlsx")
    assert "prediction" in pd.read_excel("m.xlsx", nrows=1)
    assert "-o model.xlsx" in refused("export", folder, "--to", "excel")
    assert "-o model.onnx" in refused("export", folder, "--to", "onnx")
    assert "also an input" in refused("export", folder, "--to", "sql", "-o", folder / "model.json")
    assert "absent/m.py: No such file" in refused("export", folder, "--to", "python", "-o", "absent/m.py")


def test_doctor_names_the_device_and_says_why_not_the_gpu(command):
    status, out, _ = command("doctor")
    assert status == 0
    assert out.startswith("Device: cuda") or (
        out.startswith("Device: cpu") and "No GPU will be used: " in out
    )
