"""The accuracy benchmark follows its protocol and resumes, on a toy folder."""

import json

import numpy as np
import pandas as pd
import pytest
import sympy

from benchmarks import accuracy, protocol


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(80, 2)), columns=["a", "b"])
    (tmp_path / "small").mkdir()
    table.assign(target=table["a"] - 2 * table["b"]).to_csv(
        tmp_path / "small/line.tsv.gz", sep="\t", index=False
    )
    (tmp_path / "feynman.csv").write_text("law,formula,ranges\nwork,F*d,F:1:5 d:1:5\n")
    return tmp_path


def test_a_second_run_adds_only_the_missing_fits(data, capsys):
    common = ["--data", str(data), "--output", str(data / "out"), "--groups", "small", "--threads", "1"]
    accuracy.main([*common, "--tools", "ridge", "--splits", "2"])
    first = (data / "out/fits.jsonl").read_text()
    accuracy.main([*common, "--tools", "ridge", "feat", "--splits", "2"])
    both = (data / "out/fits.jsonl").read_text()
    fits = pd.DataFrame(map(json.loads, both.splitlines()))
    assert both.startswith(first) and list(fits["tool"]) == ["ridge", "ridge", "feat", "feat"]
    assert (fits["score"] > 0.99).all() and (data / "out/accuracy.png").stat().st_size
    assert "blow-ups" in capsys.readouterr().out


def test_a_law_must_be_both_exact_and_short(data):
    (law,) = protocol.cases(data, "laws")
    assert protocol.size_of(law.law) == 3 and np.allclose(law.y_test, law.X_test["F"] * law.X_test["d"])
    fits = [(law.y_test, 11), (law.y_test, 12), (law.y_test + 1e-4 * law.y_test.std(), 3)]
    assert [law.points(predicted, size, law.law) for predicted, size in fits] == [1, 0, 0]


@pytest.mark.parametrize("group", ["noise-0.01", "noise-0.1"])
def test_under_noise_a_look_alike_is_no_law(data, group):
    (law,) = protocol.cases(data, group)
    assert not np.allclose(law.y, law.X["F"] * law.X["d"])
    look_alike, F, d = sympy.sympify("100*sin(F*d/100)"), law.X_test["F"], law.X_test["d"]
    assert law.points(F * d, 3, law.law) == 1
    assert law.points(F * d, 3, look_alike) == law.points(F * d, 9, law.law) == 0
    assert law.points(1.05 * F * d, 3, law.law) == 0


def test_a_group_scores_the_mean_of_its_sets_medians():
    scores = {"a": [0.9, 0.8, -3.0], "b": [0.2, 0.4, 0.3]}
    fits = pd.DataFrame(
        {"group": "g", "tool": "feat", "set": name, "split": split, "score": score, "points": max(score, 0)}
        for name, row in scores.items()
        for split, score in enumerate(row)
    ).assign(size=5, seconds=1)
    row = accuracy.summarise(fits).loc["g", "feat"]
    assert row["score"] == pytest.approx(0.55) and row["blow-ups"] == 1
