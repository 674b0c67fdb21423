"""What variation may build, as one record that compiled code reads."""

from collections.abc import Sequence

import numpy as np

from feat.backends.cpu.lanes import WIDE
from feat.data.inputs import Kind
from feat.errors import InputError
from feat.program.expression import Expr
from feat.program.genome import GENE, MAX_FEATURE_GENES, to_genes
from feat.program.interactions import MAX_SETS, Interactions
from feat.program.nodes import LEAF_OF_KIND, LOOKUP_OPS, NODES, Op

MENU = 256  # a menu lists choices in proportion to their odds, so one random index draws from it
MAX_INPUTS = 1024
MAX_TEMPLATES = 16
SET_WORDS = MAX_SETS // 64
TEMPLATE = len(Op)  # on a menu, TEMPLATE + i stands for composed function i
NOTHING = -1  # fills a menu that has no choices

# The default functions, and how often each is drawn. One that the user names but is not here has odds of 2.
DEFAULT_ODDS = {
    Op.MUL: 20, Op.ADD: 14, Op.DIV: 7, Op.SIN: 3, Op.COS: 2.5, Op.EXP: 2.5, Op.TANH: 2.5, Op.SQUARE: 3,
    Op.SQRT: 2, Op.LOG: 1.5, Op.RELU: 2.5, Op.GAUSS: 0.7, Op.POW: 0.7, Op.CUBE: 0.5, Op.IF: 1.5,
    Op.SPLIT: 10, Op.AND: 2, Op.OR: 1, Op.XOR: 0.7, Op.NOT: 1, Op.B2F: 0, Op.SPLIT_C: 0,
}  # fmt: skip
ALWAYS_ALLOWED = frozenset({Op.B2F, Op.SPLIT_C, Op.EFFECT, Op.BAND})  # the ways to use a bool or a category

GRAMMAR = np.dtype(
    [
        ("max_features", "i8"),
        ("max_depth", "i8"),
        ("max_size", "i8"),
        ("max_length", "i8"),
        ("node_prices", "f8", len(Op)),  # from here to `odd_power_price`, a `Tariff`
        ("bends", "u1", len(Op)),
        ("feature_price", "f8"),
        ("number_price", "f8"),
        ("column_prices", "f8", 2),
        ("nested_price", "f8"),
        ("wide_price", "f8"),
        ("odd_power_price", "f8"),
        ("cross_rate", "f8"),
        ("allowed", "u1", len(Op)),
        ("wrappers", "i8", MENU),  # nodes that make a float from a float
        ("unary", "i8", MENU),  # the wrappers of one float, and of two
        ("binary", "i8", MENU),
        ("tests", "i8", MENU),  # nodes that make a bool from floats
        ("logic", "i8", MENU),
        ("inputs", "i8"),
        ("leaf", "u1", MAX_INPUTS),  # each input's leaf node
        ("most_joined", "i8"),  # columns in a feature, or 0 if any may be joined
        ("owner", "i8", MAX_INPUTS),  # each input's column
        ("sets", "u8", (MAX_INPUTS, SET_WORDS)),  # a bit for each set of columns that holds the input
        ("floats", "i8"),
        ("float_inputs", "i8", MAX_INPUTS),
        ("levels", "i8", MAX_INPUTS),
        ("probe", "f4", (MAX_INPUTS, WIDE)),  # a few rows, which show a subtree's scale and range
        ("template_length", "i8", MAX_TEMPLATES),
        ("templates", GENE, (MAX_TEMPLATES, MAX_FEATURE_GENES)),
    ],
    align=True,
)


def allowed_functions(functions: Sequence[Op] | None) -> frozenset[Op]:
    defaults = (*DEFAULT_ODDS, Op.EQ, Op.CURVE, Op.ARCTAN, Op.ARCSIN)
    return ALWAYS_ALLOWED.union(defaults if functions is None else functions)


def bred_functions(functions: Sequence[Op] | None) -> frozenset[Op]:
    """No population makes a table; nor a test for one value or an arc, unless the user names that."""
    return ALWAYS_ALLOWED.union(DEFAULT_ODDS if functions is None else functions) - LOOKUP_OPS


def menu(odds: dict[int, float]) -> np.ndarray:
    if not any(odds.values()):
        return np.full(MENU, NOTHING)
    edges = np.cumsum(list(odds.values())) / sum(odds.values())
    return np.array(list(odds))[np.searchsorted(edges, (np.arange(MENU) + 0.5) / MENU)]


def make_grammar(
    columns: np.ndarray, kinds: Sequence[Kind], allowed: frozenset[Op], templates: Sequence[Expr]
) -> np.ndarray:
    """A grammar, as an array of one record. Its limits, prices and `cross_rate` are for the caller to set."""
    if len(templates) > MAX_TEMPLATES or any(len(to_genes(each)) > MAX_FEATURE_GENES for each in templates):
        raise InputError(
            f"functions may hold up to {MAX_TEMPLATES} feat.Function objects of up to {MAX_FEATURE_GENES} "
            "operations and arguments each. Use fewer, or shorter ones."
        )
    grammars = np.zeros(1, GRAMMAR)
    grammar = grammars[0]
    grammar["allowed"][list(allowed)] = 1

    def odds(output: Kind, *signatures: tuple[Kind, ...]) -> dict[int, float]:
        matching = (
            op for op in sorted(allowed) if NODES[op].output == output and NODES[op].inputs in signatures
        )
        return {op: DEFAULT_ODDS.get(op, 2) for op in matching}

    F, B = Kind.FLOAT, Kind.BOOL
    composed: dict[int, float] = {TEMPLATE + index: 4 for index in range(len(templates))}
    grammar["wrappers"] = menu(odds(F, (F,), (F, F), (B, F), (B, F, F)) | composed)
    grammar["unary"] = menu(odds(F, (F,)))
    grammar["binary"] = menu(odds(F, (F, F)))
    grammar["tests"] = menu(odds(B, (F,), (F, F)))
    grammar["logic"] = menu(odds(B, (B,), (B, B)))

    count, floats = len(kinds), [index for index, kind in enumerate(kinds) if kind == F]
    grammar["inputs"], grammar["floats"] = count, len(floats)
    grammar["leaf"][:count] = [LEAF_OF_KIND[kind] for kind in kinds]
    grammar["float_inputs"][: len(floats)] = floats
    grammar["levels"][:count] = [max(columns[i].max(), 0) + 1 if kinds[i] != F else 0 for i in range(count)]
    grammar["probe"][:count] = columns[:, np.arange(WIDE) % columns.shape[1]]
    for index, template in enumerate(templates):
        genes = to_genes(template)
        grammar["templates"][index, : len(genes)] = genes
        grammar["template_length"][index] = len(genes)
    return grammars


def set_interactions(grammar: np.ndarray, interactions: Interactions) -> None:
    owners, members = interactions.owners, np.zeros((MAX_INPUTS, MAX_SETS), bool)
    for number, columns in enumerate(interactions.sets):
        members[: len(owners), number] = np.isin(owners, columns)
    grammar["most_joined"] = interactions.most
    grammar["owner"][: len(owners)] = owners
    grammar["sets"][:] = np.packbits(members, axis=1).view(np.uint64)
