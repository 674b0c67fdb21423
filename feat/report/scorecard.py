"""The scorecard of a model of bands, and what its totals stand for."""

from itertools import groupby
from typing import Any

import numpy as np

from feat.inference.scorecard import scorecard_frame, scorecard_notes, totals_frame
from feat.model.fitted import Link, Model
from feat.report.numbers import readable

MOST_TOTALS = 16
STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)  # between the totals that are shown


def scorecard_section(model: Model) -> dict[str, Any] | None:
    if model.scorecard is None:
        return None
    frame = scorecard_frame(model)
    lines = frame.to_dict("records")
    tables = [
        (", ".join(filter(None, name)), [_band(line, model.link) for line in own])
        for name, own in groupby(lines, key=lambda line: (line.get("output"), line["column"]))
    ]
    return {
        "heading": "factor" if "factor" in frame else "effect",
        "tables": tables,
        "notes": scorecard_notes(model),
        "totals": _totals(model),
    }


def _band(line: dict[str, Any], link: Link) -> list[str]:
    numbers = np.array([line["effect"], line["low"], line["high"]])
    if "factor" in line:
        value, low, high = (
            f"{each:#.3g}" if 1e-3 < each < 99 else readable(each) for each in np.exp(numbers.clip(max=700))
        )
    else:
        value, low, high = (readable(each, 4) if link is Link.IDENTITY else f"{each:.2f}" for each in numbers)
    interval = "" if line["low"] == line["high"] else f"{low} to {high}"
    return [line["band"], f"{line['rows']:,}", value, interval, str(line["points"])]


def _totals(model: Model) -> tuple[str, list[tuple[int, str]]] | None:
    """At round totals. The workbook has them all."""
    if model.link is Link.IDENTITY or (totals := totals_frame(model)) is None or len(totals) < 2:
        return None
    step = next((each for each in STEPS if len(totals) <= each * MOST_TOTALS), STEPS[-1])
    name = totals.columns[1]
    shown = totals.loc[totals.total % step == 0, ["total", name]].itertuples(index=False)
    return name, [(total, f"{value:.2%}" if model.classes else readable(value, 3)) for total, value in shown]
