"""Features through the model file, the exports, the report and the command line."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import feat
from feat.cli import main
from feat.errors import InputError
from feat.model.file import checksum
from feat.program.expression import column
from tests.export import engines


@pytest.fixture(scope="module")
def new(loans):
    """With a gap, a new level and a zero to divide by."""
    X = loans(12, seed=2)[0].astype({"branch": object})
    X.loc[0, "branch"], X.loc[1, "branch"], X.loc[2, "debt"] = "new", None, np.nan
    X.loc[3, ["debt", "income"]] = 0.0
    return X


@pytest.fixture(scope="module")
def empty(loans, quick):
    return feat.FeatTransformer(**quick).fit(*loans(20))


def test_a_file_and_a_pickle_give_the_same(fitted, empty, new, tmp_path):
    for model in fitted, empty:
        model.save(tmp_path / "model.json")
        for copy in feat.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
            assert copy.transform(new).equals(model.transform(new)) and copy.features_.equals(model.features_)
            assert (copy.gain_, copy.get_model(), copy.max_dim) == (
                model.gain_,
                model.get_model(),
                model.max_dim,
            )


def test_a_short_table_of_means_is_refused(fitted, tmp_path):
    fitted.save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["content"]["inputs"][-1]["table"].pop()
    path.write_text(json.dumps(document | {"checksum": checksum(document["content"])}))
    with pytest.raises(InputError, match="a number for each level"):
        feat.load(path)


@pytest.mark.parametrize("run", [engines.run_sqlite, engines.run_duckdb, engines.run_tsql, engines.run_onnx])
def test_an_export_gives_the_features_alone(fitted, new, run):
    found, expected = run(fitted._result.model, new), fitted.transform(new)
    assert list(found) == ["feat0", "feat1"]
    assert all(np.allclose(found[name], expected[name], rtol=1e-12) for name in found)


def test_a_count_is_exported(fitted, new):
    model = fitted._result.model
    counts = replace(model.inputs[-1], mean_of="", fill=0.0, table=tuple(map(float, range(1, 61))))
    feature = replace(model.features[0], expression=column(0))
    model = replace(model, inputs=(counts,), features=(feature,), coef=np.ones((1, 1)))
    expected = [1 + counts.levels.index(each) if each in counts.levels else 0 for each in new.branch]
    assert all(
        run(model, new)["feat0"].tolist() == expected for run in (engines.run_sqlite, engines.run_onnx)
    )


def test_the_python_export_has_no_predict(fitted, empty, new):
    for model in fitted, empty:
        exec(model.to_python(), module := {})
        assert "predict" not in module
        expected = model.transform(new)[model.features_.name]
        assert module["transform"](new).shape == expected.shape
        assert np.allclose(module["transform"](new), expected.astype(float))


def test_exports_of_no_features_say_so(empty):
    for export in empty.to_sql, empty.to_onnx:
        with pytest.raises(InputError, match="No feature was found"):
            export()
    assert '"debt"' in empty.to_sql(keep=["debt"])


def test_the_report_has_each_gain_and_text_stays_text(fitted, empty, tmp_path):
    fitted.report(path := tmp_path / "report.html")
    page = path.read_text(encoding="utf-8")
    assert all(f"{gain:.1%}" in page for gain in (fitted.gain_, *fitted.features_.gain))
    assert "<b>" not in page and "&lt;b&gt;spent" in page
    empty.report(path)
    assert "No feature was found" in path.read_text(encoding="utf-8")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, *changes):
        quick = ("task=features", "model.gens=4", "model.pop_size=32", "model.n_jobs=1") * line.startswith(
            "run"
        )
        status = main([*line.split(), *(f"--set={each}" for each in (*quick, *changes))])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    "changes",
    [
        [],
        [
            "model.estimator={LGBMRegressor: {n_estimators: 30, verbose: -1, n_jobs: 1}}",
            "model.cv=TimeSeriesSplit",
        ],
    ],
    ids=["default", "lightgbm"],
)
def test_a_run_and_its_commands(command, loans, new, changes, tmp_path):
    X, y = loans(1200)
    X.join(y).to_csv("loans.csv", index=False)
    new.assign(key="007").to_csv("new.csv", index=False)
    status, printed = command("run loans.csv --target risk -o out", "model.max_dim=2", *changes)
    assert status == 0 and "feat1 = " in printed and "300 test rows" in printed, printed
    metrics, model = json.loads((tmp_path / "out/metrics.json").read_text()), feat.load("out/model.json")
    assert metrics["gain"] == model.gain_ and metrics["test"]["gain"] > 0.3
    assert "300 test rows" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    status, printed = command("transform out new.csv -o more.csv")
    more = pd.read_csv("more.csv", dtype={"key": str})
    assert list(more) == [*new, "key", "feat0", "feat1"] and set(more.key) == {"007"}
    assert (
        np.allclose(more.iloc[:, -2:], model.transform(new).iloc[:, -2:]) and "1 of 12 in 'branch'" in printed
    )
    assert command("transform out new.csv --keep key")[1].startswith("key,feat0,feat1\n")
    assert model.get_model() in command("show out")[1]
    assert "CASE" in command("export out --to sql")[1]
    refusals = {
        "predict out new.csv": "feat transform",
        "export out --to latex": "python",
        "show out --row 0": "no front",
    }
    for line, advice in refusals.items():
        status, printed = command(line)
        assert status == 2 and advice in printed


def test_a_run_that_finds_nothing_passes_the_table_through(command, loans):
    X = loans(200)[0]
    X.assign(won=np.random.default_rng(0).choice(["yes", "no"], 200)).to_csv("loans.csv", index=False)
    assert "No feature was found" in command("run loans.csv --target won -o out")[1]
    assert command("transform out loans.csv -o more.csv")[0] == 0
    assert pd.read_csv("more.csv").equals(pd.read_csv("loans.csv"))
    status, printed = command("run loans.csv --target won -o out", "model.estimator=RandomForestClasifier")
    assert status == 2 and "Did you mean 'RandomForestClassifier'" in printed
