"""What a fit keeps of its errors on protected groups."""

from dataclasses import dataclass

import numpy as np

from feat.data.subgroups import Subgroups


@dataclass(frozen=True, eq=False)
class Audit:
    """One model's errors on some rows."""

    errors: np.ndarray  # (subgroups, classes); NaN where there are no rows
    overall: np.ndarray  # (classes,)
    unfairness: float
    gap: float  # NaN if no two groups are large enough


@dataclass(frozen=True, eq=False)
class Fairness:
    """What a fit keeps about its protected groups, measured on the training rows."""

    subgroups: Subgroups
    rows: np.ndarray  # (subgroups, classes)
    audits: tuple[Audit, ...]  # for each model of the front

    @property
    def measures(self) -> dict[str, list[float]]:
        """The columns that the archive gains."""
        return {name: [getattr(audit, name) for audit in self.audits] for name in ("unfairness", "gap")}
