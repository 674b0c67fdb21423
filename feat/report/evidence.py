"""What a report knows of a model's quality: rows to judge it on, and the baselines' scores on them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from feat.inference.families import Family
from feat.model.fitted import Model
from feat.report.baselines import FOLDS, baseline_predictions, held_out_predictions, rivals, row_limit
from feat.report.rows import Rows
from feat.report.scores import Scores, score
from feat.report.verdict import paired_lead, verdict

if TYPE_CHECKING:  # it needs matplotlib
    from feat.report.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Evidence:
    family: Family
    rows: Rows
    kind: str  # of the rows: "test", "training" or "given"
    scores: Scores
    baselines: dict[str, Scores]
    verdict: list[str]
    caveat: str = ""
    retests: dict[str, Scores] = field(default_factory=dict)  # of a second fit, by the kind of its test rows
    timeline: "Timeline | None" = None  # of a forecast

    @property
    def rivals(self) -> dict[str, Scores]:
        """The baselines that suit the job."""
        return {name: self.baselines[name] for name in rivals(self.family) if name in self.baselines}


def on_new_rows(
    model: Model, family: Family, rows: Rows, train: Rows | None, kind: str, caveat: str = ""
) -> Evidence:
    """Baselines learn from `train`, if there is one."""
    predictions = {} if train is None else baseline_predictions(model, family, train, rows)
    if train is not None and len(train) > (limit := row_limit(model.inputs)):
        caveat += f" The baselines learned from a random {limit:,} of the {len(train):,} training rows."
    return _evidence(model, family, rows, kind, predictions, caveat.strip())


def on_training_rows(model: Model, family: Family, rows: Rows) -> Evidence:
    """Boosting all but memorises the rows it learns from, so the baselines are cross-validated."""
    rows, predictions = held_out_predictions(model, family, rows)
    how = (
        f"{FOLDS}-fold cross-validation" if rows.order is None else "predicting each period from those before"
    )
    caveat = (
        "These are training rows: the formula has seen them, so expect less on new ones. The baselines are "
        f"scored on the same rows by {how}, so the comparison flatters the formula."
    )
    return _evidence(model, family, rows, "training", predictions, caveat)


def _evidence(
    model: Model, family: Family, rows: Rows, kind: str, predictions: dict[str, np.ndarray], caveat: str
) -> Evidence:
    ours = rows.predicted_by(model)
    scores = score(family, rows, ours)
    baselines = {name: score(family, rows, theirs) for name, theirs in predictions.items()}
    leads = {
        name: paired_lead(family, rows, ours, predictions[name]) for name in rivals(family) if predictions
    }
    return Evidence(family, rows, kind, scores, baselines, verdict(scores, leads, kind == "training"), caveat)
