import numpy as np

from feat.program.expression import apply, column
from feat.program.genome import MAX_FEATURE_GENES, MAX_FEATURES, decode, encode, fits
from feat.program.nodes import Op
from tests.programs import every_node


def in_float32(node):
    w0, w1 = np.float32([node.w0, node.w1]).tolist()
    return node._replace(children=tuple(map(in_float32, node.children)), w0=w0, w1=w1)


def chain(op, genes):
    return apply(op, chain(op, genes - 1)) if genes > 1 else column(0)


def test_decoding_undoes_encoding():
    formulas = every_node(np.random.default_rng(0))
    individuals = list(zip(formulas, reversed(formulas), strict=True))
    genomes = encode(individuals)
    for index, features in enumerate(individuals):
        assert decode(genomes, index) == tuple(map(in_float32, features))


def test_what_one_individual_holds():
    longest = chain(Op.RELU, MAX_FEATURE_GENES)
    assert fits([column(0)] * MAX_FEATURES) and not fits([column(0)] * (MAX_FEATURES + 1)) and not fits([])
    assert fits([longest] * 2) and not fits([longest, longest, column(0)])
    assert not fits([apply(Op.RELU, longest)])
    assert fits([chain(Op.SIN, 27)]) and not fits([chain(Op.SIN, 28)])  # each sine has a tuned weight
