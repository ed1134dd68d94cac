"""`learners.svm.rules` for the device, where a thread holds one lane of the CPU's vectors."""

import math
from types import FunctionType
from typing import Any

from foldwise_engine.cuda.block import device
from foldwise_engine.jit import Function

_LN_2 = math.log(2.0)

_SCALAR_FORMS = {
    "absolute": abs,
    "maximum": max,
    "minimum": min,
    "splat": float,
    "exp2": device(lambda x: math.exp(_LN_2 * x)),
    "fma": device(lambda a, b, c: a * b + c),
    "where": device(lambda condition, if_true, if_false: if_true if condition else if_false),
}


def on_device(rule: Function) -> Function:
    """Compile one of the rules from its own source, with scalars in place of vectors."""
    source: Any = rule.py_func  # type: ignore[attr-defined]
    scalar: Any = FunctionType(source.__code__, source.__globals__ | _SCALAR_FORMS)
    return device(scalar)
