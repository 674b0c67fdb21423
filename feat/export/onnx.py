"""A model as an ONNX graph in double precision, with an [N, 1] input for each column that it uses."""

import re
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np

from feat.data.inputs import Input
from feat.errors import InputError
from feat.export.cells import CheckedCells
from feat.export.columns import SPACES, capitals, conversions, gap_words, holds_text, in_any_case, level_keys
from feat.export.lowering import Engine, lower
from feat.export.primitives import STANDARD, Value, unknown
from feat.extras import require
from feat.model.fitted import Model

onnx = require("onnx", "onnx")
helper, TensorProto = onnx.helper, onnx.TensorProto

OPSET, IR_VERSION = 20, 9  # the first with regular expressions
ML, ML_OPSET = "ai.onnx.ml", 4  # the first that looks up doubles
LONGEST_PATTERN = 200_000  # characters; a runtime limits the memory of each
_SAME_NAME = "add sub mul div pow neg abs floor log sqrt where sum max min and or xor not"
_OPERATORS = {op: op.capitalize() for op in [*_SAME_NAME.split(), *STANDARD]}
_OPERATORS |= {"term": "Mul", "lt": "Less", "le": "LessOrEqual", "eq": "Equal"}
_REFUSED = "an offset is not finite, or a share is given in per cents"  # the runtime's error shows this name


def to_onnx(model: Model) -> Any:
    """An `onnx.ModelProto`. Its outputs, each [N, 1], are named as the columns of the SQL export."""
    lowered = lower(model, Engine("ONNX", CheckedCells))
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
        opset_imports=[helper.make_opsetid(*each) for each in graph.opsets.items()],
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
        self.opsets = {"": OPSET}
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: list[Any] = []
        self.names: dict[Value, str] = {}
        self.positions: dict[Input, str] = {}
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
            case "number" | "truth" | "seconds" | "clock":
                return value.data.column
            case "zoned":
                return self.constant([[True]], bool)
            case "blank":
                words = "|".join(map(_escaped, ["", *gap_words(value.data)]))
                return self._matches(value.data.column, _padded(f"({words})") if value.data.spelling else "")
            case "code":
                from_one = self._by_level(value.data, np.arange(len(value.data.levels)) + 1)
                return self.node("Sub", from_one, self.constant([[1]]))
            case "effect":
                return self._by_level(value.data, np.array(value.table))
            case "band":
                reached = self.node("GreaterOrEqual", *operands, self.constant([value.data]))
                ones = self.node("Cast", reached, to=TensorProto.DOUBLE)
                return self.node("ReduceSum", ones, self.constant([1], np.int64))
            case "entry":
                place = self.node("Cast", *operands, to=TensorProto.INT64)
                return self.node("Gather", self.constant(value.table), place)
            case "absent":
                return self.node("Not", self._finite(value.data.column))
            case "finite":
                return self._finite(*operands)
            case "clip":
                return self.node("Min", self.node("Max", *operands[:2]), operands[2])
            case "given":
                return self.node("Where", *operands, self.constant([[np.nan]]))
            case "cos":
                return self._cos(*operands)
            case "atan":
                return self._arctan(*operands)
            case "asin":
                sides = (self.node(sign, self.constant([[1]]), *operands) for sign in ("Add", "Sub"))
                return self._arctan(self.node("Div", *operands, self.node("Sqrt", self.node("Mul", *sides))))
        if value.op not in _OPERATORS:
            raise unknown(value.op, "ONNX")
        return self.node(_OPERATORS[value.op], *operands)

    def _cos(self, a: str) -> str:
        """From sines, as onnxruntime has no Cos in double precision before 1.23.

        sin(2a) / (2 sin a) is accurate even near a zero. 1 - 2 sin(a/2)^2 serves where that is undefined.
        """
        node, two = self.node, self.constant([[2]])
        ratio = node("Div", node("Sin", node("Mul", two, a)), node("Mul", two, node("Sin", a)))
        half = node("Sin", node("Div", a, two))
        rest = node("Sub", self.constant([[1]]), node("Mul", two, node("Mul", half, half)))
        return node("Where", self._finite(ratio), ratio, rest)

    def _arctan(self, a: str) -> str:
        """onnxruntime has Atan only in single precision. The tangent of what that misses is added to it."""
        node = self.node
        a = node("Max", node("Min", a, self.constant([[1e30]])), self.constant([[-1e30]]))
        rough = node("Cast", node("Atan", node("Cast", a, to=TensorProto.FLOAT)), to=TensorProto.DOUBLE)
        sine, cosine = node("Sin", rough), self._cos(rough)
        missed = node(
            "Div", node("Sub", node("Mul", a, cosine), sine), node("Add", cosine, node("Mul", a, sine))
        )
        return node("Add", rough, missed)

    def _finite(self, name: str) -> str:
        return self.node("Less", self.node("Abs", name), self.constant([[np.inf]]))

    def _by_level(self, item: Input, numbers: np.ndarray) -> str:
        """The number of each cell's level, or 0."""
        if item not in self.positions:
            self.positions[item] = self.node("Cast", self._position(item), to=TensorProto.INT64)
        return self.node("Gather", self.constant([0, *numbers]), self.positions[item])

    def _position(self, item: Input) -> str:
        """Each cell's level, counting from 1; or 0."""
        keys = level_keys(item)
        if not in_any_case(item):
            self.opsets[ML] = ML_OPSET
            known = np.array(list(keys), object if holds_text(item) else np.float64)
            places = np.array(list(keys.values()), np.int64)
            tensors = {"keys": known, "values": places + 1, "default": np.zeros(1, np.int64)}
            given = {f"{name}_tensor": onnx.numpy_helper.from_array(each) for name, each in tensors.items()}
            return self.node("LabelEncoder", item.column, domain=ML, **given)
        # ONNX can neither trim nor lower text, so patterns find each binary digit of the position.
        forms = _letter_forms(capitals(item))
        patterns = [(_in_any_case(str(key), forms), position + 1) for key, position in keys.items()]
        digits = []
        for digit in (2**power for power in range(len(item.levels).bit_length())):
            texts = [pattern for pattern, position in patterns if position & digit]
            batch = max(1, LONGEST_PATTERN * len(texts) // (1 + sum(map(len, texts))))
            for first in range(0, len(texts), batch):
                found = self._matches(item.column, _padded(rf"({'|'.join(texts[first : first + batch])})\.*"))
                digits.append(self.node("Where", found, self.constant([[digit]]), self.constant([[0]])))
        return self.node("Sum", *digits)

    def _matches(self, column: str, pattern: str) -> str:
        return self.node("RegexFullMatch", column, pattern=pattern)

    def output(self, name: str, value: Value, classes: tuple[Any, ...]) -> None:
        result, kind = self.names[value], TensorProto.DOUBLE
        if classes:
            labels = np.array(classes, dtype=object if isinstance(classes[0], str) else None)
            if value.op == "given":  # a label cannot be NaN, so a position past the last stops the run
                result = self.node("Where", self._finite(result), result, self.constant([[len(labels)]]))
            number = self.node("Cast", result, to=TensorProto.INT64)
            result = self.node("Gather", self.constant(labels, labels.dtype), number)
            self.nodes[-1].name = _REFUSED
            kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
        self.outputs.append(_declared(self.node("Expand", result, self.shape, name=name), kind))


def _escaped(text: str) -> str:
    return "".join(letter if letter.isalnum() else f"\\x{{{ord(letter):x}}}" for letter in text)


def _padded(pattern: str) -> str:
    return f"[{_escaped(SPACES)}]*{pattern}[{_escaped(SPACES)}]*"


def _letter_forms(letters: dict[str, str]) -> dict[str, str]:
    """A pattern for each small letter, in any case. `letters` has the capitals beyond ASCII."""
    forms: dict[str, list[str]] = {}
    for capital, small in [*zip(ascii_uppercase, ascii_lowercase, strict=True), *letters.items()]:
        forms.setdefault(small, [small]).append(capital)
    return {small: f"(?:{'|'.join(each)})" for small, each in forms.items()}


def _in_any_case(key: str, forms: dict[str, str]) -> str:
    """A pattern for the texts that become `key` in lower case."""
    parts = re.findall("|".join([*(small for small in forms if len(small) > 1), "."]), key, re.DOTALL)
    return "".join(forms.get(part) or _escaped(part) for part in parts)


def _declared(name: str, kind: int) -> Any:
    return helper.make_tensor_value_info(name, kind, ["N", 1])
