"""Survival curves by risk group: what happened to the rows, beside what the model says of them."""

import numpy as np

from feat.model.fitted import Model
from feat.report.calibration import equal_bins
from feat.report.canvas import Plot, finish, new_axes
from feat.report.rows import Rows

GROUPS = {1: ["all"], 2: ["lower risk", "higher risk"], 3: ["lowest risk", "middle", "highest risk"]}
TIMES = 200  # at which the curves are drawn


def survival_plot(model: Model, rows: Rows, linear: np.ndarray) -> Plot:
    assert model.hazard is not None
    groups = equal_bins(linear, rows.weights, max(GROUPS))
    axes = new_axes("time", "share with no event", size=(5.4, 3.4))
    for number, name in enumerate(GROUPS[groups.max() + 1]):
        own = rows.take(np.flatnonzero(groups == number))
        times = np.linspace(0, own.y[:, 0].max(), TIMES)
        (curve,) = axes.step(
            times, kaplan_meier(own, times), where="post", label=f"{name} ({len(own):,} rows)"
        )
        some = own.sample(10 * TIMES)
        expected = np.average(model.hazard.survival(some.predicted_by(model)[:, 0], times), 0, some.weights)
        axes.plot(times, expected, "--", color=curve.get_color(), linewidth=1)
    axes.set_ylim(0, 1.03)
    axes.legend(loc="best")
    return finish(
        axes,
        "Survival by risk group",
        "Solid: what happened (Kaplan-Meier). Dashed: the prediction. Few rows remain at the right.",
    )


def kaplan_meier(rows: Rows, times: np.ndarray) -> np.ndarray:
    seen, when = np.unique(rows.y[:, 0], return_inverse=True)
    at_risk = np.cumsum(np.bincount(when, rows.weights)[::-1])[::-1]
    curve = np.cumprod(1 - np.bincount(when, rows.weights * rows.y[:, 1]) / at_risk)
    return np.r_[1, curve][np.searchsorted(seen, times, side="right")]
