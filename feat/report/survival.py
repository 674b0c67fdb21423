"""Survival curves by risk group: what happened to the rows, beside what the model says of them."""

import numpy as np

from feat.data.survival import FollowUp
from feat.model.fitted import Model
from feat.report.calibration import equal_bins
from feat.report.canvas import Plot, finish, new_axes
from feat.report.rows import Rows

GROUPS = {1: ["all"], 2: ["lower risk", "higher risk"], 3: ["lowest risk", "middle", "highest risk"]}
TIMES = 200  # at which the curves are drawn


def survival_plot(model: Model, rows: Rows, linear: np.ndarray) -> Plot:
    groups = equal_bins(linear, rows.weights, max(GROUPS))
    axes = new_axes("time", "share with no event", size=(5.4, 3.4))
    for number, name in enumerate(GROUPS[groups.max() + 1]):
        own = rows.take(np.flatnonzero(groups == number))
        times = np.linspace(max(FollowUp.of(own.y).entry.min(), 0), own.y[:, 0].max(), TIMES)
        (curve,) = axes.step(
            times, kaplan_meier(own, times), where="post", label=f"{name} ({len(own):,} rows)"
        )
        some = own.sample(10 * TIMES)
        expected = _expected(model, some, times)
        axes.plot(times, expected, "--", color=curve.get_color(), linewidth=1)
    axes.set_ylim(0, 1.03)
    axes.legend(loc="best")
    return finish(
        axes,
        "Survival by risk group",
        "Solid: what happened (Kaplan-Meier). Dashed: the prediction. Few rows remain at the right.",
    )


def _expected(model: Model, rows: Rows, times: np.ndarray) -> np.ndarray:
    """With late entry, from the mean hazard of the rows at risk in each step, as Kaplan-Meier's is."""
    assert model.hazard is not None
    time, _, entry, _ = FollowUp.of(rows.y)
    strata = 0 if model.strata is None else rows.columns[model.strata]
    survival = model.hazard.survival(rows.predicted_by(model)[:, 0], times, strata)
    if entry.max() <= 0:
        return np.average(survival, 0, rows.weights)
    weights = rows.weights[:, None] * (entry[:, None] < times[1:]) * (time[:, None] > times[:-1])
    ended = 1 - survival[:, 1:] / np.maximum(survival[:, :-1], 1e-300)
    return np.r_[1, np.cumprod(1 - (weights * ended).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300))]


def kaplan_meier(rows: Rows, times: np.ndarray) -> np.ndarray:
    time, event, entry, _ = FollowUp.of(rows.y)
    seen, when = np.unique(time, return_inverse=True)
    entering = np.bincount(np.searchsorted(seen, entry, side="right"), rows.weights, len(seen))
    leaving = np.bincount(when, rows.weights)
    at_risk = np.maximum(np.cumsum(entering - leaving) + leaving, leaving)
    curve = np.cumprod(1 - np.bincount(when, rows.weights * event) / at_risk)
    return np.r_[1, curve][np.searchsorted(seen, times, side="right")]
