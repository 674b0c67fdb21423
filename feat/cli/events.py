"""The table of events, read and attached to the rows that it describes."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from feat.cli.config import Events
from feat.data.attach import attach_series
from feat.data.cutoffs import MissedCutoffError, has_zone
from feat.data.files import ReadOptions, TableFile
from feat.data.spelling import UTC


def open_events(events: Events, options: ReadOptions) -> TableFile:
    """The `read` settings hold for it too, but for those that point at places in the main table."""
    return TableFile(events.data, replace(options, skip_rows=0, sheet=None, text=()))


def read_events(file: TableFile, events: Events, measurements: Sequence[str]) -> pd.DataFrame:
    """Its id, its time and these measurements, under the names that were asked for."""
    ids = [] if events.id is None else [events.id]
    names: dict[str, str] = {}
    for name in (*ids, events.time, *measurements):
        names.setdefault(file.find(name), name)
    file.reader.hints = replace(file.reader.hints, zone=UTC)  # as `attach_series` reads times
    table = file.read(list(names), text=list(map(file.find, ids))).rename(columns=names)
    if events.before is not None:
        table[events.time] = with_zones(file, events.time, table[events.time])
    return table


def with_zones(file: TableFile, name: str, times: pd.Series) -> pd.Series:
    """A reader drops the zones of times, without which those of two files do not compare."""
    if times.dtype.kind != "M":
        return times
    written = file.whole(file.stream([], keep=[file.find(name)]))[1].iloc[:, 0].loc[times.index]
    return written.rename(times.name) if any(map(has_zone, written.dropna().unique())) else times


def with_series(X: pd.DataFrame, keys: pd.DataFrame, table: pd.DataFrame, events: Events) -> pd.DataFrame:
    """`X` and a column for each measurement. `keys` has the rows' id and cutoff under the config's names."""
    keyed = X.assign(**{str(name): column for name, column in keys.items()})
    attached = attach_series(keyed, table, events.id, events.time, events.before)
    return pd.concat([X, attached.iloc[:, keyed.shape[1] :]], axis=1)


def notes_on_dropped_dates(
    dropped: pd.DataFrame, keys: pd.DataFrame, table: pd.DataFrame, events: Events
) -> list[str]:
    """A dropped date may be the moment of prediction, or as well an outcome's, so it is not refused."""
    try:
        with warnings.catch_warnings(action="ignore"):
            timed = table[[name for name in (events.id, events.time) if name is not None]]
            with_series(dropped, keys, timed.assign(**{"": 1}), events)
    except MissedCutoffError as error:
        return [str(error)]
    return []
