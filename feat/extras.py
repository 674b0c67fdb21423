"""Importing a dependency that comes with an extra."""

from importlib import import_module
from types import ModuleType

from feat.errors import InputError


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """The module, or an error with the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name or module}, which is not installed. "
            f'In a clone of feat-gpu, run: pip install ".[{extra}]"'
        ) from error
