"""Target encoding, by which the baselines read a category of many levels."""

from dataclasses import replace

import numpy as np

from feat.data.inputs import Input, Kind
from feat.data.splits import RowStructure, fold_numbers
from feat.data.survival import FollowUp
from feat.inference.families import Family, Job
from feat.model.fitted import Model
from feat.report.rows import Rows

MOST_LEVELS = 250  # boosting takes no more as a category, and one-hot columns would crowd out the rows
MOST_MEANS = 8  # classes or targets that a category is encoded for
FOLDS = 10


def is_one_hot(item: Input) -> bool:
    return item.kind is Kind.CATEGORY and len(item.levels) <= MOST_LEVELS


def with_level_means(model: Model, family: Family, train: Rows, test: Rows) -> tuple[Model, Rows, Rows]:
    """With numbers in place of each category of many levels. A training row gets the means of other rows."""
    many = [i for i, item in enumerate(model.inputs) if item.kind is Kind.CATEGORY and not is_one_hot(item)]
    if not many:
        return model, train, test
    if family.job is Job.CLASSES:
        y = 1.0 * (train.y[:, None] == np.argsort(-np.bincount(train.y))[: len(model.intercept)])
    elif family.job is Job.SURVIVAL:  # events, less those expected of the time under a constant hazard
        time, event, entry, _ = FollowUp.of(train.y)
        observed = time - entry.clip(0)
        y = (event - observed * event.sum() / (observed.sum() or 1))[:, None]
    else:
        y = (
            train.y / np.exp(train.offset)[:, None]
            if family.job is Job.AMOUNT
            else train.y - train.offset[:, None]
        )
    columns, folds = [train.columns.copy(), test.columns.copy()], fold_numbers(RowStructure(len(y)), FOLDS, 0)
    for own in columns:
        own[many] = 0
    added = []
    for number in many:
        seen, new = (rows.columns[number].astype(np.intp) + 1 for rows in (train, test))
        count = len(model.inputs[number].levels) + 1
        for target in (y - np.average(y, axis=0, weights=train.weights)).T[:MOST_MEANS]:
            crossed = np.zeros(len(y))
            for fold in np.unique(folds):
                means = _shrunk_means(seen, count, target, train.weights * (folds != fold))
                crossed[folds == fold] = means[seen[folds == fold]]
            added.append((crossed, _shrunk_means(seen, count, target, train.weights)[new]))
    inputs = [Input(item.column) if i in many else item for i, item in enumerate(model.inputs)]
    train, test = (
        replace(rows, columns=np.vstack([own, *more]))
        for rows, own, more in zip((train, test), columns, zip(*added, strict=True), strict=True)
    )
    return replace(model, inputs=(*inputs, *[Input("")] * len(added))), train, test


def _shrunk_means(levels: np.ndarray, count: int, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of a centred target, as random effects whose variance is found by the method of moments."""
    sizes, sums = np.bincount(levels, weights, count), np.bincount(levels, weights * y, count)
    pairs = sizes @ sizes - weights @ weights
    between = max(sums @ sums - np.square(weights * y).sum(), 0) / pairs if pairs > 0 else 0.0
    if not between:
        return np.zeros(count)
    return sums / (sizes + max(np.average(y * y, weights=weights) / between - 1, 0.01))
