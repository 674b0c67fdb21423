"""A model's formulas, edited and fitted to other rows with no search."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from feat.data.choose import choose_inputs
from feat.data.encode import encode
from feat.data.inputs import DATE_VIEWS, SERIES_VIEWS, Input, Kind
from feat.data.prepare import Examples
from feat.data.series import UnknownLevelError, with_horizon
from feat.data.table import Table
from feat.data.windows import with_fills
from feat.data.zones import zone_of
from feat.errors import InputError, did_you_mean
from feat.estimators.parameters import KeptTable, categorical_columns, formula_texts, parsed_formulas
from feat.model.fitted import Model
from feat.model.params import is_unsaved
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, constant
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.ranges import Span
from feat.program.simplify import simplify
from feat.program.tables import blank, curve, table_of
from feat.program.text import formula, input_name

NOTE = "The formulas were given, and refitted with no search."
# Whatever would add to the formulas, choose among them, or tie the fit to an earlier search.
_UNSET = (
    *("starting_features", "max_dim", "max_depth", "max_size", "max_time", "scorer", "protected_groups"),
    *("checkpoint", "callback", "cluster", "islands"),
)


def refit(estimator: Any, X: Any, y: Any, sample_weight: Any, drop: Any, add: Any) -> Any:
    X = _with_its_horizons(_on_its_clock(X, estimator._fit.model.inputs), estimator._fit.model.inputs)
    if (earlier := estimator._fit.model).form:
        if _texts("drop", drop) or _texts("add", add):
            raise InputError("A form has no terms to drop or add. Edit the form, and fit again.")
        return (
            clone(estimator).set_params(form=earlier.form.text)._fit_form(X, y, sample_weight, None, earlier)
        )
    examples = clone(estimator).set_params(order=None)._check_data(X, y, sample_weight, None)
    fitting, notes = _on_these_rows(estimator, _kept(estimator, _texts("drop", drop)), examples)
    formulas = [*fitting, *_texts("add", add)]
    own = estimator.get_params(deep=False)
    changes = dict.fromkeys(own.keys() & {*_UNSET}) | {"warm_start": False, "verbosity": 0, "gens": 0}
    changes["order"] = _time_column(estimator._fit.model, examples.table)
    if is_unsaved(own["functions"]):  # the formulas are written out in built-in nodes
        changes["functions"] = None
    twin = clone(estimator).set_params(**changes, required_features=list(dict.fromkeys(formulas)))
    twin.fit(X, y, sample_weight).set_params(**{name: own[name] for name in [*changes, "required_features"]})
    result = twin._result
    model = result.model if formulas else result.front[0]
    schema = replace(twin._schema, notes=(*twin._schema.notes, NOTE, *notes))
    return twin._adopt(schema, replace(result, front=(model,), chosen=0))


def _time_column(model: Model, table: Table) -> str | None:
    """The column along which the model forecasts, if these rows have more than one time."""
    name = None if model.drift is None else model.inputs[model.drift.input].column
    return name if name in table.positions and pd.Series(table.column(name)).nunique() > 1 else None


def _on_its_clock(X: Any, inputs: Sequence[Input]) -> Any:
    """With times in the zone that the formulas' hours and weekdays are of."""
    if not isinstance(X, pd.DataFrame):
        return X
    zones = {item.column: zone_of(item.spelling) for item in inputs if item.view in DATE_VIEWS}
    zoned = [name for name in X.select_dtypes("datetimetz") if zones.get(name)]
    return X.assign(**{name: X[name].dt.tz_convert(zones[name]) for name in zoned}) if zoned else X


def _with_its_horizons(X: Any, inputs: Sequence[Input]) -> Any:
    horizons = {item.column: item.join.horizon for item in inputs if item.join and item.join.horizon}
    names = [name for name in horizons if name in getattr(X, "columns", ())]
    return X.assign(**{name: with_horizon(X[name], horizons[name]) for name in names}) if names else X


def _texts(name: str, given: Any) -> list[str]:
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(
                f"{name} takes text, such as {'feat2' if name == 'drop' else 'log(age)'!r}, not {text!r}."
            )
    return texts


def _kept(estimator: Any, drop: list[str]) -> list[int]:
    """The features' positions. One goes by its name or by its formula."""
    terms = estimator.features_.iloc[estimator._fit.model.terms]
    known = [*terms.name, *terms.formula]
    for text in drop:
        if text not in known:
            hint = did_you_mean(text, known) or " See features_ for their names."
            raise InputError(f"drop names {text!r}, which is not a fitted feature of this model.{hint}")
    dropped = terms.formula[terms.name.isin(drop) | terms.formula.isin(drop)]
    return terms.index[~terms.formula.isin(dropped)].tolist()


def _on_these_rows(estimator: Any, kept: list[int], examples: Examples) -> tuple[list[str], list[str]]:
    """The formulas over what these rows offer, and a note on any that they cannot give a coefficient.

    The rows of one town have no other to compare it with, and next year's may lack a level or have no gaps.
    """
    model, table = estimator._fit.model, examples.table
    expressions = [model.features[number].expression for number in kept]
    used = {number: model.inputs[number] for each in expressions for number in each.columns}
    names = list(dict.fromkeys(item.column for item in used.values()))
    if not set(names) <= set(table.names):  # the fit says which is absent
        return [formula(each, model.inputs) for each in expressions], []
    if examples.weights is not None:
        table = table.take(np.flatnonzero(examples.weights))
    categorical = categorical_columns(estimator.categorical_features, table)
    inputs = [
        item for name in names for item in choose_inputs(table.column(name), name, name in categorical).inputs
    ]
    for item in (each for each in used.values() if each.view in SERIES_VIEWS):
        with suppress(UnknownLevelError):  # these rows' events lack it, so its term is left out
            inputs += with_fills(table, [replace(item, fill=0.0)], inputs)
    offered = _Offered(model.inputs, table, inputs)
    required = _required_effects(estimator)
    if model.scorecard:
        return _kept_bands(model, expressions, inputs, required)
    formulas: list[str] = []
    lost = []
    for old in expressions:
        if (new := offered.term(old)) is None:
            lost.append(formula(old, model.inputs))
        elif new.is_table and new.op != Op.CURVE:
            formulas.append(kept_table := KeptTable(formula(new, inputs)))
            kept_table.edges = tuple(axis.knots for axis in table_of(new).children)
            kept_table.is_balanced = formula(old, model.inputs) in required
        else:
            formulas.append(formula(new, inputs))
    return formulas, _left_out(lost)


def _left_out(lost: Sequence[str]) -> list[str]:
    note = f"Left out, as these rows cannot give them a coefficient: {'; '.join(dict.fromkeys(lost))}."
    return [note] if lost else []


def _kept_bands(
    model: Model, expressions: Sequence[Expr], inputs: Sequence[Input], required: Collection[str]
) -> tuple[list[str], list[str]]:
    """The tables keep their edges and their merged levels. Gaps get a band if these rows have enough."""
    assert model.scorecard is not None
    offered, kept = {(item.column, item.view) for item in inputs}, set(map(blank, expressions))
    formulas: list[str] = []
    lost = []
    for layout in (each.layout for each in model.scorecard.tables if blank(each.cells) in kept):
        text, axes = KeptTable(formula(layout.cells, model.inputs)), layout.cells.children
        read = (model.inputs[min((axis.children or [axis])[0].columns)] for axis in axes)
        if not all((item.column, item.view) in offered for item in read):
            lost.append(str(text))
            continue
        text.edges = tuple(axis.knots for axis in axes)
        text.layout = layout, model.inputs
        text.is_balanced = text in required
        formulas.append(text)
    return formulas, _left_out(lost)


def _required_effects(estimator: Any) -> set[str]:
    """As the model prints them."""
    inputs, found = estimator._fit.model.inputs, set()
    for text in formula_texts("required_features", estimator.required_features):
        with suppress(InputError):  # an earlier refit may have lost its column
            found.add(formula(parsed_formulas([text], inputs, None)[0], inputs))
    return found


class _Offered:
    """Rewrites formulas over the `old` inputs for the `new` ones, which the rows of `table` offer."""

    def __init__(self, old: Sequence[Input], table: Table, new: Sequence[Input]) -> None:
        self.old, self.table = old, table
        self.columns = np.array([self._values(item) for item in new])
        self.places = {(item.view, input_name(item)): place for place, item in enumerate(new)}

    def term(self, old: Expr) -> Expr | None:
        """None if it is the same on every row. A table keeps the axes along which the rows differ."""
        if old.op == Op.CURVE:
            operand = self.term(old.children[0])
            return None if operand is None else curve(operand)
        if old.is_table:
            return self._effect(table_of(old), old.children[1] if old.op == Op.MUL else None)
        if not self._varies(new := self._moved(old)):
            return None
        is_cut = len(new.columns) < len(old.columns)
        return simplify(new, list(map(Span.of, self.columns))) if is_cut else new

    def _effect(self, old: Expr, factor: Expr | None) -> Expr | None:
        factor = None if factor is None else self.term(factor)
        axes = tuple(filter(self._varies, map(self._moved, old.children)))
        if not axes:
            return factor
        table = Expr(Op.EFFECT, axes)
        if len(axes) < len(old.children) and axes[0].op == Op.BAND:
            table = axes[0].children[0]
            if factor is None and table.op != Op.B2F:
                return curve(table)
        return table if factor is None else apply(Op.MUL, table, factor)

    def _varies(self, node: Expr) -> bool:
        return bool(np.ptp(evaluate(node, self.columns, len(self.table))) != 0)

    def _values(self, item: Input) -> np.ndarray:
        return encode(self.table, item, [item.column])

    def _moved(self, node: Expr) -> Expr:
        leaf = node.children[0] if node.children and node.children[0].kind is Kind.CATEGORY else node
        if leaf.op not in COLUMN_OPS:
            return node._replace(children=tuple(map(self._moved, node.children)))
        item = self.old[leaf.column]
        if (place := self.places.get((item.view, input_name(item)))) is None:
            value = float(np.median(evaluate(node, {leaf.column: self._values(item)}, len(self.table))))
            return (
                Expr(Op.BOOL_CONSTANT, w1=float(value > 0.5)) if node.kind is Kind.BOOL else constant(value)
            )
        if node.op == Op.SPLIT_C:
            if (level := self.columns[place][self._values(item) == node.w1].max(initial=-1)) < 0:
                return Expr(Op.BOOL_CONSTANT, w1=0.0)
            node = node._replace(w1=float(level))
        moved = leaf._replace(column=place)
        return moved if node is leaf else node._replace(children=(moved,))
