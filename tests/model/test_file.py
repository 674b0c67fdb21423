import json
import subprocess
import sys
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from feat.data.schema import Schema
from feat.errors import InputError
from feat.model.file import Stored, checksum, read, write
from feat.model.fitted import Link, Result
from feat.model.params import UNSAVED
from feat.model.text import describe, equation
from feat.program.expression import column, effect
from feat.program.function import Function
from feat.program.parse import parse
from tests.programs import INPUTS, ODD_TEXTS, every_node, every_table, model_of, random_columns

VERSION_1 = Path(__file__).with_name("version-1.json")
SCHEMA = Schema(tuple(item.column for item in INPUTS), True, ODD_TEXTS, ("x0",))
COLUMNS = random_columns(np.random.default_rng(0), 10)


def stored_of(*front, params=None):
    history = ({"generation": np.int64(0), "loss": np.inf}, {"generation": 1, "loss": np.float32(0.5)})
    name = "FeatClassifier" if front[0].classes else "FeatRegressor"
    return Stored(name, params or {}, SCHEMA, Result(front, len(front) - 1, history, "gens", "cpu"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def test_every_node_comes_back_exactly(path):
    rng = np.random.default_rng(0)
    formulas = [*every_node(rng), *every_table(), effect(4, [0.5, -1 / 3, 0.0])]
    model = model_of(formulas, rng.normal(size=len(formulas)), 0.1, bounds=(-9.0, 9.0))
    write(stored_of(model_of([column(0)]), model), path)
    loaded = read(path)
    assert (loaded.schema, loaded.result.model.inputs) == (SCHEMA, INPUTS)
    assert loaded.result.model.features == model.features
    assert np.array_equal(loaded.result.model.linear(COLUMNS, 10), model.linear(COLUMNS, 10))
    assert loaded.result.history[1] == {"generation": 1, "loss": 0.5}


@pytest.mark.parametrize("classes", [(False, True), (0, 2**62), (1.0, 2.5), ("1", "größe"), (b"a", b"\xff")])
def test_labels_come_back_as_given(path, classes):
    write(stored_of(model_of([column(0)], link=Link.LOGIT, classes=classes)), path)
    assert repr(read(path).result.model.classes) == repr(classes)


def test_other_labels_come_back_as_text(path):
    write(
        stored_of(model_of([column(0)], link=Link.LOGIT, classes=(pd.Interval(0, 1), pd.Interval(1, 2)))),
        path,
    )
    assert read(path).result.model.classes == ("(0, 1]", "(1, 2]")


def test_parameters_come_back_unless_they_are_code(path):
    kept = {"gens": np.int64(3), "class_weight": {0: 1.0, 1: 2.0}, "ml": None, "starting_features": ["x0"]}
    kept["functions"] = ["sin", Function("f", "a*b")]
    signs = pd.Series({"x1": 1, "x0": -1})
    others = {"callback": print, "scorer": print, "monotonic_cst": signs, "estimator": Lasso(0.1)}
    write(stored_of(model_of([column(0)]), params=kept | others), path)
    params = read(path).params
    assert params.pop("monotonic_cst").equals(signs) and repr(params.pop("estimator")) == "Lasso(alpha=0.1)"
    assert params == kept | {"callback": None, "scorer": UNSAVED}


@pytest.mark.parametrize("name", ["utils.Bunch", "linear_model.lasso_path", "pipeline.Pipeline", "", "svm"])
def test_a_file_can_name_nothing_but_an_estimator(path, name):
    content = json.loads(VERSION_1.read_text())["content"]
    rewrite(path, content | {"params": {"ml": {"sklearn": name, "params": {"pairs": []}}}})
    assert read(path).params == {"ml": UNSAVED}


def test_a_version_1_file_loads_without_the_heavy_libraries():
    assert equation(read(VERSION_1).result.model) == '2*x0*x1 - 0.5*max(0, x2 - 1) + 3*(town == "Bath") + 1'
    heavy = "{'numba', 'cupy', 'sympy'} & set(sys.modules)"
    script = f"import sys; from feat.model.file import read; read(sys.argv[1]); assert not {heavy}"
    subprocess.run([sys.executable, "-c", script, VERSION_1], check=True)


def test_layout_and_a_byte_order_mark_do_not_matter(path):
    path.write_text(json.dumps(json.loads(VERSION_1.read_text()), indent=4, sort_keys=True), "utf-8-sig")
    assert read(path).result.model.features == read(VERSION_1).result.model.features


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[1]", "not a feat model"),
        (lambda text: "[" * 100_000, "too deeply"),
        (lambda text: text.replace("-0.5", "NaN"), "not valid JSON"),
        (lambda text: text.replace("-0.5", "-0.6"), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer.*Upgrade"),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, change, message):
    path.write_text(change(VERSION_1.read_text()))
    with pytest.raises(InputError, match=message):
        read(path)


def rewrite(path, content):
    path.write_text(
        json.dumps({"format": "feat-model", "version": 1, "checksum": checksum(content), "content": content})
    )


def test_a_formula_that_is_too_deep_is_refused(path):
    content = json.loads(VERSION_1.read_text())["content"]
    feature = content["front"][0]["features"][0]
    for _ in range(101):
        feature["expression"] = {"node": "sin", "of": [feature["expression"]]}
    rewrite(path, content)
    with pytest.raises(InputError, match="too deep"):
        read(path)


def places(data):
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for key in keys:
        yield data, key
        yield from places(data[key])


def test_any_changed_field_under_a_fresh_checksum_is_refused_or_still_a_working_model(path):
    content = json.loads(VERSION_1.read_text())["content"]
    refused = 0
    for holder, key in list(places(content)):
        original = holder[key]
        for wrong in (None, -1, 4, 10**400, "and", [], {}, [[]], True):
            holder[key] = wrong
            rewrite(path, content)
            try:
                front = read(path).result.front
            except InputError:
                refused += 1
                continue
            assert all(describe(model) and np.isfinite(model.linear(COLUMNS, 10)).all() for model in front)
        holder[key] = original
    assert refused > 500


def test_a_model_that_would_not_load_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(InputError, match="finite"):
        write(stored_of(replace(model_of([column(0)]), intercept=np.array([np.nan]))), path)
    assert path.read_text() == "old"


def test_the_training_ranges_come_back(path):
    inputs = (replace(INPUTS[0], span=(0.5, 9.0)), *INPUTS[1:])
    write(stored_of(model_of([column(0)], inputs=inputs)), path)
    assert json.loads(path.read_text())["version"] == 3
    assert [item.span for item in read(path).result.model.inputs[:2]] == [(0.5, 9.0), None]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("fill", "1", r"expected `float`, got `str` - at `front\[0\].features\[0\].fill`"),
        ("bounds", [2, 1], "'bounds' are in the wrong order"),
        ("expression", [0, [], 1, 1, 99], "a node must be an object"),
    ],
)
def test_an_error_names_the_field(path, key, value, message):
    content = json.loads(VERSION_1.read_text())["content"]
    content["front"][0]["features"][0][key] = value
    rewrite(path, content)
    with pytest.raises(InputError, match=f"is damaged: {message}"):
        read(path)


@pytest.mark.parametrize(
    ("number", "place", "value", "message"),
    [
        (0, ["expression", "knots"], [0, 0, 1, 2, 3], "'knots' must rise"),
        (0, ["expression", "table"], [1.0], "a number for each knot"),
        (1, ["expression", "table"], [1.0] * 8, "a number for each level"),
        (1, ["expression", "of", 1, "knots"], [], "'knots' must rise"),
        (2, ["edges"], [[0, 0.5]], "'edges' names no logarithm"),
        (2, ["edges"], [[7, 0.5]], "'edges' names no logarithm"),
        (2, ["edges"], [[1, -0.5]], "must not be negative"),
        (2, ["held"], [[9, 0.0, 1.0]], "'held' needs a known input"),
    ],
)
def test_a_damaged_table_or_guard_is_refused(path, number, place, value, message):
    model = model_of([*every_table()[0:3:2], parse("log(x0)", INPUTS)])
    model = replace(model, features=(*model.features[:2], replace(model.features[2], edges=((1, 0.5),))))
    write(stored_of(model), path)
    assert read(path).result.model.features == model.features
    content = json.loads(path.read_text())["content"]
    reduce(getitem, place[:-1], content["front"][0]["features"][number])[place[-1]] = value
    rewrite(path, content)
    with pytest.raises(InputError, match=f"damaged.*{message}"):
        read(path)
