"""The accuracy benchmark follows its protocol and resumes, on a toy folder."""

import json

import numpy as np
import pandas as pd
import pytest
import sympy

from benchmarks import accuracy, forms, protocol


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


def test_a_law_with_real_ranges_may_use_no_idle_column(data):
    (data / "srsd.csv").write_text(
        "law,difficulty,formula,ranges\nroot,easy,n*sqrt(q),n:1:9:int q:1:100:log+-\n"
    )
    (law,) = protocol.cases(data, "srsd")
    assert len(law.y) == 2000 and (law.X["q"] > 0).all() and set(law.X["n"]) == set(range(1, 10))
    assert law.points(law.y_test, 5, law.law) == 1
    assert law.points(law.y_test * 1.0001, 5, law.law) == 0
    assert law.points(law.y_test, 5, law.law + sympy.Symbol("idle1")) == 0


def test_a_form_counts_only_with_the_certified_errors(data):
    (data / "forms").mkdir()
    lines = ["set,form,far_start,near_start,certified,std_errors"]
    for name, error in {"right": (1 / 3) ** 0.5 / 2, "wrong": 0.3}.items():
        table = pd.DataFrame({"x": [1, 1, -1, -1], "target": [2.5, 1.5, -2.5, -1.5]})
        table.to_csv(data / f"forms/{name}.tsv.gz", sep="\t", index=False)
        lines.append(f"{name},b1*x,90,1,2,{error}")
    (data / "forms.csv").write_text("\n".join(lines))
    counts = pd.DataFrame(forms.fits(data)).groupby("set")["counts"].sum()
    assert counts.to_dict() == {"right": 6, "wrong": 2}
