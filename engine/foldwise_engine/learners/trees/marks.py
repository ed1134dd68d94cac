"""Putting small distinct integers in order by marking them, at a few cycles each."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

from foldwise_engine.jit import Ints, inlined

BLOCK = 64  # Marks in a word.


@intrinsic
def _count_bits(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def _lowest_bit(typing: Any, word: Any) -> Any:
    defined_at_zero = ir.IntType(1)(0)
    return word(word), lambda context, builder, _, values: builder.cttz(values[0], defined_at_zero)


@inlined
def mark(marks: Ints, place: int) -> None:
    marks[np.uint64(place // BLOCK)] |= 1 << (place % BLOCK)


@inlined
def drain(marks: Ints, block: int, out: NDArray[np.uint32], count: int) -> int:
    """Clear a block's marks and append their places to `out[:count]`. Return the new count.

    Places are written eight at a time, to spare a branch on each, so `out` needs that much slack.
    """
    word, at = marks[np.uint64(block)], count
    marks[np.uint64(block)] = 0
    count += _count_bits(word)
    while True:
        for step in range(8):
            out[np.uint64(at + step)] = BLOCK * block + _lowest_bit(word)
            word &= word - 1
        at += 8
        if word == 0:
            return count
