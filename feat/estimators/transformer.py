"""Features for another model."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils import Tags

from feat.data.appending import appended, without_series
from feat.data.table import as_table, match
from feat.estimators.fitted import StoredEstimator
from feat.estimators.improving import find_features
from feat.model.fitted import Model
from feat.model.gains import describe_gains
from feat.program.text import formula


class FeatTransformer(StoredEstimator):
    """Evolve a few short formulas that make another model better, such as boosted trees.

    The search aims at the model's out-of-fold errors. A feature is kept only if the model, fitted again with
    it, has a clearly lower cross-validated loss: squared error, or log loss for classes.

    Parameters
    ----------
    estimator : scikit-learn regressor or classifier, default=None
        The model to improve. It is given `X` as it came, with features appended. None is histogram boosting:
        a classifier if `y` is text, true and false, or 2 to 10 whole numbers, and otherwise a regressor.
    max_dim : int, default=20
        The most features.
    cv : int, splitter or list of (train, test), default=5
        The last fold's test rows are kept from the search, for `gain_`. The other folds confirm the features.
        A number deals out shuffled rows, or whole groups, evenly by class.
    functions : list or str, default=None
        The nodes that formulas may use. None is add, mul, div, log, sqrt and square.
    max_depth : int, default=None
        The most nested functions in one feature. None is 10.
    max_size : int, default=None
        The most nodes in one feature. None is 32.
    parsimony : float, default=1.0
        Scales the price of a formula, and the gain that it must show. Higher gives fewer features.
    pop_size : int, default=None
        Individuals in a generation. None is 256 on the CPU and 4,096 on a GPU.
    gens : int, default=None
        The most generations in all.
    max_stall : int, default=None
        Stop after this many generations without a new feature. With no `gens`, `max_stall` or `max_time`, the
        search stops at the first round that finds none.
    max_time : float, default=None
        Seconds after which no more features are tried. The base model's first and last fits are always made.
    sel : {"tournament", "lexicase"}, default="tournament"
        How parents are selected.
    cross_rate : float, default=0.25
        The share of offspring made by crossover.
    batch_size : int, default=None
        The rows that a generation is scored on. A table is sampled to 100,000 rows, or to this if larger.
    categorical_features : list of str, int or bool, default=None
        Columns to treat as categories beyond those whose dtype says so, as names, positions or a mask.
    order : str or None, default="auto"
        The column, of dates or numbers, that says when a row happened. "auto" takes a date column along which
        errors are alike. If `cv` is a number, each fold is then tested on later rows than it learns from.
    starting_features : list of str, default=None
        Formulas to try first, such as "weight / height**2". They too are kept only if they help.
    callback : callable, default=None
        Called each generation with that row of the history. A true result stops the search.
    device : str, default="auto"
        Where formulas evolve: "auto", "cpu", "cuda", or one GPU such as "cuda:1".
    n_jobs : int, default=None
        CPU threads. None is every core that the process may use, within joblib's limits.
    islands : int, default=None
        Populations of `pop_size` each. None is 1.
    random_state : int, RandomState or None, default=None
        With an int, the same data gives the same features, unless `max_time` ends the search.
    verbosity : int, default=0
        0 is silent, and 1 shows live progress on standard error.

    Attributes
    ----------
    features_ : DataFrame
        A row for each feature: `name`, `formula`, the `gain` that it showed on the search's folds, and its
        share of all those gains, `importance`.
    gain_ : float
        The share of the model's loss that the features remove, on rows that the search did not see. The same
        rows decide whether any features are kept, so a small gain may be luck.
    history_ : DataFrame
        A row for each generation: `generation`, `seconds`, the model's cross-validated `loss`, and `nodes`.
    stop_reason_ : str
        "gens", "max_stall", "max_time", "max_dim", "callback" or "interrupted".
    device_ : str
        Where the search ran, such as "cpu" or "cuda:0".
    n_features_in_ : int
        The number of columns at fit.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.
    """

    def __init__(
        self,
        estimator: Any = None,
        max_dim: int = 20,
        cv: Any = 5,
        *,
        functions: Any = None,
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
        starting_features: Any = None,
        callback: Callable[[dict[str, Any]], Any] | None = None,
        device: str = "auto",
        n_jobs: int | None = None,
        islands: int | None = None,
        random_state: Any = None,
        verbosity: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_dim = max_dim
        self.cv = cv
        self.functions = functions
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
        self.starting_features = starting_features
        self.callback = callback
        self.device = device
        self.n_jobs = n_jobs
        self.islands = islands
        self.random_state = random_state
        self.verbosity = verbosity

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for features that lower the estimator's cross-validated loss.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_columns)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None
            Weighs the estimator's fits and the losses. A row of weight 0 has no effect at all.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together, and so fall on the same side of a split.

        Returns
        -------
        self
        """
        return self._adopt(*find_features(self.get_params(deep=False), X, y, sample_weight, groups))

    def transform(self, X: Any) -> Any:
        """`X` as it came, with a column appended for each feature. The features are finite on every row.

        A series, which other models cannot read, becomes its latest value, or for text its count.
        """
        model, table = self._fit.model, as_table(X)
        values = self._by_runs(table.data, Model.transform)
        output = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        if output != "default" and table.is_frame:  # scikit-learn will name the columns by their places
            table = match(table, self._schema, self._schema.columns, type(self).__name__).select(
                self._schema.columns
            )
        return appended(without_series(table, model.inputs), values, model.names)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns of `transform`: those of `X`, then `feat0`, `feat1`..."""
        names = super().get_feature_names_out(input_features)
        given = self._schema.columns if input_features is None else input_features
        return np.array([*given, *names], dtype=object)

    @property
    def features_(self) -> pd.DataFrame:
        model = self._fit.model
        formulas = [formula(feature.expression, model.inputs) for feature in model.features]
        return pd.DataFrame(
            {
                "name": pd.Series(model.names, dtype=object),
                "formula": pd.Series(formulas, dtype=object),
                "importance": pd.Series([feature.importance for feature in model.features], dtype=float),
                "gain": pd.Series([feature.gain for feature in model.features], dtype=float),
            }
        )

    @property
    def gain_(self) -> float:
        return self._fit.model.gain or 0.0

    def get_model(self, guards: bool = False) -> str:
        """The features and `gain_`, or that none helps, and any notes. `guards=True` lists the guards."""
        return describe_gains(self._fit.model, self._schema.notes, guards)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page, with each feature and its gain."""
        from feat.estimators.reporting import constructor
        from feat.report.gains import write_gains

        write_gains(path, self._fit, self._schema.notes, constructor(self))
