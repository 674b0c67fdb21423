"""`feat doctor`: what a fit would run on."""

import platform
from importlib.metadata import PackageNotFoundError, version

from feat.backends import diagnose

PACKAGES = ("feat-gpu", "numpy", "numba", "pandas", "scikit-learn")


def examine() -> None:
    diagnosis = diagnose()
    print(f"Device: {diagnosis.device} ({diagnosis.name})")
    if diagnosis.problem:
        print(f"No GPU will be used: {diagnosis.problem}")
    print(f"Python {platform.python_version()}, " + ", ".join(map(_installed, PACKAGES)))


def _installed(package: str) -> str:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return f"{package} (not installed as a package)"
