import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest

from feat.runs import interrupts, stages
from feat.runs.checkpoint_file import load
from feat.runs.islands import _interruptible_compiler
from tests.long_runs import X, at, fit, outcome, y


@pytest.fixture(autouse=True)
def python_handles_sigint():
    """Under a shell's `&` it would be ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("action", [ctrl_c, raise_interrupt])
def test_ctrl_c_leaves_a_marked_model_that_can_go_on(action):
    with pytest.warns(UserWarning, match="interrupted"):
        model = fit(gens=12, callback=at(2, action))
    assert (model.stop_reason_, len(model.history_)) == ("interrupted", 2)
    assert np.isfinite(model.predict(X)).all() and "interrupted" in model.get_model()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    model.set_params(warm_start=True, callback=None).fit(X, y)
    assert outcome(model) == outcome(fit(gens=12)) and "interrupted" not in model.get_model()


@pytest.mark.parametrize("params", [{}, {"scorer": "r2"}])
def test_ctrl_c_in_the_finish_cuts_it_short(monkeypatch, params):
    whole, finalists = fit(gens=12, **params), stages.finalists
    monkeypatch.setattr("feat.runs.clock.PATIENCE", 1e-9)
    monkeypatch.setattr(stages, "finalists", lambda *arguments: ctrl_c() or finalists(*arguments))
    with pytest.warns(UserWarning, match="interrupted"):
        model = fit(gens=12, **params)
    assert model.stop_reason_ == "interrupted" and len(model.archive_) <= 2 < len(whole.archive_)


def test_a_request_stops_the_compiler_in_any_thread_and_leaves_it_usable():
    double = numba.njit(lambda x: 2 * x)
    with interrupts.deferred(signal.SIGINT), _interruptible_compiler(), ThreadPoolExecutor() as pool:
        ctrl_c()
        assert isinstance(pool.submit(double, 1).exception(), KeyboardInterrupt)
    assert double(4) == 8


def test_only_a_later_second_ctrl_c_raises(monkeypatch):
    with interrupts.deferred(signal.SIGINT):
        monkeypatch.setattr(interrupts, "INSISTING", 1e9)
        ctrl_c(), ctrl_c()
        monkeypatch.setattr(interrupts, "INSISTING", -1)
        with pytest.raises(KeyboardInterrupt):
            ctrl_c()
    assert interrupts.received() is None


def test_a_wait_ends_as_the_signal_comes():
    with interrupts.deferred(signal.SIGINT), pytest.raises(KeyboardInterrupt), interrupts.abruptly():
        threading.Timer(0.01, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        threading.Event().wait()


def test_a_program_s_own_handler_and_other_threads_are_left_alone():
    seen = []
    earlier = signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    try:
        assert fit(gens=3, callback=at(1, ctrl_c)).stop_reason_ == "gens" and seen == [1]
    finally:
        signal.signal(signal.SIGINT, earlier)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(fit, gens=1).result().stop_reason_ == "gens"


def test_sigterm_ends_a_script_once_its_checkpoint_is_written(tmp_path):
    """The script has no main guard, which a local cluster must not need."""
    script = tmp_path / "script.py"
    script.write_text(
        f"import signal, sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "from tests.long_runs import at, fit\n"
        "stop = at(4, lambda: signal.raise_signal(signal.SIGTERM))\n"
        "fit(gens=50, cluster='local', islands=2, checkpoint='state', callback=stop)\n"
    )
    fit(gens=1)  # compiles
    ran = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (-signal.SIGTERM, "", "")
    (path,) = (tmp_path / "state").iterdir()
    assert load(path.read_bytes(), path).state.generation == 4
