"""The table of events, read and attached to the rows that it describes."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from feat.cli.config import Events
from feat.data.files import ReadOptions, TableFile
from feat.data.series import attach_series
from feat.data.spelling import UTC


def open_events(events: Events, options: ReadOptions) -> TableFile:
    """The `read` settings hold for it too, but for those that point at places in the main table."""
    file = TableFile(events.data, replace(options, skip_rows=0, sheet=None, text=()))
    file.reader.hints = replace(file.reader.hints, zone=UTC)  # as `attach_series` reads times
    return file


def read_events(file: TableFile, events: Events, measurements: Sequence[str]) -> pd.DataFrame:
    """Its id, its time and these measurements, under the names that were asked for."""
    wanted = [events.id, events.time, *measurements]
    names: dict[str, str] = {}
    for name in wanted:
        names.setdefault(file.find(name), name)
    return file.read(list(names), text=[file.find(events.id)]).rename(columns=names)


def with_series(X: pd.DataFrame, ids: pd.Series, table: pd.DataFrame, events: Events) -> pd.DataFrame:
    """`X` and a column for each measurement. The id says whose row it is, and is nothing to learn from."""
    keyed = X.assign(**{events.id: ids})
    return attach_series(keyed, table, on=events.id, time=events.time).drop(columns=events.id)
