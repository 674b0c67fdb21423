"""From the search's archive to the front that users see: prune, pick, polish, snap, fit."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from feat.data.training import Training
from feat.finish import shrink
from feat.finish.assembly import final_model
from feat.finish.prune import prune
from feat.finish.rounding import remove_numbers, round_numbers, snap_weights
from feat.model.fitted import Model
from feat.program.expression import Expr, Limits, apply, model_size, plain_feature
from feat.program.nodes import Op
from feat.program.scaling import Scaling
from feat.scoring.candidate import Candidate, fit_features, near_copies
from feat.scoring.losses import Loss
from feat.scoring.problem import Problem
from feat.scoring.tuning import polish
from feat.search.stepwise import Stepwise
from feat.settings import Settings

FRONT_STEP = 1.25  # the front has a model for each step of this ratio in size
NEARLY_EXACT = 1e-12  # a fit this good is taken for a law, and extrapolates unclipped


@dataclass(frozen=True, eq=False)
class Finish:
    training: Training
    loss: Loss  # on all the training rows
    settings: Settings
    limits: Limits
    scaled: Problem  # the search's
    raw: Problem  # the same rows, with the columns in their own units
    scaling: Scaling
    in_time: Callable[[], bool]  # once this is false, only what a usable model needs is done

    def front(
        self, best: Candidate, archive: Sequence[Candidate], wholes: Iterable[Sequence[Expr]]
    ) -> tuple[list[Model], int]:
        """The models that no other beats on both loss and size, smallest first, and which is chosen."""
        linear = best.linear(self.scaled)
        others = (*_one_per_step(wholes), *_one_per_step(_pruned(self.scaled, best, linear)))
        refitted = (fit_features(self.scaled, features, linear) for features in others if self.in_time())
        by_score = sorted((best, *archive, *filter(None, refitted)), key=lambda fit: fit.score)
        best_at_step: dict[int, Candidate] = {}
        for fit in by_score:
            best_at_step.setdefault(_step(fit.size), fit)
        ranked = list(best_at_step.values())
        models: list[Model] = []
        for fit in ranked:
            if models and fit.features and not self.in_time():
                continue
            if raw := self._in_raw_units(fit, chosen=not models):
                models.append(self._model(raw) if models else self._chosen(raw, ranked[: shrink.AVERAGED]))
        front = undominated(models, models[0])
        return front, front.index(models[0])

    def _in_raw_units(self, scaled: Candidate, chosen: bool) -> Candidate | None:
        """None if the model is invalid, or too large, once its columns are in their own units."""
        features = [self.scaling.to_raw(feature)[0] for feature in scaled.features]
        fit = fit_features(self.raw, features, scaled.linear(self.scaled))
        may_add = self.settings.functions is None or Op.ADD in self.settings.functions
        if not (fit := fit and _without_near_copies(self.raw, fit, self.limits, may_add)):
            return None
        if chosen and self.in_time():
            tidy = prune(self.raw, polish(self.raw, fit, 4, 1e-4), self.in_time)
            tidy = snap_weights(self.raw, remove_numbers(self.raw, tidy, self.in_time))
            # Retuning can draw two features together.
            fit = _without_near_copies(self.raw, tidy, self.limits, may_add) or fit
        fit = round_numbers(self.raw, fit)
        return fit if fit.size <= (self.settings.max_size or math.inf) else None

    def _chosen(self, fit: Candidate, leaders: Sequence[Candidate]) -> Model:
        if self.settings.ml is not None or not shrink.applies(self.raw, fit):
            return self._model(fit)
        plain = (plain_feature(index, each.kind) for index, each in enumerate(self.training.inputs))
        columns = [feature for feature in plain if self.limits.allow([feature])]
        scored = [(leader.score, leader.linear(self.scaled)) for leader in leaders]
        return self._model(fit, shrink.shrink(self.raw, fit, scored, columns, self.limits))

    def _model(self, fit: Candidate, shrunk: shrink.Shrunk | None = None) -> Model:
        clip = fit.loss > NEARLY_EXACT if self.settings.clip == "auto" else bool(self.settings.clip)
        features, target = shrunk or (fit.features, None)
        return final_model(features, self.training, self.loss, self.settings, clip, target)


def undominated(models: Iterable[Model], chosen: Model) -> list[Model]:
    """The front through `chosen`, smallest first."""
    front: list[Model] = []
    for model in sorted(models, key=lambda model: (model.nodes, model is not chosen, model.loss)):
        improves = not front or (model.loss < front[-1].loss and model.nodes > front[-1].nodes)
        if model is chosen or (improves and (model.nodes > chosen.nodes or model.loss > chosen.loss)):
            front.append(model)
    return front


def _step(size: int) -> int:
    return int(math.log(size, FRONT_STEP))


def _one_per_step(family: Iterable[Sequence[Expr]]) -> Iterable[Sequence[Expr]]:
    return {_step(model_size(features)): features for features in sorted(family, key=model_size)}.values()


def _pruned(problem: Problem, model: Candidate, linear: np.ndarray) -> list[list[Expr]]:
    """Ever smaller parts of the model, made by dropping the feature that pays least."""
    stepwise = Stepwise(problem, problem.linearise(linear), model.features)
    stepwise.start_from(model.features)
    return [stepwise.drop_weakest() for _ in range(len(stepwise.features) - 1)]


def _without_near_copies(problem: Problem, fit: Candidate, limits: Limits, may_add: bool) -> Candidate | None:
    """Two features that are nearly the same become one: their sum, if their difference matters."""
    pairs = near_copies(problem, fit.features)
    if not len(pairs):
        return fit
    i, j = pairs[0]
    rest = [feature for index, feature in enumerate(fit.features) if index not in (i, j)]
    ratio = float(fit.coef[0, 1 + j] / (fit.coef[0, 1 + i] or 1))
    pair = fit.features[i], fit.features[j]
    options = (*pair, apply(Op.ADD, *pair, w1=ratio)) if may_add else pair
    linear = fit.linear(problem)
    fits = [fit_features(problem, [*rest, one], linear) for one in options if one.depth <= limits.depth]
    best = min(filter(None, fits), key=lambda fit: fit.score, default=None)
    return best and _without_near_copies(problem, best, limits, may_add)
