"""A model's formulas, edited and fitted to other rows with no search."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from feat.data.choose import choose_inputs
from feat.data.encode import encode
from feat.data.inputs import Kind
from feat.data.prepare import Examples
from feat.errors import InputError, did_you_mean
from feat.estimators.parameters import categorical_columns
from feat.model.params import is_unsaved
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, column, constant
from feat.program.nodes import COLUMN_OPS, Op
from feat.program.ranges import Span
from feat.program.simplify import simplify
from feat.program.text import formula

NOTE = "The formulas were given, and refitted with no search."
# Whatever would add to the formulas, choose among them, or tie the fit to an earlier search.
_UNSET = (
    *("starting_features", "max_dim", "max_depth", "max_size", "max_time", "scorer", "protected_groups"),
    *("checkpoint", "callback", "cluster", "islands", "order"),
)


def refit(estimator: Any, X: Any, y: Any, sample_weight: Any, drop: Any, add: Any) -> Any:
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
    if is_unsaved(own["functions"]):  # the formulas are written out in built-in nodes
        changes["functions"] = None
    twin = clone(estimator).set_params(**changes, required_features=list(dict.fromkeys(formulas)))
    twin.fit(X, y, sample_weight).set_params(**{name: own[name] for name in [*changes, "required_features"]})
    result = twin._result
    model = result.model if formulas else result.front[0]
    schema = replace(twin._schema, notes=(*twin._schema.notes, NOTE, *notes))
    return twin._adopt(schema, replace(result, front=(model,), chosen=0))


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
    columns = np.array([encode(table, item, names) for item in inputs])
    places = {(item.column, item.view): place for place, item in enumerate(inputs)}

    def moved(node: Expr) -> Expr:
        leaf = node.children[0] if node.children and node.children[0].kind is Kind.CATEGORY else node
        if leaf.op not in COLUMN_OPS:
            return node._replace(children=tuple(map(moved, node.children)))
        item = used[leaf.column]
        place = places.get((item.column, item.view))
        if place is not None and node.op == Op.SPLIT_C:
            rows = encode(table, item, names) == node.w1
            if (level := columns[place][rows].max(initial=-1)) < 0:
                return Expr(Op.BOOL_CONSTANT, w1=0.0)
            node = node._replace(w1=float(level))
        if place is None:
            value = float(np.median(evaluate(node, {leaf.column: encode(table, item, names)}, len(table))))
            return (
                Expr(Op.BOOL_CONSTANT, w1=float(value > 0.5)) if node.kind is Kind.BOOL else constant(value)
            )
        if node is leaf:
            return node._replace(column=place)
        return node._replace(children=(column(place, Kind.CATEGORY),), table=())

    formulas, lost = [], []
    for old in expressions:
        new = moved(old)
        if new.op != Op.EFFECT and np.ptp(evaluate(new, columns, len(table))) == 0:
            lost.append(formula(old, model.inputs))
        elif len(new.columns) < len(old.columns):
            formulas.append(formula(simplify(new, list(map(Span.of, columns))), inputs))
        else:
            formulas.append(formula(new, inputs))
    return formulas, [
        f"Left out, as these rows cannot give them a coefficient: {'; '.join(lost)}."
    ] if lost else []
