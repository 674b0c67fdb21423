"""Loading a saved model, and the commands that need nothing else: `feat show` and `feat export`."""

from collections.abc import Sequence
from pathlib import Path
from shlex import quote
from typing import Any

from feat.atomic import check_replaceable, replacing
from feat.cli.estimator import Estimator
from feat.cli.stopping import plain_warnings
from feat.cli.terminal import note, print_table
from feat.errors import InputError
from feat.estimators.loading import load
from feat.estimators.transformer import FeatTransformer

FORMULA_WIDTH = 60  # in the list of the front
FILE_SUFFIXES = {"onnx": ".onnx", "excel": ".xlsx", "scorecard": ".xlsx"}


def model_file(path: Path) -> Path:
    return path / "model.json" if path.is_dir() else path


def load_model(path: Path, row: int | None) -> Estimator | FeatTransformer:
    estimator = load(model_file(path))
    if row is None:
        return estimator
    if isinstance(estimator, FeatTransformer):
        raise InputError(f"{path} holds features for another model, and has no front. Leave out --row.")
    return estimator.select(row)


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    if output is None or not output.exists():
        return
    check_replaceable(output)
    if any(path is not None and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input, and would be lost. Choose another output.")


def show_model(estimator: Estimator | FeatTransformer, guards: bool) -> None:
    if isinstance(estimator, FeatTransformer):
        return print(estimator.get_model(guards))
    print(estimator.get_model(guards), end="\n\n")
    features = estimator.features_.itertuples()
    print_table(
        ["feature", "importance", "formula"],
        [[each.name, f"{each.importance:.1%}", each.formula] for each in features],
        left=(0, 2),
    )
    print()
    front = estimator.archive_
    measures = [name for name in ("bands", "loss", "unfairness", "gap") if name in front]
    print_table(
        ["", "row", "nodes", *measures, "formula"],
        [
            [
                "*" if m.chosen else "",
                str(row),
                str(m.nodes),
                *(f"{m[name]:.5g}" for name in measures),
                _cut(m.formula),
            ]
            for row, m in front.iterrows()
        ],
        left=(0, 3 + len(measures)),
    )
    print("\n* marks the model above. To see another, add --row N.")


def _cut(text: str) -> str:
    return text if len(text) <= FORMULA_WIDTH else text[: FORMULA_WIDTH - 3] + "..."


def offer_keep(identifiers: Sequence[str]) -> None:
    if identifiers:
        note(f"The result has no key. To copy {identifiers[0]!r} into it, add --keep {quote(identifiers[0])}")


def export_model(
    estimator: Any,
    to: str,
    output: Path | None,
    table: str,
    dialect: str,
    keep: Sequence[str],
    times: Sequence[float],
    events: str,
    points_to_double: float,
) -> None:
    if not hasattr(estimator, to if to == "scorecard" else f"to_{to}"):
        raise InputError(f"Features for another model cannot go to {to}. Choose python, sql or onnx.")
    if keep and to != "sql":
        raise InputError(
            "--keep is for --to sql. The other exports give their rows in the order of the table."
        )
    if times and to not in ("python", "sql", "excel"):
        raise InputError("--times is for --to python, sql or excel.")
    if to in FILE_SUFFIXES and output is None:
        raise InputError(f"That export is not text. Name a file for it, as in -o model{FILE_SUFFIXES[to]}.")
    with plain_warnings():
        if to == "excel" and output:
            return estimator.to_excel(output, times)
        if to == "scorecard" and output:
            from feat.export.scorecard import to_scorecard

            return to_scorecard(estimator._fit.model, output, points_to_double)
        if to == "onnx":
            content = estimator.to_onnx().SerializeToString()
        else:
            content = _source(estimator, to, table, dialect, keep, times, events).encode()
    if to == "sql" and not keep:
        offer_keep(estimator._schema.identifiers)
    if output is None:
        return print(content.decode(), end="")
    with replacing(output) as draft:
        draft.write_bytes(content)


def _source(
    estimator: Estimator,
    to: str,
    table: str,
    dialect: str,
    keep: Sequence[str],
    times: Sequence[float],
    events: str,
) -> str:
    if to == "latex":
        source = estimator.to_latex()
    else:
        source = (
            estimator.to_python(times)
            if to == "python"
            else estimator.to_sql(table, dialect, keep, times, events=events)
        )
    return (source if isinstance(source, str) else "\n\n".join(source)).rstrip("\n") + "\n"
