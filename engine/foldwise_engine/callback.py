"""Calling Python from inside a kernel. The address is data, so the kernel can still be cached."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from foldwise_engine.jit import Ints


@intrinsic
def call_back(typing: Any, address: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.int64), generate


@contextmanager
def address_of(function: Callable[[int, int], None], cancel: Ints) -> Iterator[int]:
    """An error cannot pass through the kernel, so it cancels it, and is raised at the end."""
    errors: list[BaseException] = []

    @ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)
    def guarded(first: int, second: int) -> None:
        try:
            function(first, second)
        except BaseException as error:
            errors.append(error)
            cancel[0] = 1

    yield ctypes.c_void_p.from_buffer(guarded).value or 0
    if errors:
        raise errors[0]
