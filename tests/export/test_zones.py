"""Hours and weekdays go by the column's own clock, in `predict` and in every export."""

import numpy as np
import pandas as pd
import pytest

import feat
from feat.cli import main
from tests.export import engines
from tests.fits import regress

HOURS = pd.Series(pd.date_range("2024-03-25", periods=400, freq="13h", tz="Europe/Berlin"))
CHANGES = pd.to_datetime(["2024-03-31 00:59:59", "2024-03-31 01:00", "2031-10-26 01:00"], format="ISO8601")
NEW = pd.concat([HOURS[::9], pd.Series(CHANGES.tz_localize("UTC").tz_convert("Europe/Berlin"))])
FORMS = {
    "zoned": lambda times: times,
    "plain": lambda times: times.dt.tz_localize(None),
    "text": lambda times: times.astype(str),
    "elsewhere": lambda times: times.dt.tz_convert("America/Los_Angeles"),
    "text in UTC": lambda times: times.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
}
SAME_CLOCK = ["zoned", "plain", "text"]


def truth(times):
    return (times.dt.hour + 100 * times.dt.weekday).to_numpy(float)


def rows(times, form):
    return pd.DataFrame({"seen": FORMS[form](times)}).reset_index(drop=True)


@pytest.fixture(scope="module")
def models():
    given = {"required_features": ["hour(seen)", "weekday(seen)"], "gens": 0, "order": None}
    return {form: regress(rows(HOURS, form), truth(HOURS), **given) for form in SAME_CLOCK}


def forms_for(fitted):
    """Only a model that knows the zone can convert the times of another."""
    return FORMS if fitted == "zoned" else SAME_CLOCK


@pytest.mark.parametrize("fitted", SAME_CLOCK)
def test_predict_python_and_the_command(models, fitted, tmp_path):
    models[fitted].save(tmp_path / "model.json")
    model = feat.load(tmp_path / "model.json")
    exec(model.to_python(), exported := {})
    for form in forms_for(fitted):
        (table := rows(NEW, form)).to_csv(tmp_path / "new.csv", index=False)
        assert main(["predict", str(tmp_path), f"{tmp_path}/new.csv", f"-o{tmp_path}/out.csv"]) == 0
        for found in (
            model.predict(table),
            exported["predict"](table),
            pd.read_csv(tmp_path / "out.csv").prediction,
        ):
            np.testing.assert_allclose(found, truth(NEW), atol=1e-6, err_msg=form)


@pytest.mark.parametrize("fitted", ["zoned", "plain"])
@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", "tsql"])
def test_sql(models, fitted, dialect, request):
    model, keeps_instants = models[fitted]._fit.model, dialect in ("duckdb", "postgres")
    for form in forms_for(fitted):
        if "text" in form and keeps_instants:  # they take no text as a date
            continue
        if "text" not in form and dialect == "tsql":  # its stand-in has no type with an offset
            continue
        table = rows(NEW, form)
        if dialect == "postgres":
            found = engines.run_sql(request.getfixturevalue("postgres"), model, table, dialect)
        else:
            found = getattr(engines, f"run_{dialect}")(model, table)
        is_lost = keeps_instants and (fitted, form) == ("plain", "zoned")
        is_lost |= (dialect, form) == ("tsql", "text in UTC")
        expected = np.nan if is_lost else truth(NEW)
        np.testing.assert_allclose(found["prediction"].astype(float), expected, atol=1e-6, err_msg=form)


@pytest.mark.parametrize("fitted", ["zoned", "plain"])
def test_onnx_takes_seconds_as_the_fit_had_them(models, fitted):
    found = engines.run_onnx(models[fitted]._fit.model, rows(NEW, fitted))
    np.testing.assert_allclose(found["prediction"], truth(NEW), atol=1e-6)


def test_a_workbook_takes_the_time_on_the_clock(models, office, tmp_path):
    found = engines.run_excel(office, tmp_path, models["zoned"]._fit.model, rows(NEW, "plain"))
    np.testing.assert_allclose(found["prediction"], truth(NEW), atol=1e-6)


def test_two_clocks_at_one_instant_stay_apart(models):
    times = [HOURS[0], HOURS[0].tz_convert("Asia/Tokyo"), None]
    assert models["plain"].predict(pd.DataFrame({"seen": times}))[:2] == pytest.approx([0, 8], abs=1e-6)


def test_a_run_on_a_file_of_local_midnights_finds_the_weekend(tmp_path):
    days = pd.Series(pd.date_range("2024-01-01", periods=200, tz="Europe/Berlin"))
    pd.DataFrame({"day": days, "y": 2.5 * (days.dt.weekday >= 5)}).to_csv(tmp_path / "t.csv", index=False)
    settings = ["model.gens=0", "model.n_jobs=1", "model.required_features=[weekday(day) > 4.5]"]
    arguments = ["run", f"{tmp_path}/t.csv", "--target=y", f"-o{tmp_path}/run"]
    assert main([*arguments, *(f"--set={each}" for each in settings)]) == 0
    found = feat.load(tmp_path / "run/model.json").predict(pd.DataFrame({"day": days[:7]}))
    assert found == pytest.approx([0, 0, 0, 0, 0, 2.5, 2.5], abs=1e-6)


def test_a_refit_keeps_the_model_s_clock(models):
    again = models["zoned"].refit(rows(HOURS, "elsewhere"), truth(HOURS))
    np.testing.assert_allclose(again.predict(rows(NEW, "plain")), truth(NEW), atol=1e-6)


def test_a_run_that_began_in_utc_as_earlier_releases_did_is_resumed(tmp_path, capsys):
    arguments = ["run", f"{tmp_path}/t.csv", "--target=y", f"-o{tmp_path}/run", "--set=order=null"]
    arguments += ["--set=model.n_jobs=1", "--set=model.pop_size=16"]
    y = truth(HOURS) + 30 * np.random.default_rng(0).normal(size=len(HOURS))
    for form, more in ("text in UTC", ["--set=model.gens=2"]), ("text", ["--set=model.gens=3", "--resume"]):
        rows(HOURS, form).assign(y=y).to_csv(tmp_path / "t.csv", index=False)
        assert main([*arguments, *more]) == 0
    assert "generation 2" in capsys.readouterr().err
    model = feat.load(tmp_path / "run/model.json")
    assert np.array_equal(model.predict(rows(NEW, "text")), model.predict(rows(NEW, "text in UTC")))
