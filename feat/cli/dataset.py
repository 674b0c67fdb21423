"""The rows of a run: read as the config says, and parted into training and test rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype

from feat.cli.config import Config
from feat.cli.events import notes_on_dropped_dates, open_events, read_events, with_series, with_zones
from feat.cli.forecast import Forecast, order_of_forecast
from feat.cli.parts import Part, Retest, split_part
from feat.cli.past import as_numbers, with_past
from feat.data.choose import is_id_name
from feat.data.files import ReadOptions, TableFile
from feat.data.files.columns import whole_if_possible
from feat.data.inputs import Input
from feat.data.order import AUTO, find_order, row_times
from feat.data.spelling import Holds, Spelling
from feat.data.survival import survival_target
from feat.data.table import as_table
from feat.data.targets import class_target, holds_classes, number_target, sample_weights
from feat.errors import InputError
from feat.estimators.fitted import StoredEstimator
from feat.inference.offsets import check_offset_text

EVENTS = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}
FEWEST_SUBJECTS = 10  # an id of fewer values is of kinds of row, and new ones are unlikely


class Dataset:
    """Making one reads only the files' first rows, and checks every name that the config uses."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.notes: list[str] = []
        self.events: pd.DataFrame | None = None
        self.retest: Retest | None = None
        self.options = ReadOptions.from_settings(config.read)
        self.file = file = TableFile(config.data, self.options)
        self.targets = [file.find(name) for name in config.target]
        if config.time is not None:  # it is as much the answer as the event is
            self.targets.append(file.find(config.time))
        self.weight, self.group, self.key = (
            None if name is None else file.find(name)
            for name in (config.weight, config.group, config.events.id if config.events else None)
        )
        self.entry, self.strata = (
            None if name is None else file.find(name) for name in (config.entry, config.strata)
        )
        roles = [*self.targets, self.entry, self.weight, *{self.group, self.key}]
        if twice := [name for name in roles if name is not None and roles.count(name) > 1]:
            raise InputError(
                f"Column {twice[0]!r} can be only one of a target, the time, the entry, the weight and "
                "the group."
            )
        self.events_file = open_events(config.events, self.options) if config.events else None
        measured = self.events_file.columns if self.events_file else []
        self.dropped = [
            file.find(name) for name in config.drop if name in file.columns or name not in measured
        ]
        if self.strata is not None and self.strata in (*self.targets, self.entry, self.weight, *self.dropped):
            raise InputError(f"strata names {self.strata!r}, which the config drops or uses otherwise.")
        others = {*roles, *self.dropped} - {self.strata}
        self.inputs = [name for name in file.columns if name not in others]
        if not self.inputs and not config.events and not config.horizon:
            raise InputError(
                f"{file.name} has no column left to predict from. Check drop and read.separator."
            )
        self.names = list(dict.fromkeys([*self.inputs, *(name for name in roles if name is not None)]))
        self.order = config.order if config.order in (None, AUTO) else file.find(str(config.order))
        if self.order in self.targets:
            raise InputError(
                f"order names the target {self.order!r}. Name the column of when a row happened."
            )
        self.before = file.find(config.events.before) if config.events and config.events.before else None
        self.forecast: Forecast | None = None
        self.ids = [
            name for name in file.columns if name == self.key or (is_id_name(name) and name not in roles)
        ]

    def load(self, task: str | None) -> tuple[str, Part, Part | None]:
        """The task, which the target decides if it is None, the training rows and any test rows."""
        config, file = self.config, self.file
        keys = [name for name in dict.fromkeys([self.group, self.key, self.strata]) if name is not None]
        categorical = config.model.get("categorical_features")
        labels = categorical if isinstance(categorical, list) else [categorical]
        # A column that is dropped from the formula still says when a row happened, or whose it is.
        unused = [name for name in self.dropped if name in (self.order, self.before, *self.ids)]
        keys += [name for name in unused if name not in (self.order, self.before)]
        self.names += [
            name for name in unused if name == self.before or (config.horizon and name == self.order)
        ]
        unused = [name for name in unused if name not in self.names]
        table = file.read([*self.names, *unused], keys, [*labels, *self.targets * (task == "classification")])
        self.notes += file.notes
        if config.events and self.events_file:
            measured = [name for name in self.events_file.columns if name not in config.drop]
            self.events = read_events(self.events_file, config.events, measured)
            self.notes += self.events_file.left_out
        if self.dropped:
            self.notes.append(f"Dropped by the config: {', '.join(map(repr, self.dropped))}.")
        table = self._usable(table, file)
        task = task or self._guess_task(table[self.targets[0]])
        self._check_targets(table, task)
        self._check_offset(table, file)
        if config.horizon:
            if task == "survival":
                raise InputError("horizon does not apply to survival. Remove it.")
            self.order = order_of_forecast(self.order, table[self.inputs])
            self.forecast = Forecast(table, file, self.targets, self.group, self.order, config.horizon)
        train, test = self._part(table, file), None
        train = replace(train, order=self._times(table, train, task))
        if not self.forecast:
            train = replace(train, subjects=self._subjects(table))
        if config.test_data is not None:
            test = replace(self._test_part(table), how=f"those of {config.test_data.name}")
        elif config.test_size:
            train, test, self.retest = split_part(train, config, task == "classification")
            self.notes.append(f"Of {len(table):,} rows, {len(test):,} were set aside to test on: {test.how}.")
        if self.forecast:
            train, notes = self.forecast.with_enough_past(train)
            self.notes += notes
        if task == "classification" and test is not None and set(test.y).isdisjoint(train.y):
            raise InputError(
                f"No class of {self.targets[0]!r} is in both the training and the test rows. "
                "Check that it is the column to predict, and not an identifier."
            )
        return task, train, test

    def teach(self, estimator: StoredEstimator) -> None:
        """The estimator was fitted on typed columns. Now it records how the file wrote them."""
        reader, schema, result = self.file.reader, estimator._schema, estimator._result
        inputs = tuple(
            item.spelled(reader.spellings[item.column]) if item.column in self.inputs else item
            for item in result.model.inputs
        )
        notes = [text for name, text in reader.notes.items() if name in self.inputs + self.targets]
        front = tuple(replace(model, inputs=inputs) for model in result.front)
        estimator._adopt(replace(schema, notes=(*notes, *schema.notes)), replace(result, front=front))

    def _usable(self, table: pd.DataFrame, file: TableFile) -> pd.DataFrame:
        """The rows that have a target, checked to have a weight and a group where they need one."""
        unknown = (table[self.targets].isna() | table[self.targets].isin([np.inf, -np.inf])).any(axis=1)
        if unknown.all():
            raise InputError(
                f"No row of {file.name} has a value for {' and '.join(map(repr, self.targets))}."
            )
        if unknown.any():
            self.notes.append(f"Rows of {file.name} left out because they have no target: {unknown.sum():,}.")
            table = table[~unknown]
            # Gaps had made the labels 0 and 1 into floats.
            table = table.assign(**{name: whole_if_possible(table[name]) for name in self.targets})
        if self.weight is not None:
            weights = file.reader.numbers(table[self.weight])
            if not (valid := weights.between(0, np.inf, inclusive="left")).all():
                place = file.place(valid.idxmin())
                raise InputError(f"The weight {self.weight!r} on {place} must be a finite number, 0 or more.")
            table = table.assign(**{self.weight: weights})
        for role, name in (("group", self.group), ("entry", self.entry), ("stratum", self.strata)):
            if name in table and (gaps := table[name].isna()).any():
                raise InputError(
                    f"The {role} {name!r} is missing on {file.place(gaps.idxmax())}. Fill it in."
                )
        return table if self.config.time is None else self._outcomes(table, file)

    def _guess_task(self, target: pd.Series) -> str:
        if len(self.targets) > 1 or is_datetime64_any_dtype(target):
            return "regression"
        if not holds_classes(target, len(target)):
            return "regression"
        if is_numeric_dtype(target) and not is_bool_dtype(target) and self.config.task != "features":
            self.notes.append(
                f"The {target.nunique()} whole numbers of {target.name!r} were taken as classes. "
                "If they are amounts, set task to regression."
            )
        return "classification"

    def _check_targets(self, table: pd.DataFrame, task: str) -> None:
        if task == "classification" and len(self.targets) > 1:
            raise InputError("Classification takes one target. Name one column, or set task to regression.")
        if task == "survival" and len(self.targets) > 2:
            raise InputError("Survival takes one target, the event. Name one column.")
        for name, target in table[self.targets].items():
            if is_datetime64_any_dtype(target):
                raise InputError(
                    f"The target {name!r} holds dates. Give it as a number, such as days elapsed."
                )
            if task == "regression":
                try:
                    table[name] = self.file.reader.numbers(target)
                except InputError as error:
                    raise InputError(f"{error} To predict labels, set task to classification.") from None

    def _outcomes(self, table: pd.DataFrame, file: TableFile) -> pd.DataFrame:
        """A survival study's events as truth values, and its times as numbers."""
        event, time = self.targets
        for role, name in (("time", time), ("entry", self.entry)):
            if name is not None and is_datetime64_any_dtype(table[name]):
                raise InputError(
                    f"The {role} {name!r} holds dates. Give it as a number, such as days elapsed."
                )
        written, times = table[event].astype(str).str.removesuffix(".0"), file.reader.numbers(table[time])
        events = written.str.lower().map(EVENTS)
        if (odd := events.isna()).any():
            raise InputError(
                f"The event {event!r} is {written[odd].iloc[0]!r} on {file.place(odd.idxmax())}. "
                "It must be 1, true or yes where the event happened, and 0, false or no where it did not."
            )
        if (times < 0).any():
            raise InputError(f"The time {time!r} is negative on {file.place((times < 0).idxmax())}.")
        if self.entry is not None:
            entries = file.reader.numbers(table[self.entry])
            for what, wrong in (
                ("negative", entries < 0),
                (f"at or after the time {time!r}", entries >= times),
            ):
                if wrong.any():
                    raise InputError(
                        f"The entry {self.entry!r} is {what} on {file.place(wrong.idxmax())}. "
                        "A row is at risk from its entry until its time. Correct the row, or remove it."
                    )
            table = table.assign(**{self.entry: entries})
        return table.assign(**{event: events == 1, time: times})

    def _check_offset(self, table: pd.DataFrame, file: TableFile) -> None:
        """Before the search, which would not see the test rows."""
        if isinstance(text := self.config.model.get("offset"), str):
            counted = table if self.weight is None else table[table[self.weight] > 0]
            check_offset_text(
                text, as_table(counted[self.inputs]), lambda row: file.place(counted.index[row])
            )

    def _part(self, table: pd.DataFrame, file: TableFile) -> Part:
        # As categories, the columns that were read as text stay text for the estimator.
        X = table[self.inputs].astype(
            {name: "category" for name in self.inputs if table[name].dtype == object}
        )
        if (events := self.config.events) and self.events is not None:
            keys = pd.DataFrame({} if self.key is None else {events.id: table[self.key]}, table.index)
            if self.before is not None:
                keys[events.before] = with_zones(file, self.before, table[self.before])
            else:  # any date may be a cutoff that the config lacks
                for name in X.select_dtypes("datetime"):
                    keys[name] = with_zones(file, name, table[name])
            if self.before is None and file is self.file and self.dropped:
                dropped = file.whole(file.stream([], keep=self.dropped))[1].loc[table.index]
                self.notes += notes_on_dropped_dates(dropped, keys, self.events, events)
            X = with_series(X, keys, self.events, events)
        y = table[self.targets].squeeze(axis=1)
        if self.entry is not None:
            y = pd.concat([y, table[self.entry].rename("entry")], axis=1)
        if self.forecast:  # the group only tells the series apart: a forecast is for these same groups
            X = with_past(X, table, self.forecast.past, self.forecast.join)
            return Part(X, y, table.get(self.weight), None, series=table.get(self.group))
        return Part(X, y, table.get(self.weight), table.get(self.group))

    def _times(self, table: pd.DataFrame, whole: Part, task: str) -> pd.Series | None:
        if self.order not in (None, AUTO):
            return row_times(as_table(table), str(self.order))
        kind = {"classification": class_target, "survival": survival_target}.get(task, number_target)
        weights = sample_weights(whole.weights, len(whole))
        target = kind(whole.y, weights, len(whole))
        times = find_order(as_table(whole.X), target, weights, whole.groups) if self.order else None
        if times is not None:
            self.notes.append(
                f"Errors are alike on rows that are near in {times.name!r}, so the rows have an order."
            )
        elif "TimeSeriesSplit" in str(self.config.model.get("cv")):  # it takes the rows to be in order
            dates = whole.X.select_dtypes("datetime")
            falling = [
                name for name in dates if dates[name].is_monotonic_decreasing and dates[name].nunique() > 1
            ]
            return row_times(as_table(dates), falling[0]) if falling else pd.Series(table.index, name=None)
        return times

    def _subjects(self, table: pd.DataFrame) -> pd.Series | None:
        """The finest id that most rows share with another."""
        shared = [
            table[name]
            for name in self.ids
            if table[name].nunique() >= FEWEST_SUBJECTS
            and (table[name].duplicated(keep=False) & table[name].notna()).mean() > 0.5
        ]
        return max(shared, key=pd.Series.nunique, default=None)

    def _test_part(self, train: pd.DataFrame) -> Part:
        """The test file, typed as the training file was. It needs groups only to find its series."""
        assert self.config.test_data is not None
        file = TableFile(self.config.test_data, self.options)
        names = [
            name
            for name in self.names
            if name != self.group or self.forecast or name in (self.key, self.strata, *file.columns)
        ]
        table = self._usable(
            file.read_as([_reading(train[name], self.file.reader.spellings[name]) for name in names]), file
        )
        self._check_offset(table, file)
        self.notes += file.left_out
        self.notes.append(f"The {len(table):,} test rows are those of {file.name}.")
        if not self.forecast:
            return self._part(table, file)
        self.forecast.add_past(table, file)
        return replace(self._part(table, file), order=as_numbers(table[self.forecast.join.time]))


def _reading(column: pd.Series, spelling: Spelling) -> Input:
    """An input that reads another file's column as this one was read."""
    levels = tuple(column.dropna().unique().tolist()) if spelling.holds is Holds.TEXT else ()
    span = (column.min(), column.max()) if spelling.unit and column.notna().any() else None
    return Input(column.name, levels=levels, span=span, spelling=spelling)
