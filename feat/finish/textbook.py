"""Of the many ways to write one law, the one that a textbook would have."""

from feat.laws.compact import compact
from feat.program.expression import Expr, shape
from feat.scoring.candidate import Candidate
from feat.scoring.problem import Problem
from feat.scoring.score import judge

TIE = 2.0  # in deviance
ROWS = 2000


def as_in_a_textbook(problem: Problem, model: Candidate) -> Candidate:
    """Evolution writes `m*c/sqrt(c**2/v**2 - 1)` as readily as `m*v/sqrt(1 - v**2/c**2)`, and the score can
    hardly tell them apart. Given formulas stay as they are, and so do those that must be proved monotone."""
    if not (model.is_law and problem.in_time()):
        return model
    space = problem.space
    required = set(map(shape, problem.required))

    def rewritten(feature: Expr) -> Expr:
        if feature.is_table or shape(feature) in required or problem.constraints.touches(feature):
            return feature
        found = compact(feature, space.sample[:, :ROWS])
        return found if space.allows(found) else feature

    features = tuple(map(rewritten, model.features))
    trial = judge(problem, features, model, model.intercept) if features != model.features else None
    return trial if trial and trial.score < model.score + TIE else model
