"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def _hash_sources() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    digest.update(bytes([bool(numba.config.BOUNDSCHECK)]))
    return digest.hexdigest()[:12]


_SOURCES = _hash_sources()


def _compile(function: Function, **options: bool) -> Any:
    # Without Numba's runtime, passing an array costs no atomic reference count. The price is that
    # kernels cannot allocate: their callers hand them every buffer.
    return numba.njit(
        nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options
    )(function)


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL, and cache it on disk."""
    # Numba notices edits only to a function's own file, so it would serve stale callees.
    function.__qualname__ += f"_{_SOURCES}"
    compiled = _compile(function)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    return compiled


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return _compile(function, no_cpython_wrapper=True)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be written, so that a kernel compiles once for both kinds of input."""
    view = array.view()
    view.flags.writeable = False
    return view
