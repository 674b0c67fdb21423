"""From a solution to a `Model`, and from that model back to its form."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from feat.data.inputs import Input, Kind
from feat.forms.equation import Constant, Equation, substituted
from feat.forms.estimates import doubt_of, estimates, objections, remarks
from feat.forms.least_squares import LeastSquares, Rows
from feat.forms.noise import Solution, sizes_of
from feat.forms.parse import Form, parse_form, tokens_of
from feat.forms.parts import Guess, expression_of
from feat.model.fitted import Feature, Link, Model
from feat.model.form import FittedForm
from feat.program.evaluate import Columns
from feat.program.expression import Expr, apply, column, constant, effect
from feat.program.function import Function
from feat.program.guards import edges_of
from feat.program.nodes import Op
from feat.program.text import level_name


def model_of(
    guess: Guess, solution: Solution, rows: Rows, inputs: tuple[Input, ...], target: str
) -> tuple[Model, list[str]]:
    """And the objections among its notes. `solution` is of `guess.assembled()`, and `rows` have the user's
    weights."""
    form = guess.form
    values = solution.values
    doubt = doubt_of(solution)
    names = number_names(form, inputs)
    serious = list(objections(solution, doubt, names))
    weights = rows.weights / rows.weights.mean()
    scaled = (rows.y - values) / sizes_of(values, solution.floor)
    fitted = FittedForm(
        text=form.text,
        written=guess.written(inputs),
        constants=tuple(each.name for each in form.named),
        functions=tuple((each.name, each.formula) for each in form.functions),
        parts=guess.parts,
        estimates=estimates(solution, doubt, names),
        root=doubt.root,
        freedom=doubt.freedom,
        noise=float(np.sqrt(np.square(scaled) @ weights / max(doubt.freedom, 1) * np.mean(1 / weights))),
        floor=solution.floor,
        notes=(*serious, *remarks(solution, doubt, names)),
    )
    owners = Equation(form.equation.expression, form.named).owners
    numbers = [_as_formula(each, guess.named[owners == k], inputs) for k, each in enumerate(form.named)]
    leaves = {~place: each for place, each in enumerate([*numbers, *map(expression_of, guess.parts)])}
    expression = substituted(form.equation.expression, leaves)
    low, fill, high = np.quantile(values, [0, 0.5, 1]).tolist()
    feature = Feature(
        expression, fill, low, high, None, 1.0, edges=edges_of(expression, inputs, rows.columns, ())
    )
    model = Model(
        inputs=inputs,
        features=(feature,),
        coef=np.ones((1, 1)),
        intercept=np.zeros(1),
        link=Link.IDENTITY,
        targets=(target,),
        classes=(),
        nodes=expression.size,
        loss=float(np.average(np.square(rows.y - values), weights=weights)),
        spread=float(rows.y.std()) or 1.0,
        form=fitted,
    )
    return model, serious


def number_names(form: Form, inputs: Sequence[Input]) -> list[str]:
    names = []
    for each in form.named:
        levels = () if each.by is None else inputs[each.by].levels or ("False", "True")
        texts = (level_name(level)[1:-1] if isinstance(level, str) else level_name(level) for level in levels)
        names += [f"{each.name}[{text}]" for text in texts] or [each.name]
    return names


def _as_formula(own: Constant, numbers: np.ndarray, inputs: Sequence[Input]) -> Expr:
    """A level that is new gets the mean of the others."""
    if own.by is None:
        return constant(float(numbers[0]))
    if inputs[own.by].kind is Kind.BOOL:
        return apply(Op.ITE, column(own.by, Kind.BOOL), *map(constant, numbers[::-1].tolist()))
    mean = float(numbers.mean())
    return apply(Op.ADD, constant(mean), effect(own.by, (numbers - mean).tolist()))


def _parsed(fitted: FittedForm, text: str, inputs: Sequence[Input], more: Iterable[str] = ()) -> Form:
    constants = list(map(Constant, (*fitted.constants, *more)))
    return parse_form(text, inputs, constants, [Function(*each) for each in fitted.functions])


def with_names(model: Model) -> Model:
    """For typesetting: a form's constants become inputs, so that they are written by name. So do its decimal
    numbers, which would otherwise be multiplied out."""
    if (fitted := model.form) is None:
        return model
    text = fitted.written
    tokens = tokens_of(fitted.written)
    decimals = {}
    for before, token in reversed(list(pairwise([tokens[-1], *tokens]))):
        is_operand = before.text not in ("==", "!=", "**", "^")
        if token.kind == "number" and not token.text.isdecimal() and is_operand:
            text = f"{text[: token.start]}`{token.text}`{text[token.start + len(token.text) :]}"
            decimals[token.text] = float(token.text)
    form = _parsed(fitted, text, model.inputs, decimals)
    numbers = np.array([*(each.value for each in fitted.estimates), *decimals.values()])
    inputs = list(model.inputs)
    leaves = {}
    for place, each in enumerate(form.named):
        own = numbers[form.equation.owners == place]
        name = each.name if each.by is None else f"{each.name}[{inputs[each.by].column}]"
        leaves[~place] = column(len(inputs))
        inputs.append(Input(name, span=(own.min(), own.max())))
    feature = replace(model.features[0], expression=substituted(form.equation.expression, leaves))
    return replace(model, inputs=tuple(inputs), features=(feature,), form=None)


def form_intervals(model: Model, columns: Columns, rows: int, coverage: float) -> np.ndarray:
    """(rows, 2), by the delta method: the noise, and what the doubt in the numbers does to each row.

    A level that is new is taken to be one more like those that were measured.
    """
    fitted = model.form
    assert fitted is not None
    named = np.array([each.value for each in fitted.estimates])
    equation, numbers = Guess(_parsed(fitted, fitted.text, model.inputs), named, fitted.parts).assembled()
    predicted = model.linear(columns, rows)[:, 0]
    given = np.array([columns[number] for number in range(len(model.inputs))], float)
    known = np.where([[item.kind is Kind.CATEGORY] for item in model.inputs], np.maximum(given, 0), given)
    with np.errstate(all="ignore"):
        problem = LeastSquares(equation, Rows(known, np.zeros(rows), np.ones(rows)))
        jacobian = problem.linearised(numbers, problem.free)[1]
        slopes = problem.slopes(numbers)[1]
        variance = (
            np.square(fitted.root.reshape(len(numbers), -1).T @ jacobian).sum(axis=0) if len(numbers) else 0
        )
        variance = variance + np.square(fitted.noise * sizes_of(predicted, fitted.floor))
        for place, each in enumerate(equation.constants):
            if each.by is not None and (is_new := given[each.by] < 0).any():
                spread = numbers[problem.owners == place].var() * (each.levels + 1) / max(each.levels - 1, 1)
                variance = variance + is_new * np.nan_to_num(np.square(slopes[place])) * spread
    reach = stdtrit(fitted.freedom, (1 + coverage) / 2) * np.sqrt(variance) if fitted.freedom > 0 else np.inf
    return np.stack([predicted - reach, predicted + reach], axis=1)
