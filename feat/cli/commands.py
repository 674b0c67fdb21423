"""The commands and their options. Each imports its work only when it runs, so that `--help` is quick."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

app = Typer(
    help="Turn a table into a few short formulas.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Format(StrEnum):
    PYTHON = "python"
    SQL = "sql"
    LATEX = "latex"
    SCORECARD = "scorecard"
    ONNX = "onnx"
    EXCEL = "excel"


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.json, or the folder of a run.")]
NewRows = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV, Parquet or Excel file.")]
Row = Annotated[int | None, Option(help="Use this row of the front, as `feat show` lists it.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write here instead of to standard output.")
]
Events = Annotated[
    Path | None, Option(metavar="FILE", help="The rows' events, or the past that a forecast starts from.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Copy this column, such as a key, into the result. Repeatable."),
]
Reading = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="How to read the files, such as read.encoding=cp1252."),
]


@app.command()
def run(
    source: Annotated[Path, Argument(metavar="CONFIG_OR_TABLE", help="A YAML config, or a table.")],
    target: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The column to predict. Repeat it for several.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="By default runs/NAME, after the file.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a config key, such as model.max_time=60."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the run's checkpoint, if it has one.")
    ] = False,
) -> None:
    """Fit a model, test it beside baselines, and write a report."""
    from feat.cli.stopping import exiting_on_signals
    from feat.runs.interrupts import abruptly

    with exiting_on_signals():
        with abruptly():
            from feat.cli.config import load_config

            config = load_config(source, target, output, changes or [])

            from feat.cli.run import run_config

        run_config(config, resume)


@app.command()
def predict(
    model: ModelFile,
    table: Annotated[
        Path | None,
        Argument(
            metavar="[TABLE]", help="A CSV, TSV, Parquet or Excel file. A forecast's coming rows need none."
        ),
    ] = None,
    output: Output = None,
    row: Row = None,
    events: Events = None,
    changes: Reading = None,
    keep: Keep = None,
    explain: Annotated[
        bool, Option("--explain", help="Add the baseline, and what each feature adds to it.")
    ] = False,
    interval: Annotated[
        float | None,
        Option(metavar="SHARE", help="Add an interval that covers this share of rows, such as 0.9."),
    ] = None,
) -> None:
    """Predict for each row of a table of any length."""
    from feat.cli.apply import apply_model, predictions

    compute = partial(predictions, explain=explain, coverage=interval)
    apply_model(compute, model, row, table, events, changes or [], output, keep or [], interval is not None)


@app.command()
def transform(
    model: ModelFile,
    table: NewRows,
    output: Output = None,
    row: Row = None,
    events: Events = None,
    changes: Reading = None,
    keep: Keep = None,
) -> None:
    """Compute the model's features for each row of a table."""
    from feat.cli.apply import apply_model, features

    apply_model(features, model, row, table, events, changes or [], output, keep or [])


@app.command()
def show(
    model: ModelFile,
    row: Row = None,
    guards: Annotated[bool, Option("--guards", help="List each clip and fill.")] = False,
) -> None:
    """Print a model's formula, its features and its front."""
    from feat.cli.saved import load_model, show_model

    show_model(load_model(model, row), guards)


@app.command()
def export(
    model: ModelFile,
    to: Annotated[Format, Option(case_sensitive=False, help="The format.")],
    output: Output = None,
    row: Row = None,
    table: Annotated[str, Option(help="For SQL: the table to select from.")] = "data",
    events: Annotated[str, Option(help="For SQL: the table of events to join.")] = "events",
    dialect: Annotated[str, Option(help="For SQL: sqlite, duckdb, postgres or tsql.")] = "sqlite",
    keep: Keep = None,
    times: Annotated[
        list[float] | None,
        Option(metavar="TIME", help="For survival: add the probability of no event by then. Repeatable."),
    ] = None,
    points_to_double: Annotated[float, Option(help="For a scorecard: the points that double the odds.")] = 20,
) -> None:
    """Write a model as Python, SQL, LaTeX, ONNX, an Excel workbook or a scorecard."""
    from feat.cli.saved import export_model, load_model, model_file, refuse_overwrite

    refuse_overwrite(output, model_file(model))
    export_model(
        load_model(model, row), to, output, table, dialect, keep or [], times or [], events, points_to_double
    )


@app.command()
def doctor() -> None:
    """Say which device a fit would use, and why not the GPU."""
    from feat.cli.doctor import examine

    examine()
