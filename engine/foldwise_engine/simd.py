"""A vector of LANES doubles for use inside kernels.

LLVM will not vectorise an arg-max or an exponential, and reorders a sum only under fastmath.
Writing the vectors out gives speed with a fixed order of operations, so results do not depend on
how a loop is blocked. Arithmetic and comparisons work as operators, with scalars on either side.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from foldwise_engine.jit import Floats, Ints, subroutine

# Two hardware registers, so that every loop has two independent chains in flight.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8

Vector = Any  # Exists only in compiled code.

_SHORT_ROW = 512
_STREAMS = 8
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_LONGS = ir.VectorType(ir.IntType(64), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_LANE_NUMBERS = ir.Constant(_DOUBLES, [float(lane) for lane in range(LANES)])


class _Lanes(types.Type):
    def __init__(self, name: str, layout: ir.VectorType) -> None:
        super().__init__(f"{name}x{LANES}")
        self.layout = layout


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.layout)


_vector = _Lanes("float64", _DOUBLES)
_mask = _Lanes("bool", _BITS)


def whole_vectors(count: Any) -> Any:
    """Round a length up to a multiple of LANES."""
    return (count + LANES - 1) // LANES * LANES


def aligned(*shape: int, zeroed: bool = True) -> Floats:
    """Allocate on a cache line: a vector that straddles two lines costs two loads."""
    size = math.prod(shape)
    memory = np.zeros(size + 8) if zeroed else np.empty(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Lanes):
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(ir.Constant(_DOUBLES, None), scalar, cgutils.int32_t(0))
    zeros = ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None)
    return builder.shuffle_vector(first, first, zeros)


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        signature = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(vectors))
        function = cgutils.get_or_insert_function(
            builder.module, signature, f"llvm.{name}.v{LANES}f64"
        )
        return builder.call(function, vectors)

    return emit


def _define_operator(symbol: Any, result: _Lanes, emit: Callable[..., Any]) -> None:
    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda left, right: result if _vector in (left, right) else None

    for operands in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(symbol, *operands)(_lanewise(emit))


def _compare(relation: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(relation, left, right)


def _pick(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


_define_operator(operator.add, _vector, ir.IRBuilder.fadd)
_define_operator(operator.sub, _vector, ir.IRBuilder.fsub)
_define_operator(operator.mul, _vector, ir.IRBuilder.fmul)
_define_operator(operator.truediv, _vector, ir.IRBuilder.fdiv)
_define_operator(operator.lt, _mask, _compare("<"))
_define_operator(operator.gt, _mask, _compare(">"))
_define_operator(operator.ge, _mask, _compare(">="))


def _address(context: Any, builder: Any, signature: Any, values: Any, span: int = LANES) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index_kind, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
    else:
        parts = zip([values[1]], [index_kind], strict=True)
    index = [context.cast(builder, *part, types.intp) for part in parts]
    if config.BOUNDSCHECK:
        last = [*index[:-1], builder.add(index[-1], cgutils.intp_t(span - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _DOUBLES.as_pointer())


def _is_contiguous(array: Any) -> bool:
    return array.layout == "C" and array.dtype == types.float64


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read LANES values of a C-contiguous array, from an index or a tuple of indices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_vector(array, index), generate) if _is_contiguous(array) else None


def _first_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The pointer, alignment and mask of a masked access to (array, index, count)."""
    limit = _spread(context, builder, values[2], signature.args[2])
    pointer = _address(context, builder, signature, values, span=1)
    return [pointer, cgutils.int32_t(8), builder.fcmp_ordered("<", _LANE_NUMBERS, limit)]


def _call_masked(builder: Any, action: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{action}.v{LANES}f64.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def load_some(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Read no more than `count` values, for the end of a row. Other lanes are 0."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        access = _first_lanes(context, builder, signature, values)
        return _call_masked(builder, "load", _DOUBLES, [*access, _DOUBLES(None)])

    return (_vector(array, index, count), generate) if _is_contiguous(array) else None


@intrinsic
def store_some(typing: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    """Write no more than `count` values."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        access = _first_lanes(context, builder, signature, values)
        _call_masked(builder, "store", ir.VoidType(), [values[3], *access])

    return (types.void(array, index, count, _vector), generate) if _is_contiguous(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write LANES values, as `load` reads them."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _spread(context, builder, values[2], value)
        builder.store(vector, _address(context, builder, signature, values), align=8)

    return (types.void(array, index, value), generate) if _is_contiguous(array) else None


@intrinsic
def gather(typing: Any, array: Any, indices: Any, start: Any) -> Any:
    """Read array[indices[start]], array[indices[start + 1]] and so on, from 1-D arrays."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def read(kind: Any, value: Any, index: Any) -> Any:
            view = context.make_array(kind)(context, builder, value)
            return builder.load(
                cgutils.get_item_pointer(
                    context, builder, kind, view, [index], boundscheck=config.BOUNDSCHECK
                )
            )

        vector = ir.Constant(_DOUBLES, None)
        for lane in range(LANES):
            index = read(indices, values[1], builder.add(values[2], cgutils.intp_t(lane)))
            value = read(array, values[0], index)
            vector = builder.insert_element(vector, value, cgutils.int32_t(lane))
        return vector

    return _vector(array, indices, types.intp), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing an element's cache line in from memory."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, *map(cgutils.int32_t, (0, 2, 1))])

    return types.void(array, index), generate


@intrinsic
def transpose_tile(typing: Any, source: Any, target: Any, row: Any, column: Any) -> Any:
    """Copy the 8 x 8 tile at (row, column) of one matrix to (column, row) of the other."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        line, lanes = ir.VectorType(ir.DoubleType(), 8), ir.VectorType(cgutils.int32_t, 8)

        def address(side: int, offset: int) -> Any:
            kind = signature.args[side]
            view = context.make_array(kind)(context, builder, values[side])
            index = [builder.add(values[2 + side], cgutils.intp_t(offset)), values[3 - side]]
            pointer = cgutils.get_item_pointer(context, builder, kind, view, index)
            return builder.bitcast(pointer, line.as_pointer())

        lines = [builder.load(address(0, r), align=8) for r in range(8)]
        for bit in 1, 2, 4:  # Swap this bit of the row's number with that of the column's.
            low = [8 + c - bit if c & bit else c for c in range(8)]
            high = [8 + c if c & bit else c + bit for c in range(8)]
            lines = [
                builder.shuffle_vector(
                    lines[r & ~bit], lines[r | bit], lanes(high if r & bit else low)
                )
                for r in range(8)
            ]
        for r in range(8):
            builder.store(lines[r], address(1, r), align=8)

    is_valid = _is_contiguous(source) and _is_contiguous(target)
    return (types.void(source, target, types.intp, types.intp), generate) if is_valid else None


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Copy a scalar to every lane."""
    return _vector(value), _lanewise(lambda builder, vector: vector)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """The vector 0, 1, ..., LANES - 1."""
    return _vector(), lambda *_: _LANE_NUMBERS


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, in one instruction where the processor has one."""
    return _vector(a, b, c), _lanewise(_llvm("fmuladd"))


@intrinsic
def absolute(typing: Any, value: Any) -> Any:
    return _vector(value), _lanewise(_llvm("fabs"))


@intrinsic
def nearest_whole(typing: Any, value: Any) -> Any:
    """Halves go to the even number."""
    return _vector(value), _lanewise(_llvm("rint"))


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger of each pair; b where either is NaN."""
    return _vector(a, b), _lanewise(_pick(">"))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller of each pair; b where either is NaN."""
    return _vector(a, b), _lanewise(_pick("<"))


@intrinsic
def where(typing: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    return _vector(condition, if_true, if_false), _lanewise(ir.IRBuilder.select)


@intrinsic
def lane_bits(typing: Any, mask: Any) -> Any:
    """A comparison of vectors as an integer, with lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def add_to_exponent(typing: Any, value: Any, low_bits: Any) -> Any:
    """Multiply by 2**n, where n is the integer in the lowest 12 bits of `low_bits`."""

    def emit(builder: Any, value: Any, low_bits: Any) -> Any:
        shifted = builder.shl(builder.bitcast(low_bits, _LONGS), ir.Constant(_LONGS, [52] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(value, _LONGS), shifted), _DOUBLES)

    return _vector(value, low_bits), _lanewise(emit)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        half = LANES
        while half > 1:
            half //= 2
            lanes = ir.VectorType(cgutils.int32_t, half)
            low, high = (
                builder.shuffle_vector(vector, vector, lanes(list(range(start, start + half))))
                for start in (0, half)
            )
            vector = combine(builder, low, high)
        return builder.extract_element(vector, cgutils.int32_t(0))

    return intrinsic(lambda typing, vector: (types.float64(vector), _lanewise(emit)))


total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(_pick(">"))
smallest = _reduction(_pick("<"))


@subroutine
def add_rows(
    matrix: Floats,
    rows: Ints,
    factors: Floats,
    count: int,
    start: int,
    stop: int,
    out: Floats,
    offset: int,
) -> None:
    """out[offset:] += the sum over r < count of factors[r] * matrix[rows[r], start:stop]."""
    offset -= start
    # Sums stay in registers over a group of rows. Long rows come from main memory, a few at a time.
    group = max(count, 1) if stop - start <= _SHORT_ROW else _STREAMS
    for first in range(0, count, group):
        last, t = min(first + group, count), start
        while t + 3 * LANES < stop:
            u, v, w = t + LANES, t + 2 * LANES, t + 3 * LANES
            a, b = load(out, offset + t), load(out, offset + u)
            c, d = load(out, offset + v), load(out, offset + w)
            for r in range(max(first, 0), last):
                row, factor = rows[r], factors[r]
                a, b = (
                    fma(factor, load(matrix, (row, t)), a),
                    fma(factor, load(matrix, (row, u)), b),
                )
                c, d = (
                    fma(factor, load(matrix, (row, v)), c),
                    fma(factor, load(matrix, (row, w)), d),
                )
            store(out, offset + t, a)
            store(out, offset + u, b)
            store(out, offset + v, c)
            store(out, offset + w, d)
            t += 4 * LANES
        while t < stop:
            a = load(out, offset + t)
            for r in range(max(first, 0), last):
                a = fma(factors[r], load(matrix, (rows[r], t)), a)
            store(out, offset + t, a)
            t += LANES


@subroutine
def clear(values: Floats, count: int) -> None:
    """Zero the vectors that hold the first `count` values."""
    for t in range(0, count, LANES):
        store(values, t, 0.0)


@subroutine
def dot(left: Floats, right: Floats, count: int) -> float:
    """The dot product over the vectors that hold the first `count` values."""
    products = splat(0.0)
    for t in range(0, count, LANES):
        products = fma(load(left, t), load(right, t), products)
    return total(products)


@subroutine
def locate(values: Vector, indices: Vector) -> tuple[float, int]:
    """The largest value, and the last of the indices that go with it."""
    top = largest(values)
    return top, max(int(largest(where(values >= top, indices, 0.0))), 0)
