"""The files of a run. None replaces an earlier one until all are written."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from feat.atomic import replacing
from feat.cli.config import RESOLVED_HEADING, Config
from feat.cli.estimator import Estimator
from feat.cli.saved import refuse_overwrite
from feat.data.files import write_table
from feat.errors import InputError
from feat.estimators.form import constants_table
from feat.report.evidence import Evidence

FILES = (
    "model.json",
    "metrics.json",
    "archive.csv",
    "history.csv",
    "estimates.csv",
    "report.html",
    "config.yaml",
)
CONSTANTS = "constants.csv"  # with a form


def check_output(config: Config) -> None:
    """Before the fit, so that no search is lost and no file of the user's is replaced."""
    folder = config.output.absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another output.")
    names = (*FILES, CONSTANTS) if config.model.get("form") else FILES
    for path in (config.output / name for name in names):
        refuse_overwrite(path, config.data, config.test_data, config.events.data if config.events else None)
    earlier = config.output / "config.yaml"
    if earlier.exists() and RESOLVED_HEADING not in earlier.read_text(encoding="utf-8", errors="replace"):
        raise InputError(f"The run would replace {earlier}, which no run wrote. Choose another output.")


@contextmanager
def claiming(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it. The system frees the lock of a run that is killed."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another output."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()
        with suppress(OSError):  # a run that wrote nothing leaves nothing
            for path in made:
                path.rmdir()


def write_outputs(
    config: Config, estimator: Estimator, metrics: dict[str, Any], evidence: Evidence, notes: Sequence[str]
) -> None:
    from feat.report.page import write_report  # matplotlib can wait until the search has begun
    from feat.report.terms import estimated_terms

    settings = config.to_yaml()
    notes = list(dict.fromkeys([*notes, *estimator._schema.notes]))
    with ExitStack() as files:

        def draft(name: str) -> Path:
            return files.enter_context(replacing(config.output / name))

        estimator.save(draft("model.json"))
        draft("metrics.json").write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n")
        write_table(estimator.archive_, draft("archive.csv"))
        write_table(estimator.history_, draft("history.csv"))
        terms = estimated_terms(estimator._result.model, evidence)
        write_table(terms.drop(columns="fitted").reset_index(names="name"), draft("estimates.csv"))
        if estimator._result.model.form:
            write_table(constants_table(estimator._result.model), draft(CONSTANTS))
        draft("config.yaml").write_text(settings, encoding="utf-8")
        write_report(draft("report.html"), estimator._result, evidence, notes, config.to_yaml(folders=False))
