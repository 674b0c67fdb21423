"""A forecast's test period over time, beside the plainest rival: last season's value."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from feat.report.canvas import BLUE, GREY, ORANGE, Plot, finish, label, new_axes
from feat.report.numbers import readable

MOST_SERIES = 3
MOST_POINTS = 1500  # of one line; a longer period shows its end
CLEAR_POINTS = 200  # beyond so many, a second plot shows the last of them
WIDE = (9.2, 3.1)


class Timeline(NamedTuple):
    target: str
    rival: str  # such as "last season's value (7 days before)"
    rows: pd.DataFrame  # series, time, actual, forecast, rival, weight

    @property
    def errors(self) -> dict[str, float]:
        """Mean absolute errors, on the rows that have a past."""
        rows = self.rows.dropna()
        return {
            name: float(np.average((rows[name] - rows.actual).abs(), weights=rows.weight))
            for name in ("forecast", "rival")
        }

    @property
    def sentence(self) -> str:
        ours, theirs = (readable(error, 3) for error in self.errors.values())
        return f"The forecast is off by {ours} on average, and {self.rival} by {theirs}."


def timeline_plots(timeline: Timeline) -> list[Plot]:
    """Of the largest series."""
    rows = timeline.rows.sort_values("time", kind="stable")
    sizes = rows.actual.abs().groupby(rows.series, observed=True).sum()
    plots = []
    for name in sizes.nlargest(MOST_SERIES).index:
        own = rows[rows.series == name]
        which = f" of {label(name)}, among the largest of {len(sizes):,} series" if len(sizes) > 1 else ""
        part = "The test period" if len(own) <= MOST_POINTS else "The end of the test period"
        plots.append(_over_time(timeline, own[-MOST_POINTS:], part + which))
        if len(sizes) == 1 and len(own) > CLEAR_POINTS:
            plots.append(_over_time(timeline, own[-CLEAR_POINTS // 2 :], "Its last rows"))
    return plots


def _over_time(timeline: Timeline, rows: pd.DataFrame, title: str) -> Plot:
    axes = new_axes("", timeline.target, WIDE)
    width = 1.5 if len(rows) <= CLEAR_POINTS else 0.7
    marker = "o" if len(rows) < 10 else ""
    lines = ("rival", GREY, timeline.rival), ("actual", ORANGE, "actual"), ("forecast", BLUE, "forecast")
    for name, colour, words in lines:
        axes.plot(rows.time, rows[name], color=colour, linewidth=width, marker=marker, label=words)
    if rows.time.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=9))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.15 * (high - low))  # room for the legend
    axes.legend(loc="upper left", ncols=3)
    return finish(axes, title, "Each forecast was made from what was known a horizon earlier.")
