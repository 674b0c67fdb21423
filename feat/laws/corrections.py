"""A law that is all but exact may lack a faint further term, which no fitted surface can show."""

from collections.abc import Iterator, Sequence

import numpy as np

from feat.forms.least_squares import Rows
from feat.laws.products import as_formula
from feat.program.evaluate import evaluate
from feat.program.expression import Expr, apply, column
from feat.program.nodes import Op

ROUNDING, FAINT = 1e-12, 1e-3  # relative errors
CLEAREST = 0.25  # the share of the rows on which the term stands out from the doubt in the law's own factor


def corrected(law: Expr, rows: Rows, columns: Sequence[int]) -> Iterator[Expr]:
    """The law plus the product of powers that it leaves, which is a linear model in logarithms."""
    values = evaluate(law, rows.columns, len(rows.y))
    left = rows.y / np.median(rows.y / values) - values
    shares = abs(left / values)
    if not np.isfinite(shares).all() or not np.median(shares) < FAINT:
        return
    clear = np.flatnonzero(shares > max(np.quantile(shares, 1 - CLEAREST), ROUNDING))
    usable = [each for each in columns if rows.columns[each].all()]
    if len(clear) < 2 * (len(usable) + 1):
        return
    logs = np.log(abs(rows.columns[usable][:, clear]))
    powers = np.linalg.lstsq(np.vstack([logs, np.ones(len(clear))]).T, np.log(abs(left[clear])))[0][:-1]
    halves = np.round(2 * powers) / 2
    term = as_formula({column(each): k for each, k in zip(usable, halves.tolist(), strict=True) if k})
    weights = (left / evaluate(term, rows.columns, len(left)))[clear]
    if np.median(abs(weights / np.median(weights) - 1)) < 0.1:
        yield apply(Op.ADD, law, term, w1=float(np.median(weights)))
