"""What a report knows of a model's quality: rows to judge it on, and the baselines' scores on them."""

from dataclasses import dataclass

from feat.model.fitted import Model
from feat.report.baselines import FOLDS, baseline_predictions, held_out_predictions, row_limit
from feat.report.rows import Rows
from feat.report.scores import Scores, score


@dataclass(frozen=True, eq=False)
class Evidence:
    rows: Rows
    kind: str  # of the rows: "test", "training" or "given"
    scores: Scores
    baselines: dict[str, Scores]
    caveat: str = ""


def on_new_rows(model: Model, rows: Rows, train: Rows | None, kind: str, caveat: str = "") -> Evidence:
    """Baselines learn from `train`, if there is one."""
    predictions = {} if train is None else baseline_predictions(model, train, rows)
    if train is not None and len(train) > (limit := row_limit(model.inputs)):
        caveat += f" The baselines learned from a random {limit:,} of the {len(train):,} training rows."
    baselines = {name: score(rows, predicted) for name, predicted in predictions.items()}
    return Evidence(rows, kind, score(rows, rows.predicted_by(model)), baselines, caveat.strip())


def on_training_rows(model: Model, rows: Rows) -> Evidence:
    """Boosting all but memorises the rows it learns from, so the baselines are cross-validated."""
    predictions = held_out_predictions(model, rows) if len(rows) > 1 else {}
    baselines = {name: score(rows, predicted) for name, predicted in predictions.items()}
    caveat = (
        "These are training rows: the formula has seen them, so expect less on new ones. The baselines are "
        f"scored by {FOLDS}-fold cross-validation on the same rows, so the comparison flatters the formula."
    )
    return Evidence(rows, "training", score(rows, rows.predicted_by(model)), baselines, caveat)
