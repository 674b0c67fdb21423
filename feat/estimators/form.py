"""A regressor's fit to the user's own form."""

import math
import re
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from feat.data.inputs import Input, Kind
from feat.data.prepare import Examples, Prepared
from feat.data.schema import Schema
from feat.data.windows import with_fills
from feat.errors import InputError
from feat.estimators.parameters import categorical_columns, own_functions
from feat.forms.equation import Constant
from feat.forms.parse import Form, names_in, parse_form, summaries_in
from feat.forms.table import complete_rows, offered, prepared_rows
from feat.model.fitted import Model, Result
from feat.settings import Settings

MOST_NUMBERS, MOST_PART_LEVELS = 1000, 50
MOST_CELLS = 10**8  # rows times numbers and nodes
# These add terms, or choose among models, in ways that a form does not allow.
NOT_WITH_A_FORM = (
    *("offset", "ml", "scorer", "monotonic_cst", "interaction_cst", "protected_groups"),
    *("starting_features", "required_features", "warm_start"),
)


def check_form(params: Mapping[str, Any]) -> list[Constant]:
    """All that can be checked without the table."""
    if (text := params.get("form")) is None:
        if params.get("constants") is not None:
            raise InputError("constants are those of a form. Give one, such as form='a*exp(-k*t)'.")
        return []
    if not isinstance(text, str):
        raise InputError(f"form must be a formula as text, such as 'a*exp(-k*t)', not {text!r}.")
    if not text.strip():
        raise InputError("form is empty. Give a formula, such as 'a*exp(-k*t)', or None for a free search.")
    if equation := re.fullmatch(r"\s*\w+\s*[=~]\s*([^=].*)", text):
        raise InputError(f"form is only the right-hand side, as y is the target. Write form={equation[1]!r}.")
    if params["loss"] != "squared_error":
        raise InputError(
            f"A form is fitted by least squares, and not by loss={params['loss']!r}. For errors that differ "
            "between rows, give sample_weight or noise='relative'."
        )
    if params["terms"] != "formulas":
        raise InputError("terms does not apply to a form, which is the whole model. Leave it out.")
    for name in NOT_WITH_A_FORM:
        if params[name] is not None and params[name] is not False:
            raise InputError(f"{name} does not apply to a form, which is the whole model. Leave it out.")
    if params["terms"] != "formulas":
        raise InputError("terms does not apply to a form, which is the whole model. Leave it out.")
    return _constants(params["constants"])


def _constants(given: Any) -> list[Constant]:
    if isinstance(given, str):
        given = [each.strip() for each in given.split(",")]
    if isinstance(given, Mapping | pd.Series):
        pairs = list(given.items())
    elif given is None or isinstance(given, Sequence | np.ndarray | pd.Index):
        pairs = [(name, None) for name in ([] if given is None else given)]
    else:
        raise InputError(f"constants must be a list of names, or a dict of their starts, not {given!r}.")
    names = [name for name, _ in pairs]
    for name in names:
        if not isinstance(name, str):
            raise InputError(
                f"constants takes names, as in ['V', 'K'] or {{'V': 200, 'K': 0.1}}, not {name!r}."
            )
        if names.count(name) > 1:
            raise InputError(f"constants names {name!r} twice.")
    return [_constant(str(name), value) for name, value in pairs]


def _constant(name: str, given: Any) -> Constant:
    numbers = list(given) if isinstance(given, list | tuple | np.ndarray) else [given, None, None]
    is_number = [each is None or (isinstance(each, Real) and not math.isnan(each)) for each in numbers]
    if len(numbers) != 3 or not all(is_number) or numbers[0] in (math.inf, -math.inf):
        raise InputError(
            f"Constant {name!r} takes a finite start, or (start, low, high) with None for any that it lacks, "
            f"not {given!r}."
        )
    defaults = math.nan, -math.inf, math.inf
    start, low, high = (
        default if each is None else float(each) for each, default in zip(numbers, defaults, strict=True)
    )
    if low > high or low == math.inf or high == -math.inf:
        raise InputError(f"Constant {name!r} has its bounds in the wrong order: from {low:g} to {high:g}.")
    if start < low or start > high:
        raise InputError(f"Constant {name!r} starts at {start:g}, outside its bounds of {low:g} to {high:g}.")
    return Constant(name, low if low == high else start, low, high)


def fit_form(
    examples: Examples, params: Mapping[str, Any], settings: Settings, earlier: Model | None = None
) -> tuple[Prepared, Result]:
    """With an `earlier` model there is no search: its parts are kept, and its numbers are the starts."""
    started = time.perf_counter()
    form, prepared = _prepared(examples, params, settings.seed)
    spent = time.perf_counter() - started
    from feat.runs.forms import fit_front  # only a fit may import the engine

    result, notes, objections = fit_front(form, prepared, settings, spent, earlier)
    for objection in objections:
        warnings.warn(objection, ConvergenceWarning, stacklevel=4)
    return replace(prepared, schema=replace(prepared.schema, notes=(*prepared.schema.notes, *notes))), result


def _prepared(examples: Examples, params: Mapping[str, Any], seed: int) -> tuple[Form, Prepared]:
    table = examples.table
    text = params["form"]
    constants = check_form(params)
    if len(examples.target.names) > 1:
        raise InputError("A form is for a single target. Fit each target on its own.")
    for each in constants:
        if each.name in table.positions:
            raise InputError(
                f"{each.name!r} is both a constant and a column of X. Rename one, or drop the column."
            )
    categorical = categorical_columns(params["categorical_features"], table)
    functions = own_functions(params["functions"])

    def read(rows: np.ndarray) -> tuple[Form, list[Input], Schema]:
        """What the columns hold decides what they offer, and the form which of that is used."""
        offers = offered(table.take(rows), *names_in(text), categorical)
        inputs = [item for offer in offers for item in offer.inputs]
        inputs += with_fills(table.take(rows), summaries_in(text), inputs)
        named = {item.column for item in inputs}
        others = [Input(name) for name in table.names if name not in named]  # for an error to suggest
        used = parse_form(text, [*inputs, *others], constants, functions).used
        if not (inputs := [inputs[number] for number in used]):
            raise InputError(f"The form {text!r} reads no column of X.")
        notes = tuple(dict.fromkeys(offer.note for offer in offers if offer.note))
        lenient = tuple(offer.inputs[0].column for offer in offers if offer.lenient)
        return (
            parse_form(text, inputs, constants, functions),
            inputs,
            Schema(table.names, table.named, notes, lenient),
        )

    weighted = np.flatnonzero(complete_rows(examples, (), ()))
    form, inputs, schema = read(weighted)
    rows = np.flatnonzero(complete_rows(examples, inputs, schema.lenient))
    notes = list(schema.notes)
    if len(rows) < len(weighted):
        if not len(rows):
            raise InputError("Every row has a gap in a column that the form reads, so none is left to fit.")
        notes.append(f"Left out for a gap in the form's columns: {len(weighted) - len(rows):,} of the rows.")
        form, inputs, _ = read(rows)
    count = _check_counts(form, inputs, len(rows))
    if len(rows) > (most := MOST_CELLS // (count + form.equation.expression.size)):
        notes.append(f"The fit used a random {most:,} of the {len(rows):,} rows.")
        rows = np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
        form, inputs, _ = read(rows)
    if examples.groups is not None:
        notes.append("The standard errors take the rows as independent, whatever their groups.")
    return form, prepared_rows(examples, rows, inputs, replace(schema, notes=tuple(notes)), seed)


def _check_counts(form: Form, inputs: Sequence[Input], rows: int) -> int:
    count = sum(each.levels for each in form.equation.constants if each.low < each.high)
    if count > MOST_NUMBERS:
        raise InputError(
            f"With one for each level, the form has {count:,} constants. The limit is {MOST_NUMBERS:,}."
        )
    if count + bool(form.unknowns) > rows:
        raise InputError(
            f"The form has {count} constants to fit, which is more than {rows} rows can tell. Add rows, "
            "or write numbers for some."
        )
    for argument in (each for unknown in form.unknowns for each in unknown.arguments):
        if (
            argument.kind is Kind.CATEGORY
            and len((item := inputs[argument.column]).levels) > MOST_PART_LEVELS
        ):
            raise InputError(
                f"Column {item.column!r} has {len(item.levels):,} levels, and ?() takes up to "
                f"{MOST_PART_LEVELS}. Write a constant for each level instead, as in c[{item.column}]."
            )
    return count


def constants_table(model: Model) -> pd.DataFrame:
    if model.form is None:
        raise AttributeError("Only a model that was fitted with a form has constants_.")
    columns = ["name", "value", "std_error", "low", "high"]
    table = pd.DataFrame(
        [[getattr(each, name) for name in columns] for each in model.form.estimates], columns=columns
    )
    return table.astype(dict.fromkeys(columns[1:], float))
