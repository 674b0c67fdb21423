"""From a config's `model` section to an estimator."""

from inspect import signature
from pathlib import Path
from typing import Any

from sklearn import linear_model, model_selection
from sklearn.utils import all_estimators

from feat.cli.config import check_keys
from feat.cli.terminal import note
from feat.errors import InputError, did_you_mean
from feat.estimators.classifier import FeatClassifier
from feat.estimators.form import check_form
from feat.estimators.improving import transformer_settings
from feat.estimators.parameters import check_settings
from feat.estimators.regressor import FeatRegressor
from feat.estimators.survival import FeatSurvival
from feat.estimators.transformer import FeatTransformer
from feat.extras import require
from feat.program.function import Function
from feat.settings import CheckpointFolder, Resume

Estimator = FeatRegressor | FeatClassifier | FeatSurvival

ESTIMATORS: dict[str, Any] = {
    "regression": FeatRegressor,
    "classification": FeatClassifier,
    "survival": FeatSurvival,
    "features": FeatTransformer,
}
SPLITTERS = (
    "KFold",
    "StratifiedKFold",
    "GroupKFold",
    "StratifiedGroupKFold",
    "ShuffleSplit",
    "TimeSeriesSplit",
)
RUN_DEFAULTS = {"random_state": 0, "verbosity": 1}  # a run is repeatable, and shows its progress


def implied_task(model: dict[str, Any]) -> str | None:
    """The task, if only one of the estimators has all these parameters."""
    check_keys(model, sorted({name for task in ESTIMATORS for name in _defaults(task)}), "model.")
    given = {name for name, value in model.items() if value is not None}
    fitting = [task for task in ESTIMATORS if given <= _defaults(task).keys()]
    return fitting[0] if len(fitting) == 1 else None


def resolve_parameters(model: dict[str, Any], task: str) -> dict[str, Any]:
    """Every parameter, as plain data. A null stands for the default."""
    given, defaults = {name: value for name, value in model.items() if value is not None}, _defaults(task)
    for name in given.keys() - defaults.keys():
        raise InputError(f"model.{name} does not apply to {task}. Remove it, or set another task.")
    return defaults | given


def build_estimator(parameters: dict[str, Any], task: str) -> Estimator:
    """With its parameters checked."""
    objects = {
        name: make(parameters[name])
        for name, make in (("ml", _linear_model), ("functions", _functions))
        if name in parameters
    }
    estimator = ESTIMATORS[task](**parameters | objects)
    check_settings(estimator.get_params(deep=False))
    check_form(estimator.get_params(deep=False))
    return estimator


def build_transformer(parameters: dict[str, Any]) -> FeatTransformer:
    """Likewise."""
    objects = {
        "functions": _functions(parameters["functions"]),
        "estimator": _base_model(parameters["estimator"]),
    }
    if isinstance(cv := parameters["cv"], str | dict):
        splitters = {name: getattr(model_selection, name) for name in SPLITTERS}
        objects["cv"] = _instance("cv", cv, splitters, "a splitter, as in {TimeSeriesSplit: {n_splits: 5}}")
    transformer = FeatTransformer(**parameters | objects)
    transformer_settings(transformer.get_params(deep=False))
    return transformer


def checkpoint_folder(output: Path, given: Any, resume: bool) -> CheckpointFolder:
    """`checkpoint/` among the results, unless the config names another folder."""
    path = (Path(given).expanduser() if given else output / "checkpoint").absolute()

    def announce(generation: int | None) -> None:
        if generation is None:  # no error, so that a job script can always pass --resume
            note(f"There is no checkpoint in {path} yet, so the search starts afresh.")
        else:
            note(f"Resuming at generation {generation}")

    return CheckpointFolder(path, Resume.STRICTLY if resume else Resume.NEVER, announce)


def _defaults(task: str) -> dict[str, Any]:
    defaults = ESTIMATORS[task]().get_params(deep=False) | RUN_DEFAULTS
    del defaults["callback"]  # a config holds no code
    del defaults["order"]  # the run settles it, as it also decides the test rows
    defaults.pop("strata", None)  # a key of the config itself
    return defaults


def _linear_model(ml: Any) -> Any:
    """From `Lasso`, or `{Lasso: {alpha: 0.1}}`."""
    if ml is None:
        return None
    known = {each: getattr(linear_model, each) for each in linear_model.__all__ if each[0].isupper()}
    return _instance("ml", ml, known, "a class of sklearn.linear_model, as in Lasso or {Lasso: {alpha: 0.1}}")


def _base_model(written: Any) -> Any:
    if written is None:
        return None
    known = dict(all_estimators(["regressor", "classifier"]))
    if "LGBM" in str(written):
        lightgbm = require("lightgbm", "bench")
        known |= {each.__name__: each for each in (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier)}
    what = "a regressor or a classifier of scikit-learn or LightGBM, as in {LGBMRegressor: {num_leaves: 15}}"
    return _instance("estimator", written, known, what)


def _instance(parameter: str, written: Any, known: dict[str, Any], what: str) -> Any:
    """From a class's name, or `{name: {argument: value}}`."""
    name, arguments = (
        next(iter(written.items())) if isinstance(written, dict) and len(written) == 1 else (written, {})
    )
    if name not in list(known) or not isinstance(arguments, dict):
        hint = did_you_mean(name, known) if name not in list(known) else ""
        raise InputError(f"model.{parameter} must name {what}, not {written!r}.{hint}")
    takes = signature(known[name]).parameters
    if all(each.kind is not each.VAR_KEYWORD for each in takes.values()):
        check_keys(arguments, takes, f"model.{parameter}.{name}.")
    try:
        return known[name](**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"model.{parameter} cannot be made from {written!r}: {error}") from None


def _functions(functions: Any) -> Any:
    """In a list, `hypot: sqrt(a**2 + b**2)` defines a function."""
    if not isinstance(functions, list):
        return functions
    listed = []
    for each in functions:
        is_definition = isinstance(each, dict)
        listed += [Function(name, str(text)) for name, text in each.items()] if is_definition else [each]
    return listed
