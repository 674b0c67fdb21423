"""Adds, drops and swaps terms one at a time, by a quadratic model of the score. The score then decides."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from feat.backends.values import Values
from feat.inference.selection import sweep
from feat.program.derive import free_weights
from feat.program.expression import Expr, shape
from feat.scoring import robust
from feat.scoring.candidate import Candidate, WorkingResponse
from feat.scoring.design import Design
from feat.scoring.linear_fit import SETTLED
from feat.scoring.problem import FEW_ROWS, Problem
from feat.scoring.score import chance_gain
from feat.scoring.shrinkage import Prior
from feat.scoring.structure import Margins
from feat.scoring.terms import Term

NEW_SHARE = 2.5e-3  # the least share of a formula that the others may leave unexplained, or they would cancel
NUMBER_GUESS = 2.0  # the price of a number, until its term is about to be added
GRAM_ROWS = 65_536  # they tell how terms overlap, though it takes all the rows to tell what each gains
RESOLUTION = 1e-9  # of the matrix, for each row


class Stepwise:
    """Ridge regression on the linearised loss, kept up to date by the sweep operator."""

    def __init__(self, problem: Problem, model: Candidate, offered: Iterable[Expr] = ()) -> None:
        self._problem, limits = problem, problem.space.limits
        pool = dict.fromkeys([*model.features, *(each for each in offered if limits.allow([each]))])
        terms = Design.of(term for term in problem.terms(pool) if term.scale).narrow.terms
        whole = problem.design(model.features)
        self._wide = [term.feature for term in whole.wide]  # they stay as they are
        self._local = local = WorkingResponse.of(problem, model)
        self._terms, self._matrix, self._target = _valid_sums(problem, model, Design(terms))
        terms, self.pool = self._terms, [term.feature for term in self._terms]
        self._design = design = Design(terms)

        # Each column's term. The intercept's is never used.
        self._owners = np.r_[0, np.repeat(np.arange(len(terms)), design.widths)]
        self._margins, self._inside = Margins(terms, len(problem.space.inputs)), np.zeros(len(terms), bool)
        self._copies = np.array([limits.copies(feature) for feature in self.pool])
        self._sizes = np.array([limits.size_of(feature) for feature in self.pool])
        per_share = problem.per_share(model.losses)
        self._effort = per_share * np.array([each.cost.effort for each in terms])
        self._effort += problem.per_formula(model.losses) * np.array([not each.is_plain for each in terms])
        self._inner = np.array([NUMBER_GUESS * len(free_weights(feature)) for feature in self.pool])
        self._ridge, self._floor = np.zeros(design.count), RESOLUTION * problem.length
        self._precision = 1 / (1 / local.precision + self._floor / FEW_ROWS)
        self._prior = Prior.vague(problem.likelihood, len(terms))._replace(scale=model.scale)
        self._required = np.zeros(len(terms), bool)

        held, required = (
            [self.pool.index(term.feature) for term in whole.narrow.terms],
            Counter(map(shape, problem.required)),
        )
        strengths = self._precision @ whole.by_term(model.coef**2) * problem.length
        problem.known_terms.find_sharpness(terms[index] for index in held)
        for index, strength, inflation in zip(held, strengths, model.inflation, strict=False):
            self._note_price(index, strength, inflation)
            self._required[index] = required[shape(self.pool[index])] > 0
            required[shape(self.pool[index])] -= 1
        sweep(self._matrix, np.zeros(1, np.intp))
        if held:
            self._enter(held, model.variances[:, : len(held)])
        self._first = self._precision * self._errors()

    @property
    def features(self) -> list[Expr]:
        return [*compress(self.pool, self._inside), *self._wide]

    def moves(self, most: int) -> Iterator[list[Expr]]:
        """The model after each move that pays, within the limits."""
        checked, barred = self._inside.copy(), np.zeros(len(self.pool), bool)
        for _ in range((16 if self._problem.constraints else 4) * most if self.pool else 0):
            if not self._problem.in_time():
                return
            left, toward = self._apart()
            saved, price, variances = self._values(left, toward)
            gain = np.where(self._inside, -self._gain(-saved), self._gain(saved))
            worth = gain / np.maximum(price, SETTLED)
            losing = self._inside & ~self._required & (gain < price)
            is_new = self._design.by_term(left) > NEW_SHARE * self._problem.length
            paying = ~self._inside & ~barred & is_new & (gain > price + SETTLED) & self._has_room()
            new, old = None, None
            if losing.any():
                old = int(np.where(losing, gain - price, np.inf).argmin())
            elif paying.any():
                new = int(np.where(paying, worth, 0).argmax())
            elif swap := self._best_swap(saved, price, barred) or self._formula_for_table(barred):
                new, old = swap
            else:
                return
            if new is not None and not checked[new]:
                checked[new] = True
                self._check(new, old if old is None or not self._terms[old].levels else None)
                continue
            if old is not None:
                self._leave(old)
                barred[old] = True
            if new is not None:
                self._enter(
                    [new],
                    self._values(*self._apart())[2][:, [new]] if old is not None else variances[:, [new]],
                )
                if not self._stays(new, barred):
                    barred[[] if old is None else old] = False
                    continue
            yield self.features
            if not (most := most - (new is not None)):
                return

    def shrinking(self) -> Iterator[list[Expr]]:
        """Ever smaller parts of the model: the term that pays least for its size goes first."""
        while (free := self._inside & ~self._required).any():
            saved, price, _ = self._values(*self._apart())
            self._leave(int(np.where(free, (-self._gain(-saved) - price) / self._sizes, np.inf).argmin()))
            yield self.features

    def _stays(self, new: int, barred: np.ndarray) -> bool:
        """Takes out and bars whatever now goes against a constraint, which may be the new term."""
        problem, design = self._problem, self._design
        while problem.constraints:
            coef = self._matrix[design.count :, : design.count][:, self._columns_inside()]
            inside = Design(list(compress(self._terms, self._inside)))
            wrong = problem.constraints.wrong_way(inside, coef, problem.required)
            if wrong is None:
                break
            index = self.pool.index(wrong)
            self._leave(index := new if self._required[index] else index)
            barred[index] = True
            if index == new:
                return False
        return True

    def _columns_inside(self) -> np.ndarray:
        return np.r_[True, np.repeat(self._inside, self._design.widths)]

    def _apart(self) -> tuple[np.ndarray, np.ndarray]:
        """What the other columns leave of each column's square, and of its product with each target."""
        count, inside = self._design.count, self._columns_inside()
        diagonal, toward = self._matrix.diagonal()[:count], self._matrix[count:, :count]
        inverse = -1 / np.where(inside, diagonal, -1.0)
        return np.maximum(np.where(inside, inverse - self._ridge, diagonal), 0), toward * inverse

    def _values(self, left: np.ndarray, toward: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each term: the deviance that it saves on each output, its price, and its prior's variance."""
        design, precision, prior = self._design, self._precisions()[:, None], self._prior
        information, pull = precision * left, precision * toward
        for _ in range(3):
            variances = prior.variances[:, self._owners]
            posterior = variances / (1 + information * variances)
            squares, fitted = design.by_term((pull * posterior) ** 2), design.by_term(information * posterior)
            if len(prior.scale) == 1:
                squares, fitted = squares.sum(axis=0, keepdims=True), fitted.sum(axis=0, keepdims=True)
            used, prior = prior, prior.given(squares, fitted)
        digits = design.by_term(np.log1p(information * variances)).sum(axis=0) + used.price(fitted).sum(
            axis=0
        )
        price = digits + 2 * self._margins.given(self._inside) + self._inner + self._effort
        return design.by_term(pull**2 * posterior), self._problem.parsimony * price, used.variances

    def _errors(self) -> np.ndarray:
        return np.maximum(self._matrix.diagonal()[self._design.count :], 0) + self._floor

    def _precisions(self) -> np.ndarray:
        return self._first / self._errors() if self._problem.likelihood.is_quadratic else self._precision

    def _gain(self, saved: np.ndarray) -> np.ndarray:
        """Where the noise is estimated, the deviance goes with the logarithm of the error."""
        if not self._problem.likelihood.is_quadratic:
            return saved.sum(axis=0)
        return -self._first @ np.log(np.maximum(1 - saved / self._first[:, None], RESOLUTION))

    def _has_room(self, freed: np.ndarray | None = None) -> np.ndarray:
        """Whether each term fits in, or would in the place of each of the terms `freed`."""
        limits, size, count = (
            self._problem.space.limits,
            1 + self._sizes @ self._inside + sum(map(self._problem.space.limits.size_of, self._wide)),
            self._copies @ self._inside + self._problem.outputs * len(self._wide),
        )
        if freed is not None:
            size, count = size - self._sizes[freed, None], count - self._copies[freed, None]
        return (size + self._sizes <= limits.size) & (count + self._copies <= limits.features)

    def _best_swap(self, saved: np.ndarray, price: np.ndarray, barred: np.ndarray) -> tuple[int, int] | None:
        """The formula to take in and the one that it replaces."""
        dense, count, matrix = self._design.dense_count, self._design.count, self._matrix
        olds = np.flatnonzero((self._inside & ~self._required)[: dense - 1])
        if not len(olds):
            return None
        shared, inverse = matrix[1 + olds, 1:dense], -1 / matrix.diagonal()[1 + olds, None]
        left = matrix.diagonal()[1:dense] + shared**2 * inverse
        toward = matrix[count:, None, 1:dense] + shared * inverse * matrix[count:, 1 + olds, None]
        precision = self._precisions()[:, None, None]
        information = precision * np.maximum(left, self._floor)
        # Both coefficients are about alike, and so is what their priors take.
        own = self._apart()
        unshrunk = (precision[..., 0] * own[1][:, 1 + olds] ** 2 / np.maximum(own[0][1 + olds], self._floor))[
            ..., None
        ]
        gain = self._gain(
            ((precision * toward) ** 2 / information - unshrunk).reshape(len(saved), -1)
        ).reshape(left.shape)
        rest = self._problem.parsimony * (2 * self._margins.given(self._inside) + self._inner + self._effort)
        narrowing = self._problem.parsimony * np.log(
            np.maximum(left / np.maximum(own[0][1 + olds, None], self._floor), 1)
        )
        net = gain - rest[: dense - 1] + rest[olds, None] - narrowing
        usable = ~(self._inside | barred)[: dense - 1] & (left > NEW_SHARE * self._problem.length)
        net = np.where(usable & self._has_room(olds)[:, : dense - 1], net, 0)
        old, new = np.unravel_index(net.argmax(), net.shape)
        return (int(new), int(olds[old])) if net[old, new] > 5 * SETTLED else None

    def _formula_for_table(self, barred: np.ndarray) -> tuple[int, int] | None:
        """A formula that would pay better in the place of a table, and that table."""
        dense, count, matrix = self._design.dense_count, self._design.count, self._matrix
        usable, best, most = ~(self._inside | barred)[: dense - 1], None, 5 * SETTLED
        for old in (dense - 1 + np.flatnonzero((self._inside & ~self._required)[dense - 1 :])).tolist():
            own, (left, toward) = self._columns([old]), self._apart()
            shared = matrix[own, 1:dense]
            freed = np.linalg.solve(-matrix[np.ix_(own, own)], shared)
            left[1:dense] += (shared * freed).sum(axis=0)
            toward[:, 1:dense] += matrix[count:, own] @ freed
            saved, price, _ = self._values(left, toward)
            coef = matrix[count:, own]
            lost = self._precisions() * (coef * np.linalg.solve(-matrix[np.ix_(own, own)], coef.T).T).sum(
                axis=1
            )
            gain = self._gain(saved[:, : dense - 1] - lost[:, None]) - price[: dense - 1] + price[old]
            gain = np.where(usable & self._has_room(np.array([old]))[0, : dense - 1], gain, 0)
            if len(gain) and gain.max() > most:
                best, most = (int(gain.argmax()), old), gain.max()
        return best

    def _check(self, index: int, replaced: int | None) -> None:
        """Prices a term's numbers, and the noise of the rows that it would lean on, from the rows."""
        problem, design, local, own = self._problem, self._design, self._local, self._columns([index])
        if not robust.is_needed(problem):
            return
        inside, count = self._columns_inside(), design.count
        direction = np.ones(1)
        if self._terms[index].levels:  # about the numbers that it would get
            left, toward = (each[..., own] for each in self._apart())
            direction = toward[-1] / (left + left.mean() / len(own) + self._floor)
        coef = -np.vstack([direction @ self._matrix[own, :count], self._matrix[count:, :count]]) * inside
        if replaced is not None:
            old = self._matrix[1 + replaced, :count] * inside
            coef -= np.outer(coef[:, 1 + replaced] / old[1 + replaced], old)
        coef[0, own] = direction
        rows, precision = problem.rows, self._precisions()
        combined = design.combine(rows, coef)  # what the other terms leave of this one, and minus their fit
        new, residual, weights = combined[0], combined[1:] + self._target, local.weights
        square, *along = rows.sums([np.square(new) * weights, residual * new * weights]).tolist()
        if not square > 0:
            return
        slopes = np.array(along)[:, None] / square
        typical = max(precision @ self._errors() / rows.length / len(precision), 1e-300)
        scales = weights * np.sqrt(precision / typical)[:, None]
        leverage = np.square(new) * weights / square
        inflation = robust.inflation(problem, new, (residual - new * slopes) * scales, weights, leverage)
        inflation += robust.clustering(problem, new, residual * scales, weights)
        reliance = robust.without_two_rows(problem, self._terms[index])
        self._note_price(
            index, precision @ slopes[:, 0] ** 2 * rows.length, max(float(inflation[0]), reliance)
        )

    def _note_price(self, index: int, strength: float, inflation: float) -> None:
        term, rows = self._terms[index], self._problem.length
        chance = rows * np.log1p(max(inflation - 1, 0) * chance_gain(term) / rows)
        self._problem.known_terms.find_sharpness([term])
        self._inner[index] = term.number_price(strength) + chance

    def _columns(self, terms: list[int]) -> np.ndarray:
        return np.concatenate(
            [self._design.starts[each] + np.arange(self._design.widths[each]) for each in terms]
        )

    def _enter(self, terms: list[int], variances: np.ndarray) -> None:
        columns, precision = (
            self._columns(terms),
            self._precisions() if self._inside.any() else self._precision,
        )
        ridge = 1 / (variances * precision[:, None]).max(axis=0)
        self._ridge[columns] = np.repeat(
            np.clip(ridge, 1e-3 * self._floor, 1 / self._floor), self._design.widths[terms]
        )
        self._matrix[columns, columns] += self._ridge[columns]
        sweep(self._matrix, columns)
        self._inside[terms] = True

    def _leave(self, term: int) -> None:
        columns = self._columns([term])
        sweep(self._matrix, columns, -1)
        self._matrix[columns, columns] -= self._ridge[columns]
        self._inside[term] = False


def _valid_sums(problem: Problem, model: Candidate, pool: Design) -> tuple[list[Term], np.ndarray, Values]:
    """The terms that are finite on every row; their products with each other and with the working response,
    less the model's wide tables; and that response."""
    local, own, rows = WorkingResponse.of(problem, model), problem.design(model.features), problem.rows
    if rows.length <= GRAM_ROWS and not own.wide:
        sums, target = local.sums.of(pool), local.target
    else:
        if rows.length <= GRAM_ROWS:
            gram = local.sums.of(pool)[: pool.count, : pool.count]
        else:
            gram = pool.gram(rows.first(GRAM_ROWS), local.roots) * (rows.length / GRAM_ROWS)
        narrow = own.narrow
        held = pool.columns(narrow.terms)
        coef, residual = model.coef[:, : narrow.count], rows.store(local.residual)
        left = pool.products(rows, local.roots, residual)
        toward, crossed = left + coef @ gram[held], coef @ left[:, held].T
        squares = rows.products(residual, local.roots) + crossed.T + coef @ toward[:, held].T
        sums = np.block([[gram, toward.T], [toward, squares]])
        target = narrow.combine(rows, coef) + residual if robust.is_needed(problem) else residual
    is_valid = np.isfinite(sums.diagonal()) & np.isfinite(sums[-1])
    terms = [term for term, start in zip(pool.terms, pool.starts, strict=True) if is_valid[start]]
    is_valid[1 : pool.count] = np.repeat(is_valid[pool.starts], pool.widths)
    return terms, sums[is_valid][:, is_valid], target
