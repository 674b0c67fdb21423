"""Small `Problem`s and made-up populations, for tests of the search's parts."""

from dataclasses import replace

import numpy as np

from feat.backends import open_device
from feat.backends.evaluator import Scores
from feat.data.inputs import Input
from feat.data.training import Training
from feat.evolution.population import Population
from feat.program.expression import model_size
from feat.program.genome import encode
from feat.program.parse import parse
from feat.program.text import formula
from feat.scoring.candidate import WorkingResponse
from feat.scoring.problem import Noise, Problem
from feat.scoring.score import judge
from feat.search.context import make_task
from feat.search.rules import make_rules
from feat.settings import Settings
from feat.threads import ALONE


def uniform_columns(rows=300, count=4, low=-3, high=3):
    return np.random.default_rng(0).uniform(low, high, (count, rows))


def make_problem(
    columns, y, loss="squared_error", weights=None, inputs=None, noise=None, sample=None, **settings
):
    """`y` is (rows,) or (rows, targets); class numbers under "log_loss"."""
    weights = np.ones(len(y)) if weights is None else weights / weights.mean()
    classes = tuple(range(y.max() + 1)) if loss == "log_loss" else ()
    inputs = inputs or tuple(Input(f"x{index}") for index in range(len(columns)))
    y = y if classes else y.reshape(len(y), -1)
    training = Training(inputs, columns, y, weights, ("y",) * (1 if classes else y.shape[1]), classes)
    checked = Settings(loss=loss, **settings)
    rules = make_rules(checked, False, training.outputs, len(y))
    rules = replace(rules, first_rows=sample or rules.first_rows)
    task = make_task(training, checked, rules, open_device("cpu", ALONE))
    return Problem(task, len(y), noise or Noise())


def linear(problem, model):
    """In the target's own units."""
    standard = problem.rows.download(WorkingResponse.of(problem, model).linear)
    return standard * problem.likelihood.scale + problem.likelihood.centre


def judged(problem, *texts):
    return judge(problem, [parse(text, problem.space.inputs) for text in texts])


def texts(problem, features):
    return [formula(feature, problem.space.inputs) for feature in features]


def make_population(individuals, cases=0):
    """Individuals with a loss of 1, in which every feature matters."""
    scores = Scores.blank(len(individuals), cases)
    scores.loss[:] = scores.coef[:] = scores.importance[:] = 1
    return Population(encode(individuals), np.array([model_size(each) for each in individuals]), scores)
