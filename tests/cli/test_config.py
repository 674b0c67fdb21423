import subprocess
import sys
from pathlib import Path

import pytest

from feat.cli.config import load_config
from feat.cli.estimator import build_estimator, resolve_parameters

BASE = "data: t.csv\ntarget: y\n"


def config_of(text, *changes):
    Path("c.yaml").write_text(text)
    return load_config(Path("c.yaml"), None, None, changes)


def test_tables_are_relative_to_the_config_and_the_output_to_the_working_directory(configs):
    config = load_config(configs / "concrete.yaml", None, None, [])
    assert config.data == (configs.parent / "examples/data/concrete.csv").resolve()
    assert config.output == Path("runs/concrete")
    assert load_config(configs / "concrete.yaml", None, None, ["data=t.csv"]).data == Path.cwd() / "t.csv"


def test_values_mean_what_people_expect_and_survive_being_written_back():
    changes = ["model.max_time=1e2", "read.decimal=,", "read.separator=|", "drop=[on, 2020, '1e3']"]
    config = config_of("\ufeffdata: t.csv\ntarget: no\nmodel:\n  class_weight: {yes: 2}\n", *changes)
    assert config.target == ["no"] and config.drop == ["on", "2020", "1e3"]
    assert config.model == {"class_weight": {"yes": 2}, "max_time": 100}
    assert config.read == {"decimal": ",", "separator": "|"}
    assert config_of(config.to_yaml()) == config


def test_a_config_can_name_a_linear_model_and_compose_a_function():
    text = BASE + "model:\n  ml: {Ridge: {alpha: 3}}\n  functions: [add, hypot: sqrt(a**2 + b**2)]\n"
    estimator = build_estimator(resolve_parameters(config_of(text).model, "regression"), "regression")
    assert estimator.ml.alpha == 3 and estimator.random_state == 0
    assert estimator.functions[1].formula == "sqrt(a**2 + b**2)"


FAULTS = {
    "Did you mean 'target'": BASE + "taget: y",
    "Did you mean 'max_time'": BASE + "model: {maxtime: 3}",
    "Did you mean 'sin'": BASE + "model: {functions: [sinn]}",
    "Did you mean 'Ridge'": BASE + "task: regression\nmodel: {ml: Ridg}",
    "Did you mean 'decimal'": BASE + "read: {decimals: ','}",
    "Did you mean 'time'": BASE + "events: {data: t.csv, tim: day}",
    "Did you mean 'regression'": BASE + "task: regresion",
    "Did you mean 't.csv'": "data: tt.csv\ntarget: y",
    "Column 'prise' is not in t.csv. Did you mean 'price'": "data: t.csv\ntarget: prise",
    "Column 'zzz' is not in t.csv": BASE + "drop: [zzz]",
    "only one of a target": BASE + "weight: y",
    "no column left": BASE + "drop: [price]",
    "does not apply to classification": BASE + "task: classification\nmodel: {loss: huber}",
    "parsimony must be": BASE + "model: {parsimony: lots}",
    "test_size must be": BASE + "test_size: 25",
    "leaves too little": BASE + "test_size: 0.9",
    "drop must be a column's name": BASE + "drop: {a: 1}",
    "read must hold settings": BASE + "read: 3",
    "no target": "data: t.csv",
    "must hold settings": "- a",
    "line 3, is not valid YAML for a config: 'target' is set twice": BASE + "target: z",
    "not valid YAML": BASE + "drop: [a",
    "could not determine a constructor": BASE + "drop: !!python/name:len",
    "no *aliases": BASE + "drop: &a [x]\ngroup: *a",
    "at most 20 levels": BASE + "drop: " + "[" * 500,
    "the limit is 1,000,000 bytes": BASE + "#" * 1_000_000,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_config_gets_one_message_and_leaves_nothing(refused, message):
    Path("t.csv").write_text("price,y\n1,2.5\n2,3\n3,5\n")
    Path("c.yaml").write_text(FAULTS[message])
    assert message in refused("run", "c.yaml")
    assert not Path("runs").exists()


def test_faulty_arguments(refused):
    assert "--target COLUMN" in refused("run", "t.csv")
    assert "KEY=VALUE" in refused("run", "t.csv", "--set", "model.gens")
    assert "absent.yaml: No such file" in refused("run", "absent.yaml")


def test_help_imports_nothing_heavy():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "feat", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(name in ran.stdout for name in ["run", "predict", "transform", "show", "export", "doctor"])
    assert not any(name in ran.stderr for name in ["numpy", "pandas", "sklearn", "matplotlib"])
