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
    is_ratio = "factor" in frame
    lines = frame.to_dict("records")
    tables = [
        (", ".join(filter(None, name)), [_band(line, is_ratio) for line in own])
        for name, own in groupby(lines, key=lambda line: (line.get("output"), line["column"]))
    ]
    return {
        "heading": "factor" if is_ratio else "effect",
        "tables": tables,
        "notes": scorecard_notes(model),
        "totals": _totals(model),
    }


def _band(line: dict[str, Any], is_ratio: bool) -> list[str]:
    numbers = np.array([line["effect"], line["low"], line["high"]])
    value, low, high = (
        readable(each, 3) for each in (np.exp(numbers.clip(max=700)) if is_ratio else numbers)
    )
    interval = "" if line["low"] == line["high"] else f"{low} to {high}"
    return [line["band"], f"{line['rows']:,}", value, interval, str(line["points"])]


def _totals(model: Model) -> tuple[str, list[tuple[int, str]]] | None:
    """At round totals. The workbook has them all."""
    if model.link is Link.IDENTITY or (totals := totals_frame(model)) is None or len(totals) < 2:
        return None
    step = next((each for each in STEPS if len(totals) <= each * MOST_TOTALS), STEPS[-1])
    name = totals.columns[1]
    shown = totals[totals.total % step == 0].itertuples(index=False)
    return name, [(total, f"{value:.2%}" if name == "risk" else readable(value, 3)) for total, value in shown]
