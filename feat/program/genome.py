"""Populations as padded arrays. An individual is one postfix program; what it leaves on the stack are
its features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feat.program.expression import Expr
from feat.program.nodes import CONSTANT_OPS, NODES, Op

# `kernels/interpreter.cuh` has the same limits and the same gene.
MAX_GENES = 64
MAX_FEATURE_GENES = 32  # which also bounds the depth of the stack buffer
MAX_FEATURES = 24
MAX_TERMS = 28  # the intercept, the coefficients and the tuned weights
MAX_OUTPUTS = 4  # with the terms, a column of the Gram matrix for each lane of a warp

TUNES_W0, TUNES_W1 = 1, 2
GENE = np.dtype([("op", "u1"), ("tuned", "u1"), ("column", "i2"), ("w0", "f4"), ("w1", "f4")], align=True)

# The node table as arrays, for compiled loops.
ARITY = np.array([len(node.inputs) for node in NODES])
OUTPUT = np.array([node.output for node in NODES])
TUNED = np.array([TUNES_W0 * node.tuned[0] + TUNES_W1 * node.tuned[1] for node in NODES])
SMOOTH = np.array([node.slopes is not None for node in NODES])


class Genomes(NamedTuple):
    genes: np.ndarray  # (individuals, MAX_GENES) of GENE
    length: np.ndarray  # (individuals,) int32

    @classmethod
    def blank(cls, count: int) -> "Genomes":
        return cls(np.zeros((count, MAX_GENES), GENE), np.zeros(count, np.int32))


def tuned_weights(expression: Expr) -> int:
    """Which of this node's weights are tuned, as long as every node above it has a derivative."""
    if expression.op == Op.COLUMN:
        return TUNES_W1 if expression.w1 != 0 else 0
    if expression.op == Op.POW and expression.children[1].op in CONSTANT_OPS:
        return TUNES_W1  # under a constant exponent, the base's weight only scales the value
    return int(TUNED[expression.op])


def to_genes(expression: Expr, smooth: bool = True) -> list[tuple[int, int, int, float, float]]:
    """One feature in postfix order."""
    inner = smooth and bool(SMOOTH[expression.op])
    genes = [gene for child in expression.children for gene in to_genes(child, inner)]
    tuned = tuned_weights(expression) if smooth else 0
    return [*genes, (expression.op, tuned, expression.column, expression.w0, expression.w1)]


def fits(features: Sequence[Expr]) -> bool:
    """Whether one individual can hold these features."""
    if not 0 < len(features) <= MAX_FEATURES or any(feature.is_table for feature in features):
        return False
    programs = [to_genes(feature) for feature in features]
    terms = 1 + len(features) + sum(gene[1].bit_count() for program in programs for gene in program)
    lengths = [len(program) for program in programs]
    return terms <= MAX_TERMS and max(lengths) <= MAX_FEATURE_GENES and sum(lengths) <= MAX_GENES


def encode(individuals: Sequence[Sequence[Expr]]) -> Genomes:
    """Genomes for lists of features, each of which `fits`."""
    genomes = Genomes.blank(len(individuals))
    for index, features in enumerate(individuals):
        genes = [gene for feature in features for gene in to_genes(feature)]
        with np.errstate(over="ignore"):
            genomes.genes[index, : len(genes)] = genes
        genomes.length[index] = len(genes)
    return genomes


def decode(genomes: Genomes, index: int) -> tuple[Expr, ...]:
    """One individual's features."""
    stack: list[Expr] = []
    for op, _, column, w0, w1 in genomes.genes[index, : genomes.length[index]].tolist():
        node = NODES[op]
        first = len(stack) - len(node.inputs)
        stack[first:] = [Expr(node.op, tuple(stack[first:]), w0, w1, column)]
    return tuple(stack)
