"""Where `feat predict` finds the series that a model reads: a table of events, and the target's own past."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from feat.cli.config import check_events, section
from feat.cli.events import open_events, read_events, with_series, with_zones
from feat.cli.past import coming_rows, notes_on_reach, with_past
from feat.data.files import ReadOptions, TableFile
from feat.data.files.reading import Piece
from feat.data.inputs import Input, Join, View
from feat.data.spelling import Holds, Spelling
from feat.errors import InputError
from feat.estimators.fitted import StoredEstimator


class Sources:
    """`settings` gives the `read` and `events` settings for a file, and `saved` is the run's config."""

    def __init__(
        self,
        estimator: StoredEstimator,
        events: Path | None,
        settings: Callable[[Path], dict[str, Any]],
        saved: dict[str, Any],
    ) -> None:
        self._inputs, self._lenient = estimator._result.model.inputs, estimator._schema.lenient
        self._joins = {item.column: item.join for item in self._inputs if item.join}
        self._own = next((join for join in self._joins.values() if join.horizon), None)
        self._events, self._settings = events, settings
        # With both kinds of series, --events is for the table of events.
        self._past = None if any(not join.horizon for join in self._joins.values()) else events
        self.of_run = [Path(saved[key]) for key in ("data", "test_data") if self._own and saved.get(key)]
        self.keys = [name for name in (self._own.on, self._own.time) if name] if self._own else []
        self.is_coming = False  # whether the rows are those that follow the past
        self.notes: list[str] = []

    def open(self, table: Path | None) -> TableFile:
        """The table to predict; with none, the file that the past ends in."""
        if table is None:
            if self._own is None:
                raise InputError(
                    "Name the TABLE to predict. Only a model with a horizon knows its coming rows."
                )
            self.is_coming = True
            table = self._past_files()[-1]
        self._table = table
        return self._file(table)

    def with_series(self, file: TableFile, inputs: list[Input], keep: list[str], series: list[str]) -> Piece:
        """Events come in any order, so the tables are read whole."""
        own = [name for name in series if name in self._joins and self._joins[name].horizon]
        others = [name for name in series if name not in own]
        if self._own and self.is_coming:
            return self._coming(self._own, own, [*(item.column for item in inputs), *others, *keep], keep)
        if others:
            X, kept = self._with_events(file, [*inputs, *self._key_inputs(inputs)], keep, others)
        else:
            X, kept = file.whole(file.stream([*inputs, *self._key_inputs(inputs)], self._lenient, keep))
        if self._own and own:
            past = self._read_past(own, file)
            X = with_past(X, X, past, self._own)
            self.notes += notes_on_reach(X, past, self._own)
        return X, kept

    def _file(self, path: Path) -> TableFile:
        return TableFile(path, ReadOptions.from_settings(section(self._settings(path), "read")))

    def _key_inputs(self, known: Sequence[Input] = ()) -> list[Input]:
        """What reads the forecast's group and order, as the run did."""
        if (join := self._own) is None:
            return []
        keys = [item for item in self._inputs if item.column == join.time] or [_time_input(join.time, join)]
        if join.on is not None:
            keys.append(Input(join.on, View.MISSING))
        return [item for item in keys if item not in known]

    def _past_files(self) -> list[Path]:
        paths = [self._past] if self._past else self.of_run
        if not paths or not (self._past or all(path.is_file() for path in paths)):
            raise InputError("The model reads the target's own past. Name a table of it with --events FILE.")
        return paths

    def _read_past(self, targets: list[str], table: TableFile | None) -> pd.DataFrame:
        """From --events. Or else from the run's own tables, with any newer values that `table` has."""
        has_own = table is not None and self._past is None and set(targets) <= set(table.columns)
        paths = [] if has_own and not (self.of_run and self.of_run[0].is_file()) else self._past_files()
        parts: list[pd.DataFrame] = []
        for path in dict.fromkeys(path.resolve() for path in ([*paths, self._table] if has_own else paths)):
            file = self._file(path)
            part = file.read_as(self._key_inputs())
            for name in targets:
                part[name] = file.read([file.find(name)], labels=[file.find(name)]).iloc[:, 0]
            if len(part := part.dropna(subset=targets, how="all")):
                newer = pd.MultiIndex.from_frame(part[self.keys])
                parts = [each[~pd.MultiIndex.from_frame(each[self.keys]).isin(newer)] for each in parts]
                parts.append(part)
        if not parts:
            raise InputError(
                f"The past has no value of {targets[0]!r}. Name a table of it with --events FILE."
            )
        if self._past is None:
            self.notes.append(
                f"The past is that of {' and '.join(path.name for path in paths or [self._table])}."
            )
        return pd.concat([each for each in parts if len(each)], ignore_index=True)

    def _coming(self, join: Join, targets: list[str], needed: list[str], keep: list[str]) -> Piece:
        if unknown := [name for name in needed if name not in self.keys]:
            raise InputError(f"The coming rows need {unknown[0]!r}, so give them as a TABLE that has it.")
        past = self._read_past(targets or [name for name, own in self._joins.items() if own.horizon], None)
        rows = coming_rows(past, join)
        self.notes += notes_on_reach(rows, past, join)
        return with_past(rows, rows, past, join), rows[keep]

    def _with_events(self, file: TableFile, inputs: list[Input], keep: list[str], series: list[str]) -> Piece:
        settings = self._settings(self._table)
        given = section(settings, "events") | ({"data": str(self._events)} if self._events else {})
        if given.get("data") is None:
            raise InputError(
                f"The model reads the series {series[0]!r}. Name the rows' events with --events FILE."
            )
        if join := self._joins.get(series[0]):
            given = {"id": join.on, "time": join.time, "before": join.before} | given
        events = check_events(given)
        ids = [] if events.id is None else [Input(events.id, View.MISSING)]
        cutoffs = [_time_input(events.before, join)] if events.before else []
        read = [*inputs, *ids, *(item for item in cutoffs if item.column not in {i.column for i in inputs})]
        X, kept = file.whole(file.stream(read, self._lenient, keep))
        keys = X[[item.column for item in (*ids, *cutoffs)]].copy()
        if events.before:
            keys[events.before] = with_zones(file, events.before, X[events.before])
        options = ReadOptions.from_settings(section(settings, "read"))
        table = read_events(open_events(events, options), events, series)
        if join is None:  # a stored model predicts as it did, with no check of its dates
            return pd.concat([X, with_series(X[[]], keys, table, events)], axis=1), kept
        return with_series(X, keys, table, events), kept


def _time_input(name: str, join: Join | None) -> Input:
    if join is None or join.is_dated:
        return Input(name, View.DAYS, spelling=Spelling(Holds.DATES, zone=""))
    return Input(name)
