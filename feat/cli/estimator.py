"""From a config's `model` section to an estimator."""

from pathlib import Path
from typing import Any

from sklearn import linear_model

from feat.cli.config import check_keys
from feat.cli.terminal import note
from feat.errors import InputError, did_you_mean
from feat.estimators.classifier import FeatClassifier
from feat.estimators.parameters import check_settings
from feat.estimators.regressor import FeatRegressor
from feat.estimators.survival import FeatSurvival
from feat.program.function import Function
from feat.settings import CheckpointFolder, Resume

Estimator = FeatRegressor | FeatClassifier | FeatSurvival

ESTIMATORS: dict[str, type[Estimator]] = {
    "regression": FeatRegressor,
    "classification": FeatClassifier,
    "survival": FeatSurvival,
}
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
    return estimator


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
    defaults = ESTIMATORS[task]().get_params() | RUN_DEFAULTS
    del defaults["callback"]  # a config holds no code
    return defaults


def _linear_model(ml: Any) -> Any:
    """From `Lasso`, or `{Lasso: {alpha: 0.1}}`."""
    if ml is None:
        return None
    name, arguments = next(iter(ml.items())) if isinstance(ml, dict) and len(ml) == 1 else (ml, {})
    known = [each for each in linear_model.__all__ if each[0].isupper()]
    if name not in known or not isinstance(arguments, dict):
        raise InputError(
            "model.ml must name a class of sklearn.linear_model, as in Lasso or {Lasso: {alpha: 0.1}}, "
            f"not {ml!r}.{did_you_mean(name, known) if name not in known else ''}"
        )
    estimator = getattr(linear_model, name)()
    check_keys(arguments, estimator.get_params(), f"model.ml.{name}.")
    return estimator.set_params(**arguments)


def _functions(functions: Any) -> Any:
    """In a list, `hypot: sqrt(a**2 + b**2)` defines a function."""
    if not isinstance(functions, list):
        return functions
    listed = []
    for each in functions:
        is_definition = isinstance(each, dict)
        listed += [Function(name, str(text)) for name, text in each.items()] if is_definition else [each]
    return listed
