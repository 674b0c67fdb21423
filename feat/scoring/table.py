"""The encoded table on its device."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from feat.backends.rows import Device, DeviceRows
from feat.backends.values import ONE, Stored, Values, formula
from feat.data.binning import quantile_cuts
from feat.data.inputs import Kind
from feat.data.splits import clusters
from feat.data.training import Training
from feat.program.expression import Expr

SAMPLE = 32_768  # rows that tell all but weak effects. A search begins on these
BINS = 32  # of a number, at its quantiles


class DeviceTable:
    """The rows go up once. The host keeps working only on `sample`, the first of them."""

    def __init__(self, training: Training, device: Device, sample_rows: int = SAMPLE) -> None:
        self.training = training
        self.rows = rows = DeviceRows(device, len(training))
        first = training.first(sample_rows)
        self.sample = replace(first, columns=np.asarray(first.columns, float))
        self.columns = [rows.upload(values) for values in training.columns]
        self.y = rows.upload(training.y.T)
        self.weights = rows.upload(training.weights) if np.ptp(training.weights) else ONE
        self.offset = 0.0 if training.offset is None else rows.upload(training.offset)
        self.cuts = [
            quantile_cuts(values, BINS) if item.kind is Kind.FLOAT else _between_levels(len(item.levels) or 2)
            for item, values in zip(training.inputs, self.sample.columns, strict=True)
        ]
        # Each way that rows may share their errors: a number for each row, and how many there are.
        self.clusters = [(rows.upload(each), int(each.max()) + 1) for each in clusters(training.structure)]
        self._bins: Stored | None = None

    def values(self, feature: Expr) -> Values:
        return formula(feature, self.columns)

    def total(
        self, rows: DeviceRows, features: Sequence[Expr], coef: np.ndarray, intercept: np.ndarray
    ) -> Stored:
        """(outputs, rows): a linear model over the features, in their own units."""
        return rows.combine(np.column_stack([intercept, coef]), [ONE, *map(self.values, features)])

    def bins(self, rows: DeviceRows) -> Stored:
        """The bin of each input's value. A category's first bin is for no level."""
        if self._bins is None or self._bins.pitch < rows.length:
            self._bins = None  # its memory is free for the next
            self._bins = rows.store(list(map(Values.bin, self.columns, self.cuts)), np.uint8)
        return self._bins

    @cached_property
    def bin_means(self) -> np.ndarray:
        """The sample's mean in each bin of each input in turn."""
        means = []
        for values, cuts in zip(self.sample.columns, self.cuts, strict=True):
            bins, size = np.searchsorted(cuts, values, side="right"), len(cuts) + 1
            means.append(np.bincount(bins, values, size) / np.maximum(np.bincount(bins, minlength=size), 1))
        return np.concatenate(means)

    def reweighted(self, weights: np.ndarray) -> "DeviceTable":
        twin = copy(self)
        twin.training, twin.weights = replace(self.training, weights=weights), self.rows.upload(weights)
        twin.sample = replace(self.sample, weights=weights[: len(self.sample)])
        return twin

    def with_target(self, y: Values, weights: Values, sample: Training) -> "DeviceTable":
        """The same columns, under another target."""
        twin = copy(self)
        twin.training = twin.sample = sample
        twin.rows = rows = self.rows.first(len(sample))
        twin.y, twin.weights, twin.offset = rows.store(y), rows.store(weights), 0.0
        return twin


def _between_levels(levels: int) -> np.ndarray:
    """A bin's number is one byte. A category with more levels than that holds has only its effect."""
    return np.arange(levels if levels < 256 else 0) - 0.5
