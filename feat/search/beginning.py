"""The state that a search begins in."""

from collections.abc import Iterator, Sequence

import numpy as np

from feat.inference.families import Job
from feat.program.expression import Expr
from feat.scoring.candidate import Candidate, WorkingResponse, best
from feat.scoring.noise import estimated_noise
from feat.scoring.problem import Noise, Problem
from feat.scoring.score import judge
from feat.scoring.tuning import retuned
from feat.scoring.unscaled import Unscaled
from feat.search.context import Context
from feat.search.growth import grown
from feat.search.offers import strongest_plain
from feat.search.required import at_least_squares
from feat.search.state import Lineage, Round, SearchState, Work, archived
from feat.search.warps import linear_laws

TUNING_STEPS = 30  # a formula that a person wrote may start far from its best numbers
NOISE_ROUNDS = 3  # a robust loss's spread shrinks as the fit that it scales improves


def first_state(context: Context, known: Sequence[Sequence[Expr]] = ()) -> SearchState:
    """The best of the linear models, the user's formulas, and the laws that one linear fit finds.

    `known` are whole models from an earlier search.
    """
    rows = context.rules.first_rows
    problem = context.problem(rows, Noise())
    laws = [] if problem.required else linear_laws(problem)
    plain, rivals = _first_models(problem, context, known, laws)
    noise = estimated_noise(problem, _closest(problem, [*plain, *rivals]), context.rules.noise, laws)
    for _ in range(NOISE_ROUNDS):
        if noise == problem.noise or not problem.in_time():
            break
        # Under other weights, tuning may not find its way again from the numbers as they were given.
        tuned = [*known, best(plain).features] if context.starting_features else known
        plain, rivals = _first_models(problem := context.problem(rows, noise), context, tuned, laws)
        if not problem.likelihood.is_quadratic:
            noise = estimated_noise(problem, _closest(problem, plain), context.rules.noise)
    # A product of all the columns is a poor start for growth, unless it is the answer.
    model = leader if (leader := best([*plain, *rivals])).is_law else best(plain)
    archive, lineage = archived((), *plain, *rivals), Lineage(np.inf, 0.0, 0)
    return SearchState(
        0, Round(0, 0, 0, Work.GROWTH), model, 0, archive, lineage, (), (), (), rows, problem.noise
    )


def _closest(problem: Problem, models: Sequence[Candidate]) -> Candidate:
    """The model to take the noise from. While a robust loss is too wide, a true line may not yet pay."""
    if problem.task.family.job not in (Job.ROBUST, Job.QUANTILE):
        return best(models)
    return min(
        [best(models), *(each for each in models if 3 * each.fitted < problem.length)],
        key=lambda each: each.loss,
    )


def _first_models(
    problem: Problem, context: Context, known: Sequence[Sequence[Expr]], laws: Sequence[Unscaled]
) -> tuple[list[Candidate], list[Candidate]]:
    """The models to grow from, and the laws."""
    least, starts = _tuned(problem, ()), context.starting_features
    if least is None and problem.constraints:
        raise problem.constraints.refusal(problem.required)
    assert least is not None
    least = best([least, *at_least_squares(problem)])
    given = [*([each] for each in starts), *([starts] if len(starts) > 1 else [])]
    found = [least, *filter(None, (_tuned(problem, [*least.features, *each]) for each in given))]
    offered = [*(feature for model in found for feature in model.features), *starts]
    found += filter(None, (judge(problem, features) for features in known))
    if not problem.required:
        found += linear_models(problem, best(found), offered)
    return found, list(filter(None, (_tuned(problem, law.features, 3) for law in laws)))


def linear_models(problem: Problem, base: Candidate, offered: Sequence[Expr]) -> Iterator[Candidate]:
    """From none of the columns up, and from all of them down: many weak effects pay only together."""
    inputs = len(problem.space.kinds)
    plain = strongest_plain(problem, WorkingResponse.of(problem, base), inputs)
    yield from grown(problem, base, [*offered, *plain], len(offered) + inputs)
    if len(plain) < problem.length and (whole := judge(problem, plain, base)):
        yield whole
        yield from grown(problem, whole, (), 1)


def _tuned(problem: Problem, features: Sequence[Expr], steps: int = TUNING_STEPS) -> Candidate | None:
    model = judge(problem, features)
    return model and retuned(problem, model, steps)
