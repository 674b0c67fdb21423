"""`feat run` with `task: features`: find features for another model, and test that model with and without."""

import json
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from feat.atomic import replacing
from feat.cli.config import Config
from feat.cli.dataset import Dataset
from feat.cli.estimator import build_transformer, resolve_parameters
from feat.cli.parts import Part
from feat.cli.stopping import plain_warnings
from feat.cli.terminal import note
from feat.data.files import write_table
from feat.estimators.improving import tested_losses
from feat.estimators.transformer import FeatTransformer
from feat.runs import interrupts


def run_features(config: Config, resume: bool) -> None:
    config = replace(config, model=resolve_parameters(config.model, "features"))
    transformer = build_transformer(config.model)
    base = transformer.estimator
    with interrupts.abruptly(), plain_warnings():
        dataset = Dataset(config)
        _, train, test = dataset.load(
            None if base is None else "classification" if is_classifier(base) else "regression"
        )
        from feat.runs.clock import Clock
    # A splitter may go by the order of the rows.
    train = train.take(
        np.argsort(train.X.index if train.order is None else train.order.to_numpy(), kind="stable")
    )
    transformer.set_params(order=train.order_column)
    for sentence in dataset.notes:
        note(sentence)
    if resume:
        note("A search for features keeps no checkpoint, so it starts afresh.")
    note(f"Features from {len(train):,} rows and {train.X.shape[1]:,} column{'s' * (train.X.shape[1] > 1)}.")

    clock = Clock(None)
    with plain_warnings():
        transformer.fit(train.X, train.y, sample_weight=train.weights, groups=train.groups)
        seconds, losses = clock.elapsed, _test(transformer, train, test)
    dataset.teach(transformer)
    metrics = {
        "task": "features",
        "gain": transformer.gain_,
        "test": losses,
        "rows": {"train": len(train), "test": 0 if test is None else len(test)},
        "order": train.order_column,
        "features": len(transformer.features_),
        "seconds": round(seconds, 3),
        "stop_reason": transformer.stop_reason_,
        "device": transformer.device_,
    }
    tested = _sentence(losses, test)
    _write(config, transformer, metrics, dataset.notes, tested)
    print(*filter(None, [transformer.get_model(), tested]), sep="\n\n", end="\n\n")
    print(f"The search took {seconds:.1f} s on {transformer.device_}. Its results are in {config.output}")


def _test(transformer: FeatTransformer, train: Part, test: Part | None) -> dict[str, float] | None:
    if test is None or (test.weights is not None and not test.weights.any()) or interrupts.received():
        return None
    X, y = pd.concat([train.X, test.X], ignore_index=True), pd.concat([train.y, test.y])
    X = X.astype(dict.fromkeys(train.X.select_dtypes("category"), "category"))
    weights = None if train.weights is None else pd.concat([train.weights, test.weights])
    return tested_losses(transformer, X, y, weights, train.rows())


def _sentence(losses: dict[str, float] | None, test: Part | None) -> str:
    if losses is None or test is None:
        return ""
    return (
        f"On the {len(test):,} test rows ({test.how}) its loss goes from {losses['without']:.5g} "
        f"to {losses['with']:.5g}, "
        f"a {'fall' if losses['gain'] >= 0 else 'rise'} of {abs(losses['gain']):.1%}."
    )


def _write(
    config: Config, transformer: FeatTransformer, metrics: dict[str, Any], notes: list[str], tested: str
) -> None:
    from feat.report.gains import write_gains

    settings, notes = config.to_yaml(), list(dict.fromkeys([*notes, *transformer._schema.notes]))
    with ExitStack() as files:

        def draft(name: str) -> Path:
            return files.enter_context(replacing(config.output / name))

        transformer.save(draft("model.json"))
        draft("metrics.json").write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n")
        write_table(transformer.features_, draft("archive.csv"))
        write_table(transformer.history_, draft("history.csv"))
        draft("config.yaml").write_text(settings, encoding="utf-8")
        write_gains(draft("report.html"), transformer._result, notes, config.to_yaml(folders=False), tested)
