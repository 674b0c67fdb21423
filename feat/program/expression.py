"""One formula as an immutable tree. Models hold trees; populations hold array genomes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from feat.data.inputs import Kind
from feat.program.interactions import Interactions
from feat.program.nodes import COLUMN_OPS, CONSTANT_OPS, LEAF_OF_KIND, LOOKUP_OPS, NODES, TABLE_OPS, Op

NUMBER_SIZE = 2  # a weight, shift or coefficient adds an operator and a number to the formula
FEWEST_KNOTS = 4


class Expr(NamedTuple):
    """A node, its children and its weights, with the meaning that `feat.program.nodes` gives them.

    Operands that are bools or categories have weight 1, and so has a column's input.
    """

    op: Op
    children: tuple["Expr", ...] = ()
    w0: float = 1.0
    w1: float = 1.0
    column: int = 0  # a column leaf's position among the inputs; the width of a cross table
    table: tuple[float, ...] = ()  # a number for each cell or knot; empty until the model is finished
    knots: tuple[float, ...] = ()  # ascending: a curve's, or the edges between bands

    def __repr__(self) -> str:
        """Checkpoints are named after this text, so it shows a table only where there is one."""
        shown = (
            f"{name}={value!r}" for name, value in self._asdict().items() if value != () or name == "children"
        )
        return f"Expr({', '.join(shown)})"

    def walk(self) -> Iterator["Expr"]:
        """Every subtree, in postfix order."""
        found, waiting = [], [self]
        while waiting:
            found.append(node := waiting.pop())
            waiting += node.children
        return reversed(found)

    @property
    def depth(self) -> int:
        """The most functions on a path from the root to a leaf: 0 for a plain column. `b2f` and `band`
        are not written and `effect` is how a category is a plain column, so none counts."""
        if not self.children:
            return 0
        return (self.op not in (Op.B2F, Op.BAND, Op.EFFECT)) + max(child.depth for child in self.children)

    @property
    def size(self) -> int:
        """The nodes of the written formula, its numbers included."""
        return _size(self)

    @property
    def columns(self) -> set[int]:
        return {part.column for part in self.walk() if part.op in COLUMN_OPS}

    @property
    def is_table(self) -> bool:
        """Whether it is a term with a table of numbers: a curve, an effect, or an effect times a formula."""
        return self.op in TABLE_OPS or (self.op == Op.MUL and self.children[0].op == Op.EFFECT)

    @property
    def kind(self) -> Kind:
        return NODES[self.op].output


@lru_cache(4096)  # the search asks for the same features' sizes over and over
def _size(node: Expr) -> int:
    if not node.children:
        return 1 + NUMBER_SIZE * (node.op == Op.COLUMN and node.w1 != 0)
    if node.op in LOOKUP_OPS:
        return (node.op != Op.BAND) + len(node.table) + len(node.knots) + sum(map(_size, node.children))
    own = 1 + (node.op in (Op.SPLIT, Op.SPLIT_C)) + NUMBER_SIZE * (node.op == Op.GAUSS)
    for weight, operand in zip((node.w0, node.w1), node.children[-2:], strict=False):
        own += NUMBER_SIZE * (abs(weight) != 1 and operand.op not in CONSTANT_OPS)
    return int(own + sum(map(_size, node.children)))


def column(index: int, kind: Kind = Kind.FLOAT, shift: float = 0.0) -> Expr:
    return Expr(LEAF_OF_KIND[kind], w1=shift, column=index)


def constant(value: float) -> Expr:
    return Expr(Op.CONSTANT, w1=value)


def apply(op: Op, *children: Expr, w0: float = 1.0, w1: float = 1.0) -> Expr:
    return Expr(op, children, w0, w1)


def effect(index: int, table: Iterable[float] = ()) -> Expr:
    return Expr(Op.EFFECT, (column(index, Kind.CATEGORY),), table=tuple(table))


def plain_feature(index: int, kind: Kind) -> Expr:
    """The simplest feature that reads this input."""
    leaf = column(index, kind)
    if kind == Kind.FLOAT:
        return leaf
    return apply(Op.B2F, leaf if kind == Kind.BOOL else apply(Op.SPLIT_C, leaf, w1=0.0))


def model_size(features: Iterable[Expr]) -> int:
    """The nodes of a linear model over these features, with its intercept and coefficients."""
    return 1 + sum(NUMBER_SIZE + feature.size for feature in features)


def shape(node: Expr) -> tuple[object, ...]:
    """What stays the same while a formula's numbers are tuned."""
    level = node.w1 if node.op == Op.SPLIT_C else None
    return node.op, node.column, level, *map(shape, node.children)


class Limits(NamedTuple):
    features: int
    depth: int
    size: int
    outputs: int = 1  # a table has numbers, and so is a feature, for each
    levels: tuple[int, ...] = ()  # of each input, where the numbers that tables will have count for `size`
    interactions: Interactions | None = None

    def may_join(self, inputs: Iterable[int]) -> bool:
        return self.interactions is None or self.interactions.allow(inputs)

    def copies(self, feature: Expr) -> int:
        return self.outputs if feature.is_table else 1

    def size_of(self, feature: Expr) -> int:
        """What it adds to a model's size, with its coefficient. A curve needs at least a few knots."""
        size = NUMBER_SIZE + feature.size
        if feature.is_table and self.levels:
            table = feature.children[0] if feature.op == Op.MUL else feature
            sides = [
                len(axis.knots) + 1 if axis.children else self.levels[axis.column] for axis in table.children
            ]
            size += 2 * FEWEST_KNOTS if table.op == Op.CURVE else math.prod(sides)
        return size * self.copies(feature)

    def allow(self, features: Sequence[Expr]) -> bool:
        if self.interactions and not all(self.may_join(feature.columns) for feature in features):
            return False
        shallow = all(feature.depth <= self.depth for feature in features)
        is_few = sum(map(self.copies, features)) <= self.features
        return shallow and is_few and 1 + sum(map(self.size_of, features)) <= self.size
