"""A run's config: what the file and the command line say, checked, and written back in full."""

import math
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from feat.cli.syntax import apply_changes, read_settings, write_settings
from feat.data.lengths import shortest_months
from feat.data.order import AUTO
from feat.errors import InputError, did_you_mean

CONFIG_SUFFIXES = (".yaml", ".yml")
TASKS = ("auto", "regression", "classification", "survival", "features")
RESOLVED_HEADING = "# Written by `feat run`. To repeat the run: feat run config.yaml\n"


@dataclass(frozen=True)
class Events:
    data: Path
    id: str | None = "id"
    time: str = "day"
    before: str | None = None


@dataclass(frozen=True)
class Config:
    data: Path
    target: list[str]
    task: str
    time: str | None
    entry: str | None
    strata: str | None
    drop: list[str]
    weight: str | None
    group: str | None
    order: str | None
    horizon: float | str | None  # text has a unit
    test_size: float
    test_data: Path | None
    read: dict[str, Any]
    events: Events | None
    output: Path
    model: dict[str, Any]

    def to_yaml(self, folders: bool = True) -> str:
        """Its tables' paths are absolute, so the text works from anywhere. A report leaves out `folders`."""
        settings = _plain(asdict(self), folders)
        settings["target"] = self.target if len(self.target) > 1 else self.target[0]
        del settings["test_size" if self.test_data else "test_data"]
        return RESOLVED_HEADING + write_settings(settings)


def load_config(
    source: Path, target: list[str] | None, output: Path | None, changes: Sequence[str]
) -> Config:
    """`source` is a config or a table. Paths in a config are relative to it, except `output`."""
    is_config = source.suffix.lower() in CONFIG_SUFFIXES
    settings = read_config(source) if is_config else {"data": str(source)}
    apply_changes(settings, changes)
    for key in ("form", "constants"):
        if key in settings:
            raise InputError(f"{key!r} is a parameter of the model. Put it under 'model:'.")
    check_keys(settings, [field.name for field in fields(Config)])
    given = {key: value for key, value in settings.items() if value is not None}
    if "data" not in given:
        raise InputError(f"{source} does not name a table. Add a line such as 'data: table.csv'.")
    if not (target := target or _names("target", given.get("target", []))):
        advice = "Add a line such as 'target: price'" if is_config else "Add --target COLUMN"
        raise InputError(f"There is no target for {source}. {advice}, for the column to predict.")
    name = source.name.partition(".")[0] or "run"
    model = section(given, "model")
    strata = {
        _name("strata", each) for each in (given.get("strata"), model.pop("strata", None)) if each is not None
    }
    if len(strata) > 1:
        raise InputError("strata and model.strata differ. Remove one of them.")
    if (strata or "entry" in given) and "time" not in given:
        raise InputError(
            f"{'strata' if strata else 'entry'} is for survival, which needs time: the column of "
            "when each row's observation ended."
        )
    return Config(
        data=_path("data", given["data"]).absolute(),
        target=target,
        task=_task(given.get("task", "auto"), "time" in given),
        time=_name("time", given["time"]) if "time" in given else None,
        entry=_name("entry", given["entry"]) if "entry" in given else None,
        strata=strata.pop() if strata else None,
        drop=_names("drop", given.get("drop", [])),
        weight=_name("weight", given["weight"]) if "weight" in given else None,
        group=_name("group", given["group"]) if "group" in given else None,
        order=_order(settings.get("order", AUTO), model.pop("order", AUTO)),
        horizon=_horizon(given["horizon"]) if "horizon" in given else None,
        test_size=_test_size(given.get("test_size", 0 if _is_known_form(model) else 0.25)),
        test_data=_path("test_data", given["test_data"]).absolute() if "test_data" in given else None,
        read=section(given, "read"),
        events=None if "events" not in given else check_events(section(given, "events")),
        output=output or _path("output", given.get("output", f"runs/{name}")),
        model=model,
    )


def read_config(path: Path) -> dict[str, Any]:
    """A config's settings, unchecked, with its tables' paths made independent of where it lies."""
    settings = read_settings(path)
    for place, key in ((settings, "data"), (settings, "test_data"), (settings.get("events"), "data")):
        if isinstance(place, dict) and place.get(key) is not None:
            place[key] = str((path.parent / _path(key, place[key])).resolve())
    return settings


def check_keys(settings: dict[Any, Any], valid: Collection[str], prefix: str = "") -> None:
    for key in settings:
        if key not in valid:
            hint = did_you_mean(key, valid) or f" The settings are {', '.join(valid)}."
            raise InputError(f"{prefix + str(key)!r} is not a setting.{hint}")


def section(settings: dict[str, Any], key: str) -> dict[str, Any]:
    value = {} if settings.get(key) is None else settings[key]
    if not isinstance(value, dict):
        raise InputError(f"{key} must hold settings, each as 'name: value', not {value!r}.")
    return value


def check_events(settings: dict[str, Any]) -> Events:
    check_keys(settings, [field.name for field in fields(Events)], "events.")
    if settings.get("data") is None:
        raise InputError(
            "events needs its table, as in 'events: {data: visits.csv, id: patient, time: day}'."
        )
    columns: dict[str, Any] = {
        key: None if value is None and key != "time" else _name(f"events.{key}", value)
        for key, value in settings.items()
        if key != "data"
    }
    return Events(_path("events.data", settings["data"]).absolute(), **columns)


def _name(key: str, value: Any) -> str:
    if not isinstance(value, str | int | float) or isinstance(value, bool):
        raise InputError(f"{key} must be a column's name, not {value!r}. Put an odd name in quotes.")
    return str(value)


def _names(key: str, value: Any) -> list[str]:
    return [_name(key, item) for item in (value if isinstance(value, list) else [value])]


def _order(*given: Any) -> str | None:
    """From the top level and from under `model`. Unlike other keys, it takes null to mean none."""
    chosen = {None if str(each).lower() == "none" else _name("order", each) for each in given} - {AUTO}
    if len(chosen) > 1:
        raise InputError("order and model.order differ. Remove one of them.")
    return chosen.pop() if chosen else AUTO


def _horizon(value: Any) -> float | str:
    if type(length := horizon_length(value)) not in (int, float) or not 0 < length < math.inf:
        raise InputError(
            f"horizon must say how far ahead to forecast, such as 7, 6 hours or 3 months, not {value!r}."
        )
    return value


def horizon_length(value: Any) -> Any:
    """A text such as `6 hours` in days, and anything else as it is."""
    if not (found := re.fullmatch(r"(\d{1,6}) *(minute|hour|day|week|month|year)s?", str(value))):
        return value
    count, unit = int(found[1]), found[2]
    if unit in ("month", "year"):
        return shortest_months(count * (12 if unit == "year" else 1))
    return count * {"minute": 1, "hour": 60, "day": 1440, "week": 10_080}[unit] / 1440


def _path(key: str, value: Any) -> Path:
    if type(value) not in (str, int) or value == "" or "\0" in str(value):
        raise InputError(f"{key} must be a path, not {value!r}.")
    return Path(os.path.expanduser(str(value)))


def _task(value: Any, has_time: bool) -> str:
    if value not in TASKS:
        raise InputError(
            f"task must be one of {', '.join(TASKS)}, not {value!r}.{did_you_mean(value, TASKS)}"
        )
    if value == "survival" and not has_time:
        raise InputError(
            "task survival needs time, the column of how long each row was observed. The target is the event."
        )
    if has_time and value not in ("auto", "survival"):
        raise InputError(f"time does not apply to {value}. Remove it, or set task to survival.")
    return "survival" if has_time else value


def _is_known_form(model: dict[str, Any]) -> bool:
    """Nothing is then chosen that test rows should check, and the constants deserve every row."""
    return isinstance(form := model.get("form"), str) and "?" not in form


def _test_size(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value < 1:
        raise InputError(f"test_size must be a share from 0 to under 1, such as 0.25, not {value!r}.")
    return value


def _plain(value: Any, folders: bool) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item, folders) for key, item in value.items()}
    return str(value if folders else value.name) if isinstance(value, Path) else value
