"""Stopping compiled code from another thread: kernels poll a flag between short bursts of work."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from foldwise_engine.jit import Ints


class Cancelled(Exception):
    """The work was stopped before it finished."""


def new_flag() -> Ints:
    """A flag that is raised by setting its one element to 1."""
    return np.zeros(1, np.int64)


@intrinsic
def is_raised(typing: Any, flag: Any) -> Any:
    """Read the flag atomically, so that the compiler cannot hoist the read out of a loop."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.make_array(flag)(context, builder, values[0]).data
        value = builder.load_atomic(pointer, "monotonic", 8)
        return builder.icmp_signed("!=", value, value.type(0))

    return types.boolean(flag), generate
