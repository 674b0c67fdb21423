import json
import signal
from pathlib import Path

import pytest

import feat
from feat.cli.outputs import FILES
from feat.runs.checkpoint import Checkpointer


@pytest.fixture
def run(houses):
    houses.to_csv("houses.csv", index=False)
    return "run", "houses.csv", "--target=price", "--output=out"


def outputs():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def signal_at(monkeypatch, number, generation):
    keep = Checkpointer.keep_if_due

    def keep_and_signal(keeper, state):
        keep(keeper, state)
        if state.generation == generation:
            signal.raise_signal(number)

    monkeypatch.setattr(Checkpointer, "keep_if_due", keep_and_signal)


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_a_marked_model_and_the_run_resumes(
    run, command, house_run, monkeypatch, number, status
):
    signal_at(monkeypatch, number, 2)
    stopped = command(*run, "--resume")
    assert stopped.status == status and "starts afresh" in stopped.err and "--resume" in stopped.err
    assert all(Path("out", name).exists() for name in FILES)
    assert feat.load("out/model.json").stop_reason_ == "interrupted"
    assert json.loads(Path("out/metrics.json").read_text())["test"]["r2"] > 0.5
    assert "interrupted" in command("show", "out").out

    resumed = command(*run, "--resume")
    assert resumed.status == 0 and "Resuming at generation 2\n" in resumed.err
    assert Path("out/archive.csv").read_bytes() == (house_run[0] / "archive.csv").read_bytes()


def test_a_shorter_run_keeps_a_longer_run_s_checkpoint(run, command, monkeypatch):
    def resumed_at(gens):
        return command(*run, "--resume", f"--set=model.gens={gens}").err

    assert command(*run, "--set=model.gens=9").status == command(*run, "--set=model.gens=2").status == 0
    assert "Resuming at generation 2\n" in resumed_at(4)
    assert "Resuming at generation 9\n" in resumed_at(10)

    with monkeypatch.context() as patch:
        signal_at(patch, signal.SIGINT, 3)
        assert command(*run, "--set=model.gens=10").status == 130
    assert "Resuming at generation 10\n" in resumed_at(11)


def test_a_signal_while_the_table_is_read_ends_the_run_at_once(run, command, monkeypatch):
    monkeypatch.setattr("feat.cli.run.Dataset", lambda config: signal.raise_signal(signal.SIGTERM))
    assert command(*run) == (143, "", "Interrupted before any results were written.\n")
    assert not Path("out").exists()


def test_a_checkpoint_that_does_not_suit_is_refused_and_nothing_is_lost(run, command, refused, houses):
    assert command(*run).status == 0
    before = outputs()
    assert "other settings (pop_size was 32)" in refused(*run, "--resume", "--set=model.pop_size=16")
    assert "generation 3, past gens=2" in refused(*run, "--resume", "--set=model.gens=2")
    houses.assign(price=-houses.price).to_csv("houses.csv", index=False)
    assert "other data" in refused(*run, "--resume")
    assert outputs() == before

    houses.to_csv("houses.csv", index=False)
    (path,) = Path("out/checkpoint").iterdir()
    path.write_bytes(before[path][:1000])
    assert "cut short" in refused(*run, "--resume")
    assert outputs() == before | {path: before[path][:1000]}
    afresh = command(*run)
    assert afresh.status == 0 and "Resuming" not in afresh.err and "generation 1 " in afresh.err
