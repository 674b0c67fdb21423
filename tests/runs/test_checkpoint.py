import errno
import gc
import os
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import feat
from feat import FeatClassifier, FeatRegressor
from feat.errors import InputError
from feat.estimators.resuming import _shared_seed
from feat.runs import checkpoint
from feat.runs.checkpoint_file import load
from tests.long_runs import SMALL, X, at, fit, outcome, y

ROOT = Path(__file__).parents[2]


def saved_generations(folder):
    return sorted(load(path.read_bytes(), path).state.generation for path in folder.glob("[!.]*.ckpt"))


def generations_run(model, *data, **fit_params):
    rows = []
    model.set_params(callback=rows.append).fit(*(data or (X, y)), **fit_params)
    return [row["generation"] for row in rows]


@pytest.fixture(scope="module")
def straight():
    return outcome(fit(gens=20))


@pytest.mark.parametrize("params", [{}, {"islands": 2, "sel": "lexicase", "loss": "huber", "batch_size": 64}])
def test_resuming_within_and_between_rounds_of_both_kinds_is_exact(tmp_path, params):
    for gens in (1, 4, 7, 33, 55, 90, 121):
        fit(gens=gens, checkpoint=tmp_path, **params)
    resumed = FeatRegressor(**SMALL | params | {"n_jobs": 2}, gens=135, checkpoint=tmp_path)
    assert generations_run(resumed) == list(range(122, 136))
    assert outcome(resumed) == outcome(fit(gens=135, **params))
    assert saved_generations(tmp_path) == [135]


def test_a_new_process_resumes_exactly(tmp_path, straight):
    fit(gens=10, checkpoint=tmp_path)
    script = "import sys; from tests.long_runs import *; print(outcome(fit(gens=20, checkpoint=sys.argv[1])))"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT, text=True)
    assert printed == f"{straight}\n"


def test_a_classifier_with_a_scorer_and_groups_resumes_exactly(tmp_path):
    labels, groups = np.digitize(y, [-1, 1]), np.arange(len(y)) // 4
    model = FeatClassifier(**SMALL, scorer="neg_log_loss", gens=12)
    expected = outcome(model.fit(X, labels, groups=groups))
    model.set_params(gens=6, checkpoint=tmp_path).fit(X, labels, groups=groups)
    assert generations_run(model.set_params(gens=12), X, labels, groups=groups) == list(range(7, 13))
    assert outcome(model) == expected


def test_without_a_random_state_the_folder_keeps_the_seed(tmp_path):
    fit(gens=5, random_state=None, checkpoint=tmp_path)
    resumed = FeatRegressor(**SMALL | {"random_state": None}, gens=8, checkpoint=tmp_path)
    assert generations_run(resumed) == [6, 7, 8]
    (seed,) = os.listdir(tmp_path / "seed")
    assert outcome(resumed) == outcome(fit(gens=8, random_state=int(seed)))


def test_clones_that_start_together_agree_on_the_seed(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda seed: _shared_seed(tmp_path / "seed", seed), range(32)))) == 1
    assert os.listdir(tmp_path) == ["seed"]


def test_other_data_or_settings_get_a_file_of_their_own(tmp_path):
    fit(gens=5, checkpoint=tmp_path)
    other_settings = FeatRegressor(**SMALL, gens=2, max_dim=2, checkpoint=tmp_path)
    other_data = FeatRegressor(**SMALL, gens=3, checkpoint=tmp_path)
    assert generations_run(other_settings) == [1, 2]
    assert generations_run(other_data, X, y + (X.index == 7)) == [1, 2, 3]
    assert saved_generations(tmp_path) == [2, 3, 5]


@pytest.mark.parametrize("less", [{"gens": 6}, {"gens": 20, "max_stall": 1}])
def test_a_clone_with_less_effort_neither_takes_nor_spoils_a_further_state(tmp_path, less):
    fit(gens=20, checkpoint=tmp_path)
    (path,) = tmp_path.iterdir()
    before, clone = path.read_bytes(), FeatRegressor(**SMALL, **less, checkpoint=tmp_path)
    assert generations_run(clone)[0] == 1
    assert outcome(clone) == outcome(fit(**less))
    assert path.read_bytes() == before


def test_writes_begin_after_one_generation_and_take_a_hundredth_of_the_time(tmp_path, monkeypatch):
    now, writes, write = [0.0], [], checkpoint.Checkpointer._write

    def slow_write(*arguments, **options):
        now[0] += 1
        write(*arguments, **options)
        writes.extend(saved_generations(tmp_path))

    def slow_generation(row):
        now[0] += 10

    monkeypatch.setattr(checkpoint, "time", type("Time", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(checkpoint.Checkpointer, "_write", slow_write)
    fit(gens=25, checkpoint=tmp_path, callback=slow_generation)
    assert writes == [1, 11, 21, 25]


KILLER = """
import os, random, signal, sys, time
from feat.runs import checkpoint
from tests.long_runs import fit

checkpoint.SHORTEST_PAUSE, checkpoint.SHARE = 0, 1e9  # so that many kills land in a write
fit(gens=5)
chance = random.Random(0)
for last in range(1, 19, 2):
    ready, tell = os.pipe()
    def report(row):
        if row["generation"] >= last:
            os.write(tell, b".")
    if not (child := os.fork()):
        fit(gens=20, checkpoint=sys.argv[1], callback=report)
        os._exit(0)
    os.close(tell)
    os.read(ready, 1)
    time.sleep(chance.uniform(0, 0.008))
    os.kill(child, signal.SIGKILL)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


def test_a_search_that_is_killed_again_and_again_ends_the_same(tmp_path, straight):
    command = [sys.executable, "-c", KILLER, tmp_path]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "-9" in ran.stdout.split() and set(ran.stdout.split()) <= {"-9", "0"}, ran.stderr
    assert saved_generations(tmp_path)[0] >= 17
    assert outcome(fit(gens=20, checkpoint=tmp_path)) == straight


def test_only_old_partial_files_are_cleared_away(tmp_path):
    old, new = tmp_path / ".old.partial.ckpt", tmp_path / ".new.partial.ckpt"
    old.touch(), new.touch(), os.utime(old, (0, 0))
    fit(gens=1, checkpoint=tmp_path)
    assert (old.exists(), new.exists()) == (False, True)


def fill_disk(monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_half)


def test_a_disk_that_is_full_from_the_start_is_an_error(tmp_path, monkeypatch, recwarn):
    fit(gens=5, checkpoint=tmp_path)
    fill_disk(monkeypatch)
    with pytest.raises(InputError, match=r"cannot be written to .*No space left.*Make room"):
        fit(gens=20, checkpoint=tmp_path)
    assert saved_generations(tmp_path) == [5] and len(os.listdir(tmp_path)) == 1 and not recwarn


def test_a_disk_that_fills_later_loses_neither_model_nor_checkpoint(tmp_path, monkeypatch, straight):
    with pytest.warns(UserWarning, match="No space left"):
        model = fit(gens=20, checkpoint=tmp_path, callback=at(1, lambda: fill_disk(monkeypatch)))
    assert outcome(model) == straight and saved_generations(tmp_path) == [1]


def test_a_truncated_checkpoint_is_an_error_and_is_left_alone(tmp_path):
    fit(gens=2, checkpoint=tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(cut := path.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{path.name} is cut short or damaged.*delete it"):
        fit(gens=5, checkpoint=tmp_path)
    assert path.read_bytes() == cut


def test_an_error_in_the_callback_loses_no_generation(tmp_path):
    with pytest.raises(ZeroDivisionError):
        fit(gens=20, checkpoint=tmp_path, callback=at(6, lambda: 1 / 0))
    assert saved_generations(tmp_path) == [6]


@pytest.mark.parametrize(
    "params",
    [
        {"checkpoint": True},
        {"checkpoint": ""},
        {"checkpoint": __file__},
        {"warm_start": "yes"},
        {"islands": 0},
        {"cluster": "locale"},
    ],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(InputError, match=next(iter(params))):
        fit(gens=1, **params)


def test_a_warm_start_is_exact_also_after_pickling(straight):
    model = pickle.loads(pickle.dumps(fit(gens=10))).set_params(warm_start=True, gens=20)
    assert generations_run(model) == list(range(11, 21))
    assert outcome(model) == straight
    with pytest.raises(InputError, match="generation 20, past gens=5"):
        model.set_params(gens=5).fit(X, y)
    assert generations_run(model.set_params(warm_start=False)) == [1, 2, 3, 4, 5]


def test_a_warm_start_keeps_a_seed_that_was_drawn():
    assert generations_run(fit(gens=3, warm_start=True, random_state=None).set_params(gens=5)) == [4, 5]


def test_a_loaded_model_starts_warm_on_other_rows_and_moved_columns(tmp_path):
    fit(gens=20).save(tmp_path / "model.json")
    model, moved = feat.load(tmp_path / "model.json"), X[list("dcba")][:150]
    cold = model.set_params(gens=0).fit(moved, y[:150]).score(X, y)
    warm = feat.load(tmp_path / "model.json").set_params(gens=0, warm_start=True).fit(moved, y[:150])
    assert cold < 0.5 and warm.score(X, y) > 0.9
    assert "*b" not in "".join(warm.set_params(functions="add").fit(moved, y[:150]).features_.formula)


def test_memory_does_not_creep_over_fits_or_generations(tmp_path):
    def live_bytes():
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    fit(gens=5)
    tracemalloc.start()
    try:
        after_fits = [(fit(gens=2, checkpoint=tmp_path / str(n)) and 0) + live_bytes() for n in range(6)]
        during = []
        fit(gens=160, callback=lambda row: row["generation"] % 80 == 0 and during.append(live_bytes()))
    finally:
        tracemalloc.stop()
    assert after_fits[-1] - after_fits[1] < 50_000  # one fit's grammar alone is more than this
    assert during[1] - during[0] < 800_000  # a cache of features fills; 80 populations would be 2.5 MB
