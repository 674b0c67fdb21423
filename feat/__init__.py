"""Short formulas that predict well."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feat.data.attach import attach_series
    from feat.estimators.classifier import FeatClassifier
    from feat.estimators.loading import load
    from feat.estimators.regressor import FeatRegressor
    from feat.estimators.survival import FeatSurvival
    from feat.estimators.transformer import FeatTransformer
    from feat.program.function import Function

__all__ = [
    "FeatClassifier",
    "FeatRegressor",
    "FeatSurvival",
    "FeatTransformer",
    "Function",
    "attach_series",
    "load",
]

# Imported on first use: scikit-learn and pandas take a second, which `feat --help` should not wait for.
_HOMES = {
    "FeatClassifier": "feat.estimators.classifier",
    "FeatRegressor": "feat.estimators.regressor",
    "FeatSurvival": "feat.estimators.survival",
    "FeatTransformer": "feat.estimators.transformer",
    "Function": "feat.program.function",
    "attach_series": "feat.data.attach",
    "load": "feat.estimators.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'feat' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
