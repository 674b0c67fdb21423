"""`feat predict` and `feat transform`: a saved model on a table of any length, a piece at a time."""

import copy
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from feat.cli.config import check_keys, read_config, section
from feat.cli.estimator import Estimator
from feat.cli.novelty import Novelty
from feat.cli.saved import load_model, model_file, offer_keep, refuse_overwrite
from feat.cli.sources import Sources
from feat.cli.stopping import plain_warnings
from feat.cli.syntax import apply_changes
from feat.cli.terminal import file_progress, note
from feat.data.encode import NewLevelsWarning
from feat.data.files import TableFile, table_writer
from feat.data.files.reading import Piece
from feat.data.inputs import SERIES_VIEWS
from feat.errors import InputError
from feat.estimators.classifier import FeatClassifier
from feat.estimators.fitted import StoredEstimator
from feat.estimators.regressor import FeatRegressor
from feat.estimators.transformer import FeatTransformer
from feat.export.primitives import kept_columns, prediction_names, probability_names
from feat.model.fitted import Model
from feat.program.text import without_backticks

Compute = Callable[[Any, pd.DataFrame], pd.DataFrame]


def predictions(
    estimator: Estimator | FeatTransformer,
    X: pd.DataFrame,
    explain: bool = False,
    coverage: float | None = None,
) -> pd.DataFrame:
    if isinstance(estimator, FeatTransformer):
        raise InputError(
            "This model holds features for another one, and predicts nothing. Use feat transform."
        )
    model = estimator._result.model
    table = pd.DataFrame(estimator.predict(X), columns=prediction_names(model))
    if isinstance(estimator, FeatClassifier):
        table = table.join(pd.DataFrame(estimator.predict_proba(X), columns=probability_names(model)))
    if coverage is not None:
        if not isinstance(estimator, FeatRegressor):
            raise InputError(f"--interval is for regression, but this model is a {type(estimator).__name__}.")
        names = [name.replace("prediction", end, 1) for name in table for end in ("low", "high")]
        table[names] = estimator.predict_interval(X, coverage).reshape(len(X), len(names))
    if explain:
        table = table.join(_reasons(estimator, X))
    return table


def _reasons(estimator: Estimator, X: pd.DataFrame) -> pd.DataFrame:
    """Named after the terms, as `from log(age)`. The classes' own `effect(town)` share a name."""
    reasons, terms = estimator.explain(X).reset_index(drop=True), estimator.features_
    names = {
        name: f"from {without_backticks(text)}" for name, text in zip(terms.name, terms.formula, strict=True)
    }
    if reasons.columns.nlevels > 1:
        reasons.columns = [
            f"{names[part]} to {output}" if part in names else f"{part}_{output}"
            for part, output in reasons.columns
        ]
    return reasons.rename(columns=names).T.groupby(level=0, sort=False).sum().T


def features(estimator: StoredEstimator, X: pd.DataFrame) -> pd.DataFrame:
    names = estimator._result.model.names
    return pd.DataFrame(estimator._by_runs(X, Model.transform) if names else None, columns=names)


def apply_model(
    compute: Compute,
    model: Path,
    row: int | None,
    table: Path | None,
    events: Path | None,
    changes: Sequence[str],
    output: Path | None,
    keep: Sequence[str] = (),
    intervals: bool = False,
) -> None:
    refuse_overwrite(output, model_file(model), table, events)
    estimator = load_model(model, row)
    config = model_file(model).with_name("config.yaml")
    saved = read_config(config) if config.is_file() else {}
    sources = Sources(estimator, events, partial(_settings, saved, changes=changes), saved)
    file = sources.open(table)
    if table is None:
        keep = list(keep) or sources.keys
    elif isinstance(estimator, FeatTransformer) and not keep:
        keep = list(file.columns)
    else:
        keep = list(dict.fromkeys(map(file.find, keep)))
    refuse_overwrite(output, *sources.of_run)
    for_typed = _for_typed_cells(estimator)
    rows, novelty = 0, Novelty(for_typed._result.model)
    with (
        plain_warnings(),
        table_writer(output, keep if file.is_text else ()) as write,
        file_progress(bool(output) or not sys.stdout.isatty()) as show,  # rows on a terminal are their own
    ):
        warnings.simplefilter("ignore", NewLevelsWarning)  # they are counted over the whole file
        for X, kept in _pieces(estimator, file, keep, sources, intervals):
            result = compute(for_typed, X)
            write(kept[kept_columns(keep, result)].reset_index(drop=True).join(result))
            novelty.add(X)
            rows += max(len(X), len(kept))
            show(rows, file.share_read)
        if rows == 0:
            raise InputError(f"{file.name} has no rows under its header.")
    for sentence in [*file.left_out, *file.reader.notes.values(), *sources.notes, *novelty.notes]:
        note(sentence)
    if not keep:
        offer_keep([name for name in estimator._schema.identifiers if name in file.columns])
    if output is not None:
        note(f"Wrote {rows:,} rows to {output}")


def _for_typed_cells(estimator: StoredEstimator) -> StoredEstimator:
    """A copy that takes a number as it is, since the file's reader has already dealt with its unit."""
    result = estimator._result
    inputs = tuple(
        replace(item, spelling=item.spelling and replace(item.spelling, unit=""))
        for item in result.model.inputs
    )
    front = tuple(replace(model, inputs=inputs) for model in result.front)
    return copy.copy(estimator)._adopt(estimator._schema, replace(result, front=front))


def _settings(saved: dict[str, Any], table: Path, changes: Sequence[str]) -> dict[str, Any]:
    """From the run's config beside the model: everything for the run's own tables, and for any other what
    belongs to the data and not to one file. Events, and models of version 1, record no code such as -999."""
    read, events = section(saved, "read"), section(saved, "events")
    own = {"read": dict(read), "events": dict(events)}
    other = {"read": {"missing": read.get("missing")}, "events": events | {"data": None}}
    for settings in own, other:
        apply_changes(settings, changes)
        check_keys(settings, ["read", "events"])
    if str(table.resolve()) not in (saved.get("data"), saved.get("test_data")):
        return other
    if section(own, "read").get("sheet") != read.get("sheet"):  # its lines are not those of the run's sheet
        own["read"] = section(own, "read") | {"skip_rows": section(other, "read").get("skip_rows")}
    return own


def _pieces(
    estimator: StoredEstimator,
    file: TableFile,
    keep: list[str],
    sources: Sources,
    intervals: bool,
) -> Iterator[Piece]:
    model, schema = estimator._result.model, estimator._schema
    used = {model.inputs[number].column for number in (model.used_by_intervals if intervals else model.used)}
    series = {item.column for item in model.inputs if item.view in SERIES_VIEWS} & used
    # A column's other inputs say how to read it where the model uses only its gaps.
    inputs = [item for item in model.inputs if item.column in used - series]
    width = len(model.features) + len(model.classes) + len(model.targets)
    if series or sources.is_coming:
        yield sources.with_series(file, inputs, keep, sorted(series))
    elif schema.named:
        yield from file.stream(inputs, schema.lenient, keep, width)
    else:
        in_file = _by_position(schema.columns, used, file)
        renamed = [replace(item, column=in_file[item.column]) for item in inputs]
        for X, kept in file.stream(
            renamed, [in_file[name] for name in used & {*schema.lenient}], keep, width
        ):
            yield (
                X.rename(columns={in_file[name]: name for name in used}).reindex(columns=schema.columns),
                kept,
            )


def _by_position(columns: Sequence[str], used: set[str], file: TableFile) -> dict[str, str]:
    """The file's name for each column of a model that was fitted on an array."""
    if used <= set(file.columns):
        return {name: name for name in used}
    if len(file.columns) != len(columns):
        raise InputError(
            f"The model was fitted on {len(columns)} columns without names, but {file.name} has "
            f"{len(file.columns)}. Give the same columns in the same order, or name them x0, x1..."
        )
    return dict(zip(columns, file.columns, strict=True))
