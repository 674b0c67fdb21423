"""One search for features, from encoded rows to what is stored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from feat.boosting.base_model import open_base
from feat.boosting.confirmation import Confirmation, losses_with_and_without
from feat.boosting.evolving import Evolution
from feat.boosting.groups import Statistic
from feat.boosting.residuals import OutOfFold, binned
from feat.boosting.rounds import Rounds
from feat.boosting.screening import NUMBER, Screening
from feat.boosting.table import FEWEST_ROWS, FoldedTable
from feat.data.appending import first_free_number
from feat.data.inputs import Input, View
from feat.data.splits import Fold, RowStructure, make_folds
from feat.model.fitted import Feature, Link, Model, Result
from feat.program.expression import Expr
from feat.program.nodes import COLUMN_OPS, Op
from feat.runs.clock import Clock
from feat.runs.stages import opened
from feat.search.rules import make_rules
from feat.settings import Settings
from feat.shared_state import one_blas_thread

FUNCTIONS = (Op.ADD, Op.MUL, Op.DIV, Op.LOG, Op.SQRT, Op.SQUARE)  # thresholds are what trees do themselves
FEATURE_SIZE = 32
JUDGED_ROWS = 32_768
CPU_BATCH = 2048
MOST_STATISTICS = 8
THREADED_CELLS = (
    2**19
)  # on less, boosting's threads gain little, and on a busy machine they wait for each other
TOO_FEW = f"It takes at least {FEWEST_ROWS} rows to tell whether a feature helps."
NOT_HELD = (
    "What helped on the search's own folds did not help on the rows that it had not seen, and was dropped."
)
GAIN_DECIDED = (
    "The rows that measured the gain also decided whether to keep the features, so a small gain may be luck. "
    "Test on other rows to be sure."
)


def improve(data: FoldedTable, estimator: Any, settings: Settings, spent: float) -> tuple[Result, list[str]]:
    """And any notes. `spent` is the part of `max_time` that is gone already."""
    clock = Clock(settings.max_time, spent)
    with opened(settings, len(data.y)) as (device, threads), _boosting_threads(data, settings):
        if data.splits is None:
            return Result((_model(data, [], 0.0, 0.0),), 0, (), "max_stall", device.name), [TOO_FEW]
        inner, final = data.splits
        confirmation = Confirmation(data, open_base(data, estimator, inner, settings.seed), inner)
        tested = np.concatenate([fold.test for fold in inner])
        picks = np.random.default_rng([settings.seed, 4]).permutation(np.unique(tested, return_index=True)[1])
        rows = tested[picks := picks[: max(JUDGED_ROWS, settings.batch_size or 0)]]
        y, weights = data.y[rows], data.weights[rows] / data.weights[rows].mean()

        def out_of_fold() -> OutOfFold:
            return OutOfFold.of(confirmation.outcomes, picks, y, weights)

        confirmation.data = data = data.with_statistics(_best_statistics(data, out_of_fold(), rows))
        own = replace(
            settings,
            functions=FUNCTIONS if settings.functions is None else settings.functions,
            max_size=settings.max_size or FEATURE_SIZE,
            batch_size=settings.batch_size or (CPU_BATCH if device.name == "cpu" else JUDGED_ROWS),
        )
        rules = make_rules(own, device.name != "cpu")
        screening = Screening(
            data.inputs, data.columns[:, rows], rules.functions, rules.limits, settings.parsimony
        )
        rounds = Rounds(
            confirmation, out_of_fold, Evolution(screening, rules, device, threads), settings, clock
        )
        reason = rounds.run()

        kept = confirmation.kept
        gain = confirmation.gain_on(final) if kept else 0.0
    model = _model(data, kept if gain else [], gain, confirmation.loss)
    notes = [GAIN_DECIDED if gain else NOT_HELD] if kept else []
    return Result((model,), 0, tuple(rounds.history), reason, device.name), notes


def losses_on_last_rows(
    data: FoldedTable, estimator: Any, values: np.ndarray, learned: RowStructure, settings: Settings
) -> tuple[float, float] | None:
    """With the features and without, once the base model has learned the table's first rows."""
    fold = Fold(np.flatnonzero(data.rows < learned.size), np.flatnonzero(data.rows >= learned.size))
    if not len(fold.test):
        return None
    folds = make_folds(5, None, data.y, learned, data.rows[fold.train], settings.seed)
    with one_blas_thread(), _boosting_threads(data, settings):
        return losses_with_and_without(open_base(data, estimator, folds, settings.seed), values, fold)


def _boosting_threads(data: FoldedTable, settings: Settings) -> Any:
    """OpenMP's limit belongs to the thread that sets it."""
    return threadpool_limits(settings.threads if data.unfilled.size > THREADED_CELLS else 1, "openmp")


def _best_statistics(data: FoldedTable, out_of_fold: OutOfFold, rows: np.ndarray) -> list[Statistic]:
    """Those that the step function finds better than luck, alone or as a row's distance from its group."""

    def promise(statistic: Statistic) -> float:
        usual = statistic.learned(slice(None))[statistic.levels[rows]]
        if statistic.values is None:
            return out_of_fold.gain(binned(usual))
        own = np.where(np.isfinite(own := statistic.values[rows]), own, usual)
        return max(out_of_fold.gain(binned(each)) for each in (usual, own - usual)) - max(
            out_of_fold.gain(binned(own)), 0
        )

    promises = {each: promise(each) for each in data.possible_statistics()}
    best = sorted(promises, key=promises.__getitem__, reverse=True)[:MOST_STATISTICS]
    return [each for each in best if promises[each] > 2 * np.log(len(promises) + 1) + NUMBER]


def _model(data: FoldedTable, features: Sequence[Feature], gain: float, loss: float) -> Model:
    """Without the group statistics that no feature reads, whose tables are long."""
    used = set().union(*(each.expression.columns for each in features))
    inputs: dict[int, Input] = {
        number: item
        for number, item in enumerate(data.inputs)
        if number in used or item.view is not View.GROUP
    }
    places, total = {old: new for new, old in enumerate(inputs)}, sum(each.gain or 0 for each in features)

    def moved(node: Expr) -> Expr:
        place = places[node.column] if node.op in COLUMN_OPS else 0
        return node._replace(children=tuple(map(moved, node.children)), column=place)

    return Model(
        tuple(inputs.values()),
        tuple(replace(f, expression=moved(f.expression), importance=(f.gain or 0) / total) for f in features),
        np.ones((1, len(features))),
        np.zeros(1),
        Link.NONE,
        (data.target,),
        () if data.labels is None else tuple(data.labels.tolist()),
        sum(each.expression.size for each in features),
        loss,
        1.0,
        gain=gain,
        first_number=first_free_number(data.table.names),
    )
