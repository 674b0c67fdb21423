"""The required features' numbers at the least squares, which the score's few damped steps may not reach."""

from collections.abc import Iterator

import numpy as np

from feat.forms.least_squares import FULL, LeastSquares, Rows
from feat.forms.parts import ONE, bare
from feat.forms.starts import optimum
from feat.model.form import Part
from feat.program.derive import free_weights
from feat.scoring.candidate import Candidate
from feat.scoring.problem import Problem
from feat.scoring.score import judge
from feat.scoring.tuning import may_lack_intercept
from feat.search.warps import target_of

MOST_NUMBERS = 12  # more are a model that was fitted before, and not a guess
FAR_BETTER = 0.5  # of the loss: what an optimum must reach that the given numbers do not lead to


def at_least_squares(problem: Problem) -> Iterator[Candidate]:
    """With an intercept, and without."""
    required = problem.required
    count = sum(len(free_weights(each)) for each in problem.required)
    if not (0 < count <= MOST_NUMBERS and may_lack_intercept(problem)) or any(f.is_table for f in required):
        return
    rows = Rows(problem.space.sample, target_of(problem), problem.sample_weights)
    for features in ((*required, ONE), required):
        guess = bare(Part(features, (1.0,) * len(features)))
        equation, start = guess.assembled()
        with np.errstate(all="ignore"):
            fit = LeastSquares(equation, rows)
            near = fit.descend(start, FULL)
            far = optimum(fit, near, np.random.default_rng(0), problem.in_time, patience=1)
            numbers = far if fit.loss(far) < FAR_BETTER * fit.loss(near) else near
        tuned = [each for each in guess.at(numbers).parts[0].features if each != ONE]
        if (model := judge(problem, tuned, None, ONE in features)) and (model.intercept or model.is_law):
            yield model
