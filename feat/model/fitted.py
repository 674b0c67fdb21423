"""What a fit produces. It is plain data, and predicts with NumPy alone."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from feat.data.inputs import Input
from feat.model.errors import Drift, Errors
from feat.model.fairness import Fairness
from feat.model.form import FittedForm
from feat.model.hazard import Hazard
from feat.model.scorecard import Scorecard
from feat.program.evaluate import Columns, evaluate
from feat.program.expression import Expr
from feat.program.guards import Edges, Held, holding, never_mirrored


class Link(StrEnum):
    """How the linear predictor becomes a prediction."""

    IDENTITY = "identity"
    LOG = "log"
    LOGIT = "logit"  # two classes; the one output is the log odds of the second
    SOFTMAX = "softmax"  # an output for each class
    HAZARD = "hazard"  # Cox's model: the one output is the log hazard ratio, and is itself the prediction
    NONE = "none"  # the features are for another model: each has coefficient 1, and nothing is predicted


@dataclass(frozen=True)
class Feature:
    """A formula over the inputs in their own units, and its guards."""

    expression: Expr
    fill: float  # its value on a row where the formula is invalid
    low: float  # the range it had in training
    high: float
    bounds: tuple[float, float] | None  # it is clipped to these, if any
    importance: float  # shares that add up to 1 over a model; 0 in a constant model
    is_offset: bool = False  # it was given, with its coefficient of 1, and not fitted
    held: Held = ()  # inputs that it reads only within a range
    gain: float | None = None  # the share of another model's cross-validated loss that adding it removed
    edges: Edges = ()  # where a logarithm, a root or a power is held, rather than take a negative's size
    stability: float | None = None  # the share of the folds' models that have a term on the same inputs

    @property
    def computed(self) -> Expr:
        expression = never_mirrored(self.expression, self.edges) if self.edges else self.expression
        return holding(expression, self.held) if self.held else expression

    def values(self, columns: Columns, rows: int) -> np.ndarray:
        values = evaluate(self.computed, columns, rows)
        if not (valid := np.isfinite(values)).all():
            values = np.where(valid, values, self.fill)
        return values if self.bounds is None else np.clip(values, *self.bounds)


@dataclass(frozen=True)
class Average:
    """What stands in for the training rows when one input's effect is worked out."""

    input: int
    values: tuple[float, ...]  # at which the effect is given; none for a category, which has all its levels
    # For each feature that joins the input to another: its position, and its mean over the rows when the
    # input is set to each of the values, then to its reference, and then to a gap.
    means: tuple[tuple[int, tuple[float, ...]], ...] = ()


@dataclass(frozen=True, eq=False)
class Model:
    """A linear model over features. A constant model has one plain column with coefficient 0."""

    inputs: tuple[Input, ...]
    features: tuple[Feature, ...]
    coef: np.ndarray  # (outputs, features)
    intercept: np.ndarray  # (outputs,)
    link: Link
    targets: tuple[str, ...]
    classes: tuple[Any, ...]  # empty for regression
    nodes: int
    loss: float  # the weighted mean on the training rows
    spread: float  # the scale of the linear predictor: the target's standard deviation, or 1 under a link
    errors: tuple[Errors, ...] = ()  # for each target of a regression
    hazard: Hazard | None = None  # of a Cox model
    monotone: tuple[tuple[int, int], ...] = ()  # inputs, each with the sign that its slope is proved to keep
    gain: float | None = None  # the share of another model's loss that the features removed on unseen rows
    optimism: float = 1.0  # the size of its errors on rows that a fold left out, over that in training
    first_number: int = 0  # in the features' names, which pass over those that the table has already
    drift: Drift | None = None  # where the rows had an order
    averages: tuple[Average, ...] = ()  # added as the model is stored
    scorecard: Scorecard | None = None  # of a model of bands
    form: FittedForm | None = None  # the user's own

    @property
    def names(self) -> list[str]:
        return [f"feat{self.first_number + place}" for place in range(len(self.features))]

    @property
    def used(self) -> list[int]:
        """The inputs that the features read, and any strata."""
        strata = set() if self.strata is None else {self.strata}
        return sorted(strata.union(*(feature.expression.columns for feature in self.features)))

    @property
    def strata(self) -> int | None:
        """The input whose levels each have a baseline hazard."""
        return self.hazard.strata if self.hazard else None

    @property
    def searched(self) -> list[int]:
        """The inputs that the fitted terms read."""
        return sorted(set().union(*(self.features[number].expression.columns for number in self.terms)))

    @property
    def used_by_intervals(self) -> list[int]:
        if self.form:
            return list(range(len(self.inputs)))
        drivers = {curve.input for errors in self.errors for curve in errors.curves}
        drivers.add(self.drift.input if self.drift else None)
        return sorted({*self.used, *(number for number in drivers if number is not None)})

    @property
    def terms(self) -> list[int]:
        """The features that have a fitted coefficient."""
        return [i for i, each in enumerate(self.features) if self.coef[:, i].any() and not each.is_offset]

    def offset(self, columns: Columns, rows: int) -> np.ndarray:
        return sum((each.values(columns, rows) for each in self.features if each.is_offset), np.zeros(rows))

    def transform(self, columns: Columns, rows: int) -> np.ndarray:
        """The guarded features, (rows, features)."""
        return (
            np.array([feature.values(columns, rows) for feature in self.features])
            .reshape(len(self.features), rows)
            .T
        )

    def linear(self, columns: Columns, rows: int) -> np.ndarray:
        """The linear predictor, (rows, outputs), summed in a fixed order so that rows are independent."""
        total = np.repeat(self.intercept[:, None], rows, axis=1)
        for feature, coef in zip(self.features, self.coef.T, strict=True):
            total += coef[:, None] * feature.values(columns, rows)
        return total.T

    def respond(self, linear: np.ndarray) -> np.ndarray:
        """Predictions (rows, targets) or probabilities (rows, classes), from the linear predictor."""
        if self.link is Link.LOG:
            return np.exp(np.minimum(linear, MAX_EXPONENT))
        if self.link is Link.LOGIT:
            return expit(np.hstack([-linear, linear]))
        return softmax(linear, axis=1) if self.link is Link.SOFTMAX else linear


MAX_EXPONENT = 700.0  # keeps a prediction under the log link finite


@dataclass(frozen=True, eq=False)
class Result:
    """The accuracy/size front of one fit, and how it came about."""

    front: tuple[Model, ...]  # smallest first; they share inputs, targets and classes
    chosen: int
    history: tuple[dict[str, Any], ...]  # a row for each generation
    stop_reason: str  # "gens", "max_stall", "max_time", "exact", "callback", "interrupted"; "fitted"
    device: str
    fairness: Fairness | None = None  # with protected groups, whose unfairness is then a third objective

    @property
    def model(self) -> Model:
        return self.front[self.chosen]
