from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from feat.cli import main

QUICK = [f"--set=model.{each}" for each in ("gens=3", "pop_size=32", "n_jobs=1", "device=cpu")]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def _command(*arguments):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()) as err:
        status = main(
            [*map(str, arguments[:2]), *(QUICK * (arguments[0] == "run")), *map(str, arguments[2:])]
        )
    return Outcome(status, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def command():
    """Runs `feat` in this process. A run's search is a small one."""
    return _command


@pytest.fixture(scope="session")
def refused():
    """Runs `feat`, checks that it ends with status 2 and one message, and returns that."""

    def run(*arguments):
        status, out, err = _command(*arguments)
        assert (status, out, err.count("Error: ")) == (2, "", 1), err
        return err.splitlines()[-1]

    return run


@pytest.fixture(scope="session")
def configs():
    return Path(__file__).parents[2] / "configs"


@pytest.fixture(scope="session")
def houses():
    """A table with gaps, text, dates and names that look like markup."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "[bold]area": rng.uniform(30, 200, 200).round(1),
            "age": np.where(rng.random(200) < 0.1, np.nan, rng.integers(0, 80, 200)),
            "town": rng.choice(["[/red]", "=Bath", "Cork"], 200),
            "sold": pd.to_datetime("2020-01-01") + pd.to_timedelta(rng.integers(0, 999, 200), "D"),
            "owner": rng.integers(0, 40, 200),
        }
    )
    price = 2 * table["[bold]area"] - 2 * table.age.fillna(40) + 90 * (table.town == "[/red]")
    return table.assign(price=(price + rng.normal(0, 5, 200)).round(2))


@pytest.fixture(scope="session")
def house_run(houses, tmp_path_factory):
    """The folder of a finished run, with its table beside it, and what the run printed."""
    root = tmp_path_factory.mktemp("houses")
    houses.to_csv(root / "houses.csv", index=False)
    outcome = _command("run", root / "houses.csv", "--target", "price", "--output", root / "run")
    assert outcome.status == 0, outcome.err
    return root / "run", outcome


@pytest.fixture(scope="session")
def penguin_run(configs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("penguins")
    outcome = _command("run", configs / "penguins.yaml", "--output", folder)
    assert outcome.status == 0, outcome.err
    return folder


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
