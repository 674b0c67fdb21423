"""Stores what users store, with the feat that is installed: `python -m tests.released.make FOLDER`.

Each folder beside this file was written by the release that it is named after, and never changes.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import joblib

from feat import FeatClassifier, FeatRegressor, Function
from feat.cli import main
from tests.released.table import X, classes, with_series, y, y_of_series

SMALL = {"gens": 14, "pop_size": 32, "n_jobs": 1, "random_state": 0, "device": "cpu"}
HYPOT = Function("hypot", "sqrt(a**2 + b**2)")
CASES = {
    "regressor": (FeatRegressor(**SMALL), X, y),
    "classifier": (FeatClassifier(**SMALL), X, classes),
    "fairness": (FeatClassifier(protected_groups=["town"], **SMALL), X, y > 4),
    "series": (FeatRegressor(**SMALL), with_series, y_of_series),
    "function": (FeatRegressor(functions=["add", "mul", HYPOT], **SMALL), X, (X.a**2 + X.b**2) ** 0.5),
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


def answers(model, table):
    """What each row of the archive predicts for a few rows."""
    rows = (model.select(row) for row in range(len(model.archive_)))
    return [getattr(row, "predict_proba", row.predict)(table[::20]).tolist() for row in rows]


def make(folder):
    folder.mkdir(parents=True)
    os.chdir(folder)
    expected = {}
    for name, (model, table, target) in CASES.items():
        model.fit(table, target).save(f"{name}.json")
        joblib.dump(model, f"{name}.joblib", compress=3)
        expected[name] = answers(model, table)
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    FeatRegressor(checkpoint="checkpoint", **SMALL).fit(X, y)
    FeatRegressor(checkpoint="weighted", **SMALL).fit(X, y, sample_weight=1 + X.index % 3)
    X.assign(y=y).to_csv("table.csv", index=False)
    Path("config.yaml").write_text(CONFIG)
    assert main(["run", "config.yaml"]) == 0
    shutil.move("run/checkpoint", "run-checkpoint")
    shutil.rmtree("run")


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute())
