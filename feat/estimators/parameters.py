"""An estimator's parameters, checked and turned into the engine's settings."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from feat.data.choose import MAX_LEVELS
from feat.data.inputs import Input
from feat.data.subgroups import MAX_PROTECTED
from feat.data.table import Table
from feat.errors import InputError, did_you_mean
from feat.model.params import check_saved
from feat.model.scorecard import Layout, cell_bands
from feat.program.expression import Expr
from feat.program.function import Function
from feat.program.nodes import FUNCTIONS, TABLE_OPS, Op
from feat.program.parse import parse
from feat.program.tables import sides, table_of
from feat.settings import Bands, CheckpointFolder, Settings

LOSSES = ("squared_error", "huber", "poisson", "quantile", "gamma", "tweedie")
TERMS = ("formulas", "bands")
NOISES = ("auto", "even", "relative")
SELECTIONS = ("tournament", "lexicase")
CLUSTER_ISLANDS = 8  # not the number of workers, on which no result may depend
MAX_ISLANDS = 1024

# The least and the most that each whole-number parameter may be. None is always allowed.
COUNTS = {
    "max_dim": (1, math.inf),
    "max_depth": (0, math.inf),
    "max_size": (4, math.inf),  # an intercept, and a coefficient times a column
    "pop_size": (2, 1_000_000),
    "gens": (0, math.inf),
    "max_stall": (1, math.inf),
    "batch_size": (2, math.inf),
}


def check_settings(params: Mapping[str, Any]) -> Settings:
    """All the settings but the formulas, which wait for the table's inputs."""
    from feat.finish.ml import check_ml

    check_saved(params)
    loss = (
        _choice("loss", params["loss"], LOSSES)
        if "loss" in params
        else "log_loss"
        if "ml" in params
        else "cox"
    )
    check_ml(params.get("ml"), loss)
    noise = _choice("noise", params.get("noise", "auto"), NOISES)
    if noise == "relative" and loss != "squared_error":
        raise InputError(
            f"noise='relative' needs loss='squared_error', not {loss!r}. Leave one at its default."
        )
    _count("verbosity", params["verbosity"], 0, math.inf)
    functions, templates = _functions(params["functions"])
    counts: dict[str, Any] = {name: _count(name, params[name], *limits) for name, limits in COUNTS.items()}
    max_time, cluster = params["max_time"], _cluster(params["cluster"])
    if not isinstance(params["warm_start"], bool | np.bool_):
        raise InputError(f"warm_start must be True or False, not {params['warm_start']!r}.")
    return Settings(
        seed=_seed(params["random_state"]),
        loss=loss,
        quantile=_number("quantile", params.get("quantile", 0.5), 0, 1, ends=False),
        noise=_noise_beside_offset(noise, params),
        power=_number("power", params.get("power", 1.5), 1, 2),
        bands=Bands() if _choice("terms", params.get("terms", "formulas"), TERMS) == "bands" else None,
        functions=functions,
        templates=templates,
        parsimony=_number("parsimony", params["parsimony"], 0, math.inf),
        max_time=None if max_time is None else _number("max_time", max_time, 0, math.inf, ends=False),
        sel=_choice("sel", params["sel"], SELECTIONS),
        cross_rate=_number("cross_rate", params["cross_rate"], 0, 1),
        ml=params.get("ml"),
        clip=_clip(params["clip"]),
        callback=_callback(params["callback"]),
        device=_device(params["device"]),
        threads=_threads(params["n_jobs"]),
        islands=_count("islands", params["islands"], 1, MAX_ISLANDS) or (CLUSTER_ISLANDS if cluster else 1),
        cluster=cluster,
        checkpoint=_checkpoint(params["checkpoint"]),
        **counts,
    )


def _noise_beside_offset(noise: str, params: Mapping[str, Any]) -> str:
    if (offset := params["offset"]) is None:
        return noise
    if not isinstance(offset, str):
        raise InputError(
            f"offset must be a formula over the columns of X, such as 'log(exposure)', not a "
            f"{type(offset).__name__}. Put the values in a column of X, and name it."
        )
    if params.get("ml") is not None:
        raise InputError("scikit-learn's linear models take no offset. Leave ml at None.")
    if noise == "relative":
        raise InputError(
            "noise='relative' takes no offset. For errors in proportion to the value, use loss='gamma'."
        )
    return "even"


def formula_texts(name: str, value: Any) -> list[str]:
    texts = _listed(name, value)
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"{name} takes formulas as text, such as 'a / b**2', not {text!r}.")
    return texts


def parsed_formulas(
    texts: Sequence[str], inputs: Sequence[Input], functions: Any, read: Callable[..., Expr] = parse
) -> tuple[Expr, ...]:
    return tuple(
        _with_checked_tables(read(text, inputs, own_functions(functions)), text, inputs) for text in texts
    )


def own_functions(functions: Any) -> list[Function]:
    return [each for each in _listed("functions", functions) if isinstance(each, Function)]


class KeptTable(str):
    """The formula of a table that a refit keeps, with what its text does not show."""

    edges: tuple[tuple[float, ...], ...]  # of each axis
    is_balanced: bool  # whether the user required it
    layout: tuple[Layout, Sequence[Input]] | None = None  # in a model of bands, with that model's inputs


def balanced_effects(texts: Sequence[str], required: Sequence[Expr]) -> tuple[Expr, ...]:
    return tuple(
        feature
        for text, feature in zip(texts, required, strict=True)
        if feature.op == Op.EFFECT and (not isinstance(text, KeptTable) or text.is_balanced)
    )


def _with_checked_tables(expression: Expr, text: str, inputs: Sequence[Input]) -> Expr:
    for table in (part for part in expression.walk() if part.op in TABLE_OPS):
        if not all(axis.columns for axis in table.children) or len(set(table.children)) < len(table.children):
            raise InputError(
                f"In {text!r}, each operand of a curve() or an effect() needs a column of its own."
            )
        if table.op == Op.EFFECT and (cells := math.prod(sides(table, inputs))) > MAX_LEVELS:
            raise InputError(
                f"{text!r} would be a table of {cells:,} cells, and the limit is {MAX_LEVELS:,}. "
                "Give each column an effect() of its own."
            )
    if not isinstance(text, KeptTable):
        return expression
    table = table_of(expression)
    axes = tuple(axis._replace(knots=edges) for axis, edges in zip(table.children, text.edges, strict=True))
    banded = table._replace(children=axes)
    if text.layout:
        banded = banded._replace(table=cell_bands(*text.layout, banded, inputs))
    return (
        expression._replace(children=(banded, expression.children[1])) if expression.op == Op.MUL else banded
    )


def categorical_columns(categorical_features: Any, table: Table) -> set[str]:
    return set(_columns("categorical_features", categorical_features, table))


def protected_columns(protected_groups: Any, table: Table) -> list[str]:
    names = _columns("protected_groups", protected_groups, table)
    if len(names) > MAX_PROTECTED:
        raise InputError(
            f"protected_groups names {len(names)} columns, and the limit is {MAX_PROTECTED}: the "
            "intersections of more hold too few rows to measure. Protect fewer."
        )
    return names


def _columns(parameter: str, value: Any, table: Table) -> list[str]:
    """From names, positions or a mask; in the table's order."""
    given = _listed(parameter, value)
    if given and all(isinstance(flag, bool | np.bool_) for flag in given):
        if is_labelled(value):
            return _columns(parameter, [key for key, flag in value.items() if flag], table)
        if len(given) != len(table.names):
            raise InputError(f"{parameter} is a mask of {len(given)}, but X has {len(table.names)} columns.")
        return [name for name, flag in zip(table.names, given, strict=True) if flag]
    return sorted(
        {named_column(parameter, key, table) for key in given}, key=lambda name: table.positions[name]
    )


def is_labelled(value: Any) -> bool:
    """Whether it is a Series that says which column each entry is for."""
    return isinstance(value, pd.Series) and not value.index.equals(pd.RangeIndex(len(value)))


def named_column(parameter: str, key: Any, table: Table) -> str:
    if str(key) in table.positions:
        return str(key)
    if isinstance(key, Integral) and 0 <= int(key) < len(table.names):
        return table.names[int(key)]
    hint = did_you_mean(key, table.names) or f" Give names, or positions from 0 to {len(table.names) - 1}."
    raise InputError(f"{parameter} names {key!r}, which is not a column of X.{hint}")


def _listed(name: str, value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, Mapping):
        raise InputError(f"{name} must be a list, not {value!r}.")
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _functions(functions: Any) -> tuple[tuple[Op, ...] | None, tuple[Expr, ...]]:
    if functions is None:
        return None, ()
    given = _listed("functions", functions.split(",") if isinstance(functions, str) else functions)
    templates = tuple(each.template for each in given if isinstance(each, Function))
    names = [str(each).strip() for each in given if not isinstance(each, Function) and str(each).strip()]
    if not names and not templates:
        raise InputError("functions is empty. Name at least one, or leave it as None for the default set.")
    for name in names:
        if name not in FUNCTIONS:
            valid = ", ".join(filter(str.isidentifier, FUNCTIONS))
            hint = did_you_mean(name, FUNCTIONS) or f" The functions are {valid}."
            raise InputError(f"Function {name!r} is not known.{hint}")
    return tuple(sorted({FUNCTIONS[name] for name in names})), templates


def _choice(name: str, value: Any, valid: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in valid:
        options = ", ".join(map(repr, valid))
        raise InputError(f"{name} must be one of {options}, not {value!r}.{did_you_mean(value, valid)}")
    return value


def _count(name: str, value: Any, low: int, high: float) -> int | None:
    if value is None:
        return None
    if not (isinstance(value, Real) and float(value).is_integer() and low <= float(value) <= high):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(float(value))


def _number(name: str, value: Any, low: float, high: float, ends: bool = True) -> float:
    number = float(value) if isinstance(value, Real) else math.nan
    if not (low < number < high or (ends and math.isfinite(number) and number in (low, high))):
        if high == math.inf:
            span = f"of at least {low}" if ends else f"above {low}"
        else:
            span = f"from {low} to {high}" if ends else f"strictly between {low} and {high}"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")
    return number


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31 - 1))
    raise InputError(
        f"random_state must be a whole number from 0 to 2**32 - 1, a NumPy generator or None, "
        f"not {random_state!r}."
    )


def _clip(clip: Any) -> bool | str:
    if isinstance(clip, bool | np.bool_):
        return bool(clip)
    if not isinstance(clip, str) or clip != "auto":
        raise InputError(f"clip must be True, False or 'auto', not {clip!r}.")
    return clip


def _callback(callback: Any) -> Any:
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of one row of the history, not {callback!r}.")
    return callback


def _device(device: Any) -> str:
    if not isinstance(device, str) or not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", device):
        raise InputError(f"device must be 'auto', 'cpu', 'cuda' or one GPU such as 'cuda:1', not {device!r}.")
    return device


def _cluster(cluster: Any) -> str | None:
    if cluster is None or (isinstance(cluster, str) and re.fullmatch(r"local|\S+:[0-9]+", cluster)):
        return cluster
    raise InputError(
        f"cluster must be None, 'local' or a Dask scheduler's address such as 'tls://node1:8786', "
        f"not {cluster!r}."
    )


def _checkpoint(folder: Any) -> CheckpointFolder | None:
    if folder is None or isinstance(folder, CheckpointFolder):
        return folder
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise InputError(f"checkpoint must be the path of a folder, or None, not {folder!r}.")
    return CheckpointFolder(Path(folder).expanduser().absolute())


def _threads(n_jobs: Any) -> int:
    cores = joblib.cpu_count()
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")  # how joblib tells each worker its share of the cores
        return min(cores, int(share)) if share.isdecimal() and int(share) else cores
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a number of threads, -1 for every core, or None, not {n_jobs!r}.")
    return int(n_jobs) if int(n_jobs) > 0 else max(1, cores + 1 + int(n_jobs))
