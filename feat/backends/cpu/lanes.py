"""`Lanes`: a SIMD vector of float32 or float64 for Numba.

Arithmetic on it becomes LLVM vector instructions directly, so the hot loops are vectorised by
construction, on any processor. A comparison gives 1 or 0 in each lane, and scalars are broadcast.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from feat.backends.jit import instruction

WIDE = 32  # rows for each dispatch on a node: several registers, which hides latency
NARROW = 8  # one register, for loops that hold many sums
DOUBLES = 16  # as many registers as WIDE


class Lanes(types.Type):
    def __init__(self, width: int, item: Any = types.float32) -> None:
        self.width, self.item = width, item
        super().__init__(f"Lanes{width}x{item}")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.FloatType() if self.item == types.float32 else ir.DoubleType(), self.width)


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.llvm)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = lanes.llvm(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, lanes.item), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _integers(first)(None))


def _integers(vector: Any, bits: int = 32) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), vector.type.count)


def _bits(vector: Any) -> int:
    return 64 if isinstance(vector.type.element, ir.DoubleType) else 32


def _define(function: Any, arity: int, emit: Callable[..., Any]) -> Any:
    """Teaches Numba `function` on lanes; `emit(builder, *vectors)` writes its instructions."""

    def result(*given: Any) -> Lanes | None:
        return next((each for each in given if isinstance(each, Lanes)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, signature.return_type) for pair in pairs))

    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(function)(lambda context: typers[arity - 1])
    for scalars in range(arity):
        lower_builtin(function, *[types.Number] * scalars, Lanes, *[types.Any] * (arity - 1 - scalars))(lower)
    return function


def _new(arity: int, emit: Callable[..., Any]) -> Any:
    def compiled_only(*operands: Any) -> Any:
        raise TypeError("Lanes exist only in compiled code.")

    return _define(compiled_only, arity, emit)


def _llvm_call(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        signature = ir.FunctionType(x.type, [x.type])
        return builder.call(
            get_or_insert_function(builder.module, signature, f"{name}.v{x.type.count}f{_bits(x)}"), [x]
        )

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    """Doubles are never fused, so that they fall on the same side of a threshold as NumPy's."""
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",) * (_bits(a) == 32))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a.type(1.0), a.type(0.0))


def _power_of_two(builder: Any, k: Any) -> Any:
    integers = _integers(k, _bits(k))
    if _bits(k) == 64:  # few processors convert 64-bit integers, but past 2**52 the low bits hold the number
        biased = builder.bitcast(builder.fadd(k, k.type(2.0**52 + 1023)), integers)
        return builder.bitcast(builder.shl(biased, integers(52)), k.type)
    return builder.bitcast(
        builder.shl(builder.add(builder.fptosi(k, integers), integers(127)), integers(23)), k.type
    )


def _binary_exponent(builder: Any, x: Any) -> Any:
    integers = _integers(x, _bits(x))
    if _bits(x) == 64:
        raised = builder.add(builder.bitcast(x, integers), integers((1023 << 52) - 0x3FE6A09E667F3BCD))
        biased = builder.or_(builder.lshr(raised, integers(52)), integers(0x433 << 52))
        return builder.fsub(builder.bitcast(biased, x.type), x.type(2.0**52 + 1023))
    above_root_half = builder.sub(builder.bitcast(x, integers), integers(0x3F3504F3))
    return builder.sitofp(builder.ashr(above_root_half, integers(23)), x.type)


for _operator, _name in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _define(_operator, 2, _arithmetic(_name))
_define(operator.truediv, 2, _arithmetic("fdiv"))
for _operator, _name in ((operator.lt, "<"), (operator.le, "<="), (operator.gt, ">"), (operator.ge, ">=")):
    _define(_operator, 2, _comparison(_name))
_define(operator.neg, 1, lambda builder, x: builder.fneg(x))
_define(abs, 1, _llvm_call("llvm.fabs"))

equal = _new(2, _comparison("=="))
sqrt = _new(1, _llvm_call("llvm.sqrt"))
nearest = _new(1, _llvm_call("llvm.rint"))
maximum = _new(2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _new(2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
where = _new(3, lambda builder, c, a, b: builder.select(builder.fcmp_ordered(">", c, c.type(0.0)), a, b))
filled = _new(2, lambda builder, like, value: value)
power_of_two = _new(1, _power_of_two)  # of a whole number; the exponent's two ends give 0 and infinity
binary_exponent = _new(1, _binary_exponent)  # k such that a positive x / 2**k lies in [√½, √2)


def polynomial(terms: Sequence[float], single: int) -> Any:
    """The function with these coefficients, lowest power first. Float32 takes only the first `single`."""

    def emit(builder: Any, x: Any) -> Any:
        *rest, last = terms if _bits(x) == 64 else terms[:single]
        total = x.type(last)
        for term in reversed(rest):
            total = builder.fadd(
                builder.fmul(total, x, flags=("contract",)), x.type(term), flags=("contract",)
            )
        return total

    return _new(1, emit)


@instruction
def by_precision(context: Any, lanes: Any, single: Any, double: Any) -> Any:
    """`single` for lanes of float32, and `double` for float64."""
    chosen = 1 if lanes.item == types.float32 else 2
    return single(lanes, single, double), lambda context, builder, signature, values: values[chosen]


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    row, offset = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    index = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), offset)
    return builder.bitcast(builder.gep(array.data, [index]), lanes.llvm.as_pointer())


def _loader(lanes: Lanes) -> Any:
    @instruction
    def load(context: Any, array: Any, row: Any, offset: Any) -> Any:
        """`array[row, offset : offset + width]` of a C-contiguous matrix of the lanes' type."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, signature, values, lanes)
            return builder.load(address, align=4, typ=lanes.llvm)

        return lanes(array, row, offset), generate

    return load


load, load_narrow = _loader(Lanes(WIDE)), _loader(Lanes(NARROW))
load_doubles = _loader(Lanes(DOUBLES, types.float64))


@instruction
def store(context: Any, array: Any, row: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _address(context, builder, signature, values, lanes), align=4)
        return context.get_dummy_value()

    return types.none(array, row, offset, lanes), generate


@instruction
def total(context: Any, lanes: Any) -> Any:
    """The sum over the lanes, by halves."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) >= 1:
            masks = (ir.VectorType(ir.IntType(32), half)(list(range(k, k + half))) for k in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, mask) for mask in masks))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.item(lanes), generate
