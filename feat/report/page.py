"""The report: one HTML page with no script and nothing to fetch."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from feat.atomic import replacing
from feat.data.inputs import SERIES_VIEWS, Input, View
from feat.model.fitted import Link, Model, Result
from feat.model.text import describe
from feat.program.tables import blank, with_gap_bands
from feat.program.text import formula, length_text, without_backticks
from feat.report import mathml
from feat.report.balance import balance_section
from feat.report.baselines import BASELINE_NAMES
from feat.report.canvas import plot_style
from feat.report.effects import column_cards
from feat.report.evidence import Evidence
from feat.report.fairness import fairness_section
from feat.report.form import form_plots
from feat.report.numbers import readable
from feat.report.plots import commonest_classes, fit_plots, search_plots
from feat.report.rows import Rows
from feat.report.scorecard import scorecard_section
from feat.report.scores import SCORE_MEANINGS, SCORE_NAMES, show_score
from feat.report.sentences import is_ratio
from feat.report.tables import table_cards
from feat.report.terms import term_section
from feat.report.timeline import timeline_plots

MOST_CONFUSED = 12  # classes in the confusion matrix
MOST_OUTPUTS = 12  # typeset; the exact text has them all

STOP_REASONS = {
    "gens": "it had run all its generations",
    "max_stall": "it had stopped improving",
    "max_time": "its time was up",
    "max_dim": "it had all the features that it may return",
    "exact": "the fit was exact",
    "callback": "the callback asked it to",
    "interrupted": "it was interrupted",
}
LINK_MEANINGS = {
    Link.IDENTITY: "",
    Link.LOG: "The prediction is the exponential of this sum.",
    Link.LOGIT: "The probability is 1 / (1 + exp(\u2212log odds)): above 0, that class is the more likely.",
    Link.SOFTMAX: "The class with the highest score is predicted. Probabilities are the scores' softmax.",
    Link.HAZARD: "A row's hazard, its rate of events at any time, is the baseline's times exp(this sum).",
}


def write_report(
    path: str | os.PathLike[str],
    result: Result,
    evidence: Evidence | None,
    notes: Sequence[str],
    settings: str,
) -> None:
    page = render(result, evidence, notes, settings)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="xmlcharrefreplace")


def render(result: Result, evidence: Evidence | None, notes: Sequence[str], settings: str) -> str:
    """`notes` say what was done to the data, and `settings` is the text that repeats the run."""
    model = result.model
    gap_bands = with_gap_bands(feature.expression for feature in model.features)
    with plot_style():
        return template("page.html").render(
            model=model,
            result=result,
            equations=[mathml.equation(model, i) for i in range(len(model.intercept))[:MOST_OUTPUTS]],
            term_count=len({blank(model.features[i].expression) for i in model.terms}),
            tables=[] if model.scorecard else table_cards(model),
            scorecard=scorecard_section(model),
            balance=balance_section(model, evidence),
            offset=next((formula(f.expression, model.inputs) for f in model.features if f.is_offset), ""),
            constraints=_constraints(model),
            link_meaning=LINK_MEANINGS[model.link],
            exact=describe(model),
            form_plots=form_plots(model, evidence.rows if evidence else None),
            columns=column_cards(model, evidence.rows if evidence else None),
            is_ratio=is_ratio(model),
            terms=term_section(model, evidence),
            quality=None if evidence is None else _quality(model, evidence),
            fairness=fairness_section(result, evidence),
            search_plots=search_plots(result),
            stop_reason=STOP_REASONS.get(result.stop_reason, result.stop_reason),
            inputs=[
                (model.inputs[i].column, treatment(model.inputs[i], i in gap_bands)) for i in model.searched
            ],
            notes=notes,
            settings=settings,
        )


def template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader("feat.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["readable"] = readable
    templates.filters["plain"] = without_backticks
    return templates.get_template(name)


def _constraints(model: Model) -> list[str]:
    signs = dict(model.monotone)
    ordered = [(model.inputs[i], sign) for i, sign in signs.items() if (i, -sign) not in model.monotone]
    return [f"never {'falls' if sign > 0 else 'rises'} as {item.column} rises" for item, sign in ordered]


def _quality(model: Model, evidence: Evidence) -> dict[str, Any]:
    predicted = evidence.rows.predicted_by(model)
    ours, theirs = (", which has seen them", ", cross-validated") if evidence.kind == "training" else ("", "")
    contenders = {f"this formula{ours}": evidence.scores}
    contenders |= {f"{BASELINE_NAMES[name]}{theirs}": scores for name, scores in evidence.rivals.items()}
    return {
        "rows": f"{len(evidence.rows):,} {evidence.kind} rows",
        "headline": show_score(*next(iter(evidence.scores.items()))),
        "has_boosting": "boosting" in evidence.rivals,
        "caveat": evidence.caveat,
        "verdict": evidence.verdict,
        "headings": [SCORE_NAMES[name] for name in evidence.scores],
        "meanings": [SCORE_MEANINGS[name] for name in evidence.scores if name in SCORE_MEANINGS],
        "table": {who: [show_score(*item) for item in scores.items()] for who, scores in contenders.items()},
        "timeline": timeline_plots(evidence.timeline) if evidence.timeline else [],
        "plots": fit_plots(model, evidence.rows, predicted),
        "confusion": _confusion(model, evidence.rows, predicted) if model.classes else None,
    }


def _confusion(model: Model, rows: Rows, probabilities: np.ndarray) -> dict[str, Any]:
    """Counts of rows by actual and predicted class. Rare and unknown classes share a last one."""
    everyone = len(model.classes) <= MOST_CONFUSED
    shown = list(range(len(model.classes))) if everyone else commonest_classes(rows, MOST_CONFUSED)
    position = np.full(len(model.classes) + 1, len(shown))  # the last entry is for class -1
    position[shown] = range(len(shown))
    counts = np.zeros((len(shown) + 1, len(shown) + 1), dtype=int)
    np.add.at(counts, (position[rows.y], position[probabilities.argmax(axis=1)]), 1)
    labels = [model.classes[number] for number in shown]
    if counts[-1].any() or counts[:, -1].any():
        labels.append("(any other)")
    return {"labels": labels, "counts": counts[: len(labels), : len(labels)].tolist()}


def treatment(item: Input, has_gap_band: bool = False) -> str:
    if item.view is View.CATEGORY:
        return f"one of {len(item.levels):,} categories; a new one or a gap matches none"
    if item.view is View.GROUP:
        what = f"the mean of {item.mean_of}" if item.mean_of else "the number of rows"
        return f"{what} in each of {len(item.levels):,} levels; any other gets {readable(item.fill, 6)}"
    if item.view is View.MISSING:
        return "whether it is missing"
    if item.view in SERIES_VIEWS:
        gap = (
            ""
            if item.view in (View.COUNT, View.SUM)
            else f"; with none it counts as {readable(item.fill, 6)}"
        )
        return _summary_in_words(item) + gap
    reading = {
        View.NUMBER: "a number",
        View.BOOL: "true as 1, false as 0",
        View.DAYS: "days since 1970-01-01",
        View.WEEKDAY: "its weekday, with Monday as 0",
        View.DAYOFYEAR: "its day of the year, from 1",
    }.get(item.view, f"its {item.view.value}")
    if has_gap_band:
        return f"{reading}; gaps have a band of their own"
    return f"{reading}; a gap counts as {readable(item.fill, 6)}"


def _summary_in_words(item: Input) -> str:
    length = length_text(item.window)
    if item.join and item.join.is_dated:
        length += " day" if item.window <= 1 else " days"
    if item.view is View.LAG:
        return f"its latest value at least {length} before the row"
    events = "events" if item.level is None else f'"{item.level}" events'
    words = {
        View.RECENT: "its most recent value",
        View.COUNT: f"the number of its {events}",
        View.SINCE: f"the time since the latest of its {events}",
    }.get(item.view, f"its {item.view.value}" if item.level is None else f"the share of its {events}")
    return f"{words} over the last {length} that the row sees" if item.window else words
