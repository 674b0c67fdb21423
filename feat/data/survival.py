"""The target of a survival study: how long each row was observed, and whether that ended in the event."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from feat.data.table import unmasked
from feat.data.targets import Target, number_target
from feat.errors import InputError

_NO_EVENT = re.compile(r"censor|cnsr|alive|living|survived|survivor|event.?free|no.?event", re.IGNORECASE)
_SCIKIT_SURVIVAL = ("censor", "censor_d")  # in its own data sets, these are true at an event


FROM_THE_START = -1.0  # the entry of a row that is at risk even at time 0


class FollowUp(NamedTuple):
    """The columns of a survival target. A row is at risk after its entry, up to and including its time.

    A target without late entry or strata has only the first two.
    """

    time: np.ndarray
    event: np.ndarray
    entry: np.ndarray
    stratum: np.ndarray  # numbered from 0

    @classmethod
    def of(cls, y: np.ndarray) -> "FollowUp":
        time, event, *rest = y.T
        return cls(time, event, *(rest or (np.full(len(y), FROM_THE_START), np.zeros(len(y)))))


def stratified(target: Target, strata: np.ndarray) -> Target:
    values = np.column_stack(FollowUp.of(target.values)._replace(stratum=strata))
    return replace(target, values=values, names=(*target.names[:2], *FollowUp._fields[2:]))


def survival_target(y: Any, weights: np.ndarray | None, rows: int, needs_events: bool = True) -> Target:
    """Its values are the columns of `FollowUp`. Rows of weight 0 are not checked."""
    target = number_target(_outcome_columns(y), weights, rows)
    (time, event, *entry), (time_name, event_name, *_) = target.values.T, target.names
    counts = np.ones(rows, bool) if weights is None else weights > 0
    if (negative := counts & (time < 0)).any():
        raise InputError(
            f"The time {time_name!r} is negative in {negative.sum():,} of {rows:,} rows, first at row "
            f"{negative.argmax()} (counting from 0). Give how long each row was observed."
        )
    if (odd := counts & (event != 0) & (event != 1)).any():
        raise InputError(
            f"The event {event_name!r} is {event[odd][0]:g} at row {odd.argmax()} (counting from 0). "
            "It must be true or 1 where the event happened, and false or 0 where the row was censored."
        )
    if needs_events and not event[counts].any():
        raise InputError(
            f"There are no events: {event_name!r} is false in every row. Check that it marks the events."
        )
    if entry:
        _check_entries(entry[0], time, counts)
        target = Target(np.column_stack([target.values, np.zeros(rows)]), (*target.names, "stratum"))
    return replace(target, is_survival=True)


def _check_entries(entry: np.ndarray, time: np.ndarray, counts: np.ndarray) -> None:
    for what, is_wrong in (("negative", entry < 0), ("at or after the time", entry >= time)):
        if (wrong := counts & is_wrong).any():
            row = wrong.argmax()
            raise InputError(
                f"The entry is {what} in {wrong.sum():,} of {len(wrong):,} rows, first at row {row} "
                f"(counting from 0), with entry {entry[row]:g} and time {time[row]:g}. Both count from the "
                "same origin, and a row is at risk between them. Correct those rows, or drop them."
            )


def _outcome_columns(y: Any) -> pd.DataFrame:
    """The time, the event and any `entry`. By those names, or else the one column of truth values is the
    event, as in scikit-survival."""
    y = y.to_pandas() if hasattr(y, "to_pandas") else unmasked(y)
    if isinstance(y, pd.DataFrame) or getattr(getattr(y, "dtype", None), "names", None):
        frame = pd.DataFrame(y)
        if frame.shape[1] == 3 and list(frame.columns).count("entry") == 1:
            return _outcome_columns(frame.drop(columns="entry")).assign(entry=frame["entry"].array)
        if frame.shape[1] > 2:
            raise InputError(
                f"y has the columns {', '.join(map(repr, frame.columns[:8]))}, but takes only 'time', "
                "'event' and, for late entry, 'entry'. Rename or drop the others."
            )
        if {"time", "event"} == set(frame.columns):
            return frame[["time", "event"]]
        is_event = [is_bool_dtype(dtype) for dtype in frame.dtypes]
        if sorted(is_event) == [False, True]:
            name = str(frame.columns[is_event.index(True)])
            if _NO_EVENT.search(name) and (isinstance(y, pd.DataFrame) or name not in _SCIKIT_SURVIVAL):
                raise InputError(
                    f"The event is taken from {name!r}, whose name says that it marks rows with no event. "
                    "Give a column 'event' that is true or 1 where the event happened."
                )
            return frame.iloc[:, np.argsort(is_event)]
    raise InputError(
        "y must be a DataFrame with the columns 'time' and 'event', or a structured array of a boolean event "
        "and a time, as scikit-survival makes."
    )
