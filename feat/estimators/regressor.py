"""Regression."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from feat.data.prepare import Examples, Prepared
from feat.data.table import Table, unmasked
from feat.data.targets import Target, number_target
from feat.errors import InputError
from feat.estimators.base import FeatEstimator, showing_progress
from feat.estimators.docstrings import with_shared_docs
from feat.estimators.form import check_form, constants_table, fit_form
from feat.estimators.parameters import check_settings
from feat.estimators.resuming import with_history
from feat.forms.fitted import form_intervals
from feat.inference.intervals import intervals, with_errors
from feat.model.errors import MOST_COVERAGE
from feat.model.fitted import Model, Result
from feat.program.evaluate import Columns
from feat.runs import interrupts

LOG_LOSSES = ("poisson", "gamma", "tweedie")


@with_shared_docs
class FeatRegressor(RegressorMixin, FeatEstimator):
    """Evolve a few short formulas, and predict numbers with a linear model over them.

    It is also a transformer, whose output is the formulas' values. Several targets share one set of formulas.

    Parameters
    ----------
    loss : {"squared_error", "huber", "quantile", "poisson", "gamma", "tweedie"}, default="squared_error"
        What the search and the linear model minimise. The last three predict through a log link.
    quantile : float, default=0.5
        The quantile to predict, under `loss="quantile"`.
    power : float, default=1.5
        Under `loss="tweedie"`, the variance grows with this power of the mean, from 1 to 2.
    noise : {"auto", "even", "relative"}, default="auto"
        Under squared error with one target: whether errors are alike on all rows, or grow in proportion to
        the value. "auto" goes by the data, and a note says when it finds them relative. With an offset they
        are taken as even. With a form, "auto" keeps to plain least squares unless that would rest on only
        the largest few rows.
    form : str, default=None
        Your own formula, such as "V*conc/(K + conc)". The model is then this and no more, fitted by least
        squares. `V[state]` is a constant for each level of a column, and `?(a, b)` is an unknown formula of
        those columns, which the search finds. Numbers in it stay fixed.
    constants : list or dict, default=None
        The form's constants: their names, or a dict that gives each a start, or `(start, low, high)`. Any of
        those may be None.
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,), or (n_targets, n_features) for several targets
        The weights of the columns of `transform(X)`.
    intercept_ : float, or ndarray of shape (n_targets,) for several targets
    constants_ : DataFrame
        With a form, a row for each constant: `name`, `value`, `std_error`, and the `low` and `high` ends of
        its 95% interval. What the data cannot tell is NaN.
    {attributes}
    """

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float = 0.5,
        power: float = 1.5,
        noise: str = "auto",
        terms: str = "formulas",
        form: str | None = None,
        constants: Any = None,
        functions: Any = None,
        max_dim: int | None = None,
        max_depth: int | None = None,
        max_size: int | None = None,
        parsimony: float = 1.0,
        pop_size: int | None = None,
        gens: int | None = None,
        max_stall: int | None = None,
        max_time: float | None = None,
        sel: str = "tournament",
        cross_rate: float = 0.25,
        batch_size: int | None = None,
        ml: Any = None,
        scorer: Any = None,
        categorical_features: Any = None,
        order: str | None = "auto",
        clip: bool | str = "auto",
        starting_features: Any = None,
        required_features: Any = None,
        offset: str | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        protected_groups: Any = None,
        warm_start: bool = False,
        checkpoint: Any = None,
        callback: Callable[[dict[str, Any]], Any] | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        islands: int | None = None,
        cluster: str | None = None,
        random_state: Any = None,
        verbosity: int = 0,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.power = power
        self.noise = noise
        self.terms = terms
        self.form = form
        self.constants = constants
        self.functions = functions
        self.max_dim = max_dim
        self.max_depth = max_depth
        self.max_size = max_size
        self.parsimony = parsimony
        self.pop_size = pop_size
        self.gens = gens
        self.max_stall = max_stall
        self.max_time = max_time
        self.sel = sel
        self.cross_rate = cross_rate
        self.batch_size = batch_size
        self.ml = ml
        self.scorer = scorer
        self.categorical_features = categorical_features
        self.order = order
        self.clip = clip
        self.starting_features = starting_features
        self.required_features = required_features
        self.offset = offset
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.protected_groups = protected_groups
        self.warm_start = warm_start
        self.checkpoint = checkpoint
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs
        self.islands = islands
        self.cluster = cluster
        self.random_state = random_state
        self.verbosity = verbosity

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss in LOG_LOSSES
        return tags

    def _fit_form(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, earlier: Model | None = None
    ) -> Self:
        params = self.get_params(deep=False)
        settings = with_history(check_settings(params), params | {"warm_start": False}, None, None)
        check_form(params)
        examples = copy.copy(self).set_params(order=None)._check_data(X, y, sample_weight, groups)
        with (
            interrupts.during_fit(settings.checkpoint is not None),
            showing_progress(replace(settings, memory=None), bool(self.verbosity)) as settings,
        ):
            prepared, result = fit_form(examples, params, settings, earlier)
        return self._concluded(prepared, result)

    def _examples(self, table: Table, y: Any, weights: np.ndarray | None) -> Examples:
        target = number_target(y, weights, len(table))
        if self.loss in LOG_LOSSES:
            _check_amounts(
                self.loss, self.loss == "gamma" or (self.loss, self.power) == ("tweedie", 2), target, weights
            )
        if self.noise == "relative" and len(target.names) > 1:
            raise InputError("noise='relative' needs a single target. Fit each target on its own.")
        return Examples(table, target, weights)

    def _completed(self, prepared: Prepared, result: Result) -> Result:
        return replace(result, front=tuple(with_errors(result.front, prepared.training)))

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_columns)
            Named columns are matched by name, and only those that the model uses are read.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_targets) for several targets
        """
        predictions = self._by_runs(
            X, lambda model, columns, rows: model.respond(model.linear(columns, rows))
        )
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Give each row an interval for its target, wider where the noise is larger.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_columns)
            The noise may follow a column that the formula does not use.
        coverage : float, default=0.9
            The share of new rows, drawn like the training rows, that their intervals should hold.

        Returns
        -------
        ndarray of shape (n_samples, 2), or (n_samples, n_targets, 2) for several targets
        """
        model = self._fit.model
        if not (isinstance(coverage, Real) and 0 < coverage <= MOST_COVERAGE):
            raise InputError(f"coverage must be a share above 0 and up to {MOST_COVERAGE}, not {coverage!r}.")
        if model.form:
            return self._by_runs(
                X, partial(_form_intervals, coverage=float(coverage)), model.used_by_intervals
            )
        if not model.errors:
            raise InputError(
                "This model was saved without intervals. To get them, use refit(X, y) or fit it again."
            )
        ends = self._by_runs(X, partial(intervals, coverage=float(coverage)), model.used_by_intervals)
        return ends[:, 0] if ends.shape[1] == 1 else ends

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: 1 for perfect predictions, and 0 for always giving the mean."""
        return super().score(X, unmasked(y), unmasked(sample_weight))

    @property
    def coef_(self) -> np.ndarray:
        coef = self._fit.model.coef.copy()
        return coef[0] if len(coef) == 1 else coef

    @property
    def intercept_(self) -> float | np.ndarray:
        intercept = self._fit.model.intercept.copy()
        return float(intercept[0]) if len(intercept) == 1 else intercept

    @property
    def constants_(self) -> pd.DataFrame:
        return constants_table(self._fit.model)


def _form_intervals(model: Model, columns: Columns, rows: int, coverage: float) -> np.ndarray:
    """A formula that the search found adds the doubt that any such formula has."""
    ends = form_intervals(model, columns, rows, coverage)
    if not model.errors:
        return ends
    others = intervals(model, columns, rows, coverage)[:, 0]
    return np.column_stack([np.minimum(ends[:, 0], others[:, 0]), np.maximum(ends[:, 1], others[:, 1])])


def _check_amounts(loss: str, above_zero: bool, target: Target, weights: np.ndarray | None) -> None:
    values = target.values if weights is None else target.values[weights > 0]
    for name, low, high in zip(target.names, values.min(axis=0), values.max(axis=0), strict=True):
        if above_zero and low <= 0:
            raise InputError(
                f"loss={loss!r} needs a target above 0, but {name!r} goes down to {low:g}. For amounts "
                "that can be 0, use loss='tweedie' with a power under 2."
            )
        if low < 0 or high == 0:
            raise InputError(
                f"loss={loss!r} needs a target that is never negative and not always 0, but {name!r} runs "
                f"from {low:g} to {high:g}. Use another loss."
            )
