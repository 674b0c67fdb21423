"""The problem that a reduction leaves, and the way back from its formulas to laws of the table's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from feat.forms.equation import substituted
from feat.forms.least_squares import Rows, unit_lines
from feat.laws.products import as_formula, times
from feat.laws.surface import Surface
from feat.laws.symmetries import Reduction
from feat.laws.warps import ARCS, Warp
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, constant
from feat.program.nodes import Op

ROWS = 256
CLEAR = 2.0  # errors. A value that is nearer to 0 has no sign that a warp could rely on
LEAST_ERROR = 0.02  # of a warped value's typical error, so that no few rows decide a fit


@dataclass(eq=False)
class Smaller:
    reduction: Reduction
    variables: np.ndarray  # (variables, rows)
    target: np.ndarray  # less the factor, and less most of its noise
    errors: np.ndarray
    floor: float  # the mean square, in those errors, that the true law would leave
    is_noisy: bool
    is_solved: bool = False

    @classmethod
    def of(cls, reduction: Reduction, surface: Surface, rows: Rows) -> "Smaller":
        factor = evaluate(as_formula(reduction.factor), rows.columns, len(rows.y))
        is_noisy = surface.is_noisy
        signs = np.sign((surface.values if is_noisy else rows.y) / factor)
        for variable, values in zip(reduction.variables, surface.variables, strict=True):
            # An odd function has no square that could be undone, until its variable is taken out of it.
            if np.ptp(signs) and values.all() and not np.ptp(signs * np.sign(values)):
                reduction = reduction._replace(factor=times(reduction.factor, variable))
                factor = factor * values
                break
        target = rows.y / factor
        errors = surface.errors / abs(factor)
        varying = np.minimum(abs(target), abs(target - np.median(target)))
        floor = np.mean(1e-29 * np.square(target / errors) + 1e-22 * np.square(varying / errors))
        if is_noisy:
            target = surface.values / factor
            floor = surface.fitted / len(rows.y)
        return cls(
            reduction, surface.variables[:, :ROWS], target[:ROWS], errors[:ROWS], float(floor), is_noisy
        )

    def allows(self, warp: Warp) -> bool:
        if warp in ARCS:
            low, high = warp.angles
            is_inside = (low - self.errors < self.target) & (self.target < high + self.errors)
            return not self.reduction.factor and np.ptp(self.target) > 0.5 and bool(is_inside.all())
        clear = self.target[abs(self.target) > CLEAR * self.errors * np.sqrt(self.floor + 1e-6)]
        return warp.power % 2 == 1 or not clear.min(initial=0) < 0 < clear.max(initial=0)

    def warped(self, warp: Warp) -> tuple[np.ndarray, np.ndarray]:
        """The target, and the roots of weights under which its errors count as the target's own."""
        unit = float(np.median(abs(self.target))) or 1.0 if warp.power in (2, -1, -2) else 1.0
        target = self.target / unit
        step = 1e-6 * (abs(target) + 1e-300)
        z = warp.of(target)
        errors = abs(warp.of(target + step) - z) / step * self.errors / unit
        if warp in ARCS or warp.power == 2:  # these are flat somewhere, which makes no value more certain
            errors = np.maximum(errors, LEAST_ERROR * np.minimum(np.median(errors), self.errors / unit))
        is_known = np.isfinite([z, 1 / errors]).all(axis=0)
        return np.where(is_known, z, 0.0), np.where(is_known, 1 / errors, 0.0)

    def unwarped(self, warp: Warp, features: Sequence[Expr]) -> Iterator[Expr]:
        """Formulas for the target, from features that fit the warped one: without an intercept, and with."""
        z, roots = self.warped(warp)
        for own in ([*features], [*features, constant(1.0)]) if features else ():
            lines, lengths = unit_lines(
                np.array([evaluate(each, self.variables, len(z)) * roots for each in own])
            )
            if np.isfinite(lines).all() and (coef := np.linalg.lstsq(lines.T, z * roots)[0] / lengths).all():
                yield warp.undo(weighted_sum(own, coef), float(coef[0]))

    def law(self, formula: Expr) -> Expr:
        """From a formula of the variables."""
        inner = substituted(formula, dict(enumerate(map(as_formula, self.reduction.variables))))
        return apply(Op.MUL, as_formula(self.reduction.factor), inner)


def weighted_sum(features: Sequence[Expr], coef: Sequence[float] | np.ndarray) -> Expr:
    """Over the first one's coefficient."""
    total = features[0]
    for feature, each in zip(features[1:], coef[1:], strict=True):
        total = apply(Op.ADD, total, feature, w1=float(each / coef[0]))
    return total
