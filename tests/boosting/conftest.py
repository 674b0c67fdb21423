import numpy as np
import pandas as pd
import pytest

from feat import FeatTransformer


def _loans(rows, seed=0):
    """Risk follows debt over income, and spending against the branch's mean. Names look like markup."""
    rng = np.random.default_rng(seed)
    branch = rng.integers(60, size=rows)
    usual, own = np.random.default_rng(9).normal(20, 5, 60)[branch], rng.normal(size=rows)
    X = pd.DataFrame(
        {
            "debt": rng.lognormal(3, 1, rows),
            "income": rng.lognormal(3, 1, rows),
            "<b>spent": usual + own,
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(20, 70, rows)),
            "branch": pd.Categorical([f"o'{k}" for k in branch]),
        }
    )
    ratio = np.log(X.debt / X.income)
    return X, (2 * np.sin(1.5 * ratio) + own + rng.normal(0, 0.3, rows)).rename("risk")


@pytest.fixture(scope="session")
def loans():
    return _loans


@pytest.fixture(scope="session")
def quick():
    return {"gens": 4, "pop_size": 32, "n_jobs": 1, "device": "cpu", "random_state": 0}


@pytest.fixture(scope="session")
def fitted(quick):
    return FeatTransformer(max_dim=2, **quick).fit(*_loans(1500))
