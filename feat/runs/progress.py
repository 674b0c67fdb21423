"""The progress of a search on standard error: a live line on a terminal, a few plain lines elsewhere."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

Row = Mapping[str, Any]  # of the history: generation, seconds, loss, nodes
Show = Callable[[Row], None]

# Plain lines come further and further apart, so that a day's log is still short.
SHORTEST_PAUSE = 2.0
LONGEST_PAUSE = 300.0
PAUSE_GROWTH = 0.25


def live_progress(max_time: float | None, gens: int | None) -> AbstractContextManager[Show]:
    """A context that yields a function to call with each row of the history. It returns nothing."""
    return _bar(max_time, gens) if sys.stderr.isatty() else _plain_lines()


def _describe(row: Row) -> str:
    return f"generation {row['generation']}  loss {row['loss']:.5g}  nodes {row['nodes']}"


def _share_done(row: Row, max_time: float | None, gens: int | None) -> float:
    by_time = row["seconds"] / max_time if max_time else 0.0
    by_generations = row["generation"] / gens if gens else 0.0
    return min(1.0, max(by_time, by_generations))


@contextmanager
def _bar(max_time: float | None, gens: int | None) -> Iterator[Show]:
    columns = SpinnerColumn(), BarColumn(bar_width=20), TimeElapsedColumn(), TextColumn("{task.description}")
    # Left to itself Rich would send what a callback prints to standard error.
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task("starting", total=1.0 if max_time or gens else None)

        def show(row: Row) -> None:
            progress.update(task, completed=_share_done(row, max_time, gens), description=_describe(row))

        yield show


@contextmanager
def _plain_lines() -> Iterator[Show]:
    due = 0.0
    unprinted: Row | None = None

    def write(row: Row) -> None:
        print(f"{row['seconds']:7.1f} s  {_describe(row)}", file=sys.stderr, flush=True)

    def show(row: Row) -> None:
        nonlocal due, unprinted
        unprinted = row
        if (seconds := row["seconds"]) >= due:
            write(row)
            due = seconds + min(LONGEST_PAUSE, max(SHORTEST_PAUSE, PAUSE_GROWTH * seconds))
            unprinted = None

    yield show
    if unprinted is not None:
        write(unprinted)
