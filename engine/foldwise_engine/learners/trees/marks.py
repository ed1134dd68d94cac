"""Putting small distinct integers in order by marking them, at a few cycles each."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from foldwise_engine.jit import Function, subroutine

BLOCK = 64  # Marks that are read at once.

Marks = NDArray[np.uint8]

_BYTES, _WORD = ir.VectorType(ir.IntType(8), BLOCK), ir.IntType(BLOCK)


def inlined(function: Function) -> Function:
    """A subroutine for inner loops, where passing its arrays would cost more than its work."""
    compiled: Any = subroutine(function)
    compiled.targetoptions["forceinline"] = True
    return compiled


@intrinsic
def _take_block(typing: Any, marks: Any, block: Any) -> Any:
    """Clear a block of marks, and return what they were as the bits of a word."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(marks)(context, builder, values[0]).data
        pointer = builder.gep(builder.bitcast(data, _BYTES.as_pointer()), [values[1]])
        is_marked = builder.icmp_unsigned("!=", builder.load(pointer, align=1), _BYTES(None))
        builder.store(_BYTES(None), pointer, align=1)
        return builder.bitcast(is_marked, _WORD)

    return types.int64(marks, types.int64), generate


@intrinsic
def _count_bits(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def _lowest_bit(typing: Any, word: Any) -> Any:
    defined_at_zero = ir.IntType(1)(0)
    return word(word), lambda context, builder, _, values: builder.cttz(values[0], defined_at_zero)


@inlined
def drain(marks: Marks, block: int, out: NDArray[np.uint32], count: int) -> int:
    """Clear a block's marks and append their places to `out[:count]`. Return the new count.

    Places are written eight at a time, to spare a branch on each, so `out` needs that much slack.
    """
    word, at = _take_block(marks, block), count
    count += _count_bits(word)
    while True:
        for step in range(8):
            out[np.uint64(at + step)] = BLOCK * block + _lowest_bit(word)
            word &= word - 1
        at += 8
        if word == 0:
            return count
