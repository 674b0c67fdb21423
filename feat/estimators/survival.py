"""Time to an event."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from feat.data.prepare import Examples, Prepared
from feat.data.strata import check_strata, strata_of
from feat.data.survival import stratified, survival_target
from feat.data.table import Table, as_table, match
from feat.data.targets import sample_weights
from feat.estimators.base import FeatEstimator
from feat.estimators.docstrings import with_shared_docs
from feat.inference.concordance import concordance
from feat.inference.cox import PartialLikelihood
from feat.model.fitted import Model, Result
from feat.model.hazard import checked_times
from feat.program.evaluate import Columns

BASELINE_ROWS = 500_000  # these give the baseline hazard to about a thousandth


@with_shared_docs
class FeatSurvival(FeatEstimator):
    """Evolve a few short formulas, and predict the time to an event with a Cox model over them.

    The search goes by the partial likelihood, with Efron's ties. `y` is a DataFrame with the columns `time`
    and `event`, and `entry` if rows come under observation late; or scikit-survival's structured array. It is
    also a transformer.

    Parameters
    ----------
    strata : str, default=None
        A column of `X` with a baseline hazard for each level, such as a study's centres. Rows are then
        compared only within their level.
    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The log hazard ratios of the columns of `transform(X)`. There is no intercept.
    {attributes}
    """

    _undocumented = ("ml", "scorer", "protected_groups", "ml_")

    def __init__(
        self,
        *,
        strata: str | None = None,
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
        categorical_features: Any = None,
        order: str | None = "auto",
        clip: bool | str = "auto",
        starting_features: Any = None,
        required_features: Any = None,
        offset: str | None = None,
        monotonic_cst: Any = None,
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
        self.strata = strata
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
        self.categorical_features = categorical_features
        self.order = order
        self.clip = clip
        self.starting_features = starting_features
        self.required_features = required_features
        self.offset = offset
        self.monotonic_cst = monotonic_cst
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
        tags.target_tags.required = True
        return tags

    def _examples(self, table: Table, y: Any, weights: np.ndarray | None) -> Examples:
        target = survival_target(y, weights, len(table))
        if self.strata is None:
            return Examples(table, target, weights)
        item, numbers = strata_of(table, self.strata, weights)
        return Examples(table, stratified(target, numbers), weights, strata=item)

    def _for_search(self, prepared: Prepared) -> Prepared:
        """The target's columns make one output, which is named after the event."""
        return replace(prepared, training=replace(prepared.training, targets=prepared.training.targets[1:2]))

    def _completed(self, prepared: Prepared, result: Result) -> Result:
        rows = prepared.training
        strata = next((i for i, item in enumerate(rows.inputs) if item.column == self.strata), None)
        count = 1 if strata is None else len(rows.inputs[strata].levels)
        if len(rows) > (most := BASELINE_ROWS * count) and rows.y[:most, 1].any() and prepared.held is None:
            rows = rows.first(most)
        weights = prepared.sample_weights[: len(rows)] / prepared.sample_weights.max()
        likelihood = PartialLikelihood(rows.y, weights)

        def with_baseline(model: Model) -> Model:
            model = replace(model, intercept=np.zeros(1))
            linear = model.linear(rows.columns, len(rows))[:, 0]
            return replace(model, hazard=likelihood.baseline(linear, strata, count))

        return replace(result, front=tuple(map(with_baseline, result.front)))

    def predict(self, X: Any) -> np.ndarray:
        """Predict the log hazard ratio, of shape (n_samples,). Higher means an earlier event."""
        self._check_strata(X)
        return self._by_runs(X, Model.linear)[:, 0]

    def _check_strata(self, X: Any) -> None:
        if (model := self._fit.model).strata is not None:
            item = model.inputs[model.strata]
            check_strata(match(as_table(X), self._schema, [item.column], type(self).__name__), item)

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """Predict the probability of no event up to each time.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_columns)
        times : array-like of shape (n_times,)
            Past the last event in training, the probability stays level.

        Returns
        -------
        ndarray of shape (n_samples, n_times)
        """
        hazard, given = self._fit.model.hazard, checked_times(times)
        assert hazard is not None
        self._check_strata(X)

        def survival(model: Model, columns: Columns, rows: int) -> np.ndarray:
            strata = 0 if hazard.strata is None else columns[hazard.strata]
            return hazard.survival(model.linear(columns, rows)[:, 0], given, strata)

        return self._by_runs(X, survival)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C: the share of pairs of rows whose events came in the order of their predicted risks.

        A pair is of one stratum, which may be new, and both are at risk at the earlier event.
        """
        model = self._fit.model
        read = set().union(*(each.expression.columns for each in model.features))
        risk = self._by_runs(X, Model.linear, sorted(read))[:, 0]
        given = sample_weights(sample_weight, len(risk))
        target = survival_target(y, given, len(risk))
        if model.strata is not None:
            name = model.inputs[model.strata].column
            table = match(as_table(X), self._schema, [name], "score")
            target = stratified(target, strata_of(table, name, given)[1])
        weights = np.ones(len(risk)) if given is None else given
        rows = weights > 0
        return concordance(target.values[rows], risk[rows], weights[rows])[0]

    @property
    def coef_(self) -> np.ndarray:
        return self._fit.model.coef[0].copy()

    @property
    def ml_(self) -> Any:
        raise AttributeError("scikit-learn has no Cox model, so FeatSurvival has no ml_. See coef_.")
