"""`horizon` in a run: the past that its rows see, and the rival that a forecast has to beat."""

from dataclasses import replace

import numpy as np
import pandas as pd

from feat.cli.config import horizon_length
from feat.cli.parts import Part
from feat.cli.past import pace_of_table
from feat.data.files import TableFile
from feat.data.inputs import Input, Join, View
from feat.data.order import AUTO, row_times
from feat.data.series import summaries
from feat.data.table import as_table
from feat.errors import InputError
from feat.program.text import length_text

MOST_REPEATS = 0.25  # of the times of one series. A few repeat when the clocks go back
WARM_UP_SHARE = 0.3  # of the training period, at most, whose rows serve only as the past of later ones


def order_of_forecast(order: str | None, columns: pd.DataFrame) -> str:
    dates = list(columns.select_dtypes("datetime"))
    if order == AUTO and len(dates) == 1:
        return dates[0]
    if order is None or order == AUTO:
        hint = f", as in 'order: {dates[0]}'" if dates else ""
        raise InputError(f"horizon needs order, the column of when each row happened. Set order{hint}.")
    return order


class Forecast:
    def __init__(
        self,
        table: pd.DataFrame,
        file: TableFile,
        targets: list[str],
        group: str | None,
        order: str,
        horizon: float | str,
    ) -> None:
        row_times(as_table(table), order)  # which refuses a column of other things
        is_dated = table[order].dtype.kind == "M"
        if isinstance(horizon, str) and table[order].dtype.kind not in "mM":
            raise InputError(
                f"horizon is {horizon!r}, but {order!r} holds numbers. Give a number, in their unit."
            )
        keys = [order] if group is None else [group, order]
        self.targets, self.join = targets, Join(group, order, order, is_dated)
        self.past = table[[*keys, *targets]][:0]
        self.add_past(table, file)
        if table.duplicated(keys).mean() > MOST_REPEATS:
            whose = "" if group is None else f" and their {group!r}"
            raise InputError(
                f"Many rows share their {order!r}{whose}. Set group to a column that tells the series apart, "
                "or add the rows up to one for each time."
            )
        self.pace = pace_of_table(table, self.join)
        self.join = replace(self.join, horizon=self.pace.in_whole_steps(horizon_length(horizon)))

    def add_past(self, table: pd.DataFrame, file: TableFile) -> None:
        if (gaps := table[self.join.time].isna()).any():
            raise InputError(
                f"The order {self.join.time!r} is missing on {file.place(gaps.idxmax())}. Fill it in."
            )
        own = table[self.past.columns]
        self.past = pd.concat([self.past, own], ignore_index=True) if len(self.past) else own

    def with_enough_past(self, train: Part) -> tuple[Part, list[str]]:
        """And notes. The first rows have no last season, and would teach that it is no guide."""
        assert train.order is not None
        pace, join, ages = self.pace, self.join, (train.order - train.order.min()).to_numpy()
        seasons = [pace.steps(count) for count in pace.seasons] if pace.is_regular else []
        fitting = [each for each in seasons if join.horizon + each <= WARM_UP_SHARE * ages.max()]
        kept = np.flatnonzero(ages >= (join.horizon + max(fitting, default=0)) * (1 - 1e-9))
        if len(kept) < 2:
            raise InputError(
                f"The horizon is {self._in_words(join.horizon)}, but the training rows span only "
                f"{self._in_words(ages.max())}, so none has a past. Lower horizon."
            )
        within = "" if join.on is None else f", within its {join.on!r}"
        return train.take(kept), [
            f"Each row is forecast {self._in_words(join.horizon)} ahead: it sees "
            f"{' and '.join(map(repr, self.targets))} up to so long before its {join.time!r}{within}.",
            f"The first {len(train) - len(kept):,} rows serve only as the past of later ones.",
        ]

    def last_season(self, train: Part, test: Part) -> tuple[str, np.ndarray]:
        """What to call it, and its value on the test rows. The season is the best in training."""
        pace, name = self.pace, self.targets[0]
        first = pace.steps_in(self.join.horizon)
        counts = [-(-first // season) * season for season in pace.seasons] if pace.is_regular else []
        lags = [lag for lag in map(pace.steps, counts) if lag < pace.span / 2]

        def values(part: Part, lag: float) -> np.ndarray:
            return summaries(part.X[name], Input(name, View.LAG, window=lag))

        lag = min(
            lags, key=lambda each: (train.y - values(train, each)).abs().mean(), default=self.join.horizon
        )
        what = "last season's value" if lags else "the latest known value"
        return f"{what} ({self._in_words(lag)} before)", values(test, lag)

    def _in_words(self, length: float) -> str:
        pace = self.pace
        if not pace.is_dated:
            return length_text(length)
        count, unit = length, "day"
        if pace.months and length == pace.steps(pace.steps_in(length)):
            count, unit = pace.steps_in(length) * pace.months, "month"
        elif length % 1:
            count, unit = 24 * length, "hour"
        return f"{count:.6g} {unit}{'' if count == 1 else 's'}"
