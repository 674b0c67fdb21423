"""The steps of `FeatTransformer.fit`."""

import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from feat.data.compact import FEWEST_ROWS
from feat.data.order import resolve_order
from feat.data.prepare import Examples
from feat.data.schema import Schema
from feat.data.splits import RowStructure
from feat.data.table import as_table
from feat.data.targets import class_target, group_column, holds_classes, number_target, sample_weights
from feat.errors import InputError
from feat.estimators.base import INTERRUPTED, showing_progress
from feat.estimators.parameters import categorical_columns, check_settings, formula_texts, parsed_formulas
from feat.model.fitted import Model, Result
from feat.program.tables import has_table, without_tables
from feat.runs import interrupts
from feat.settings import Settings

MAX_ROWS = 100_000  # the base model is fitted dozens of times
ROWS_A_SECOND = 10_000  # of `max_time`
_LACKED = dict.fromkeys(["ml", "offset", "cluster", "checkpoint"]) | {"clip": False, "warm_start": False}


def transformer_settings(params: Mapping[str, Any]) -> Settings:
    base = params["estimator"]
    is_instance = hasattr(base, "__sklearn_tags__") and not isinstance(base, type)
    if base is not None and not (is_instance and (is_classifier(base) or is_regressor(base))):
        raise InputError(
            "estimator must be a scikit-learn regressor or classifier, such as LGBMRegressor(), "
            f"not {base!r:.80}."
        )
    cv = params["cv"]
    is_count = isinstance(cv, Integral) and int(cv) >= 2
    if isinstance(cv, str) or not (is_count or hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            f"cv must be 2 or more folds, a scikit-learn splitter, or (train, test) pairs, not {cv!r}."
        )
    return check_settings({**params, **_LACKED})


def find_features(
    params: Mapping[str, Any], X: Any, y: Any, sample_weight: Any, groups: Any
) -> tuple[Schema, Result]:
    started = time.perf_counter()
    settings, starts = (
        transformer_settings(params),
        formula_texts("starting_features", params["starting_features"]),
    )
    examples, notes = _examples(params["estimator"], X, y, sample_weight, groups)
    if isinstance(params["cv"], Integral):  # a splitter makes its own folds
        times = resolve_order(
            params["order"], examples.table, examples.target, examples.weights, examples.groups
        )
        examples = replace(examples, order=times)
        if times is not None:
            notes.append(
                f"Each fold was tested on rows that are later, by {times.name!r}, than those it learned from."
            )

    importing = time.perf_counter()  # only a fit may import the engine, a one-off cost
    from feat.boosting.improve import improve
    from feat.boosting.series import with_windows
    from feat.boosting.table import make_folded_table

    started += time.perf_counter() - importing
    data, schema = make_folded_table(
        examples,
        params["cv"],
        settings.seed,
        max(_affordable_rows(settings.max_time), settings.batch_size or 0),
        categorical_columns(params["categorical_features"], examples.table),
        {name for text in starts for name in examples.table.names if name in text},
    )
    data = with_windows(data, starts, settings.seed)
    parsed = parsed_formulas(starts, data.inputs, params["functions"])
    parts = (part for each in parsed for part in (without_tables(each) if has_table(each) else [each]))
    settings = replace(settings, starting_features=tuple(parts))  # the other model draws its own curves
    with interrupts.during_fit(False), showing_progress(settings, bool(params["verbosity"])) as settings:
        result, more = improve(data, params["estimator"], settings, time.perf_counter() - started)
    if result.stop_reason == "interrupted":
        more.append(INTERRUPTED)
        if not interrupts.received():  # one that is still pending is the command's, which says so itself
            warnings.warn(INTERRUPTED, stacklevel=3)
    return replace(schema, notes=(*more, *notes, *schema.notes)), result


def _affordable_rows(max_time: float | None) -> int:
    return MAX_ROWS if max_time is None else int(min(MAX_ROWS, max(FEWEST_ROWS, ROWS_A_SECOND * max_time)))


def _examples(
    base: Any, X: Any, y: Any, sample_weight: Any, groups: Any, is_class: bool | None = None
) -> tuple[Examples, list[str]]:
    if y is None:
        raise InputError("FeatTransformer requires y to be passed, but the target y is None.")
    table = as_table(X)
    if len(table) < 2:
        raise InputError(f"A fit needs at least 2 rows, but X has {len(table)} sample(s).")
    weights = sample_weights(sample_weight, len(table))
    if is_class is None:
        is_class = holds_classes(y, len(table)) if base is None else is_classifier(base)
    try:
        target = (class_target if is_class else number_target)(y, weights, len(table))
    except InputError as error:
        advice = str(error).replace("FeatRegressor", "a regressor as estimator")
        raise InputError(advice.replace("FeatClassifier", "a classifier as estimator")) from None
    if len(target.names) > 1:
        raise InputError(f"y has {len(target.names)} columns. FeatTransformer takes one target.")
    notes = []
    if (
        base is None
        and target.labels is not None
        and len(target.labels) > 2
        and np.issubdtype(target.labels.dtype, np.number)
    ):
        notes.append(
            f"The {len(target.labels)} whole numbers of {target.names[0]!r} were taken as classes. "
            "If they are amounts, give a regressor as estimator."
        )
    return Examples(table, target, weights, groups=group_column(groups, len(table))), notes


def tested_losses(
    transformer: Any, X: Any, y: Any, weights: Any, learned: RowStructure
) -> dict[str, float] | None:
    """The base model's loss on later rows, `without` and `with` the features, having learned the first rows.

    `learned` describes the first rows. None if there are no features.
    """
    from feat.boosting.improve import losses_on_last_rows
    from feat.boosting.table import make_folded_table

    if not transformer._result.model.features:
        return None
    params = transformer.get_params(deep=False)
    settings = transformer_settings(params)
    examples = _examples(params["estimator"], X, y, weights, None, bool(transformer._result.model.classes))[0]
    categorical = categorical_columns(params["categorical_features"], examples.table)
    data = make_folded_table(examples, 5, settings.seed, MAX_ROWS, categorical)[0]
    values = transformer._by_runs(examples.table.take(data.rows).data, Model.transform).T
    found = losses_on_last_rows(data, params["estimator"], values, learned, settings)
    return found and {"without": found[1], "with": found[0], "gain": 1 - found[0] / (found[1] or 1)}
