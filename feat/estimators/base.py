"""The steps of `fit`, which the estimators share."""

import copy
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from feat.data.compact import row_limit
from feat.data.order import resolve_order
from feat.data.prepare import Examples, Prepared, prepare
from feat.data.rows import MAX_ROWS
from feat.data.table import Table, as_table
from feat.data.targets import group_column, sample_weights
from feat.errors import InputError
from feat.estimators.bands import for_bands
from feat.estimators.constraints import constrained_columns, constrained_inputs, joined_columns
from feat.estimators.holdout import check_scorer, fit_with_holdout, fold_notes, score_rows
from feat.estimators.methods import Fitted
from feat.estimators.offset import Offset, set_aside, with_offset
from feat.estimators.parameters import (
    balanced_effects,
    categorical_columns,
    check_settings,
    formula_texts,
    parsed_formulas,
    protected_columns,
)
from feat.estimators.refitting import refit
from feat.estimators.resuming import with_history
from feat.estimators.series import with_windows
from feat.model.fitted import Result
from feat.program.summaries import ratio_texts
from feat.program.tunable import parse_tunable
from feat.report.rows import training_sample
from feat.runs import interrupts
from feat.settings import Memory, Settings
from feat.shared_state import one_blas_thread
from feat.threads import Threads

INTERRUPTED = "The search was interrupted. This model is the best that it had found."


class FeatEstimator(Fitted):
    order: str | None
    _memory: Memory | None = None

    def _examples(self, table: Table, y: Any, weights: np.ndarray | None) -> Examples:
        """The table with its checked target."""
        raise NotImplementedError

    def _for_search(self, prepared: Prepared) -> Prepared:
        return prepared

    def _completed(self, prepared: Prepared, result: Result) -> Result:
        """With what this kind of estimator learns beyond the formulas."""
        return result

    def _keep(self, prepared: Prepared, result: Result) -> Self:
        self._sample = training_sample(prepared)
        return self._adopt(prepared.schema, result)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search for features, and fit a linear model over them.

        Parameters
        ----------
        X : DataFrame, array-like or sparse matrix of shape (n_samples, n_columns)
            As it comes: gaps, text, categories, dates and series need no preparation.
        y : array-like of shape (n_samples,), or (n_samples, n_targets) for a regressor
            For survival, a DataFrame with `time`, `event` and any `entry`, or scikit-survival's array.
        sample_weight : array-like of shape (n_samples,), default=None
            A row of weight 0 has no effect at all. For error bars, give 1/sigma**2.
        groups : array-like of shape (n_samples,), default=None
            Rows that belong together, such as one patient's visits. A term then has to hold across
            groups, and the folds and the intervals are for new ones.

        Returns
        -------
        self
        """
        started = time.perf_counter()
        params = self.get_params(deep=False)
        if params.get("form") is not None or params.get("constants") is not None:
            return self._fit_form(X, y, sample_weight, groups)
        settings = check_settings(params)
        scorer = check_scorer(params.get("scorer"))
        starts, required = (
            formula_texts(name, params[name]) for name in ("starting_features", "required_features")
        )
        examples = self._check_data(X, y, sample_weight, groups)
        protected = protected_columns(params.get("protected_groups"), examples.table)
        signs = constrained_columns(params["monotonic_cst"], examples.table)
        joined = joined_columns(params["interaction_cst"], examples.table)
        named = {name for text in (*starts, *required) for name in examples.table.names if name in text}
        settings = with_history(settings, params, self._memory, getattr(self, "_result", None))

        # Only a fit may import the engine: loading and predicting do without Numba.
        importing = time.perf_counter()
        from feat.backends import choose_device
        from feat.fairness.front import FairFit
        from feat.runs.stages import fit_front

        choose_device("cpu" if settings.device == "auto" else settings.device)  # a bad one is refused at once
        started += time.perf_counter() - importing  # a one-off cost, like compilation
        time_limit = None if settings.checkpoint else settings.max_time  # a resumed fit needs the same rows
        prepared = prepare(
            examples,
            seed=settings.seed,
            max_rows=max(
                MAX_ROWS
                if protected
                else row_limit(examples.table, time_limit, settings.threads, len(examples.target.names)),
                settings.batch_size or 0,
            ),
            categorical=categorical_columns(params["categorical_features"], examples.table),
            wanted={
                *named,
                *protected,
                *signs,
                *(name for name in examples.table.names if name in (params["offset"] or "")),
            },
            holds_out=scorer is not None or groups is not None,  # a checkpoint is named after these rows
            threads=Threads(settings.threads),
        )
        written = [*starts, *required, params["offset"] or ""]
        prepared, found = with_windows(prepared, examples.table, written, scans=settings.gens != 0)
        prepared, offset = set_aside(
            params["offset"], examples, self._for_search(prepared), {*named, *protected}
        )
        settings = replace(
            settings, monotone=constrained_inputs(signs, prepared.training, offset.inputs if offset else ())
        )
        if joined:
            settings = replace(settings, interactions=joined.among(prepared.training.inputs))
        parsed = partial(parsed_formulas, inputs=prepared.training.inputs, functions=params["functions"])
        settings = replace(settings, starting_features=parsed(starts), required_as_given=parsed(required))
        suggested = ratio_texts(found, prepared.training.inputs, prepared.training.columns)
        settings = replace(settings, suggested_features=parsed(suggested))
        settings = replace(settings, required_features=parsed(required, read=parse_tunable))
        settings = replace(settings, balanced=balanced_effects(required, settings.required_features))
        if settings.bands:
            settings = for_bands(settings, prepared.training, protected)
        fair = (
            FairFit(prepared.training, protected, settings, time.perf_counter() - started)
            if protected
            else None
        )
        with (
            interrupts.during_fit(settings.checkpoint is not None),
            showing_progress(settings, bool(params["verbosity"])) as settings,
        ):
            settings = fair.for_search(settings) if fair else settings
            if scorer is None:
                result, notes = fit_front(prepared, settings, time.perf_counter() - started)
                notes += fold_notes(examples)
            else:
                judge = partial(self._judge, scorer, examples.table, prepared, offset)
                result, notes = fit_with_holdout(prepared, settings, judge, started, examples.order)
            prepared = _noted(prepared, *notes)
            if fair:
                result, note = fair.extend(result)
                prepared = _noted(prepared, note)
            prepared, result = with_offset(offset, prepared, result)
            with one_blas_thread():
                result = self._completed(prepared, result)
        self._memory = settings.memory
        return self._concluded(prepared, result)

    def _fit_form(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        raise NotImplementedError

    def _concluded(self, prepared: Prepared, result: Result) -> Self:
        if result.stop_reason != "interrupted":
            return self._keep(prepared, result)
        self._keep(_noted(prepared, INTERRUPTED), result)
        if not interrupts.received():  # one that is still pending is the command's, which says so itself
            warnings.warn(INTERRUPTED, stacklevel=3)
        return self

    def refit(self, X: Any, y: Any, sample_weight: Any = None, drop: Any = (), add: Any = ()) -> Self:
        """Fit a copy with no search: the same formulas, with all their numbers tuned on these rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        drop : list of str, default=()
            Features to strike, by their names or formulas in `features_`.
        add : list of str, default=()
            Formulas to put in.

        Returns
        -------
        A fitted copy, whose archive is this one model.
        """
        return refit(self, X, y, sample_weight, drop, add)

    def _check_data(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Examples:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        table = as_table(X)
        if len(table) < 2:
            raise InputError(f"A fit needs at least 2 rows, but X has {len(table)} sample(s).")
        examples = self._examples(table, y, sample_weights(sample_weight, len(table)))
        groups = group_column(groups, len(table))
        order = resolve_order(self.order, table, examples.target, examples.weights, groups)
        return replace(examples, groups=groups, order=order)

    def _judge(
        self,
        scorer: Callable[..., float],
        table: Table,
        prepared: Prepared,
        offset: Offset | None,
        result: Result,
        rows: np.ndarray,
    ) -> float:
        """The scorer's view of a result's chosen model, on some training rows as the user gave them."""
        return score_rows(
            scorer, copy.copy(self)._keep(*with_offset(offset, prepared, result)), table, prepared, rows
        )


def _noted(prepared: Prepared, *notes: str) -> Prepared:
    return replace(prepared, schema=replace(prepared.schema, notes=(*prepared.schema.notes, *notes)))


@contextmanager
def showing_progress(settings: Settings, verbose: bool) -> Iterator[Settings]:
    if not verbose:
        yield settings
        return
    from feat.runs.progress import live_progress

    with live_progress(settings.max_time, settings.gens) as show:

        def callback(row: dict[str, Any]) -> Any:
            show(row)
            return settings.callback is not None and settings.callback(row)

        yield replace(settings, callback=callback)
