"""A model's formulas, edited and fitted to other rows with no search."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sklearn.base import clone

from feat.errors import InputError, did_you_mean
from feat.model.params import is_unsaved

NOTE = "The formulas were given, and refitted with no search."
# Whatever would add to the formulas, choose among them, or tie the fit to an earlier search.
_UNSET = (
    *("starting_features", "max_dim", "max_depth", "max_size", "max_time", "scorer", "protected_groups"),
    *("checkpoint", "callback", "cluster", "islands"),
)


def refit(estimator: Any, X: Any, y: Any, sample_weight: Any, drop: Any, add: Any) -> Any:
    formulas = [*_kept(estimator, _texts("drop", drop)), *_texts("add", add)]
    own = estimator.get_params(deep=False)
    changes = dict.fromkeys(own.keys() & {*_UNSET}) | {"warm_start": False, "verbosity": 0, "gens": 0}
    if is_unsaved(own["functions"]):  # the formulas are written out in built-in nodes
        changes["functions"] = None
    twin = clone(estimator).set_params(**changes, required_features=list(dict.fromkeys(formulas)))
    twin.fit(X, y, sample_weight).set_params(**{name: own[name] for name in [*changes, "required_features"]})
    result = twin._result
    model = result.model if formulas else result.front[0]
    schema = replace(twin._schema, notes=(*twin._schema.notes, NOTE))
    return twin._adopt(schema, replace(result, front=(model,), chosen=0))


def _texts(name: str, given: Any) -> list[str]:
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(
                f"{name} takes text, such as {'feat2' if name == 'drop' else 'log(age)'!r}, not {text!r}."
            )
    return texts


def _kept(estimator: Any, drop: list[str]) -> list[str]:
    """A feature goes by its name or by its formula."""
    terms = estimator.features_.iloc[estimator._fit.model.terms]
    known = [*terms.name, *terms.formula]
    for text in drop:
        if text not in known:
            hint = did_you_mean(text, known) or " See features_ for their names."
            raise InputError(f"drop names {text!r}, which is not a fitted feature of this model.{hint}")
    dropped = terms.formula[terms.name.isin(drop) | terms.formula.isin(drop)]
    return terms.formula[~terms.formula.isin(dropped)].tolist()
