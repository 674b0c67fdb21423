"""Gram matrices, and least squares on them by the sweep operator."""

from typing import Any

from feat.backends.cpu.lanes import NARROW, filled, load_narrow, total
from feat.backends.jit import inner


@inner
def add_tile(tape: Any, side: int, rows: int, gram: Any) -> None:
    """Adds the products of the tape's first `side` rows to the lower triangle of the float64 `gram`.

    Blocks of 3 x 3 keep nine sums in registers; they reach up to two rows past `side`.
    """
    for i in range(0, side, 3):
        for j in range(0, i + 1, 3):
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = filled(load_narrow(tape, 0, 0), 0)
            for r in range(0, rows, NARROW):
                b0, b1, b2 = load_narrow(tape, j, r), load_narrow(tape, j + 1, r), load_narrow(tape, j + 2, r)
                a = load_narrow(tape, i, r)
                s00, s01, s02 = s00 + a * b0, s01 + a * b1, s02 + a * b2
                a = load_narrow(tape, i + 1, r)
                s10, s11, s12 = s10 + a * b0, s11 + a * b1, s12 + a * b2
                a = load_narrow(tape, i + 2, r)
                s20, s21, s22 = s20 + a * b0, s21 + a * b1, s22 + a * b2
            _add_three(gram, i, j, total(s00), total(s01), total(s02))
            _add_three(gram, i + 1, j, total(s10), total(s11), total(s12))
            _add_three(gram, i + 2, j, total(s20), total(s21), total(s22))


@inner
def _add_three(gram: Any, i: int, j: int, first: float, second: float, third: float) -> None:
    gram[i, j] += first
    gram[i, j + 1] += second
    gram[i, j + 2] += third


@inner
def sweep(matrix: Any, side: int, pivot: int, floor: float, column: Any) -> None:
    """Regresses the other columns on `pivot`, in the lower triangle; or zeroes it if it is under `floor`.

    After sweeping a set of pivots, their block holds minus its inverse, their rows against the other
    columns hold the coefficients, and the rest holds the residuals' products.
    """
    inverse = 1 / matrix[pivot, pivot] if matrix[pivot, pivot] > floor else 0.0
    for i in range(side):
        column[i] = matrix[max(i, pivot), min(i, pivot)] if inverse else 0.0
    for i in range(side):
        factor = column[i] * inverse
        for j in range(i + 1):
            matrix[i, j] -= factor * column[j]
    for i in range(side):
        matrix[max(i, pivot), min(i, pivot)] = column[i] * inverse
    matrix[pivot, pivot] = -inverse
