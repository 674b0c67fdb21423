"""Classification."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d

from feat.data.prepare import Examples, Prepared
from feat.data.schema import Schema
from feat.data.table import Table, unmasked
from feat.data.targets import class_target, class_weights, label_array
from feat.estimators.base import FeatEstimator
from feat.estimators.docstrings import with_shared_docs
from feat.model.fitted import Model, Result
from feat.program.evaluate import Columns


@with_shared_docs
class FeatClassifier(ClassifierMixin, FeatEstimator):
    """Evolve a few short formulas, and predict classes with a logistic regression over them.

    It is also a transformer, whose output is the formulas' values. The search goes by log loss.

    Parameters
    ----------
    class_weight : dict or "balanced", default=None
        A weight for each class, as in scikit-learn. It multiplies `sample_weight`.
    {parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that had any weight, sorted.
    coef_ : ndarray of shape (1, n_features) for two classes, or (n_classes, n_features)
        The weights of the columns of `transform(X)`.
    intercept_ : ndarray of shape (1,) for two classes, or (n_classes,)
    {attributes}
    """

    def __init__(
        self,
        *,
        class_weight: Any = None,
        terms: str = "formulas",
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
        self.class_weight = class_weight
        self.terms = terms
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

    def _examples(self, table: Table, y: Any, weights: np.ndarray | None) -> Examples:
        target = class_target(y, weights, len(table))
        if len(getattr(y, "shape", ())) == 2:
            column_or_1d(target.values[:, None], warn=True)  # scikit-learn's warning for a column vector
        return Examples(table, target, weights, class_weights(self.class_weight, target, weights))

    def _adopt(self, schema: Schema, result: Result) -> Self:
        if not hasattr(self, "classes_"):
            self.classes_ = label_array(result.model.classes)
        return super()._adopt(schema, result)

    def _keep(self, prepared: Prepared, result: Result) -> Self:
        assert prepared.labels is not None
        self.classes_ = prepared.labels  # in the dtype they came in, which the model does not record
        return super()._keep(prepared, result)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most likely class.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_columns)
            Named columns are matched by name, and only those that the model uses are read.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels as they were given to `fit`.
        """
        likeliest = self._by_runs(X, _likeliest)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, of shape (n_samples, n_classes)."""
        return self._by_runs(X, lambda model, columns, rows: model.respond(model.linear(columns, rows)))

    def decision_function(self, X: Any) -> np.ndarray:
        """The second class's log odds, of shape (n_samples,); with more classes, (n_samples, n_classes)."""
        scores = self._by_runs(X, Model.linear)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy: the share of rows whose class is predicted."""
        return super().score(X, unmasked(y), unmasked(sample_weight))

    @property
    def coef_(self) -> np.ndarray:
        return self._fit.model.coef.copy()

    @property
    def intercept_(self) -> np.ndarray:
        return self._fit.model.intercept.copy()


def _likeliest(model: Model, columns: Columns, rows: int) -> np.ndarray:
    scores = model.linear(columns, rows)
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)
