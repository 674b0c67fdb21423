"""Exposure, survival, constraints and intervals, from a config to predictions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import feat
from tests.fits import noise, table

QUICK = ("--set", "model.gens=2", "--set", "model.pop_size=32", "--set", "model.n_jobs=1", "-o", "run")


@pytest.fixture
def study():
    X, rng = table(400, 2), np.random.default_rng(0)
    time, end = rng.exponential([np.exp(-X.x0), np.full(400, 2)])
    return X.assign(days=np.minimum(time, end), died=np.where(time < end, "yes", "no"))


@pytest.fixture
def policies():
    X = table(400, 2).assign(years=np.linspace(0.1, 3, 400))
    return X.assign(claims=np.random.default_rng(0).poisson(X.years * np.exp(0.5 * X.x0)))


def test_a_survival_run_repeats_and_predicts(study, command, refused):
    study.to_csv("study.csv", index=False)
    outcome = command(
        "run", "study.csv", "--target", "died", "--set", "task=survival", "--set", "time=days", *QUICK
    )
    assert "log_hazard_ratio(died)" in outcome.out and "linear Cox model, test rows" in outcome.out
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert min(metrics["test"]["concordance"], metrics["baselines"]["cox"]["concordance"]) > 0.75
    assert command("run", "run/config.yaml", "-o", "again").status == 0
    assert command("predict", "again", "study.csv", "-o", "out.csv").status == 0
    np.testing.assert_allclose(pd.read_csv("out.csv").prediction, feat.load("run/model.json").predict(study))
    assert "is for regression" in refused("predict", "run", "study.csv", "--interval", "0.9")


def test_a_bad_study_is_refused_and_a_test_without_events_is_not(study, command, refused):
    run = ("run", "study.csv", "--target", "died", *QUICK)
    study.assign(days=study.days.mask(study.index == 3, -1)).to_csv("study.csv", index=False)
    assert "needs time" in refused(*run, "--set", "task=survival")
    assert "'days' is negative on line 5" in refused(*run, "--set", "time=days")
    study.to_csv("study.csv", index=False)
    study.assign(died="no").to_csv("alive.csv", index=False)
    assert command(*run, "--set", "time=days", "--set", "test_data=alive.csv").status == 0
    assert "no events in these rows" in Path("run/report.html").read_text()


def test_claims_with_exposure_and_a_constraint(policies, command, refused):
    policies.to_csv("policies.csv", index=False)
    model = (
        "model.loss=tweedie",
        "model.power=1.2",
        "model.offset=log(years)",
        "model.monotonic_cst={x0: 1}",
    )
    run = ("run", "policies.csv", "--target", "claims", *QUICK, *(f"--set={each}" for each in model))
    outcome = command(*run)
    assert "+ log(years)" in outcome.out and "GLM, test rows" in outcome.out and "deviance" in outcome.out
    assert feat.load("run/model.json").monotonic_cst == {"x0": 1}
    policies.assign(years=policies.years.mask(policies.index == 9, 0)).to_csv("policies.csv", index=False)
    assert "line 11" in refused(*run) and "'years' is 0" in refused("predict", "run", "policies.csv")


def test_intervals_read_a_column_that_the_formula_does_not(command):
    X = table(600, 2)
    X.assign(y=5 * X.x0 + np.exp(0.5 * X.x1) * noise(600)).to_csv("rows.csv", index=False)
    assert command("run", "rows.csv", "--target", "y", *QUICK).status == 0
    assert command("predict", "run", "rows.csv", "--interval", "0.8", "-o", "out.csv").status == 0
    written = pd.read_csv("out.csv")
    assert written.columns.tolist() == ["prediction", "low", "high"]
    np.testing.assert_allclose(written[["low", "high"]], feat.load("run/model.json").predict_interval(X, 0.8))
    assert np.corrcoef(written.high - written.low, X.x1)[0, 1] > 0.8
