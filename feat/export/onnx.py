"""A model as an ONNX graph in double precision, with an [N, 1] input for each column that it uses."""

from typing import Any

import numpy as np

from feat.data.inputs import Input
from feat.data.spelling import spellings
from feat.errors import InputError
from feat.export.columns import conversions, gap_words, holds_text, in_any_case
from feat.export.lowering import lower
from feat.export.primitives import Value
from feat.extras import require
from feat.model.fitted import Model

onnx = require("onnx", "onnx")
helper, TensorProto = onnx.helper, onnx.TensorProto

OPSET, IR_VERSION = 19, 9  # the first that compare strings
_OPERATORS = {"term": "Mul", "lt": "Less", "le": "LessOrEqual", "eq": "Equal"}  # the rest share their names


def to_onnx(model: Model) -> Any:
    """An `onnx.ModelProto`. Its outputs, each [N, 1], are named as the columns of the SQL export."""
    lowered = lower(model, "ONNX")
    if not lowered.outputs:
        raise InputError("No feature was found that helps, and an ONNX model needs an output.")
    graph = _Graph(model)
    for value in lowered.values:
        graph.names[value] = graph.define(value)
    for name, value in lowered.outputs.items():
        graph.output(name, value, lowered.labels if name in lowered.predictions else ())
    return helper.make_model(
        helper.make_graph(graph.nodes, "feat", list(graph.inputs.values()), graph.outputs, graph.constants),
        producer_name="feat",
        doc_string="\n".join(conversions(model, "ONNX")),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )


class _Graph:
    def __init__(self, model: Model) -> None:
        texts = {item.column for item in model.inputs if holds_text(item)}
        columns = [model.inputs[i].column for i in model.used or [0]]  # one at least, for the row count
        if "" in columns:
            raise InputError("ONNX cannot have an input with an empty name. Name that column and fit again.")
        self.inputs = {
            name: _declared(name, TensorProto.STRING if name in texts else TensorProto.DOUBLE)
            for name in columns
        }
        self.taken = set(columns)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: list[Any] = []
        self.names: dict[Value, str] = {}
        self.shape = self.node("Shape", columns[0])

    def fresh(self, name: str = "") -> str:
        """Inputs, outputs and inner values share one namespace, in which the user's columns come first."""
        name = name or f"v{len(self.taken)}"
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def node(self, operator: str, *operands: str, name: str = "", **attributes: Any) -> str:
        name = self.fresh(name)
        self.nodes.append(helper.make_node(operator, operands, [name], **attributes))
        return name

    def constant(self, values: Any, dtype: Any = np.float64) -> str:
        name = self.fresh()
        self.constants.append(onnx.numpy_helper.from_array(np.array(values, dtype=dtype), name))
        return name

    def define(self, value: Value) -> str:
        operands = [self.names[operand] for operand in value.operands]
        match value.op:
            case "constant":
                return self.constant([[value.data]])
            case "number" | "truth" | "seconds":
                return value.data.column
            case "blank":
                return self._is_among(value.data.column, ["", *gap_words(value.data)])
            case "code":
                from_one = self._by_level(value.data, np.arange(len(value.data.levels)) + 1)
                return self.node("Sub", from_one, self.constant([[1]]))
            case "effect":
                return self._by_level(value.data, np.array(value.table))
            case "absent":
                return self.node("Not", self._finite(value.data.column))
            case "finite":
                return self._finite(*operands)
        return self.node(_OPERATORS.get(value.op, value.op.capitalize()), *operands)

    def _finite(self, name: str) -> str:
        return self.node("Less", self.node("Abs", name), self.constant([[np.inf]]))

    def _by_level(self, item: Input, numbers: np.ndarray) -> str:
        """The number of each cell's level, or 0."""
        known = _cases(item) if holds_text(item) else {level: k for k, level in enumerate(item.levels)}
        return self._looked_up(item.column, list(known), numbers[list(known.values())])

    def _is_among(self, column: str, texts: list[str]) -> str:
        return self.node("Greater", self._looked_up(column, texts, np.ones(len(texts))), self.constant([[0]]))

    def _looked_up(self, column: str, values: list[Any], numbers: np.ndarray) -> str:
        known = self.constant([values], object if values and isinstance(values[0], str) else np.float64)
        one_hot = self.node("Cast", self.node("Equal", column, known), to=TensorProto.DOUBLE)
        return self.node("MatMul", one_hot, self.constant(numbers[:, None]))

    def output(self, name: str, value: Value, classes: tuple[Any, ...]) -> None:
        result, kind = self.names[value], TensorProto.DOUBLE
        if classes:
            labels = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
            number = self.node("Cast", result, to=TensorProto.INT64)
            result = self.node("Gather", self.constant(labels, labels.dtype), number)
            kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
        self.outputs.append(_declared(self.node("Expand", result, self.shape, name=name), kind))


def _cases(item: Input) -> dict[Any, int]:
    """ONNX can neither trim text nor, without a locale, lower it. So the usual spellings are listed."""
    known = spellings(item.levels, item.spelling)
    for text, k in list(known.items()) if in_any_case(item) else ():
        for form in (text.lower(), text.upper(), text.title(), text.capitalize()):
            if form.lower() == text.lower():
                known.setdefault(form, k)
    return known


def _declared(name: str, kind: int) -> Any:
    return helper.make_tensor_value_info(name, kind, ["N", 1])
