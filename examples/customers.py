"""Which customers will buy in the next 90 days? From their transactions, which are simulated here."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import feat

CUSTOMERS, DAYS = 1500, 900
FIRST_DAY = pd.Timestamp("2022-01-01")


def transactions() -> pd.DataFrame:
    """Each customer buys at their own rate until they leave, and those who often get refunds leave sooner."""
    rng = np.random.default_rng(0)
    refund_rate = rng.beta(1, 5, CUSTOMERS)
    stay = rng.exponential(1500 * np.exp(-4 * refund_rate)).clip(30, DAYS)
    ids = np.repeat(range(CUSTOMERS), 1 + rng.poisson(rng.gamma(2, 0.015, CUSTOMERS) * stay))
    return pd.DataFrame(
        {
            "customer": ids,
            "date": FIRST_DAY + pd.to_timedelta((rng.random(len(ids)) * stay[ids]).round(), "D"),
            "spend": rng.lognormal(3, 0.6, len(ids)).round(2),
            "kind": np.where(rng.random(len(ids)) < refund_rate[ids], "refund", "sale"),
        }
    )


def customers_on(day: str, events: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    now = pd.Timestamp(day)
    rows = pd.DataFrame({"customer": range(CUSTOMERS), "now": now})
    coming = events[events.date.between(now, now + pd.Timedelta(days=90), inclusive="left")]
    X = feat.attach_series(rows, events, on="customer", time="date", before="now")
    return X[["spend", "kind"]], rows.customer.isin(coming.customer).rename("buys")


def main() -> None:
    events = transactions()
    model = feat.FeatClassifier(random_state=0).fit(*customers_on("2023-07-01", events))
    print(model.get_model())
    X, y = customers_on("2024-01-01", events)
    print(
        f"\nAUC on the same customers half a year later: {roc_auc_score(y, model.predict_proba(X)[:, 1]):.3f}"
    )


if __name__ == "__main__":
    main()
