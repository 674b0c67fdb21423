"""optbinning's scorecard, for `sign_off.py`. It runs in an environment of its own: `pip install optbinning`.

Usage: optbinning_peer.py TRAIN.csv TEST.csv, with a 0/1 column `target`. It prints the card's number of rows,
and then a risk for each test row.
"""

import sys

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression


def main() -> None:
    train, test = (pd.read_csv(path) for path in sys.argv[1:])
    y, texts = train.pop("target"), list(train.select_dtypes(exclude="number"))
    train, test = (part[list(train)].astype(dict.fromkeys(texts, object)) for part in (train, test))
    binning = BinningProcess(list(train), categorical_variables=texts)
    card = Scorecard(binning, LogisticRegression(max_iter=1000)).fit(train, y, metric_missing="empirical")
    print((card.table("detailed")["Count"] > 0).sum(), *card.predict_proba(test)[:, 1], sep="\n")


if __name__ == "__main__":
    main()
