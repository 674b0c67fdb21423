"""Stores what users store, with the feat that is installed: `python -m tests.released.make FOLDER`.

Each folder beside this file was written by the release that it is named after, and never changes. An older
release has fewer cases.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import joblib

from feat import FeatClassifier, FeatRegressor, FeatSurvival, FeatTransformer, Function
from feat.cli import main
from tests.released import table
from tests.released.table import X, classes, with_series, y, y_of_series, zoned

SMALL = {"gens": 14, "pop_size": 32, "n_jobs": 1, "random_state": 0, "device": "cpu"}
HYPOT = Function("hypot", "sqrt(a**2 + b**2)")
RATED = {"offset": "log(exposure)", "monotonic_cst": {"a": 1}}
BY_CLOCK = ["a*(hour(seen) - 12)", "(b - 3)*(weekday(seen) - 3)"]
CASES = {
    "regressor": (FeatRegressor(**SMALL), X, y),
    "classifier": (FeatClassifier(**SMALL), X, classes),
    "fairness": (FeatClassifier(protected_groups=["town"], **SMALL), X, y > 4),
    "series": (FeatRegressor(**SMALL), with_series, y_of_series),
    "function": (FeatRegressor(functions=["add", "mul", HYPOT], **SMALL), X, (X.a**2 + X.b**2) ** 0.5),
    "warm": (FeatRegressor(warm_start=True, **SMALL), X, y),
    "zoned-regressor": (FeatRegressor(monotonic_cst={"a": 1}, **SMALL), zoned, table.load),
    "zoned-poisson": (FeatRegressor(loss="poisson", **RATED, **SMALL), zoned, table.claims),
    "zoned-classifier": (FeatClassifier(**RATED, **SMALL), zoned, table.lapsed),
    "zoned-survival": (FeatSurvival(**RATED, **SMALL), zoned, table.lives),
    "zoned-transformer": (FeatTransformer(starting_features=BY_CLOCK, **SMALL), zoned, table.by_clock),
}
# For each folder of checkpoints: the estimator, the target and the sample weights.
CHECKPOINTS = {
    "checkpoint": (FeatRegressor, y, None),
    "weighted": (FeatRegressor, y, 1 + X.index % 3),
    "classes": (FeatClassifier, classes, None),
}
CONFIG = """\
data: table.csv
target: y
drop: [sold]
test_size: 0.2
output: run
model:
  gens: 6
  pop_size: 16
  n_jobs: 1
  device: cpu
  ml: {Ridge: {alpha: 0.01}}
  functions: [add, mul, div, hypot: sqrt(a**2 + b**2)]
"""


def answers(model, rows):
    """What each row of the archive predicts for a few rows; or a transformer's features."""
    if isinstance(model, FeatTransformer):
        return model.transform(rows[::20])[model.features_.name].to_numpy().tolist()
    archive = (model.select(row) for row in range(len(model.archive_)))
    return [getattr(each, "predict_proba", each.predict)(rows[::20]).tolist() for each in archive]


def other_answers(model, rows):
    """What else the chosen model says of those rows."""
    found, rows = {}, rows[::20]
    if isinstance(model, FeatTransformer):
        return {"gain": model.gain_}
    if isinstance(model, FeatRegressor):
        found["intervals"] = model.predict_interval(rows, 0.8).tolist()
    if isinstance(model, FeatSurvival):
        found["survival"] = model.predict_survival(rows, [0.01, 0.1, 0.4]).tolist()
    return found | {
        "features": model.transform(rows).tolist(),
        "reasons": model.explain(rows).values.tolist(),
    }


def make(folder):
    folder.mkdir(parents=True)
    os.chdir(folder)
    expected, others = {}, {}
    for name, (model, rows, target) in CASES.items():
        model.fit(rows, target).save(f"{name}.json")
        joblib.dump(model, f"{name}.joblib", compress=3)
        expected[name] = answers(model, rows)
        others[name] = other_answers(model, rows)
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    Path("others.json").write_text(json.dumps(others) + "\n")
    for name, (kind, target, weights) in CHECKPOINTS.items():
        kind(checkpoint=name, **SMALL).fit(X, target, sample_weight=weights)
    # In six digits, which every version of pandas reads alike.
    X.assign(y=y).to_csv("table.csv", index=False, float_format="%.6g")
    Path("config.yaml").write_text(CONFIG)
    assert main(["run", "config.yaml"]) == 0
    shutil.move("run/checkpoint", "run-checkpoint")
    written = Path("run/config.yaml").read_text()
    Path("run-config.yaml").write_text(written.replace(f"{folder}{os.sep}", ""))
    shutil.rmtree("run")


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute())
