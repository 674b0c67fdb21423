"""Default fits of measured engineering tables, beside the best published test R².

python -m benchmarks.engineering --data FOLDER
"""

import argparse
from pathlib import Path

import pandas as pd

from feat import FeatRegressor

SHORT = 20  # about the size of the published models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    published = pd.read_csv(options.data / "engineering.csv", index_col="set").max(axis=1)
    for name, best in published.items():
        X = pd.read_csv(options.data / "engineering" / f"{name}.tsv.gz", sep="\t")
        y, trains = X.pop("target"), X.pop("part") == "train"
        model = FeatRegressor(n_jobs=options.threads, random_state=0).fit(X[trains], y[trains])
        short = model.select(model.archive_.query(f"nodes <= {SHORT}").index[-1])
        print(
            f"{name}: {model.score(X[~trains], y[~trains]):.4f} in "
            f"{model.archive_.query('chosen').nodes.item()} nodes, "
            f"{short.score(X[~trains], y[~trains]):.4f} within {SHORT}; published {best:.4f}"
        )


if __name__ == "__main__":
    main()
