"""What commands print. A user's text goes out as it is, never as Rich markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)) -> None:
    """Columns are aligned right, except those in `left`. Where it is no terminal, nothing is wrapped."""
    columns = [
        Column(Text(heading), justify="left" if i in left else "right", overflow="fold")
        for i, heading in enumerate(headings)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def file_progress(bar: bool) -> Iterator[Callable[[int, float], None]]:
    """Yields a function of the rows done and the share of the file: a bar, or a line for each tenth."""
    if bar and sys.stderr.isatty():
        with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
            task = progress.add_task("0 rows", total=1)
            yield lambda rows, share: progress.update(task, completed=share, description=f"{rows:,} rows")
        return
    tenths = 0

    def show(rows: int, share: float) -> None:
        nonlocal tenths
        if bar and tenths < int(10 * share) < 10:
            tenths = int(10 * share)
            note(f"{share:4.0%}  {rows:,} rows")

    yield show
