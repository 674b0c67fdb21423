"""One formula as an immutable tree. Models hold trees; populations hold array genomes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from feat.data.inputs import Kind
from feat.program.nodes import COLUMN_OPS, CONSTANT_OPS, LEAF_OF_KIND, NODES, Op

NUMBER_SIZE = 2  # a weight, shift or coefficient adds an operator and a number to the formula


class Expr(NamedTuple):
    """A node, its children and its weights, with the meaning that `feat.program.nodes` gives them.

    Operands that are bools or categories have weight 1, and so has a column's input.
    """

    op: Op
    children: tuple["Expr", ...] = ()
    w0: float = 1.0
    w1: float = 1.0
    column: int = 0  # a column leaf's position among the inputs
    table: tuple[float, ...] = ()  # an effect's number for each level; empty until the model is finished

    def __repr__(self) -> str:
        """Checkpoints are named after this text, so it shows a table only where there is one."""
        shown = (f"{name}={value!r}" for name, value in self._asdict().items() if name != "table" or value)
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
        """The most functions on a path from the root to a leaf: 0 for a plain column. `b2f` is not
        written and `effect` is how a category is a plain column, so they do not count."""
        if not self.children:
            return 0
        return (self.op not in (Op.B2F, Op.EFFECT)) + max(child.depth for child in self.children)

    @property
    def size(self) -> int:
        """The nodes of the written formula, its numbers included."""
        return _size(self)

    @property
    def columns(self) -> set[int]:
        return {part.column for part in self.walk() if part.op in COLUMN_OPS}

    @property
    def kind(self) -> Kind:
        return NODES[self.op].output


@lru_cache(4096)  # the search asks for the same features' sizes over and over
def _size(node: Expr) -> int:
    if not node.children:
        return 1 + NUMBER_SIZE * (node.op == Op.COLUMN and node.w1 != 0)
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
    outputs: int = 1  # an effect has a table, and so a feature, for each

    def copies(self, feature: Expr) -> int:
        return self.outputs if feature.op == Op.EFFECT else 1

    def allow(self, features: Sequence[Expr]) -> bool:
        written = [feature for feature in features for _ in range(self.copies(feature))]
        shallow = all(feature.depth <= self.depth for feature in features)
        return shallow and len(written) <= self.features and model_size(written) <= self.size
