"""What fairness costs on `adult`: the gap between groups and the balanced accuracy, on test rows.

python benchmarks/fairness.py --data FOLDER [--protected sex race] [--balanced]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

from feat import FeatClassifier

SPLITS = (23654, 15795, 860)
TRAINING_ROWS = 10_000
TOLERANCE = 0.02  # of balanced accuracy
LEAST_ROWS = 20


def gap(wrong: pd.Series, y: pd.Series, protected: pd.DataFrame) -> float:
    """The largest difference in false positive or false negative rate between two groups of one column."""
    gaps = []
    for name in protected:
        cells = wrong.groupby([y, protected[name]]).agg(["mean", "size"])
        gaps.append(cells["mean"][cells["size"] >= LEAST_ROWS].groupby(level=0).agg(np.ptp).max())
    return float(max(gaps))


def measure(model: FeatClassifier, X: pd.DataFrame, y: pd.Series, protected: list[str]) -> dict[str, float]:
    predicted = model.predict(X)
    return {"accuracy": balanced_accuracy_score(y, predicted), "gap": gap(y != predicted, y, X[protected])}


def one_split(table: pd.DataFrame, seed: int, protected: list[str], **params: Any) -> pd.DataFrame:
    X, y = table.drop(columns="target"), table["target"]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=seed)
    X, y = X[:TRAINING_ROWS], y[:TRAINING_ROWS]
    plain = measure(FeatClassifier(**params).fit(X, y), X_test, y_test, protected)
    fair = FeatClassifier(protected_groups=protected, **params).fit(X, y)
    front = pd.DataFrame([measure(fair.select(i), X_test, y_test, protected) for i in fair.archive_.index])
    close = front[front["accuracy"] >= plain["accuracy"] - TOLERANCE]
    rows = {
        "plain": plain,
        "default": measure(fair, X_test, y_test, protected),
        "best of the front": close.sort_values("gap").iloc[0].to_dict() if len(close) else {},
    }
    return pd.DataFrame(rows).T.assign(share_of_gap=lambda found: found["gap"] / plain["gap"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds classification/adult.tsv.gz")
    parser.add_argument("--protected", nargs="+", default=["sex"])
    parser.add_argument("--balanced", action="store_true", help="fit with class_weight='balanced'")
    parser.add_argument("--gens", type=int, default=300)
    options = parser.parse_args()
    table = pd.read_csv(options.data / "classification" / "adult.tsv.gz", sep="\t")
    params = {"gens": options.gens, "class_weight": "balanced" if options.balanced else None}
    params |= {"n_jobs": 1, "device": "cpu", "random_state": 0}
    results = pd.concat({seed: one_split(table, seed, options.protected, **params) for seed in SPLITS})
    print(results.round(3), "\n\nMedians", results.groupby(level=1, sort=False).median().round(3), sep="\n")


if __name__ == "__main__":
    main()
