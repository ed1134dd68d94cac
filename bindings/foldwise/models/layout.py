"""What a model's arrays must look like. Kernels check no bounds, so this comes before them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
# For each array, "float" or "int" and then the names of its axes, as in "float rows features".
Layout = Mapping[str, str]


class Damaged(ValueError):
    """A saved model breaks a rule of the format."""


def require(condition: Any, problem: str) -> None:
    if not np.all(condition):
        raise Damaged(problem)


def conform(arrays: Mapping[str, Any], layout: Layout) -> Arrays:
    """Copy values into the types that are saved."""
    types = {"float": np.float64, "int": np.int64}
    return {
        name: np.array(arrays[name], types[spec.split()[0]], order="C")
        for name, spec in layout.items()
    }


def check_layout(arrays: Arrays, layout: Layout, known: Mapping[str, int]) -> None:
    """Axes of one name must be of one length, which is `known` or set by the first of them."""
    require(arrays.keys() == layout.keys(), f"its arrays should be {', '.join(layout)}")
    lengths = dict(known)
    for name, spec in layout.items():
        array, (kind, *axes) = arrays[name], spec.split()
        require(array.dtype.name == f"{kind}64", f"'{name}' should hold 64-bit {kind}s")
        shape = [lengths.setdefault(*pair) for pair in zip(axes, array.shape, strict=False)]
        fits = array.ndim == len(axes) and list(array.shape) == shape
        require(fits, f"'{name}' has the wrong shape")
        require(np.isfinite(array), f"'{name}' holds a number that is not finite")
