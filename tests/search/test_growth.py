import numpy as np

from feat import FeatRegressor
from feat.runs.clock import Clock
from tests.problems import uniform_columns


def test_once_time_is_up_a_fit_sums_no_more_than_one_model_needs(monkeypatch):
    """The clock runs out at each moment in turn, and the passes over the rows that follow are counted."""
    from feat.backends.cpu.device import CpuDevice

    X = uniform_columns(400, 8, low=1, high=3).T
    y = np.sqrt(X[:, :4].sum(axis=1)) * X[:, 4] + 0.01 * np.random.default_rng(1).normal(size=400)
    passes, products = [], CpuDevice.products
    monkeypatch.setattr(CpuDevice, "products", lambda *given: passes.append(1) or products(*given))
    for allowed in (0, 5, 20, 60, 150):
        passes.clear()
        monkeypatch.setattr(
            Clock, "elapsed", property(lambda _, allowed=allowed: 1e3 * (len(passes) >= allowed))
        )
        model = FeatRegressor(max_time=100, pop_size=16, n_jobs=1, random_state=0).fit(X, y)
        assert model.stop_reason_ == "max_time" and allowed < len(passes) <= allowed + 30
