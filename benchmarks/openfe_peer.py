"""OpenFE at its defaults on one thread, for `benchmarks.features`. It needs an environment of its own:

python -m venv FOLDER
FOLDER/bin/pip install openfe matplotlib "scikit-learn<1.6" "pandas<2.3" "lightgbm<4.6"

It reads `given.pickle` in the working directory, and writes `found.pickle`.
"""

import os

import pandas as pd
from openfe import OpenFE, transform, tree_to_formula

FEATURES = 10  # as in its own example


def cpu_seconds() -> float:
    """It does its work in child processes."""
    return sum(os.times()[:4])


if __name__ == "__main__":
    X, y, X_test, task = pd.read_pickle("given.pickle")
    began = cpu_seconds()
    best = OpenFE().fit(X, y, task=task, n_jobs=1, verbose=False)[:FEATURES]
    seconds = cpu_seconds() - began
    tables = transform(X, X_test, best, n_jobs=1)
    pd.to_pickle((*tables, list(map(tree_to_formula, best)), seconds), "found.pickle")
