"""`feat run`: read, fit, test beside the baselines, and write the results."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from feat.cli.config import Config, read_config
from feat.cli.dataset import Dataset
from feat.cli.estimator import Estimator, build_estimator, checkpoint_folder, implied_task, resolve_parameters
from feat.cli.features import run_features
from feat.cli.forecast import Forecast
from feat.cli.outputs import check_output, claiming, write_outputs
from feat.cli.parts import Part, Retest
from feat.cli.stopping import plain_warnings
from feat.cli.terminal import note, print_table
from feat.data.order import AUTO
from feat.data.spelling import UTC
from feat.data.table import as_table
from feat.errors import InputError
from feat.estimators.parameters import check_settings
from feat.estimators.reviewing import family_of
from feat.inference.scorecard import scorecard_frame, scorecard_notes
from feat.model.fitted import Link, Model
from feat.model.text import describe
from feat.report.baselines import BASELINE_NAMES
from feat.report.evidence import Evidence, on_new_rows, on_training_rows
from feat.report.rows import Rows, encode_rows
from feat.report.scores import SCORE_NAMES, Scores, score, show_score
from feat.runs import interrupts

MOST_CROSS_VALIDATED = 20_000  # rows, where there is no test
RETEST_EFFORT = 0.25  # of the run's own search


def run_config(config: Config, resume: bool = False) -> None:
    check_output(config)
    with claiming(config.output):
        try:
            _run(config, resume)
        except InputError as error:
            if not (resume and "from a run with other data" in str(error)):
                raise
            note("No checkpoint has these rows. Trying again with times in UTC, as an older feat read them.")
            _run(config, resume, zone=UTC)


def _run(config: Config, resume: bool, zone: str = "") -> None:
    implied = implied_task(config.model)
    task = implied if config.task == "auto" else config.task
    if task == "features":
        return run_features(replace(config, task=task), resume)
    _check_parameters(config.model, task)
    if resume:
        config = _as_it_began(config)
    with interrupts.abruptly(), plain_warnings():
        dataset = Dataset(config)
        dataset.file.reader.hints = replace(dataset.file.reader.hints, zone=zone)
        task, train, test = dataset.load(task)
    config = replace(config, task=task, model=resolve_parameters(config.model, task))
    estimator = build_estimator(config.model, task).set_params(order=train.order_column)
    if dataset.strata is not None:
        estimator.set_params(strata=dataset.strata)
    estimator.set_params(checkpoint=checkpoint_folder(config.output, config.model["checkpoint"], resume))
    for sentence in dataset.notes:
        note(sentence)
    columns = train.X.shape[1]
    note(f"{task.capitalize()} on {len(train):,} rows and {columns:,} column{'s' * (columns > 1)}.")

    with interrupts.abruptly():  # the engine takes seconds to import
        from feat.backends.jit import seconds_compiling
        from feat.runs.clock import Clock

    clock, compiled = Clock(None), seconds_compiling()
    with plain_warnings():
        estimator.fit(train.X, train.y, sample_weight=train.weights, groups=train.groups)
    seconds, compiling = clock.elapsed, seconds_compiling() - compiled
    dataset.teach(estimator)

    model = estimator._result.model
    learned = _encoded(estimator, train)
    on_train = score(family_of(estimator), learned, learned.predicted_by(model))
    with threadpool_limits(check_settings(estimator.get_params(deep=False)).threads):
        evidence = _evidence_unless_interrupted(estimator, learned, test)
    if test is not None and test.order is not None:
        evidence = replace(evidence, caveat=f"The test rows are {test.how}. {evidence.caveat}".strip())
    if dataset.retest:
        evidence = _with_retest(evidence, estimator, dataset.retest)
    evidence = _with_timeline(evidence, estimator, dataset.forecast, train, test)
    metrics = {
        "task": task,
        "train": on_train,
        "test": None if test is None else evidence.scores,
        **{name.replace(" ", "_"): scores for name, scores in evidence.retests.items()},
        "order": None if train.order is None else train.order.name,
        "baselines": evidence.baselines,
        **({"last_season": {"mae": evidence.timeline.errors["rival"]}} if evidence.timeline else {}),
        "rows": {"train": len(train), "test": 0 if test is None else len(test)},
        **_facts(estimator, seconds),
    }
    write_outputs(config, estimator, metrics, evidence, dataset.notes)
    _print_model(model, estimator._schema.notes)
    _print_scores(on_train, evidence)
    besides = f", after {compiling:.0f} s of compiling that later runs are spared" * (compiling >= 1)
    print(f"\n{model.nodes} nodes, found in {seconds:.1f} s on {estimator.device_}{besides}.", end=" ")
    print(f"The model and its report are in {config.output}")


def _print_model(model: Model, notes: Sequence[str]) -> None:
    """Under a link, bands are read in points or factors, whose logarithms the formula has to six decimals."""
    if model.scorecard is None or model.link is Link.IDENTITY or len(model.intercept) > 1:
        print(describe(model, notes), end="\n\n")
        return
    card = scorecard_frame(model)
    shown = "factor" if "factor" in card else "points"
    names, values = card.column.mask(card.column.duplicated(), ""), card[shown].map("{:.4g}".format)
    lines = zip(names, card.band, card.rows.map("{:,}".format), values, strict=True)
    print_table(["column", "band", "rows", shown], lines, left=(0, 1))
    how_to_use = scorecard_notes(model)[: 1 + sum(each.is_offset for each in model.features)]
    print("", *how_to_use, *notes, sep="\n", end="\n\n")


def _as_it_began(config: Config) -> Config:
    """A checkpoint is named after its training rows, so a run that began without an order keeps none."""
    stored = config.output / "config.yaml"
    if config.order == AUTO and stored.is_file() and read_config(stored).get("order") is None:
        note("The run began with its rows in no order, and goes on so.")
        return replace(config, order=None)
    return config


def _check_parameters(model: dict[str, Any], task: str | None) -> None:
    """Before a large table is read. What `ml` suits depends on the task, so it may have to wait."""
    known, task = (model, task) if task else (model | {"ml": None}, "regression")
    build_estimator(resolve_parameters(known, task), task)


def _encoded(estimator: Estimator, part: Part) -> Rows:
    model, lenient = estimator._result.model, estimator._schema.lenient
    rows = encode_rows(
        model, as_table(part.X), part.y, part.weights, lenient, None, part.clusters, part.order
    )
    return replace(rows, class_weights=estimator._sample.class_weights if estimator._sample else None)


def _evidence_unless_interrupted(estimator: Estimator, learned: Rows, test: Part | None) -> Evidence:
    """The baselines can take longer than a job is given to stop in."""
    try:
        with interrupts.abruptly():
            return _evidence(estimator, learned, test)
    except KeyboardInterrupt:
        rows, kind = (_encoded(estimator, test), "test") if _is_test(test) else (learned, "training")
        caveat = "The run was interrupted, so the baselines are left out."
        return on_new_rows(estimator._result.model, family_of(estimator), rows, None, kind, caveat)


def _is_test(test: Part | None) -> TypeGuard[Part]:
    return test is not None and (test.weights is None or bool(test.weights.any()))


def _evidence(estimator: Estimator, learned: Rows, test: Part | None) -> Evidence:
    model, family = estimator._result.model, family_of(estimator)
    if not _is_test(test):
        return on_training_rows(model, family, learned.sample(MOST_CROSS_VALIDATED))
    return on_new_rows(model, family, _encoded(estimator, test), learned, "test")


def _with_retest(evidence: Evidence, estimator: Estimator, retest: Retest) -> Evidence:
    """The run's own formula has seen the second split's test rows, so a shorter search is made."""
    name, train, test = retest
    if interrupts.received() or not _is_test(test):
        return evidence
    note(f"A second, shorter fit gives the score on {name}.")
    twin = clone(estimator)
    twin.set_params(
        gens=math.ceil(RETEST_EFFORT * len(estimator.history_)),
        max_time=estimator.max_time and RETEST_EFFORT * estimator.max_time,
        order=train.order_column,
        checkpoint=None,
        verbosity=0,
    )
    try:
        with plain_warnings():
            twin.fit(train.X, train.y, sample_weight=train.weights, groups=train.groups)
        rows = _encoded(twin, test)
    except InputError as error:  # such as a class that only the test rows have: no reason to lose the run
        return replace(evidence, caveat=f"{evidence.caveat} There is no score on {name}: {error}".strip())
    if interrupts.received():
        return evidence
    scores = score(family_of(twin), rows, rows.predicted_by(twin._result.model))
    measure, value = next(iter(scores.items()))
    sentence = (
        f"The test rows say nothing about {name}. For those, expect {SCORE_NAMES[measure]} near "
        f"{show_score(measure, value)}: a second, shorter fit scored that "
        f"on {len(rows):,} other rows, {test.how}."
    )
    return replace(evidence, retests={name: scores}, caveat=f"{evidence.caveat} {sentence}".strip())


def _with_timeline(
    evidence: Evidence, estimator: Estimator, forecast: Forecast | None, train: Part, test: Part | None
) -> Evidence:
    """For a forecast of one amount."""
    from feat.report.timeline import Timeline

    if not (forecast and _is_test(test)) or estimator._result.model.classes or test.y.ndim > 1:
        return evidence
    rival, values = forecast.last_season(train, test)
    days = np.asarray(test.order)
    rows = pd.DataFrame(
        {
            "series": "" if test.series is None else test.series.to_numpy(),
            "time": pd.to_datetime(days, unit="D") if forecast.join.is_dated else days,
            "actual": test.y.to_numpy(float),
            "forecast": estimator.predict(test.X),
            "rival": values,
            "weight": 1.0 if test.weights is None else test.weights.to_numpy(),
        }
    )
    if not rows.dropna().weight.any():
        return evidence
    timeline = Timeline(str(test.y.name), rival, rows)
    return replace(evidence, timeline=timeline, verdict=[*evidence.verdict, timeline.sentence])


def _facts(estimator: Estimator, seconds: float) -> dict[str, Any]:
    model = estimator._result.model
    return {
        "nodes": model.nodes,
        "features": len(model.features),
        "seconds": round(seconds, 3),
        "stop_reason": estimator.stop_reason_,
        "device": estimator.device_,
    }


def _print_scores(on_train: Scores, evidence: Evidence) -> None:
    rows = {"formula, training rows": on_train}
    if evidence.kind == "test":
        rows["formula, test rows"] = evidence.scores
    rows |= {f"second fit, {name}": scores for name, scores in evidence.retests.items()}
    where = "test rows" if evidence.kind == "test" else "cross-validated"
    rows |= {f"{BASELINE_NAMES[name]}, {where}": scores for name, scores in evidence.rivals.items()}
    print_table(
        ["", *(SCORE_NAMES[name] for name in on_train)],
        [[who, *(show_score(*item) for item in scores.items())] for who, scores in rows.items()],
    )
    print("", *evidence.verdict, *filter(None, [evidence.caveat]), sep="\n")
