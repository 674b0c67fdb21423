"""The terms that a forecaster would try: each season as a curve or as waves, and seasons that grow."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from feat.backends.values import Values
from feat.data.inputs import CYCLES, View
from feat.model.fitted import Link
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op
from feat.program.numbers import shortest_between
from feat.program.tables import curve
from feat.program.waves import HARMONICS, is_wave, wave
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.problem import Problem
from feat.scoring.space import FEW_VALUES
from feat.scoring.timeline import DAYS_IN_CYCLE, FARTHEST

MOST_DATES = 3  # columns, the strongest first
MOST_GROWING = 6


def seasonal_terms(problem: Problem, model: Candidate, output: int, read: Sequence[int]) -> list[Expr]:
    """Of the time, and of the dates among the inputs `read`."""
    space, timeline, found = problem.space, problem.space.timeline, list[Expr]()
    for time, seasons in _dates(problem, read):
        periods = [
            (i, CYCLES[space.inputs[i].view] / k)
            for i in seasons
            for k in range(1, HARMONICS + 1)
            if space.inputs[i].view is not View.WEEKDAY and 4 * k <= space.spans[i].values
        ]
        if time == timeline.time:
            periods += [(time, timeline.span / each) for each in timeline.cycles]
        local = WorkingResponse.of(problem, model)
        found += _waves(problem, problem.rows.store(local.residual)[output] * local.weights, periods)
        found += [curve(column(i)) for i in (time, *seasons) if space.spans[i].values > 3]
        growing = [*_tables(problem, seasons), *filter(is_wave, model.features)][:MOST_GROWING]
        for start in (space.centres[time], *_start_of_level(problem, model, time)):
            found += [apply(Op.MUL, each, column(time, shift=-start)) for each in growing]
    return [each for each in found if not timeline.flaws(each)]


def seasonal_models(problem: Problem, model: Candidate) -> Iterator[list[Expr]]:
    """The model with a trend and one table for a season, in the place of all its terms on those.
    Stepwise moves cannot get there from the patches that stand for them."""
    space = problem.space
    for time, seasons in _dates(problem, [index for each in model.features for index in each.columns]):
        sound = [each for each in model.features if not space.timeline.flaws(each)]
        trends = [each for each in sound if each.columns == {time} and not is_wave(each)]
        sound = [each for each in sound if each not in trends]
        for trend in dict.fromkeys([tuple(trends) or (column(time),), (curve(column(time)),)]):
            for table in _tables(problem, seasons):
                own = {
                    time,
                    *(i for i in seasons if _cycle(problem, i) == _cycle(problem, min(table.columns))),
                }
                rest = [each for each in sound if each.columns == {time} or not each.columns <= own]
                starts = _start_of_level(problem, model, time)
                grown = (apply(Op.MUL, table, column(time, shift=-start)) for start in starts)
                for season in (curve(table.children[0].children[0]), *grown):
                    if all(
                        space.allows(each) and not space.timeline.flaws(each) for each in (*trend, season)
                    ):
                        yield [*rest, *trend, season]


def _dates(problem: Problem, read: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    """The time and then the dates that these inputs are of, each with its seasons."""
    space, timeline = problem.space, problem.space.timeline
    times = [] if timeline.time is None else [timeline.time]
    dated = {space.inputs[i].column: i for i in (*timeline.dates, *times)}
    names = dict.fromkeys(name for i in (*times, *read) if (name := space.inputs[i].column) in dated)
    for name in list(names)[:MOST_DATES]:
        yield (
            dated[name],
            [i for i in sorted(timeline.seasons - space.repeats) if space.inputs[i].column == name],
        )


def _cycle(problem: Problem, index: int) -> float:
    return DAYS_IN_CYCLE[problem.space.inputs[index].view]


def _tables(problem: Problem, seasons: Sequence[int]) -> list[Expr]:
    """An effect for each month, weekday or hour."""
    space = problem.space
    few = (
        i
        for i in seasons
        if 2 < space.spans[i].values <= FEW_VALUES and space.inputs[i].view is not View.DAYOFYEAR
    )
    return [Expr(Op.EFFECT, (space.bands(column(i), FEW_VALUES),)) for i in few]


def _waves(problem: Problem, pull: Values, periods: Sequence[tuple[int, float]]) -> Iterator[Expr]:
    """Each at the phase that suits the weighted residual."""
    if not periods:
        return
    table, centres = problem.table, problem.space.centres
    starts = [0.0 if problem.space.inputs[i].view in CYCLES else centres[i] for i, _ in periods]
    pairs = [
        table.values(wave(i, period, start + quarter * period / 4)) * pull
        for (i, period), start in zip(periods, starts, strict=True)
        for quarter in (0, 1)
    ]
    sums = problem.rows.first(len(table.sample)).sums(pairs).reshape(-1, 2).tolist()
    for (index, period), start, (cosine, sine) in zip(periods, starts, sums, strict=True):
        yield wave(index, period, start + math.atan2(sine, cosine) % math.tau * period / math.tau)


def _start_of_level(problem: Problem, model: Candidate, time: int) -> list[float]:
    """The time at which the model's trend is 0, if that is near. A season that grows from there is in
    proportion to the level, as under a link every season is."""
    space, likelihood = problem.space, problem.likelihood
    if likelihood.link is not Link.IDENTITY:
        return []
    rows, (low, high, _) = problem.rows.first(len(problem.table.sample)), space.spans[time]
    linear, middle = (
        problem.rows.store(WorkingResponse.of(problem, model).linear)[0],
        space.sample[time].mean(),
    )
    apart = problem.table.columns[time] - float(middle)
    level, along, square = rows.sums([linear, linear * apart, np.square(apart)]).tolist()
    level = level / rows.length + float(likelihood.centre[0, 0] / likelihood.scale[0, 0])
    if not abs(along) * FARTHEST * (high - low) > abs(level) * square:
        return []
    start, slack = middle - level * square / along, (high - low) / 20
    start = min(start, low - slack) if start < middle else max(start, high + slack)
    return [shortest_between(start - slack, start + slack) or slack]
